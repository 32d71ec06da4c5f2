package policy

import (
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/object"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/utils/ptr"
)

// scope is the matchConstraints of a policy or the matchResources of a binding, with parsed selectors.
type scope struct {
	admissionv1.MatchResources
	namespaces, objects labels.Selector
}

func newScope(match *admissionv1.MatchResources) (*scope, error) {
	s := &scope{}
	if match != nil {
		s.MatchResources = *match
	}
	var namespaceErr, objectErr error
	s.namespaces, namespaceErr = parseSelector("namespaceSelector", s.NamespaceSelector)
	s.objects, objectErr = parseSelector("objectSelector", s.ObjectSelector)
	return s, errors.Join(namespaceErr, objectErr)
}

func parseSelector(field string, selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return parsed, nil
}

// GetParsedObjectSelector serves the API server's object matcher.
func (s *scope) GetParsedObjectSelector() (labels.Selector, error) { return s.objects, nil }

// matchesRequest ignores the namespace. With anyVersion it also matches a request that the API server
// would first convert to another version.
func (s *scope) matchesRequest(request admission.Attributes, anyVersion bool) bool {
	matches := func(rule admissionv1.NamedRuleWithOperations) bool {
		if anyVersion && ptr.Deref(s.MatchPolicy, admissionv1.Equivalent) == admissionv1.Equivalent {
			rule.APIVersions = everyVersion
		}
		return (&rules.Matcher{Rule: rule.RuleWithOperations, Attr: request}).Matches() &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, request.GetName()))
	}
	if len(s.ResourceRules) > 0 && !slices.ContainsFunc(s.ResourceRules, matches) || slices.ContainsFunc(s.ExcludeResourceRules, matches) {
		return false
	}
	selected, err := (&object.Matcher{}).MatchObjectSelector(s, request)
	return selected && err == nil
}

var everyVersion = []string{"*"}

// namespaceView is what is known about the namespace of a request.
type namespaceView struct {
	object *corev1.Namespace // nil for cluster-scoped objects, Namespaces included
	labels labels.Set        // nil where selectors do not apply
	known  bool
}

// matchesNamespace is unsure when the selector asks for labels of a namespace that is not known.
// A selector that only opts labelled namespaces out takes an unknown one to be ordinary.
func (s *scope) matchesNamespace(namespace namespaceView) (matches, unsure bool) {
	if namespace.labels == nil || s.namespaces.Matches(namespace.labels) {
		return true, false
	}
	requirements, _ := s.namespaces.Requirements()
	ruledOutByName := slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelMetadataName && !r.Matches(namespace.labels)
	})
	unsure = !namespace.known && !ruledOutByName
	return unsure, unsure
}

// params returns the parameters of a binding: one nil if it takes none, nothing if none is found.
func (e *Evaluator) params(kind *admissionv1.ParamKind, b binding, requestNamespace string) []runtime.Object {
	ref := b.Spec.ParamRef
	if kind == nil || ref == nil {
		return []runtime.Object{nil}
	}
	namespace := ref.Namespace
	if namespace == "" {
		namespace = requestNamespace
	}
	var found []runtime.Object
	for _, param := range e.paramsByKind[*kind] {
		inScope := param.GetNamespace() == namespace || param.GetNamespace() == "" && ref.Namespace == ""
		if inScope && (ref.Name == "" || ref.Name == param.GetName()) && b.paramSelector.Matches(labels.Set(param.GetLabels())) {
			found = append(found, param)
		}
	}
	return found
}
