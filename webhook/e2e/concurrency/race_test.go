package concurrency

import (
	"errors"
	"fmt"
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const contenders = 8

// A contest prepares one contender for a claim, and returns its request.
type contest func(t *testing.T, h *harness, vm build.VMBuilder, claim string, i int) func() error

func creates(t *testing.T, h *harness, vm build.VMBuilder, claim string, _ int) func() error {
	return func() error { return h.Client.Create(t.Context(), vm.Disk(claim).Obj()) }
}

func everyPath(t *testing.T, h *harness, vm build.VMBuilder, claim string, i int) func() error {
	switch i % 4 {
	case 0:
		return creates(t, h, vm, claim, i)
	case 1:
		return func() error { return h.Client.Create(t.Context(), vm.Disk(claim).VMI()) }
	case 2:
		must.Succeed(t, h.Client.Create(t.Context(), vm.Obj()))
		return func() error { return h.Client.Update(t.Context(), vm.Disk(claim).Obj()) }
	default:
		must.Succeed(t, h.Client.Create(t.Context(), vm.Obj()))
		return func() error { return h.Client.Status().Update(t.Context(), vm.RequestHotplug(claim).Obj()) }
	}
}

// raceForClaim returns the winners. If there is one, every loser must have been told its name.
func (h *harness) raceForClaim(t *testing.T, namespace string, round int, prepare contest) (winners []int) {
	t.Helper()
	name := func(i int) string { return fmt.Sprintf("vm-%d-%d", round, i) }
	var requests [contenders]func() error
	for i := range requests {
		// The path rotates, so that none always has the head start.
		requests[i] = prepare(t, h, build.VM(namespace, name(i)), fmt.Sprintf("disk-%d", round), i+round)
	}
	errs := together(contenders, func(i int) error { return requests[i]() })
	for i, err := range errs {
		if err == nil {
			winners = append(winners, i)
		}
	}
	for _, err := range errs {
		if err != nil && len(winners) == 1 {
			must.Succeed(t, errors.Join(denied(err, "[pvc-single-writer]"), denied(err, fmt.Sprintf("%q", name(winners[0])))))
		}
	}
	return winners
}

// raceForQuota starts 64 VMs, half by spec and half by status, where 10 fit.
func (h *harness) raceForQuota(t *testing.T) (admitted int, stored history) {
	t.Helper()
	namespace := h.namespace(t)
	h.limitCPU(t, namespace, "21")
	vms := make([]build.VMBuilder, 64)
	for i := range vms {
		vms[i] = build.VM(namespace, fmt.Sprintf("vm-%d", i)).Strategy(kubevirtv1.RunStrategyManual)
		must.Succeed(t, h.Client.Create(t.Context(), vms[i].Obj()))
	}
	for _, err := range together(len(vms), func(i int) error {
		if i%2 == 0 {
			return h.Client.Status().Update(t.Context(), vms[i].Request(kubevirtv1.StartRequest).Obj())
		}
		return h.Client.Update(t.Context(), vms[i].Strategy(kubevirtv1.RunStrategyAlways).Obj())
	}) {
		if err == nil {
			admitted++
		} else {
			must.Succeed(t, denied(err, `exceeds limits.cpu of quota "compute"`))
		}
	}
	return admitted, h.history(t, namespace)
}

func TestRaces(t *testing.T) {
	h := newHarness(t)
	for name, prepare := range map[string]contest{"creates": creates, "every path": everyPath} {
		t.Run("one winner among "+name, func(t *testing.T) {
			h.expectBothReplicas(t)
			namespace, rounds := h.namespace(t), scaled(25, 1000)
			for round := range rounds {
				if winners := h.raceForClaim(t, namespace, round, prepare); len(winners) != 1 {
					t.Fatalf("round %d has winners %v", round, winners)
				}
			}
			if stored := h.history(t, namespace); len(stored.twoWriters) > 0 || stored.revisions < rounds {
				t.Errorf("stored history: %+v", stored)
			}
			h.awaitEntries(t, namespace, 0)
		})
		t.Run("several winners among "+name+" without the ledger", func(t *testing.T) {
			h.cripple(t, withoutLedger)
			namespace := h.namespace(t)
			for round := 0; len(h.raceForClaim(t, namespace, round, prepare)) == 1; round++ {
				if round == 200 {
					t.Fatal("the race is never lost, so winning it proves nothing")
				}
			}
			if len(h.history(t, namespace).twoWriters) == 0 {
				t.Error("the stored history does not show the two writers")
			}
		})
	}

	t.Run("64 starts in a quota for 10", func(t *testing.T) {
		h.expectBothReplicas(t)
		for range scaled(1, 20) {
			if admitted, stored := h.raceForQuota(t); admitted != 10 || stored.peakCPU != 10*2015 {
				t.Fatalf("%d were admitted, and the stored VMs took %dm at most", admitted, stored.peakCPU)
			}
		}
	})
	t.Run("64 starts overrun the quota without the ledger", func(t *testing.T) {
		h.cripple(t, withoutLedger)
		for range 20 {
			if admitted, stored := h.raceForQuota(t); admitted > 10 && stored.peakCPU > 21000 {
				return
			}
		}
		t.Fatal("the race is never lost, so winning it proves nothing")
	})

	t.Run("unrelated VMs", func(t *testing.T) {
		h.expectBothReplicas(t)
		count := scaled(50, 200)
		full := object.FormatMilli(int64(count) * 2015)
		for range scaled(1, 5) {
			namespace := h.namespace(t)
			h.limitCPU(t, namespace, full)
			must.Succeed(t, errors.Join(together(count, func(i int) error {
				vm := build.VM(namespace, "").Running().Disk(fmt.Sprintf("disk-%d", i))
				vm.GenerateName = "vm-"
				return h.Client.Create(t.Context(), vm.Obj())
			})...))
			// The quota fits exactly these, so nothing was counted twice and nothing was missed.
			must.Succeed(t, denied(h.Client.Create(t.Context(), build.VM(namespace, "one-more").Running().Obj()), "used "+full+", limit "+full))
			h.awaitEntries(t, namespace, 0)
		}
	})

	t.Run("MAC addresses", h.testMACAddresses)
}
