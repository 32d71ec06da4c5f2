package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	large, small = "large", "small"
	smallVMs     = 100
	// rest is how long a server is left alone before its memory is called idle.
	rest = 3 * time.Second
)

type bench struct {
	options
	cluster *sandbox.Cluster
	factory *factory
	seeder  *seeder
	binary  string
	report  *report
}

func newBench(ctx context.Context, o options, dir string) (b *bench, err error) {
	b = &bench{options: o, binary: filepath.Join(dir, "guardrails-webhook"), report: &report{VMs: o.vms, Cores: runtime.NumCPU(), Go: runtime.Version()}}
	if b.factory, err = newFactory(); err != nil {
		return nil, err
	}
	b.report.VMBytes = len(b.factory.text)
	return b, b.buildServer(ctx)
}

func (b *bench) inNewCluster(ctx context.Context, stages ...func(context.Context) error) (err error) {
	// The sandbox trades memory for fewer collections. An API server is measured as it ships.
	if b.cluster, err = sandbox.Start(ctx, sandbox.Options{DefaultGC: true}); err != nil {
		return err
	}
	defer b.cluster.Close()
	b.seeder = newSeeder(b.cluster)
	// The example's class. Without a backing image in it, Harvester's webhook is spared an access review per create.
	err = b.cluster.Client.Create(ctx, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "longhorn-image-leap"}, Provisioner: "driver.longhorn.io"})
	for _, stage := range stages {
		if err == nil {
			err = stage(ctx)
		}
	}
	return err
}

// buildServer builds it as a release does.
func (b *bench) buildServer(ctx context.Context) error {
	progress("Building the server")
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", b.binary, "./cmd/guardrails-webhook")
	command.Dir, command.Env, command.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := command.Run(); err != nil {
		return err
	}
	info, err := os.Stat(b.binary)
	if err == nil {
		b.report.BinaryMB = float64(info.Size()) / 1e6
	}
	return err
}

// addNamespace gives it a quota in Rancher's form, so that Harvester's webhook heeds it too.
func (b *bench) addNamespace(ctx context.Context, name string) error {
	quota := build.Quota(name, "default", "limits.cpu", "1000000", "limits.memory", "900Ti", "requests.storage", "900Ti")
	quota.Labels = map[string]string{"resourcequota.management.cattle.io/default-resource-quota": "true"}
	err := b.cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
		"field.cattle.io/resourceQuota": `{"limit":{"limitsCpu":"1000000","limitsMemory":"900Ti","requestsStorage":"900Ti"}}`,
	}}})
	// Harvester's mutator refuses a VM whose network does not exist.
	network := "---\n{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {namespace: " + name + ", name: vlan100}, spec: {config: '{}'}}"
	return errors.Join(err, b.cluster.Client.Create(ctx, quota), b.cluster.Apply(ctx, network))
}

// storeVM stores a VM and its PVCs.
func (b *bench) storeVM(ctx context.Context, namespace string) (*kubevirtv1.VirtualMachine, error) {
	vm := b.factory.vm(namespace)
	err := b.seeder.put(ctx, vm)
	for _, claim := range claimsOf(vm) {
		err = errors.Join(err, b.seeder.put(ctx, claim))
	}
	return vm, err
}

// fill stores the VMs. For the growth part it does so in four steps, and starts the server at each.
func (b *bench) fill(ctx context.Context) error {
	store := func(namespace string, n int) error {
		progress("Storing %d VMs in namespace %s", n, namespace)
		err := inParallel(ctx, seedClients, n, func(int) error {
			_, err := b.storeVM(ctx, namespace)
			return err
		})
		return errors.Join(err, b.awaitQuiet(ctx))
	}
	if err := errors.Join(b.addNamespace(ctx, large), b.addNamespace(ctx, small), store(small, min(smallVMs, b.vms))); err != nil {
		return err
	}
	if !b.has(growthPart) {
		return store(large, b.vms)
	}
	for step, stored := 0, 0; step <= 4; step++ {
		target := b.vms * step / 4
		if step > 0 && target == stored {
			continue
		}
		if err := store(large, target-stored); err != nil {
			return err
		}
		stored = target
		err := withServer(ctx, b.startOurs, func(s *server) error {
			rss, err := idleMiB(ctx, s.pid)
			b.report.MemoryByVMs = append(b.report.MemoryByVMs, point{float64(stored), rss})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// churn creates and deletes VMs without a pause, and samples the server's memory.
func (b *bench) churn(ctx context.Context) error {
	if !b.has(churnPart) || b.options.churn <= 0 {
		return nil
	}
	progress("Churning for %s", b.options.churn)
	return withServer(ctx, b.startOurs, func(s *server) error {
		const samples = 60
		started := time.Now()
		for sample := range samples {
			for due := started.Add(b.options.churn * time.Duration(sample+1) / samples); time.Now().Before(due); b.report.ChurnedVMs += 4 {
				err := inParallel(ctx, 4, 4, func(int) error {
					vm := b.factory.vm(large)
					return errors.Join(b.cluster.Client.Create(ctx, vm), b.cluster.Client.Delete(ctx, vm))
				})
				if err != nil {
					return err
				}
			}
			rss, err := statusMiB(s.pid, "VmRSS")
			if err != nil {
				return err
			}
			b.report.MemoryInChurn = append(b.report.MemoryInChurn, point{time.Since(started).Seconds(), rss})
		}
		return nil
	})
}

func withServer(ctx context.Context, start func(context.Context) (*server, error), use func(*server) error) error {
	s, err := start(ctx)
	if err != nil {
		return fmt.Errorf("starting a server: %w", err)
	}
	return errors.Join(use(s), s.stop(ctx))
}

func idleMiB(ctx context.Context, pid int) (float64, error) {
	if err := pause(ctx, rest); err != nil {
		return 0, err
	}
	return statusMiB(pid, "VmRSS")
}
