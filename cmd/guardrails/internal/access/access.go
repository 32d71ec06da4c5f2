// Package access answers whether somebody can make a write, through authorization and admission, without making it.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// A Stage is the part of the API server that refused a request.
type Stage string

// The stages.
const (
	Authorization Stage = "authorization"
	Policy        Stage = "policy"
	Webhook       Stage = "webhook"
	// Admission is a built-in plugin, such as ResourceQuota or PodSecurity.
	Admission Stage = "admission"
	// Validation is the object's schema, or a clash with what is stored.
	Validation Stage = "validation"
)

// The operations. Apply creates an object that is absent, and otherwise patches it.
const (
	Apply  = "apply"
	Create = "create"
	Delete = "delete"
	patch  = "patch"
)

// An Answer is about one object. Its JSON form is an element of the output of `guardrails can-i -o json`.
type Answer struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Verb      string `json:"verb"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Allowed   bool   `json:"allowed"`
	// Authorizer is the authorizer's reason, which it need not give.
	Authorizer string `json:"authorizer,omitempty"`
	Refusal
	Warnings []string `json:"warnings,omitempty"`

	// exists says that a create failed only because the object is there.
	exists bool
}

// A Refusal says who refused a request, and why.
type Refusal struct {
	Stage Stage `json:"stage,omitempty"`
	// By names the webhook or the policy.
	By      string `json:"by,omitempty"`
	Binding string `json:"binding,omitempty"`
	// Unreachable says that the webhook gave no answer.
	Unreachable bool   `json:"unreachable,omitempty"`
	Message     string `json:"message,omitempty"`
}

// An Asker asks on behalf of a user.
type Asker struct {
	// User makes the review and the dry run. Observer, which may see more, finds out whether an object exists.
	User, Observer *kubeclient.Client
	// Namespace is that of objects that name none.
	Namespace string
}

// Ask makes the access review and the dry run for one object. It returns an error only if the question could not be put.
func (a Asker) Ask(ctx context.Context, d *manifest.Document, operation string) (Answer, error) {
	mapping, err := a.Observer.Mapping(d.GroupVersionKind())
	if meta.IsNoMatchError(err) {
		return Answer{}, d.Problem("", "the cluster does not serve kind %q in %q", d.Kind, d.APIVersion)
	} else if err != nil {
		return Answer{}, err
	}
	if d.Name == "" && (d.GenerateName == "" || operation == Delete) {
		return Answer{}, d.Problem("metadata", "metadata.name is missing from this %s", d.Kind)
	}
	answer := Answer{
		File: d.File, Line: d.Line(""), Verb: operation, Kind: d.Kind, Name: d.Name,
		Namespace: kubeclient.NamespaceIn(mapping, cmp.Or(d.Namespace, a.Namespace)),
	}
	if operation != Apply {
		return a.try(ctx, d, mapping, answer)
	}
	answer.Verb = Create
	if d.Name != "" {
		// Whoever may not read the object learns from the dry run that it exists.
		if _, err := a.Observer.Get(ctx, mapping.Resource, answer.Namespace, d.Name); err == nil {
			answer.Verb = patch
		}
	}
	first, err := a.try(ctx, d, mapping, answer)
	if err == nil && first.exists {
		answer.Verb = patch
		return a.try(ctx, d, mapping, answer)
	}
	return first, err
}

func (a Asker) try(ctx context.Context, d *manifest.Document, mapping *meta.RESTMapping, answer Answer) (Answer, error) {
	resource := mapping.Resource
	attributes := &authorizationv1.ResourceAttributes{
		Verb: answer.Verb, Group: resource.Group, Version: resource.Version, Resource: resource.Resource, Namespace: answer.Namespace,
	}
	// A create is authorized before its body, and so its name, is read.
	if answer.Verb != Create {
		attributes.Name = d.Name
		if resource.Group == "" && resource.Resource == "namespaces" {
			attributes.Namespace = d.Name
		}
	}
	review, err := a.User.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}, metav1.CreateOptions{})
	if err != nil {
		return answer, fmt.Errorf("access review: %w", err)
	}
	if answer.Authorizer = review.Status.Reason; !review.Status.Allowed {
		answer.Stage, answer.Message = Authorization, fmt.Sprintf("no authorizer allows %s on %s", answer.Verb, resource.GroupResource())
		if review.Status.Denied {
			answer.Message = fmt.Sprintf("an authorizer forbids %s on %s", answer.Verb, resource.GroupResource())
		}
		if review.Status.EvaluationError != "" {
			answer.Message += " (" + review.Status.EvaluationError + ")"
		}
		return answer, nil
	}

	a.User.Warnings()
	err = dryRun(ctx, a.User.Dynamic.Resource(resource).Namespace(answer.Namespace), d, answer)
	answer.Warnings, answer.exists = a.User.Warnings(), apierrors.IsAlreadyExists(err)
	if answer.Allowed = err == nil; answer.Allowed {
		return answer, nil
	}
	refusal, refused := Explain(err)
	if !refused {
		return answer, fmt.Errorf("dry run: %w", err)
	}
	answer.Refusal = refusal
	return answer, nil
}

func dryRun(ctx context.Context, client dynamic.ResourceInterface, d *manifest.Document, answer Answer) error {
	dry := []string{metav1.DryRunAll}
	if answer.Verb == Delete {
		return client.Delete(ctx, d.Name, metav1.DeleteOptions{DryRun: dry})
	}
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(d.JSON); err != nil {
		return err
	}
	// A manifest that was saved from a cluster has these, and no write takes them.
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	obj.SetUID("")
	obj.SetNamespace(answer.Namespace)
	var err error
	if answer.Verb == Create {
		_, err = client.Create(ctx, obj, metav1.CreateOptions{DryRun: dry, FieldValidation: metav1.FieldValidationStrict})
	} else {
		_, err = client.Apply(ctx, d.Name, obj, metav1.ApplyOptions{DryRun: dry, Force: true, FieldManager: "kubectl"})
	}
	return err
}

// The API server names who refused only in its message.
var (
	webhookDenial  = regexp.MustCompile(`(?s)^admission webhook "([^"]+)" (?:denied the request(?:: )?)?(.*)$`)
	webhookFailure = regexp.MustCompile(`(?s)^Internal error occurred: failed calling webhook "([^"]+)": (.*)$`)
	policyDenial   = regexp.MustCompile(`(?s)is forbidden: ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')? denied request: (.*)$`)
)

