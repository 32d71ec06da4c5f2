package admission

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubernetesjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
)

func exampleVM(tb testing.TB) string {
	manifest, err := os.ReadFile("../../../examples/vm.yaml")
	if err == nil {
		manifest, err = yaml.YAMLToJSON(manifest)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return string(manifest)
}

func reviewOf(kind object.Kind, obj, old string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","kind":{"kind":%q},`+
		`"namespace":"demo","operation":"CREATE","dryRun":true,"object":%s,"oldObject":%s}}`, kind, obj, old)
}

// offlineServer has no cluster behind it, which serves for dry runs that rest on no other object.
func offlineServer(tb testing.TB, configuration string) *Server {
	cfg, err := config.Parse([]byte(configuration))
	if err != nil {
		tb.Fatal(err)
	}
	cache := cache.NewCache(nil)
	for _, t := range object.Types() {
		cache.Declare(t.Kind)
	}
	namespace := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: "demo", UID: "1"}}
	namespace.Labels = map[string]string{corev1.LabelMetadataName: "demo"}
	cache.Put(state.Summarize(build.Slim(namespace)),
		state.Summarize(build.Slim(build.Quota("demo", "q", "limits.cpu", "100", "limits.memory", "1Ti", "requests.storage", "1Ti"))))
	return &Server{Config: func() *config.Config { return cfg }, Cache: cache, Available: func() error { return nil }, Observe: func(Decision) {}, Log: logr.Discard()}
}

func post(handler http.Handler, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return recorder
}

func TestBodies(t *testing.T) {
	handler, good := offlineServer(t, "").Handler(), exampleVM(t)
	mistyped := strings.Replace(good, `"cores":2`, `"cores":"two"`, 1)
	for name, tc := range map[string]struct {
		body   string
		status int
		want   string
	}{
		"good":                         {reviewOf(object.KindVM, good, "null"), 200, `"allowed":true`},
		"empty":                        {"", 400, "not an admission.k8s.io/v1 AdmissionReview"},
		"another object":               {good, 400, "not an admission.k8s.io/v1 AdmissionReview"},
		"another kind":                 {reviewOf(object.KindPod, "{}", "null"), 400, `reviews VirtualMachine, not "Pod"`},
		"at the limit":                 {fmt.Sprintf("%-*s", 1<<19, reviewOf(object.KindVM, good, "null")) + strings.Repeat(" ", MaxBodyBytes-1<<19), 200, `"allowed":true`},
		"past the limit":               {strings.Repeat(" ", MaxBodyBytes+1), 413, "limit of 8388608 bytes"},
		"a delete":                     {reviewOf(object.KindVM, "null", good), 200, `"allowed":true`},
		"a mistyped value":             {reviewOf(object.KindVM, mistyped, "null"), 200, "spec.template.spec.domain.cpu.cores: must be a whole number"},
		"mending that value":           {reviewOf(object.KindVM, good, mistyped), 200, `"allowed":true`},
		"mending it, with a new fault": {reviewOf(object.KindVM, strings.Replace(good, `"terminationGracePeriodSeconds":120`, `"terminationGracePeriodSeconds":-1`, 1), mistyped), 200, "-1 seconds is negative"},
		"no template":                  {reviewOf(object.KindVM, `{"spec":{}}`, "null"), 200, "[vm-quota] spec.template.spec: is missing"},
	} {
		if got := post(handler, "/validate/virtualmachines", tc.body); got.Code != tc.status || !strings.Contains(got.Body.String(), tc.want) {
			t.Errorf("%s: %d %s, want %d with %q", name, got.Code, got.Body, tc.status, tc.want)
		}
	}
}

