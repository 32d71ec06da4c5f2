package concurrency

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// refuseElsewhere has a second webhook refuse every write of the VMs whose names start so, as Harvester's does for a bad label.
func (h *harness) refuseElsewhere(t *testing.T, namespace, name string) {
	h.addRival(t, namespace, func(request *admissionv1.AdmissionRequest) bool {
		refused := strings.HasPrefix(request.Name, name)
		if refused {
			// Of two refusals, the client sees the earlier.
			time.Sleep(time.Second)
		}
		return !refused
	})
}

func refusedElsewhere(err error) error {
	if err != nil && strings.Contains(err.Error(), rivalMessage) {
		return nil
	}
	return fmt.Errorf("want the second webhook's refusal, got: %w", err)
}

// refusedWriteTests each wait for a reservation to expire, so they are meant to run at the same time.
func (h *harness) refusedWriteTests(t *testing.T) map[string]func(*testing.T) {
	unfair := h.namespace(t)
	h.cripple(t, func(configMap *corev1.ConfigMap, stored *ledger.Ledger) {
		if configMap.Labels[ledger.Label] == unfair {
			stored.Waiters = nil
		}
	})
	reserved := func(t *testing.T) (rival *kubevirtv1.VirtualMachine) {
		namespace := h.namespace(t)
		h.refuseElsewhere(t, namespace, "a")
		must.Succeed(t, refusedElsewhere(h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj())))
		return build.VM(namespace, "b").Disk("d").Obj()
	}
	yield := func(t *testing.T, repeated metav1.ObjectMeta) {
		namespace := h.namespace(t)
		yielded := h.repeatRefusedWrite(t, namespace, repeated)
		honest := build.VM(namespace, "honest").Running().Obj()
		expectSecondsLeft(t, h.impatient.Create(t.Context(), honest), `being taken by a request for VM "gitops`)
		// Under a generated name it is told only once its reservation has ended, and only if the waiter has not got in by then.
		select {
		case <-yielded:
		case <-time.After(longTTL * 3 / 2):
			t.Fatal("the repeated write did not yield before the waiter lapsed")
		}
		// Ten retries are sure to outlast one reservation, and no more.
		must.Succeed(t, h.Client.Create(t.Context(), honest))
	}
	return map[string]func(*testing.T){
		"are outlasted by a rival's ten retries": func(t *testing.T) {
			rival := reserved(t)
			expectSecondsLeft(t, h.impatient.Create(t.Context(), rival), `PVC "d" is being attached to VM "a" by another request`)
			must.Succeed(t, h.Client.Create(t.Context(), rival))
		},
		"outlast them if the delay does not grow": func(t *testing.T) {
			config := rest.CopyConfig(h.Config)
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return retryAfter{next, "1"} })
			expectRetry(t, must.Value(sandbox.NewClient(config)).Create(t.Context(), reserved(t)), `VM "a"`)
		},
		"do not keep the same VM waiting once it is corrected": func(t *testing.T) {
			namespace := h.namespace(t)
			h.addRival(t, namespace, func(request *admissionv1.AdmissionRequest) bool {
				return !strings.Contains(string(request.Object.Raw), "typo")
			})
			must.Succeed(t, refusedElsewhere(h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Disk("typo").Obj())))
			must.Succeed(t, h.impatient.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
		},
		"yield when they are repeated":                       func(t *testing.T) { yield(t, metav1.ObjectMeta{Name: "gitops"}) },
		"yield when they are repeated under generated names": func(t *testing.T) { yield(t, metav1.ObjectMeta{GenerateName: "gitops-"}) },
		"starve the namespace without the waiters": func(t *testing.T) {
			h.repeatRefusedWrite(t, unfair, metav1.ObjectMeta{Name: "gitops"})
			for started := time.Now(); time.Since(started) < longTTL+5*time.Second; time.Sleep(2 * time.Second) {
				expectRetry(t, h.impatient.Create(t.Context(), build.VM(unfair, "honest").Running().Obj()), `VM "gitops"`)
			}
		},
		"are final if they can never fit a ledger": func(t *testing.T) {
			namespace := h.namespace(t)
			must.Succeed(t, denied(h.impatient.Create(t.Context(), withLongClaims(namespace, 4000)), "KiB, and the limit is 898 KiB; use fewer"))
			must.Succeed(t, h.Client.Create(t.Context(), withLongClaims(namespace, 3000)))
		},
	}
}