// Explain reads the error of a write that was authorized. It reports false for a failure that is no verdict.
func Explain(err error) (Refusal, bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return Refusal{}, false
	}
	message := status.ErrStatus.Message
	if m := webhookDenial.FindStringSubmatch(message); m != nil {
		return Refusal{Stage: Webhook, By: m[1], Message: m[2]}, true
	}
	if m := webhookFailure.FindStringSubmatch(message); m != nil {
		return Refusal{Stage: Webhook, By: m[1], Unreachable: true, Message: m[2]}, true
	}
	if m := policyDenial.FindStringSubmatch(message); m != nil {
		return Refusal{Stage: Policy, By: m[1], Binding: m[2], Message: m[3]}, true
	}
	switch {
	case apierrors.IsForbidden(err):
		return Refusal{Stage: Admission, Message: message}, true
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err),
		apierrors.IsConflict(err), strings.HasPrefix(message, "failed to create typed patch object"):
		return Refusal{Stage: Validation, Message: message}, true
	}
	return Refusal{}, false
}

// String says who refused, and why.
func (r Refusal) String() string {
	switch {
	case r.Unreachable:
		return fmt.Sprintf("webhook %q could not be called: %s", r.By, r.Message)
	case r.Binding != "":
		return fmt.Sprintf("refused by policy %q with binding %q: %s", r.By, r.Binding, r.Message)
	case r.By != "":
		return fmt.Sprintf("refused by %s %q: %s", r.Stage, r.By, r.Message)
	}
	return fmt.Sprintf("refused by %s: %s", r.Stage, r.Message)
}
