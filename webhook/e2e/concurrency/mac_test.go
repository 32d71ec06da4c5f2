package concurrency

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// asksForAddress prepares one contender, and returns its request. They differ in the path and in the spelling.
func (h *harness) asksForAddress(t *testing.T, vm build.VMBuilder, address string, i int) func() error {
	ctx := t.Context()
	create := func() error { return h.Client.Create(ctx, vm.Obj()) }
	switch i % 6 {
	case 0:
		vm.Running().Card("lan", address)
	case 1:
		vm.Running().Card("lan", "").Annotate(object.AnnotationMACAddress, fmt.Sprintf(`{"nic-0":%q}`, address))
	case 2:
		return func() error {
			return h.Client.Create(ctx, vm.Card(vm.Namespace+"/lan", strings.ToUpper(address)).VMI())
		}
	case 3:
		vm.Card("lan", strings.ReplaceAll(address, ":", "-"))
		must.Succeed(t, create())
		return func() error { return h.Client.Update(ctx, vm.Running().Obj()) }
	case 4:
		vm.Card("lan", address).Strategy(kubevirtv1.RunStrategyManual)
		must.Succeed(t, create())
		return func() error { return h.Client.Status().Update(ctx, vm.Request(kubevirtv1.StartRequest).Obj()) }
	default:
		vm.Running()
		must.Succeed(t, create())
		return func() error { return h.Client.Update(ctx, vm.Card("lan", address).Obj()) }
	}
	return create
}

// raceForAddress returns the number of winners. If there is one, every loser must have been told its name.
func (h *harness) raceForAddress(t *testing.T, namespace string, round int) int {
	t.Helper()
	name := func(i int) string { return fmt.Sprintf("vm-%d-%d", round, i) }
	var requests [contenders]func() error
	for i := range requests {
		requests[i] = h.asksForAddress(t, build.VM(namespace, name(i)), fmt.Sprintf("02:ab:00:00:%02x:%02x", round>>8, round&0xff), i+round)
	}
	errs := together(contenders, func(i int) error { return requests[i]() })
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, name(i))
		}
	}
	for _, err := range errs {
		if err != nil && len(winners) == 1 {
			must.Succeed(t, errors.Join(denied(err, "[vm-mac-address]"), denied(err, fmt.Sprintf("%q", winners[0]))))
		}
	}
	return len(winners)
}

func (h *harness) testMACAddresses(t *testing.T) {
	t.Run("a rule that only warns refuses no start when the ledger fails", func(t *testing.T) {
		vm := build.VM(h.namespace(t), "a").Disk("d").Card("lan", "02:ab:00:00:00:01")
		must.Succeed(t, h.Client.Create(t.Context(), vm.Obj()))
		for _, replica := range h.Replicas {
			defer replica.Faults.Use(nil)
			replica.Faults.Use(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if isLedgerWrite(r) {
						http.Error(w, "out of order", http.StatusInternalServerError)
						return
					}
					next.ServeHTTP(w, r)
				})
			})
		}
		expectRetry(t, h.impatient.Update(t.Context(), build.Edit(vm.Obj()).Running().Disk("e").Obj()), "recording the reservation")
		must.Succeed(t, h.impatient.Update(t.Context(), vm.Running().Obj()))
	})

	h.configure(t, "rules: {vm-mac-address: {mode: deny}}")
	t.Run("one winner", func(t *testing.T) {
		h.expectBothReplicas(t)
		namespace := h.namespace(t)
		for round := range scaled(18, 200) {
			if winners := h.raceForAddress(t, namespace, round); winners != 1 {
				t.Fatalf("round %d has %d winners", round, winners)
			}
		}
		h.awaitEntries(t, namespace, 0)
	})
	t.Run("several winners without the ledger", func(t *testing.T) {
		h.cripple(t, withoutLedger)
		namespace := h.namespace(t)
		for round := 0; h.raceForAddress(t, namespace, round) == 1; round++ {
			if round == 200 {
				t.Fatal("the race is never lost, so winning it proves nothing")
			}
		}
	})
}
