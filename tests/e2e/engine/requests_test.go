package engine_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const maxBody = 8 << 20

// post goes straight to a replica, and trusts it as the API server does.
func (e *env) post(t *testing.T, route string, body io.Reader) (status int, answer string) {
	t.Helper()
	registered, err := e.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), sandbox.Name, metav1.GetOptions{})
	must.Succeed(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(registered.Webhooks[0].ClientConfig.CABundle)
	transport := &http.Transport{
		TLSClientConfig:       &tls.Config{RootCAs: roots, ServerName: sandbox.Name + "." + sandbox.Namespace + ".svc"},
		ExpectContinueTimeout: time.Minute,
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+e.addon.Replicas[0].Address+route, body)
	must.Succeed(t, err)
	// So that a body which is refused for its length is never sent.
	request.Header.Set("Expect", "100-continue")
	response, err := transport.RoundTrip(request)
	must.Succeed(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must.Succeed(t, err)
	return response.StatusCode, string(content)
}

func reviewOfVM(spec string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "dryRun": true,
"kind": {"kind": "VirtualMachine"}, "namespace": "default", "operation": "CREATE", "object": {"metadata": {"name": "vm"}, "spec": %s}}}`, spec)
}

func (e *env) review(t *testing.T, route, body string) *admissionv1.AdmissionResponse {
	t.Helper()
	status, answer := e.post(t, route, strings.NewReader(body))
	if status != http.StatusOK {
		t.Fatalf("%d %s", status, answer)
	}
	var review admissionv1.AdmissionReview
	must.Succeed(t, json.Unmarshal([]byte(answer), &review))
	return review.Response
}

func (e *env) testBadRequests(t *testing.T) {
	const validate = "/validate/virtualmachines"
	good := reviewOfVM(`{"template": {"spec": {}}}`)
	padded := func(size int) string { return good + strings.Repeat(" ", size-len(good)) }
	expect := func(t *testing.T, route string, body io.Reader, wantStatus int, want string) {
		t.Helper()
		if status, answer := e.post(t, route, body); status != wantStatus || !strings.Contains(answer, want) {
			t.Errorf("%s: got %d %q, want %d %q", route, status, answer, wantStatus, want)
		}
	}
	for _, route := range []string{validate, "/validate/virtualmachineinstances", "/validate/virtualmachineimages", "/mutate/grace-period", "/mutate/cpu-request"} {
		for _, body := range []string{"", "hello", "null", "[]", good[:len(good)/2], `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`} {
			expect(t, route, strings.NewReader(body), http.StatusBadRequest, "the body is not an admission.k8s.io/v1 AdmissionReview")
		}
		expect(t, route, strings.NewReader(padded(maxBody+1)), http.StatusRequestEntityTooLarge, "larger than the limit of 8388608 bytes")
	}
	expect(t, "/validate/virtualmachineimages", strings.NewReader(good), http.StatusBadRequest, `this route reviews VirtualMachineImage, not "VirtualMachine"`)
	ofUnknownLength := io.MultiReader(strings.NewReader(padded(maxBody + 1)))
	expect(t, validate, ofUnknownLength, http.StatusRequestEntityTooLarge, "larger than the limit")

	if response := e.review(t, validate, padded(maxBody)); !response.Allowed {
		t.Errorf("a review at the limit got %v", response.Result)
	}
	for spec, want := range map[string]string{
		`{}`: "spec.template.spec: is missing",
		`{"template": {"spec": {"terminationGracePeriodSeconds": "soon"}}}`: "spec.template.spec.terminationGracePeriodSeconds: must be a whole number",
	} {
		if response := e.review(t, validate, reviewOfVM(spec)); response.Allowed || !strings.Contains(response.Result.Message, want) {
			t.Errorf("%s got %v, want %q", spec, response.Result, want)
		}
	}
}