// repeatRefusedWrite acts as a GitOps tool with a VM that fills the quota and that another webhook refuses.
// yielded is closed when it is told that others go first.
func (h *harness) repeatRefusedWrite(t *testing.T, namespace string, names metav1.ObjectMeta) (yielded <-chan struct{}) {
	must.Succeed(t, h.Client.Create(t.Context(), build.Quota(namespace, "compute", "limits.cpu", "9")))
	h.refuseElsewhere(t, namespace, "gitops")
	sandbox.Await(t, func(ctx context.Context) error {
		// AwaitEach would pin the balancer under the tests that run beside this one.
		for range 4 * len(h.Replicas) {
			if err := denied(h.Client.Create(ctx, build.VM(namespace, "huge").Size(99, "4Gi").Running().Obj(), client.DryRunAll), "[vm-quota]"); err != nil {
				return err
			}
		}
		return nil
	})
	apply := func() error {
		vm := build.VM(namespace, names.Name).Size(8, "4Gi").Running().Obj()
		vm.GenerateName = names.GenerateName
		return h.impatient.Create(t.Context(), vm)
	}
	must.Succeed(t, refusedElsewhere(apply()))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	var running sync.WaitGroup
	told, tell := context.WithCancel(context.Background())
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Second) {
			if err := apply(); err != nil && strings.Contains(err.Error(), "those who waited for it go first") {
				tell()
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		running.Wait()
		tell()
	})
	return told.Done()
}

var secondsLeft = regexp.MustCompile(`its reservation ends within (\d+) s`)

func expectSecondsLeft(t *testing.T, err error, text string) {
	t.Helper()
	expectRetry(t, err, text)
	match := secondsLeft.FindStringSubmatch(err.Error())
	if match == nil {
		t.Fatalf("no time is named in: %v", err)
	}
	if left := time.Duration(must.Value(strconv.Atoi(match[1]))) * time.Second; left > longTTL || left < longTTL/3 {
		t.Errorf("want most of %s to be left: %v", longTTL, err)
	}
}

// withLongClaims returns a VM with 256 disks, whose PVCs have names of this length.
func withLongClaims(namespace string, length int) *kubevirtv1.VirtualMachine {
	vm := build.VM(namespace, "large")
	for i := range 256 {
		vm.Disk(fmt.Sprint("disk-", i))
		vm.Instance().Volumes[i].PersistentVolumeClaim.ClaimName = fmt.Sprintf("%0*d", length, i)
	}
	return vm.Obj()
}

func (h *harness) testTakenName(t *testing.T) {
	// createTwice returns what a rival is told after a create of a name that is taken.
	createTwice := func(t *testing.T, between func(namespace string)) error {
		namespace := h.namespace(t)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Obj()))
		between(namespace)
		err := h.impatient.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj())
		if !apierrors.IsAlreadyExists(err) || !strings.Contains(err.Error(), `virtualmachines.kubevirt.io "a" already exists`) {
			t.Fatalf("want AlreadyExists, got: %v", err)
		}
		return h.impatient.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj())
	}
	replica := h.Replicas[0]
	h.pin(t, replica)
	// A denial that names a later VM shows that the watch has delivered the earlier ones.
	catchUp := func(namespace string) {
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "later").Disk("x").Obj()))
		sandbox.Await(t, func(ctx context.Context) error {
			return denied(h.Client.Create(ctx, build.VM(namespace, "probe").Disk("x").Obj(), client.DryRunAll), `VM "later"`)
		})
	}
	t.Run("reserves nothing", func(t *testing.T) { must.Succeed(t, createTwice(t, catchUp)) })
	t.Run("reserves if the replica cannot see the namesake", func(t *testing.T) {
		t.Cleanup(replica.Faults.FreezeWatches("virtualmachines"))
		// The rival meets the reservation, and the replica then fails to confirm its holder.
		expectRetry(t, createTwice(t, func(string) {}), `VirtualMachine "a": the cache is behind`)
	})
	t.Run("is not refused on the word of a stale cache", func(t *testing.T) {
		namespace := h.namespace(t)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Obj()))
		catchUp(namespace)
		thaw := replica.Faults.FreezeWatches("virtualmachines")
		t.Cleanup(thaw)
		must.Succeed(t, h.Client.Delete(t.Context(), build.VM(namespace, "a").Obj()))
		expectRetry(t, h.impatient.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()), "the cache is behind")
		thaw()
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
	})
}
