package concurrency

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// holdInFlight has VM "a" admitted with claim "d" and not stored, until land is called.
func (h *harness) holdInFlight(t *testing.T, namespace string) (land func()) {
	t.Helper()
	gate, stored := make(chan struct{}), make(chan error, 1)
	release := sync.OnceFunc(func() { close(gate) })
	h.addRival(t, namespace, func(request *admissionv1.AdmissionRequest) bool {
		if request.Name == "a" {
			<-gate
		}
		return true
	})
	t.Cleanup(release)
	go func() { stored <- h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()) }()
	h.awaitEntries(t, namespace, 1)
	return func() {
		release()
		must.Succeed(t, <-stored)
	}
}

// inParallel runs subtests that mostly wait, however few cores there are.
func inParallel(t *testing.T, subtests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
	}
	running.Wait()
}

func TestLedger(t *testing.T) {
	h := newHarness(t)
	overwrite := func(data func(stored map[string]string) map[string]string) func(context.Context, *corev1.ConfigMap) error {
		return func(ctx context.Context, stored *corev1.ConfigMap) error {
			stored.Data = data(stored.Data)
			return h.Client.Update(ctx, stored)
		}
	}
	subtests := map[string]func(*testing.T){
		"a dry run reserves nothing":          h.testDryRun,
		"the ledger goes with its namespace":  h.testCollected,
		"a claim is free once its VM is gone": h.testCreateThenDelete,
	}
	for name, damage := range map[string]func(context.Context, *corev1.ConfigMap) error{
		"deleted": func(ctx context.Context, stored *corev1.ConfigMap) error { return h.Client.Delete(ctx, stored) },
		"emptied": overwrite(func(map[string]string) map[string]string { return nil }),
		"edited": overwrite(func(stored map[string]string) map[string]string {
			stored["ledger.json"] = `{"version":1}`
			return stored
		}),
		"given a floor in the future": overwrite(func(map[string]string) map[string]string {
			data, _ := (&ledger.Ledger{Floor: map[object.Kind]uint64{object.KindVM: math.MaxInt32}}).Encode()
			return data
		}),
	} {
		subtests["heals when "+name] = func(t *testing.T) {
			namespace := h.namespace(t)
			land := h.holdInFlight(t, namespace)
			must.Succeed(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
				stored, err := h.ledger(t.Context(), namespace)
				if err != nil {
					return err
				}
				return damage(t.Context(), stored)
			}))
			for _, err := range together(4, func(i int) error {
				return h.impatient.Create(t.Context(), build.VM(namespace, fmt.Sprint("b", i)).Disk("d").Obj())
			}) {
				expectRetry(t, err, "try again")
			}
			// What takes nothing does not wait.
			must.Succeed(t, h.impatient.Create(t.Context(), build.VM(namespace, "diskless").Obj()))
			land()
			h.awaitEntries(t, namespace, 0)
			sandbox.Await(t, func(ctx context.Context) error {
				return h.impatient.Create(ctx, build.VM(namespace, "c").Disk("other").Obj())
			})

			must.Succeed(t, denied(h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()), `attached for writing to VM "a"`))
			if stored := h.history(t, namespace); len(stored.twoWriters) > 0 {
				t.Errorf("stored history: %+v", stored)
			}
		}
	}
	inParallel(t, subtests)

	t.Run("warn mode records its claims", func(t *testing.T) {
		namespace := h.namespace(t)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "holder").Disk("d").Obj()))
		h.awaitEntries(t, namespace, 0)
		must.Succeed(t, h.Upgrade(t.Context(), "config: {mode: warn}"))
		must.Succeed(t, h.AwaitEach(t.Context(), func(ctx context.Context) error {
			return h.Client.Create(ctx, build.VM(namespace, "a").Disk("d").Obj(), client.DryRunAll)
		}))
		h.holdInFlight(t, namespace)()
	})
}

func (h *harness) testDryRun(t *testing.T) {
	namespace := h.namespace(t)
	must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj(), client.DryRunAll))
	if _, err := h.ledger(t.Context(), namespace); err == nil {
		t.Error("a dry run made a ledger")
	}
	must.Succeed(t, h.impatient.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()))
	h.awaitEntries(t, namespace, 0)
}

func (h *harness) testCollected(t *testing.T) {
	namespace := h.namespace(t)
	must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
	stored, err := h.ledger(t.Context(), namespace)
	must.Succeed(t, err)
	must.Succeed(t, h.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	sandbox.Await(t, func(ctx context.Context) error {
		if err := h.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the ledger is still there"), err)
		}
		return nil
	})
}

// A create whose object is gone before anyone looked must not be taken for one that is still in flight.
func (h *harness) testCreateThenDelete(t *testing.T) {
	namespace := h.namespace(t)
	for i := range 10 {
		vm := build.VM(namespace, fmt.Sprint("vm-", i)).Disk("d").Obj()
		must.Succeed(t, h.impatient.Create(t.Context(), vm))
		must.Succeed(t, h.Client.Delete(t.Context(), vm))
	}
}
