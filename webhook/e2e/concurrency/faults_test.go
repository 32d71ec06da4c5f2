package concurrency

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

func isLedgerWrite(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/configmaps/"+ledger.NamePrefix) ||
		r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps")
}

// cripple edits every ledger write on its way to the API server. That takes a part
// of the protocol away without the product having a switch for it.
func (h *harness) cripple(t *testing.T, edit func(*corev1.ConfigMap, *ledger.Ledger)) {
	rewrite := func(r *http.Request) error {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return err
		}
		configMap := &corev1.ConfigMap{}
		if _, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, configMap); err != nil {
			return err
		}
		if content, notLedger := ledger.Decode(configMap.Data); notLedger == nil {
			edit(configMap, content)
			configMap.Data, err = content.Encode()
		}
		body = build.JSON(configMap)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		r.Header.Set("Content-Type", "application/json")
		return err
	}
	for _, replica := range h.Replicas {
		replica.Faults.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if isLedgerWrite(r) {
					if err := rewrite(r); err != nil {
						http.Error(w, err.Error(), http.StatusInternalServerError)
						return
					}
				}
				next.ServeHTTP(w, r)
			})
		})
		t.Cleanup(func() { replica.Faults.Use(nil) })
	}
}

func withoutLedger(configMap *corev1.ConfigMap, content *ledger.Ledger) {
	configMap.ResourceVersion, *content = "", ledger.Ledger{}
}

func withoutFloor(_ *corev1.ConfigMap, content *ledger.Ledger) { content.Floor = nil }

const rivalMessage = "refused by the second webhook"

// addRival registers a second validating webhook for one namespace. The API server
// calls it at the same time as ours, so it can delay or refuse a write that we admitted.
func (h *harness) addRival(t *testing.T, namespace string, admit func(*admissionv1.AdmissionRequest) bool) {
	t.Helper()
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		called.Store(true)
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: *review.Request.DryRun || admit(review.Request), Result: &metav1.Status{Message: rivalMessage},
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	must.Succeed(t, h.Client.Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "rival-" + namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "rival.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"kubevirt.io"}, APIVersions: []string{"v1"}, Resources: []string{"*/*"}},
			}},
		}},
	}))
	sandbox.Await(t, func(ctx context.Context) error {
		if err := h.Client.Create(ctx, build.VM(namespace, "probe").Obj(), client.DryRunAll); err != nil || called.Load() {
			return err
		}
		return errors.New("the second webhook is not called yet")
	})
}