func addSeeds(f *testing.F) {
	vm := exampleVM(f)
	f.Add(reviewOf(object.KindVM, vm, "null"))
	f.Add(reviewOf(object.KindVMI, string(build.JSON(build.VM("demo", "a").Disk("d").Virtiofs("d").VMI())), "null"))
	f.Add(reviewOf(object.KindImage, `{"spec":{"backend":"cdi","sourceType":"clone"}}`, `{"spec":{}}`))
	f.Add(reviewOf(object.KindPod, string(build.JSON(build.Pod("demo", "p", "cpu", "1"))), "null"))
	for _, spec := range []string{
		`{"RunStrategy":"Always","runstrategy":"Once"}`,
		`{"runStrategy":"Always","runStrategy":null,"running":true,"running":null}`,
		`{"template":{"spec":{"volumes":[{"name":"a"},{"name":"b"}]}},"template":{"spec":{"volumes":[{"dataVolume":{"name":"d"}}]}}}`,
		`{"template":{"spec":{"domain":{"resources":{"limits":{"cpu":2,"cpu":"1e9999999999"},"limits":{"memory":null}}}}}}`,
		`{"runStr\u0061tegy":"\ud800","template":{"spec":{"terminationGracePeriodSeconds":1.0}}}`,
	} {
		f.Add(reviewOf(object.KindVM, `{"spec":`+spec+`}`, vm))
	}
}

func agree[T any](t *testing.T, body []byte) {
	var got, want review[T]
	err, wantErr := object.Unmarshal(body, &got), kubernetesjson.UnmarshalCaseSensitivePreserveInts(body, &want)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("error = %v; Kubernetes' decoder says %v", err, wantErr)
	}
	if ownFields := cmp.AllowUnexported(request[T]{}); err == nil && !cmp.Equal(want, got, ownFields) {
		t.Fatal(cmp.Diff(want, got, ownFields))
	}
}

func FuzzDecoderAgreesWithKubernetes(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, body string) {
		agree[object.VM](t, []byte(body))
		agree[object.VMI](t, []byte(body))
		agree[object.Image](t, []byte(body))
		agree[object.Pod](t, []byte(body))
	})
}

// Every rule runs, in audit mode so that no finding sends the server to a cluster.
func FuzzHandlers(f *testing.F) {
	addSeeds(f)
	handler := offlineServer(f, `
mode: audit
rules: {vm-storage-class: {mode: audit, storageClasses: [a]}, vm-network: {mode: audit}, vm-host-access: {mode: audit}}
tenants: [{name: lab, namespaces: [demo], cpuRequestOverride: 10m}]`).Handler()
	f.Fuzz(func(t *testing.T, body string) {
		if needsCluster(body) {
			return
		}
		for _, path := range []string{
			"/validate/virtualmachines", "/validate/virtualmachineinstances", "/validate/virtualmachineimages", "/mutate/grace-period", "/mutate/cpu-request",
		} {
			got := post(handler, path, body)
			var answer admissionv1.AdmissionReview
			if got.Code != http.StatusBadRequest && (got.Code != http.StatusOK || json.Unmarshal(got.Body.Bytes(), &answer) != nil || answer.Response.UID == "") {
				t.Fatalf("%s answered %d: %s", path, got.Code, got.Body)
			}
		}
	})
}

func needsCluster(body string) bool {
	var envelope review[*object.Namespace]
	if object.Unmarshal([]byte(body), &envelope) != nil || envelope.Request.UID == "" || envelope.Request.Object == nil {
		return false
	}
	r := envelope.Request
	return !r.DryRun || r.Namespace != "demo" || r.Object.Namespace != "" && r.Object.Namespace != "demo"
}

// BenchmarkDryRunCreate is for profiling. make bench measures the real server.
func BenchmarkDryRunCreate(b *testing.B) {
	handler, body := offlineServer(b, "").Handler(), []byte(reviewOf(object.KindVM, exampleVM(b), "null"))
	request := httptest.NewRequest(http.MethodPost, "/validate/virtualmachines", nil)
	b.ReportAllocs()
	for b.Loop() {
		request.Body = io.NopCloser(bytes.NewReader(body))
		recorder := httptest.NewRecorder()
		if handler.ServeHTTP(recorder, request); !bytes.Contains(recorder.Body.Bytes(), []byte(`"allowed":true`)) {
			b.Fatal(recorder.Body)
		}
	}
}
