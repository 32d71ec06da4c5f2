// Package scope_test checks which requests the chart's match conditions send to which webhook.
package scope_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const values = `config:
  tenants:
    - {name: named, namespaces: [named, kube-public, cattle-system, fleet-local, longhorn-system, harvester-system, harvester-guardrails,
        forklift, rancher-vcluster, suse-observability, cattle-turtles-system, forklift-mine, cdi], cpuRequestOverride: 10m}
    - {name: labelled, namespaceSelector: {matchLabels: {tier: trial}}, cpuRequestOverride: 10m}
`

// A recorder is a real API server with the chart's webhooks, each of which answers with a warning of its own name.
// All of them fail closed, so that a condition that errs cannot pass for one that is false.
type recorder struct {
	cluster *sandbox.Cluster
	// validating is as the chart renders it.
	validating []registrationv1.ValidatingWebhook
	sent       int
}

func newRecorder(t *testing.T) *recorder {
	r := &recorder{cluster: sandbox.New(t, sandbox.Options{})}
	server := httptest.NewTLSServer(http.HandlerFunc(warnOwnName))
	t.Cleanup(server.Close)
	redirect := func(name string) (registrationv1.WebhookClientConfig, *registrationv1.FailurePolicyType) {
		return registrationv1.WebhookClientConfig{
			URL:      new(server.URL + "/" + shortName(name)),
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}, new(registrationv1.Fail)
	}

	var validating registrationv1.ValidatingWebhookConfiguration
	var mutating registrationv1.MutatingWebhookConfiguration
	for _, manifest := range must.Value(sandbox.Decode(must.Value(sandbox.Release{Values: values}.Render(t.Context())))) {
		switch manifest.GetKind() {
		case "ValidatingWebhookConfiguration":
			must.Succeed(t, runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &validating))
		case "MutatingWebhookConfiguration":
			must.Succeed(t, runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &mutating))
		}
	}
	r.validating = validating.DeepCopy().Webhooks
	for i, hook := range validating.Webhooks {
		validating.Webhooks[i].ClientConfig, validating.Webhooks[i].FailurePolicy = redirect(hook.Name)
	}
	for i, hook := range mutating.Webhooks {
		mutating.Webhooks[i].ClientConfig, mutating.Webhooks[i].FailurePolicy = redirect(hook.Name)
	}
	must.Succeed(t, r.cluster.Client.Create(t.Context(), &validating))
	must.Succeed(t, r.cluster.Client.Create(t.Context(), &mutating))
	for namespace, labels := range map[string]map[string]string{
		"named": nil, "labelled": {"tier": "trial"}, sandbox.Namespace: nil, "forklift": nil, "forklift-mine": nil,
		"rancher-vcluster": nil, "suse-observability": nil, "cattle-turtles-system": nil, "cdi": nil,
	} {
		must.Value(r.cluster.Tenant(t.Context(), namespace, labels))
	}
	sandbox.Await(t, func(ctx context.Context) error {
		called, err := r.send(ctx, create(patch(vm(), noGrace)))
		if err == nil && called != "grace-period vms" {
			err = fmt.Errorf("a new VM reaches %q", called)
		}
		return err
	})

	return r
}

func warnOwnName(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: []string{"called " + r.URL.Path[1:]}}
	review.Request = nil
	_, _ = w.Write(build.JSON(review))
}

func shortName(webhook string) string {
	return strings.TrimSuffix(webhook, ".guardrails.harvesterhci.io")
}

type calls []string

func (c *calls) HandleWarningHeader(_ int, _, text string) {
	if name, ours := strings.CutPrefix(text, "called "); ours {
		*c = append(*c, name)
	}
}

// send stores the request's old object under a new name, makes the request as a dry run,
// and returns the names of the webhooks that it reached.
func (r *recorder) send(ctx context.Context, req request) (string, error) {
	r.sent++
	obj := decode(req.object)
	obj.SetName(fmt.Sprint("case-", r.sent))
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())

	var called calls
	config := rest.CopyConfig(r.cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: cmp.Or(req.user, "someone"), Groups: []string{"system:masters"}}
	config.WarningHandler, config.WarningHandlerWithContext = &called, nil
	client := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(obj.GetNamespace())
	dryRun := []string{metav1.DryRunAll}

	var err error
	if req.old == nil {
		_, err = client.Create(ctx, obj, metav1.CreateOptions{DryRun: dryRun, FieldValidation: "Strict"})
	} else {
		old := decode(req.old)
		old.SetName(obj.GetName())
		if old, err = store(ctx, r.cluster.Dynamic.Resource(resource).Namespace(old.GetNamespace()), old); err != nil {
			return "", fmt.Errorf("store the old object: %w", err)
		}
		obj.SetResourceVersion(old.GetResourceVersion())
		obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
		_, err = client.Update(ctx, obj, metav1.UpdateOptions{DryRun: dryRun, FieldValidation: "Strict"}, strings.Fields(req.subresource)...)
	}
	slices.Sort(called)
	return strings.Join(called, " "), err
}

// store leaves an object that has finalizers terminating.
func store(ctx context.Context, client dynamic.ResourceInterface, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := client.Create(ctx, obj, metav1.CreateOptions{FieldValidation: "Strict"})
	if status, _, _ := unstructured.NestedMap(obj.Object, "status"); err == nil && len(status) > 0 && obj.GetKind() == "VirtualMachine" {
		stored.Object["status"] = status
		stored, err = client.UpdateStatus(ctx, stored, metav1.UpdateOptions{FieldValidation: "Strict"})
	}
	if err != nil || len(obj.GetFinalizers()) == 0 {
		return stored, err
	}
	deleteErr := client.Delete(ctx, obj.GetName(), metav1.DeleteOptions{})
	stored, err = client.Get(ctx, obj.GetName(), metav1.GetOptions{})
	return stored, errors.Join(deleteErr, err)
}
