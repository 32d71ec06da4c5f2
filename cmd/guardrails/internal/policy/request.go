package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
)

// defaultUser makes a request that names no user. No shipped policy treats it specially.
const defaultUser = "guardrails"

// Request is one write. Its objects are never changed.
type Request struct {
	// Object is nil for a delete, and OldObject for a create.
	// A namespaced object must carry its namespace; one without counts as cluster-scoped.
	Object, OldObject *unstructured.Unstructured
	// Operation follows from the objects when empty.
	Operation admission.Operation
	// Resource is the plural name, guessed from the kind when empty.
	Resource    string
	Subresource string
	User        string
	Groups      []string
	// Unknown names fields to which a server would give other values. An administrator's policy that reads one is not evaluated.
	Unknown []string
}

func (r Request) subject() *unstructured.Unstructured { return cmp.Or(r.Object, r.OldObject) }

func (r Request) operation() admission.Operation {
	switch {
	case r.Operation != "":
		return r.Operation
	case r.Object == nil:
		return admission.Delete
	case r.OldObject == nil:
		return admission.Create
	default:
		return admission.Update
	}
}

func (r Request) attributes() admission.Attributes {
	subject := r.subject()
	kind, namespace := subject.GroupVersionKind(), subject.GetNamespace()
	if kind == namespaceKind {
		namespace = subject.GetName() // as the API server does
	}
	var object, oldObject runtime.Object
	if r.Object != nil {
		object = r.Object
	}
	if r.OldObject != nil {
		oldObject = r.OldObject
	}
	var options runtime.Object
	switch r.operation() {
	case admission.Create:
		options = &metav1.CreateOptions{}
	case admission.Update:
		options = &metav1.UpdateOptions{}
	case admission.Delete:
		options = &metav1.DeleteOptions{}
	case admission.Connect:
	}
	caller := &user.DefaultInfo{Name: cmp.Or(r.User, defaultUser), Groups: append(slices.Clip(r.Groups), user.AllAuthenticated)}
	return admission.NewAttributesRecord(object, oldObject, kind, namespace, subject.GetName(),
		kind.GroupVersion().WithResource(cmp.Or(r.Resource, plural(kind))), r.Subresource, r.operation(), options, false, caller)
}

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

func plural(kind schema.GroupVersionKind) string {
	if kind.Kind == "NetworkAttachmentDefinition" {
		return "network-attachment-definitions"
	}
	if strings.HasSuffix(kind.Kind, "ay") || strings.HasSuffix(kind.Kind, "ey") {
		return strings.ToLower(kind.Kind) + "s" // the guess below would give "gatewaies"
	}
	guess, _ := meta.UnsafeGuessKindToResource(kind)
	return guess.Resource
}

func withNameLabel(namespace *corev1.Namespace) *corev1.Namespace {
	namespace = namespace.DeepCopy()
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	return namespace
}

func decodeObject(data []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &object.Object); err != nil {
		return nil, errors.New("a manifest must be a map")
	}
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, errors.New("a manifest needs apiVersion and kind")
	}
	return object, nil
}
