package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	vmsPerNamespace = 5
	// otherPods is how many pods run for each VM besides its launcher.
	otherPods = 2
	// silence is longer than a replica goes without the API server before it lists everything again.
	silence = 11 * time.Second
)

// estateMemory is the server's memory among running VMs, each with a VMI, a launcher pod and two PVCs.
type estateMemory struct {
	VMs        int `json:"vms"`
	Pods       int `json:"pods"`
	Namespaces int `json:"namespaces"`
	// IdleMiB is before any audit, and AuditedMiB after the first. PeakMiB is the most that the process ever
	// had, which includes listing everything again during audits.
	IdleMiB    float64 `json:"idleMiB"`
	AuditedMiB float64 `json:"auditedMiB"`
	PeakMiB    float64 `json:"peakMiB"`
}

func (b *bench) measureEstate(ctx context.Context) (err error) {
	m := &estateMemory{VMs: b.vms, Pods: b.vms * (1 + otherPods), Namespaces: max(b.vms/vmsPerNamespace, 1)}
	if err := b.fillEstate(ctx, m); err != nil {
		return err
	}
	addon, err := b.cluster.Install(ctx, sandbox.AddonOptions{Binary: b.binary, Routing: sandbox.Direct, Args: []string{"--audit-interval=0"}})
	if err != nil {
		return err
	}
	replica := addon.Replicas[0]
	if m.IdleMiB, err = idleMiB(ctx, replica.PID()); err != nil {
		return err
	}
	restart := func(auditInterval string) error {
		replica.Args = []string{"--audit-interval=" + auditInterval, "--shutdown-delay=0"}
		return errors.Join(replica.Stop(ctx), replica.Start(ctx), awaitAudit(ctx, replica, m, time.Now()))
	}
	progress("Auditing")
	if err := restart("5m"); err != nil {
		return err
	}
	if m.AuditedMiB, err = idleMiB(ctx, replica.PID()); err != nil {
		return err
	}
	progress("Listing everything again during audits")
	if err := restart("1ms"); err != nil {
		return err
	}
	if err := forceRelist(ctx, replica); err != nil {
		return err
	}
	if err := awaitAudit(ctx, replica, m, time.Now()); err != nil {
		return err
	}
	m.PeakMiB, err = statusMiB(replica.PID(), "VmHWM")
	b.report.Estate = m
	return err
}

func (b *bench) fillEstate(ctx context.Context, m *estateMemory) error {
	progress("Storing %d VMs with their VMIs and PVCs, and %d pods, in %d namespaces", m.VMs, m.Pods, m.Namespaces)
	namespace := func(i int) string { return fmt.Sprintf("tenant-%04d", i%m.Namespaces) }
	store := func(i int) error {
		vm, err := b.storeVM(ctx, namespace(i))
		if err != nil {
			return err
		}
		// An owner needs its UID before its dependent is made.
		vmi := instanceOf(vm)
		err = errors.Join(b.seeder.put(ctx, vmi), b.seeder.put(ctx, launcherOf(vmi)))
		for n := range otherPods {
			err = errors.Join(err, b.seeder.put(ctx, appPod(vm.Namespace, fmt.Sprintf("app-7d9c6b5f48-%d-%d", i, n))))
		}
		return err
	}
	if err := errors.Join(b.addNamespace(ctx, namespace(0)), store(0)); err != nil {
		return err
	}
	// Only the first objects need Kubernetes' controllers. Counting every quota would keep a small machine busy for minutes.
	b.cluster.ControllerManager().Kill()
	if err := inParallel(ctx, seedClients, m.Namespaces-1, func(i int) error { return b.addNamespace(ctx, namespace(i+1)) }); err != nil {
		return err
	}
	return errors.Join(inParallel(ctx, seedClients, m.VMs-1, func(i int) error { return store(i + 1) }), b.awaitQuiet(ctx))
}

// forceRelist pauses the replica until it must doubt its cache, and waits until it has listed everything again.
func forceRelist(ctx context.Context, replica *sandbox.Replica) error {
	resume := replica.Pause()
	err := pause(ctx, silence)
	resume()
	return errors.Join(err, sandbox.Eventually(ctx, func(ctx context.Context) error {
		if !strings.Contains(replica.Log(), "No contact with the API server") {
			return errors.New("the replica has not noticed the pause")
		}
		page, err := replica.Metrics(ctx)
		if err == nil && sumOf(page, "guardrails_ready") != 1 {
			return errors.New("the replica is not ready again")
		}
		return err
	}))
}

// awaitAudit also checks that the server sees all that was written to etcd.
func awaitAudit(ctx context.Context, replica *sandbox.Replica, m *estateMemory, after time.Time) error {
	return sandbox.Eventually(ctx, func(ctx context.Context) error {
		page, err := replica.Metrics(ctx)
		if err != nil || sumOf(page, "guardrails_audit_last_success_timestamp_seconds") < float64(after.Unix()) {
			return errors.Join(errors.New("no audit has finished"), err, pause(ctx, time.Second))
		}
		for kind, want := range map[string]int{"VirtualMachine": m.VMs, "VirtualMachineInstance": m.VMs, "Pod": m.Pods} {
			if got := sumOf(page, "guardrails_audit_checked_objects", `kind="`+kind+`"`); got < float64(want) {
				return fmt.Errorf("the audit read %v of %d %ss", got, want, kind)
			}
		}
		return nil
	})
}
