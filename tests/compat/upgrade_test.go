package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// The reservations outlast the test, so one that is gone was lost.
const values = `
reservationSeconds: 3600
auditIntervalSeconds: 2
config:
  rules:
    vm-grace-period: {maxSeconds: 600}
    vm-migratable: {mode: warn}
    workload-labels: {mode: deny}
  tenants:
    - name: strict
      namespaces: [configured]
      rules:
        vm-grace-period: {minSeconds: 60}
  exceptions:
    - {rule: vm-grace-period, namespace: configured, name: "old-*", reason: imported, expires: "2999-01-01T00:00:00Z"}
`

// The stages of a rollout. Each has a namespace of its name, with a quota for three VMs.
var stages = []string{"old-chart", "new-chart", "one-new-replica", "two-new-replicas"}

// A site is a cluster that runs the release, and collects what goes wrong in it.
type site struct {
	*sandbox.Cluster
	*sandbox.Addon

	mu     sync.Mutex
	faults []string
}

func (s *site) note(what string, err error) {
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = append(s.faults, what+": "+err.Error())
	}
}

func TestUpgrade(t *testing.T) {
	root := candidate(t)
	s := upgradeTo(t, root)
	for _, fault := range s.faults {
		t.Error(fault)
	}
	s.routes(t).mustKeep(t, "routes")
	s.metrics(t).mustKeep(t, "metrics")
	s.liveOutput(t, root).mustKeep(t, "live-output")

	// Helm hands the new chart the old defaults when it is told to reuse values.
	_, err := sandbox.Release{Values: string(must.Value(os.ReadFile(release(t).path("chart/values.yaml"))))}.Render(t.Context())
	must.Succeed(t, err)

	t.Run("can fail", s.noticesBrokenRelease)
}

// noticesBrokenRelease changes the CA Secret by itself, because the balancer cannot follow a server that stores it otherwise.
func (s *site) noticesBrokenRelease(t *testing.T) {
	ctx, root, authority := t.Context(), broken(t), s.authority(t)
	for _, replica := range s.Replicas {
		must.Succeed(t, replica.Stop(ctx))
	}
	chart := sandbox.Release{Chart: root.path("chart"), Values: strings.Replace(values, "maxSeconds: 600", "maxSeconds: 900", 1)}
	must.Succeed(t, s.SwitchTo(ctx, chart, root.build(t, "guardrails-webhook")))
	for _, replica := range s.Replicas {
		must.Succeed(t, replica.Start(ctx))
	}
	sandbox.Await(t, func(ctx context.Context) error {
		return refused(s.create(ctx, build.VM("configured", "short").Grace(30)), "below the minimum of 60")
	})
	must.Value(s.Clientset.CoreV1().Secrets(sandbox.Namespace).Patch(ctx, "harvester-guardrails-ca", types.MergePatchType,
		[]byte(`{"stringData": {"format": "2"}}`), metav1.PatchOptions{}))
	s.faults = nil
	s.checkState(t, authority)
	expectFaults(t, s.faults, "reserved disk", "reserved quota", "CA Secret", "configuration")
	expectFaults(t, s.routes(t).lacks("routes"), "/mutate/cpu-request")
	expectFaults(t, s.metrics(t).lacks("metrics"), "guardrails_cache_synced", "{account}")
	expectFaults(t, s.liveOutput(t, root).lacks("live-output"), "can-i: [].stage")
}

// upgradeTo installs the release and rolls it forward as a Deployment would: the chart first, then each replica.
func upgradeTo(t *testing.T, target tree) *site {
	ctx, old, server := t.Context(), release(t), target.build(t, "guardrails-webhook")
	s := &site{Cluster: sandbox.New(t, sandbox.Options{})}
	s.seed(t)
	s.Addon = sandbox.NewAddon(t, s.Cluster, sandbox.AddonOptions{
		Release: sandbox.Release{Chart: old.path("chart"), Values: values},
		Binary:  old.build(t, "guardrails-webhook"),
		Args:    []string{"--shutdown-delay=1s"},
	})
	// Admission comes before storage, so a create under a taken name leaves a reservation that only the ledger knows.
	if err := s.create(ctx, build.VM("reserved", "taken").Running().Disk("reserved")); !apierrors.IsAlreadyExists(err) {
		t.Fatalf("reserve: %v", err)
	}
	authority := s.authority(t)
	if s.checkState(t, authority); len(s.faults) > 0 {
		t.Fatalf("before the upgrade: %q", s.faults)
	}

	load := s.startLoad(t)
	steps := []func() error{
		func() error { return nil },
		func() error {
			return s.SwitchTo(ctx, sandbox.Release{Chart: target.path("chart"), Values: values}, server)
		},
	}
	for _, replica := range s.Replicas {
		steps = append(steps, func() error { return errors.Join(replica.Stop(ctx), replica.Start(ctx)) })
	}
	for i, stage := range stages {
		must.Succeed(t, steps[i]())
		s.Balancer.ResetCounts()
		if load.await(t, 5) {
			s.note("quota race with "+stage, s.raceForQuota(ctx, stage))
			for _, replica := range s.Replicas {
				if s.Balancer.Requests(replica, "/validate/virtualmachines") == 0 {
					t.Errorf("%s: %s got no request, so nothing raced across replicas", stage, replica)
				}
			}
		}
	}
	t.Logf("%d rounds of racing requests", load.stop())
	s.checkState(t, authority)
	return s
}

