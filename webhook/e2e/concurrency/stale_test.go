package concurrency

import (
	"context"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func TestStaleReplica(t *testing.T) {
	h := newHarness(t)
	fresh, stale := h.Replicas[0], h.Replicas[1]
	freeze := func(t *testing.T, resource string) (thaw func()) {
		thaw = stale.Faults.FreezeWatches(resource)
		t.Cleanup(thaw)
		t.Cleanup(func() { h.Balancer.Pin(nil) })
		h.Balancer.Pin(fresh)
		return thaw
	}
	// afterRetirement leaves the frozen replica with neither VM "a" nor its entry.
	afterRetirement := func(t *testing.T) (namespace string) {
		namespace = h.namespace(t)
		freeze(t, "virtualmachines")
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
		h.awaitEntries(t, namespace, 0)
		h.Balancer.Pin(stale)
		return namespace
	}

	t.Run("the floor sends it to the API server", func(t *testing.T) {
		namespace := afterRetirement(t)
		must.Succeed(t, denied(h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()), `PVC "d" is already attached for writing to VM "a"`))
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("other").Obj()))
	})

	t.Run("without the floor it admits the conflict", func(t *testing.T) {
		h.cripple(t, withoutFloor)
		namespace := afterRetirement(t)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()))
		if len(h.history(t, namespace).twoWriters) == 0 {
			t.Error("the stored history does not show the two writers")
		}
	})

	t.Run("a stale copy of the ledger loses the write", func(t *testing.T) {
		namespace := h.namespace(t)
		h.Balancer.Pin(stale)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "earlier").Disk("other").Obj()))
		freeze(t, sandbox.AllResources)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
		h.Balancer.Pin(stale)
		sandbox.Await(t, func(ctx context.Context) error {
			err := h.impatient.Create(ctx, build.VM(namespace, "b").Disk("d").Obj())
			if err == nil {
				t.Fatal("the conflict was admitted")
			}
			return denied(err, `VM "a"`)
		})
	})

	t.Run("it does not deny on the word of a holder that has let go", func(t *testing.T) {
		namespace := h.namespace(t)
		a := build.VM(namespace, "a").Disk("d")
		must.Succeed(t, h.Client.Create(t.Context(), a.Obj()))
		h.awaitHeld(t, namespace)
		thaw := freeze(t, "virtualmachines")
		must.Succeed(t, h.Client.Update(t.Context(), a.Detach("d").Obj()))
		h.Balancer.Pin(stale)
		expectRetry(t, h.impatient.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()), "the cache is behind")
		thaw()
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()))
	})

	for name, letGo := range map[string]func(build.VMBuilder) build.VMBuilder{
		"a detach":                          func(a build.VMBuilder) build.VMBuilder { return a.Detach("d").Templates() },
		"a detach that leaves the template": func(a build.VMBuilder) build.VMBuilder { return a.Detach("d") },
		"a change to read-only":             func(a build.VMBuilder) build.VMBuilder { return a.Detach("d").Disk("d", build.ReadOnly) },
	} {
		t.Run("it does not miss an instance that writes on after "+name, func(t *testing.T) {
			namespace := h.namespace(t)
			claim := build.PVC(namespace, "d", "", "1Gi")
			must.Succeed(t, h.Client.Create(t.Context(), claim))
			a := build.VM(namespace, "a").Running().Disk("d").Templates(claim)
			must.Succeed(t, h.Client.Create(t.Context(), a.Obj()))
			h.awaitHeld(t, namespace)
			thaw := freeze(t, "virtualmachineinstances")
			controller := must.Value(sandbox.NewClient(h.As(sandbox.KubeVirtController)))
			must.Succeed(t, controller.Create(t.Context(), a.OwnedVMI()))
			must.Succeed(t, h.Client.Update(t.Context(), letGo(a).Obj()))
			h.Balancer.Pin(stale)
			reader := build.VM(namespace, "b").Disk("d", build.ReadOnly).Obj()
			expectRetry(t, h.impatient.Create(t.Context(), reader), "the cache is behind")
			thaw()
			must.Succeed(t, denied(h.Client.Create(t.Context(), reader), `still attached to the running instance of VM "a"; restart or stop that VM first`))
		})
	}
}

func expectRetry(t *testing.T, err error, text string) {
	t.Helper()
	if seconds, _ := apierrors.SuggestsClientDelay(err); !apierrors.IsTooManyRequests(err) || seconds == 0 || !strings.Contains(err.Error(), text) {
		t.Fatalf("want a 429 with a delay and %q, got: %v", text, err)
	}
}
