package rules_test

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

type request struct {
	verb, user     string
	object         *unstructured.Unstructured
	status, dryRun bool
}

type reply struct {
	// status is zero unless the request was refused.
	status   metav1.Status
	warnings []string
	body     []byte
}

func requestOf(c Case) request {
	switch {
	case c.New == nil:
		return request{verb: http.MethodDelete, user: c.User, object: Unstructured(c.Old)}
	case c.Old == nil:
		return request{verb: http.MethodPost, user: c.User, object: Unstructured(c.New)}
	}
	return request{verb: http.MethodPut, user: c.User, object: Unstructured(c.New), status: c.Status}
}

// send goes below the usual clients, which would hide a 429 by retrying.
func (r request) send(ctx context.Context, cluster *sandbox.Cluster) (reply, error) {
	if err := adopt(ctx, cluster, r.object); err != nil {
		return reply{}, err
	}
	if r.verb == http.MethodPut {
		stored := r.object.DeepCopy()
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil {
			return reply{}, err
		}
		r.object.SetResourceVersion(stored.GetResourceVersion())
	}
	call := cluster.Clientset.CoreV1().RESTClient().Verb(r.verb).AbsPath(r.path()).MaxRetries(0).WarningHandler(rest.NoWarnings{}).
		SetHeader("Impersonate-User", r.user).SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json")
	if r.verb != http.MethodDelete {
		call.Param("fieldValidation", metav1.FieldValidationStrict).Body(build.JSON(r.object))
	}
	if r.dryRun {
		call.Param("dryRun", metav1.DryRunAll)
	}
	result := call.Do(ctx)
	var got reply
	for _, warning := range result.Warnings() {
		got.warnings = append(got.warnings, warning.Text)
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](result.Error()); ok {
		got.status = refusal.ErrStatus
		return got, nil
	}
	var err error
	got.body, err = result.Raw()
	return got, err
}

func (r request) path() string {
	resource, _ := meta.UnsafeGuessKindToResource(r.object.GroupVersionKind())
	if t, known := rules.TypeFor(r.object.GetAPIVersion(), r.object.GetKind()); known {
		resource = t.Resource
	}
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	parts := []string{root, r.object.GetAPIVersion(), resource.Resource}
	if namespace := r.object.GetNamespace(); namespace != "" {
		parts = slices.Insert(parts, 2, "namespaces", namespace)
	}
	if r.verb != http.MethodPost {
		parts = append(parts, r.object.GetName())
	}
	if r.status {
		parts = append(parts, "status")
	}
	return path.Join(parts...)
}
