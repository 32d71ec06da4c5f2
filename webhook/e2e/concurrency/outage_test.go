package concurrency

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// longTTL is well above the 13 seconds that ten retries take when each waits for one.
const longTTL = 30 * time.Second

var lenientModes = []string{"warn", "audit", "disabled"}

// TestOutages shares one sandbox, with a replica for each way of noticing a restore.
func TestOutages(t *testing.T) {
	h := newCluster(t, 1)
	h.Addon = sandbox.NewAddon(t, h.Cluster, sandbox.AddonOptions{Replicas: 4, Faults: true, Args: []string{"--reservation-ttl=" + longTTL.String()}})

	t.Run("a restore whose revision has passed the old one", func(t *testing.T) { h.testRestore(t, true) })
	var restored restoredLedger
	t.Run("a restore to a lower revision", func(t *testing.T) { restored = h.testRestore(t, false) })
	t.Run("refused writes", func(t *testing.T) {
		subtests := h.refusedWriteTests(t)
		subtests["expire in a ledger that a restore set back"] = func(t *testing.T) { h.testExpiryAfterRestore(t, restored) }
		inParallel(t, subtests)
	})
	t.Run("a taken name", h.testTakenName)
	t.Run("a recreated namespace", h.testRecreatedNamespace)
	t.Run("lenient modes", h.testLenientModes)
	t.Run("a partition", h.testPartition)
}

func isProbe(r *http.Request) bool { return r.URL.Path == "/api/v1/namespaces/"+metav1.NamespaceSystem }

// hideOutage answers a replica's probes in the API server's place, and holds its other requests until released.
func hideOutage(t *testing.T, replica *sandbox.Replica) (release func()) {
	held, release := context.WithCancel(t.Context())
	replica.Faults.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isProbe(r) {
				_, _ = w.Write([]byte("{}"))
				return
			}
			select {
			case <-held.Done():
				next.ServeHTTP(w, r)
			case <-r.Context().Done():
			}
		})
	})
	t.Cleanup(func() { replica.Faults.Use(nil) })
	return release
}

func awaitUnready(t *testing.T, replica *sandbox.Replica) {
	t.Helper()
	sandbox.Await(t, func(context.Context) error {
		if replica.Ready() {
			return fmt.Errorf("%s is still ready", replica)
		}
		return nil
	})
}

func (h *harness) pin(t *testing.T, replica *sandbox.Replica) {
	h.Balancer.Pin(replica)
	t.Cleanup(func() { h.Balancer.Pin(nil) })
}