func (s *site) seed(t *testing.T) {
	var objects []client.Object
	for _, name := range slices.Concat(stages, []string{"load", "reserved", "configured"}) {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for _, stage := range stages {
		objects = append(objects, build.Quota(stage, "compute", "limits.cpu", "7"))
	}
	objects = append(objects, build.Quota("reserved", "compute", "limits.cpu", "3"), build.VM("reserved", "taken").Obj(),
		build.VM("configured", "violator").Grace(1).Obj())
	for _, object := range objects {
		must.Succeed(t, s.Client.Create(t.Context(), object))
	}
}

// create returns a 429 instead of retrying it.
func (s *site) create(ctx context.Context, vm build.VMBuilder) error {
	return s.Clientset.Discovery().RESTClient().Post().AbsPath("/apis/kubevirt.io/v1/namespaces", vm.Namespace, "virtualmachines").
		SetHeader("Content-Type", "application/json").Body(must.Value(json.Marshal(vm.Obj()))).MaxRetries(0).Do(ctx).Error()
}

func (s *site) authority(t *testing.T) map[string][]byte {
	secret, err := s.Clientset.CoreV1().Secrets(sandbox.Namespace).Get(t.Context(), "harvester-guardrails-ca", metav1.GetOptions{})
	must.Succeed(t, err)
	return secret.Data
}

// refused returns nil if err has this text.
func refused(err error, text string) error {
	if err != nil && strings.Contains(err.Error(), text) {
		return nil
	}
	return fmt.Errorf("want a refusal with %q, got: %w", text, err)
}

// checkState asks each replica about what the release stored.
func (s *site) checkState(t *testing.T, authority map[string][]byte) {
	ctx := t.Context()
	if !reflect.DeepEqual(s.authority(t), authority) {
		s.note("CA Secret", errors.New("it was rewritten"))
	}
	defer s.Balancer.Pin(nil)
	for _, replica := range s.Replicas {
		s.Balancer.Pin(replica)
		s.note("reserved disk", refused(s.create(ctx, build.VM("reserved", "rival").Disk("reserved")), "[pvc-single-writer]"))
		s.note("reserved quota", refused(s.create(ctx, build.VM("reserved", "rival").Running()), "[vm-quota]"))
		s.note("free disk", refused(s.create(ctx, build.VM("reserved", "taken").Disk("free")), "already exists"))
		s.note("configuration", errors.Join(
			refused(s.create(ctx, build.VM("configured", "short").Grace(30)), "below the minimum of 60"),
			refused(s.create(ctx, build.VM("configured", "long").Grace(601)), "above the maximum of 600"),
			s.Client.Create(ctx, build.VM("configured", "old-1").Grace(30).Obj(), client.DryRunAll),
		))
	}
}

// race creates VMs all at once, with an ordinary client. It fails unless so many are stored and a rule refuses the rest.
func (s *site) race(ctx context.Context, winners int, rule string, contenders int, vm func(i int) *kubevirtv1.VirtualMachine) error {
	errs := make([]error, contenders)
	var requests sync.WaitGroup
	for i := range errs {
		requests.Go(func() { errs[i] = s.Client.Create(ctx, vm(i)) })
	}
	requests.Wait()
	losers := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	for _, err := range losers {
		if !apierrors.IsInvalid(err) || refused(err, rule) != nil {
			return err
		}
	}
	if stored := contenders - len(losers); stored != winners {
		return fmt.Errorf("%d of %d were stored, not %d", stored, contenders, winners)
	}
	return nil
}

func (s *site) raceForQuota(ctx context.Context, namespace string) error {
	return s.race(ctx, 3, "[vm-quota]", 12, func(i int) *kubevirtv1.VirtualMachine {
		return build.VM(namespace, fmt.Sprint("vm-", i)).Running().Obj()
	})
}

// A load races four creates for one disk, round after round, until it is stopped or a round goes wrong.
type load struct {
	rounds        atomic.Int64
	ending, ended atomic.Bool
	done          sync.WaitGroup
}

func (s *site) startLoad(t *testing.T) *load {
	const maxRounds = 20000
	l := &load{}
	l.done.Go(func() {
		defer l.ended.Store(true)
		for ; !l.ending.Load(); time.Sleep(20 * time.Millisecond) {
			round := l.rounds.Add(1)
			err := s.race(t.Context(), 1, "[pvc-single-writer]", 4, func(i int) *kubevirtv1.VirtualMachine {
				return build.VM("load", fmt.Sprintf("vm-%d-%d", round, i)).Disk(fmt.Sprint("disk-", round)).Obj()
			})
			if err == nil && round == maxRounds {
				err = errors.New("the upgrade outlasted it")
			}
			if s.note("racing load", err); err != nil {
				return
			}
		}
	})
	t.Cleanup(func() { l.stop() })
	return l
}

// await reports whether the load is still going after some more rounds.
func (l *load) await(t *testing.T, more int64) bool {
	want := l.rounds.Load() + more
	sandbox.Await(t, func(context.Context) error {
		if l.rounds.Load() <= want && !l.ended.Load() {
			return errors.New("requests are not getting through")
		}
		return nil
	})
	return !l.ended.Load()
}

func (l *load) stop() (rounds int64) {
	l.ending.Store(true)
	l.done.Wait()
	return l.rounds.Load()
}
