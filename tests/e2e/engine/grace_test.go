package engine_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	graceRoute = "/mutate/grace-period"
	unset      = "unset"
)

func withoutGrace(namespace string) build.VMBuilder {
	return build.VM(namespace, "vm").With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) { spec.TerminationGracePeriodSeconds = nil })
}

func graceOf(vm build.VMBuilder) string {
	if seconds := vm.Instance().TerminationGracePeriodSeconds; seconds != nil {
		return fmt.Sprint(*seconds)
	}
	return unset
}

func (e *env) compareGrace(ctx context.Context, vm build.VMBuilder, want string) error {
	vm = build.Edit(vm.Obj())
	err := e.client.Create(ctx, vm.Obj(), client.DryRunAll)
	if err == nil && graceOf(vm) != want {
		return fmt.Errorf("the grace period in %s is %s, want %s", vm.Namespace, graceOf(vm), want)
	}
	return err
}

func (e *env) awaitGrace(t *testing.T, namespace, want string) {
	t.Helper()
	must.Succeed(t, e.addon.AwaitEach(t.Context(), func(ctx context.Context) error { return e.compareGrace(ctx, withoutGrace(namespace), want) }))
}

func (e *env) setGraceSetting(t *testing.T, value string) {
	t.Helper()
	must.Succeed(t, e.Apply(t.Context(), fmt.Sprintf("apiVersion: harvesterhci.io/v1beta1\nkind: Setting\nmetadata: {name: %s}\ndefault: '120'\nvalue: %q", object.SettingGracePeriod, value)))
}

func (e *env) testGracePeriodMutator(t *testing.T) {
	for _, name := range []string{"patient", "hasty", "unguarded", "mutated"} {
		e.namespace(t, name, nil)
	}
	e.configure(t, `
tenants:
  - {name: patient, namespaces: [patient], rules: {vm-grace-period: {minSeconds: 300}}}
  - {name: hasty, namespaces: [hasty], rules: {vm-grace-period: {maxSeconds: 20}}}
  - {name: unguarded, namespaces: [unguarded], mode: disabled}
`)
	t.Run("Harvester's setting, else 120", func(t *testing.T) {
		for _, step := range [][2]string{{"45", "45"}, {"soon", "120"}, {"46", "46"}, {"-1", "120"}, {"47", "47"}, {"", "120"}} {
			e.setGraceSetting(t, step[0])
			e.awaitGrace(t, "default", step[1])
		}
	})
	t.Run("within the tenant's range", func(t *testing.T) {
		for namespace, want := range map[string]string{"patient": "300", "hasty": "20", "unguarded": unset} {
			must.Succeed(t, e.compareGrace(t.Context(), withoutGrace(namespace), want))
		}
	})
	t.Run("called only when there is something to fill", func(t *testing.T) {
		preferring := withoutGrace("default")
		preferring.Spec.Preference = &kubevirtv1.PreferenceMatcher{Name: "windows"}
		for _, c := range []struct {
			vm    build.VMBuilder
			grace string
			calls int
		}{{withoutGrace("default"), "120", 1}, {withoutGrace("default").Grace(0), "0", 0}, {preferring, unset, 0}} {
			if calls := e.calls(graceRoute, func() { must.Succeed(t, e.compareGrace(t.Context(), c.vm, c.grace)) }); calls != c.calls {
				t.Errorf("grace period %s: %d calls, want %d", c.grace, calls, c.calls)
			}
		}
	})
	t.Run("an update that drops the field gets it back", func(t *testing.T) {
		if got := e.dropGrace(t, e.storedVM(t, "dropper")); got != "120" {
			t.Errorf("the grace period is %s", got)
		}
	})
	t.Run("only that field is patched", e.testOnlyGraceIsPatched)
	t.Run("after Harvester's mutator", e.testAfterHarvestersMutator)
}

func (e *env) storedVM(t *testing.T, name string) build.VMBuilder {
	vm := build.VM("default", name).Grace(33)
	must.Succeed(t, e.client.Create(t.Context(), vm.Obj()))
	return vm
}

func (e *env) dropGrace(t *testing.T, vm build.VMBuilder) string {
	vm.Instance().TerminationGracePeriodSeconds = nil
	must.Succeed(t, e.client.Update(t.Context(), vm.Obj()))
	return graceOf(vm)
}

func (e *env) testOnlyGraceIsPatched(t *testing.T) {
	response := e.review(t, graceRoute, reviewOfVM(`{"fromTheFuture": 1, "template": {"spec": {"domain": {"warpDrive": {}}}}}`))
	if want := `[{"op":"add","path":"/spec/template/spec/terminationGracePeriodSeconds","value":120}]`; string(response.Patch) != want {
		t.Errorf("the patch is %s", response.Patch)
	}

	// reservedOverhead is newer than KubeVirt's Go types, and most of the example is unknown to ours.
	example, err := os.ReadFile("../../../examples/vm.yaml")
	must.Succeed(t, err)
	complete := strings.NewReplacer("namespace: demo", "namespace: default", "guest: 4Gi", "{guest: 4Gi, reservedOverhead: {memLock: Required}}").Replace(string(example))
	lacking := strings.Replace(complete, "terminationGracePeriodSeconds: 120", "", 1)
	objects, err := sandbox.Decode(complete + "---\n" + lacking)
	must.Succeed(t, err)
	want, sent := objects[0], objects[1]
	if calls := e.calls(graceRoute, func() { must.Succeed(t, e.client.Create(t.Context(), sent, client.DryRunAll)) }); calls != 1 {
		t.Errorf("%d calls", calls)
	}
	if diff := cmp.Diff(want.Object["spec"], sent.Object["spec"]) + cmp.Diff(want.GetAnnotations(), sent.GetAnnotations()); diff != "" {
		t.Error(diff)
	}
}

// The stand-in, like Harvester's mutator, fills the field only if it is unset.
func (e *env) testAfterHarvestersMutator(t *testing.T) {
	standIn := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if !strings.Contains(string(review.Request.Object.Raw), `"terminationGracePeriodSeconds"`) {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch = []byte(`[{"op":"add","path":"/spec/template/spec/terminationGracePeriodSeconds","value":77}]`)
		}
		_, _ = w.Write(build.JSON(review))
	}))
	defer standIn.Close()
	must.Succeed(t, e.Apply(t.Context(), fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: harvester-mutator}
webhooks:
  - name: mutator.harvesterhci.io
    clientConfig: {url: %q, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: mutated}}
    rules: [{apiGroups: [kubevirt.io], apiVersions: [v1], resources: [virtualmachines], operations: [CREATE]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
`, standIn.URL, build.JSON(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: standIn.Certificate().Raw})))))
	e.awaitGrace(t, "mutated", "77")
	if calls := e.calls(graceRoute, func() { must.Succeed(t, e.compareGrace(t.Context(), withoutGrace("mutated"), "77")) }); calls != 0 {
		t.Errorf("our mutator got %d calls after Harvester's had filled the field", calls)
	}

	standIn.Close()
	must.Succeed(t, e.compareGrace(t.Context(), withoutGrace("mutated"), "120"))
}

// testMutatorsFailOpen leaves no replica running.
func (e *env) testMutatorsFailOpen(t *testing.T) {
	e.overrideCPURequests(t)
	vm := e.storedVM(t, "outage")
	for _, r := range e.addon.Replicas {
		r.Kill()
	}
	if got := e.dropGrace(t, vm); got != unset {
		t.Errorf("the grace period is %s, with no replica to fill it", got)
	}
	must.Succeed(t, e.compareRequests(t.Context(), e.client, burstable("lab"), "500m"))
}