// configure returns once every replica has loaded the document.
func (h *harness) configure(t *testing.T, document string) {
	t.Helper()
	loads := func(replica *sandbox.Replica) int { return strings.Count(replica.Log(), "Configuration loaded") }
	before := map[*sandbox.Replica]int{}
	for _, replica := range h.Replicas {
		before[replica] = loads(replica)
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: sandbox.Name}}
	must.Succeed(t, h.Client.Patch(t.Context(), configMap, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"config.yaml":%q}}`, document))))
	sandbox.Await(t, func(context.Context) error {
		for replica, count := range before {
			if loads(replica) == count {
				return fmt.Errorf("%s has not loaded the configuration", replica)
			}
		}
		return nil
	})
}

func (h *harness) testPartition(t *testing.T) {
	cutOff, unaware, healthy := h.Replicas[0], h.Replicas[1], h.Replicas[2]
	namespace, lenient, tenants := h.namespace(t), map[string]string{}, "tenants:\n"
	for _, mode := range lenientModes {
		lenient[mode] = h.namespace(t)
		tenants += fmt.Sprintf("- {name: %s, mode: %s, namespaces: [%s]}\n", mode, mode, lenient[mode])
	}
	h.configure(t, tenants)
	must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj()))
	h.awaitHeld(t, namespace)

	hideOutage(t, unaware)
	heal := cutOff.Faults.Partition()
	t.Cleanup(heal)
	awaitUnready(t, cutOff)
	create := func(replica *sandbox.Replica, namespace, name string) error {
		h.pin(t, replica)
		return h.impatient.Create(t.Context(), build.VM(namespace, name).Disk(name).Obj())
	}
	if err := create(cutOff, namespace, "b"); !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), "failed calling webhook") {
		t.Errorf("want the failure policy's refusal, got: %v", err)
	}
	must.Succeed(t, create(healthy, namespace, "b"))
	for _, mode := range lenientModes {
		if err := create(cutOff, lenient[mode], "b"); err != nil {
			t.Errorf("mode %s: %v", mode, err)
		}
	}

	ours := must.Value(h.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	must.Succeed(t, h.Client.Patch(t.Context(), ours, client.RawPatch(types.StrategicMergePatchType,
		[]byte(`{"webhooks":[{"name":"vms.guardrails.harvesterhci.io","failurePolicy":"Ignore","timeoutSeconds":6}]}`))))
	sandbox.Await(t, func(context.Context) error { return create(cutOff, namespace, "c") })
	t.Run("without the probe it stays ready and defeats the failure policy", func(t *testing.T) {
		expectRetry(t, create(unaware, namespace, "e"), "cannot check this request")
		if !unaware.Ready() {
			t.Error("it is not ready")
		}
	})

	heal()
	must.Succeed(t, cutOff.AwaitReady(t.Context()))
	h.pin(t, cutOff)
	must.Succeed(t, denied(h.Client.Create(t.Context(), build.VM(namespace, "f").Disk("c").Obj(), client.DryRunAll), `attached for writing to VM "c"`))
}

func (h *harness) testLenientModes(t *testing.T) {
	replica := h.Replicas[0]
	h.pin(t, replica)
	h.allowMistyped(t)
	troubles := []struct {
		name, refusal string
		request       func(t *testing.T, c client.Client) error
	}{
		{"an unknown namespace", "the cache is behind", func(t *testing.T, c client.Client) error {
			defer replica.Faults.FreezeWatches("namespaces")()
			return c.Create(t.Context(), build.VM(h.namespace(t), "a").Disk("d").Obj())
		}},
		{"a ledger that cannot be written", "recording the reservation", func(t *testing.T, c client.Client) error {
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
			namespace := h.namespace(t)
			return c.Create(t.Context(), build.VM(namespace, "a").Disk("d").Obj())
		}},
		{"a request too large for a ledger", "[too-large]", func(t *testing.T, c client.Client) error {
			return c.Create(t.Context(), withLongClaims(h.namespace(t), 4000))
		}},
		{"a malformed object", "[malformed] spec.template.spec.domain.cpu.cores", func(t *testing.T, c client.Client) error {
			return c.Create(t.Context(), mistyped(h.namespace(t)))
		}},
	}
	t.Run("an unknown namespace of a lenient tenant", func(t *testing.T) {
		h.configure(t, "tenants: [{name: lab, mode: audit, namespaceSelector: {matchLabels: {lab: 'true'}}}]")
		defer replica.Faults.FreezeWatches("namespaces")()
		must.Succeed(t, h.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "lab", Labels: map[string]string{"lab": "true"}}}))
		must.Succeed(t, h.impatient.Create(t.Context(), build.VM("lab", "a").Disk("d").Grace(-1).Obj()))
		expectRetry(t, h.impatient.Create(t.Context(), build.VM(h.namespace(t), "a").Disk("d").Obj()), "the cache is behind")
	})
	for _, mode := range append(lenientModes, "deny") {
		h.configure(t, "mode: "+mode)
		for _, trouble := range troubles {
			t.Run(trouble.name+" in mode "+mode, func(t *testing.T) {
				var warned warnings
				err := trouble.request(t, h.impatientClient(h.Config, &warned))
				switch {
				case mode == "deny" && (err == nil || !strings.Contains(err.Error(), trouble.refusal)):
					t.Errorf("want a refusal with %q, got: %v", trouble.refusal, err)
				case mode != "deny" && err != nil:
					t.Error(err)
				case strings.Contains(warned.text, "could not fully check") != (mode == "warn"):
					t.Errorf("warnings: %q", warned.text)
				}
			})
		}
	}
}

// mistyped returns a VM whose number of cores is text.
func mistyped(namespace string) client.Object {
	vm := &unstructured.Unstructured{}
	if err := vm.UnmarshalJSON(bytes.Replace(build.JSON(build.VM(namespace, "a").Obj()), []byte(`"cores":2`), []byte(`"cores":"two"`), 1)); err != nil {
		panic(err)
	}
	return vm
}

// allowMistyped loosens the CRD, so that such a VM gets as far as the webhooks.
func (h *harness) allowMistyped(t *testing.T) {
	path := "/spec/versions/0/schema/openAPIV3Schema/properties/" + strings.ReplaceAll("spec.template.spec.domain.cpu.cores", ".", "/properties/")
	crds := h.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	_, err := crds.Patch(t.Context(), "virtualmachines.kubevirt.io", types.JSONPatchType,
		fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":{"x-kubernetes-int-or-string":true}}]`, path), metav1.PatchOptions{})
	must.Succeed(t, err)
	sandbox.Await(t, func(ctx context.Context) error {
		return denied(h.Client.Create(ctx, mistyped(metav1.NamespaceDefault), client.DryRunAll), "[malformed]")
	})
}

type warnings struct{ text string }

func (w *warnings) HandleWarningHeader(_ int, _, text string) { w.text += text + "\n" }

func (h *harness) testRecreatedNamespace(t *testing.T) {
	fresh, stale := h.Replicas[0], h.Replicas[1]
	// race has VM "a" in flight through the fresh replica, and then asks the stale one for the same disk.
	race := func(t *testing.T, prepare func(old *corev1.Namespace)) (namespace string, err error) {
		namespace = h.namespace(t)
		h.pin(t, stale)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "known").Obj(), client.DryRunAll))
		t.Cleanup(stale.Faults.FreezeWatches("namespaces"))
		namespaces := h.Clientset.CoreV1().Namespaces()
		prepare(must.Value(namespaces.Get(t.Context(), namespace, metav1.GetOptions{})))
		must.Succeed(t, namespaces.Delete(t.Context(), namespace, metav1.DeleteOptions{}))
		sandbox.Await(t, func(ctx context.Context) error {
			// It is empty, so there is no need to wait for the namespace controller.
			if ending, err := namespaces.Get(ctx, namespace, metav1.GetOptions{}); err == nil {
				ending.Spec.Finalizers = nil
				_, _ = namespaces.Finalize(ctx, ending, metav1.UpdateOptions{})
			}
			return h.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
		})
		h.pin(t, fresh)
		land := h.holdInFlight(t, namespace)
		defer land()
		h.pin(t, stale)
		return namespace, h.impatient.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj())
	}
	t.Run("has one ledger", func(t *testing.T) {
		var namespace string
		t.Run("while the watch is behind", func(t *testing.T) {
			var err error
			namespace, err = race(t, func(*corev1.Namespace) {})
			expectRetry(t, err, "its namespace was deleted or created anew")
		})
		h.pin(t, stale)
		must.Succeed(t, h.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(t.Context(), "rival-"+namespace, metav1.DeleteOptions{}))
		sandbox.Await(t, func(ctx context.Context) error {
			return h.Client.Create(ctx, build.VM(namespace, "c").Disk("other").Obj())
		})
		must.Succeed(t, denied(h.Client.Create(t.Context(), build.VM(namespace, "b").Disk("d").Obj()), `attached for writing to VM "a"`))
	})
	t.Run("has two writers without the live read", func(t *testing.T) {
		namespace, err := race(t, func(old *corev1.Namespace) {
			stale.Faults.Use(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/api/v1/namespaces/"+old.Name {
						_, _ = w.Write(build.JSON(old))
						return
					}
					next.ServeHTTP(w, r)
				})
			})
			t.Cleanup(func() { stale.Faults.Use(nil) })
		})
		must.Succeed(t, err)
		h.pin(t, fresh)
		if len(h.history(t, namespace).twoWriters) == 0 {
			t.Error("the stored history does not show the two writers")
		}
	})
}
