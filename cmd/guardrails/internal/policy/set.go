// Package policy renders, evaluates and tests ValidatingAdmissionPolicies without a cluster.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// RuleLabel marks a shipped policy or binding with the ID of its rule.
const RuleLabel = "guardrails.harvesterhci.io/rule"

// Set is a group of policies with the objects that they read.
type Set struct {
	Policies   []*admissionv1.ValidatingAdmissionPolicy
	Bindings   []*admissionv1.ValidatingAdmissionPolicyBinding
	Namespaces []*corev1.Namespace
	Params     []*unstructured.Unstructured

	// Complete says that the cluster holds nothing more: a missing parameter does not exist, and a
	// missing namespace has no labels. Otherwise a policy that needs either is not evaluated.
	Complete bool
	// Plurals are those that a cluster has said. The others are guessed.
	Plurals map[schema.GroupKind]string
}

// Add adds an object as a policy, binding or namespace. Anything else may serve as a parameter.
func (s *Set) Add(object *unstructured.Unstructured) error {
	var err error
	switch gvk := object.GroupVersionKind(); {
	case gvk.Group == admissionv1.GroupName && gvk.Kind == "ValidatingAdmissionPolicy":
		s.Policies, err = appendTyped(s.Policies, object, true)
	case gvk.Group == admissionv1.GroupName && gvk.Kind == "ValidatingAdmissionPolicyBinding":
		s.Bindings, err = appendTyped(s.Bindings, object, true)
	case gvk.Group == "" && gvk.Kind == "Namespace":
		s.Namespaces, err = appendTyped(s.Namespaces, object, false)
	default:
		s.Params = append(s.Params, object)
	}
	return err
}

func appendTyped[T any](list []*T, object *unstructured.Unstructured, strict bool) ([]*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, strict); err != nil {
		return list, fmt.Errorf("%s %q: %w", object.GetKind(), object.GetName(), err)
	}
	return append(list, typed), nil
}

// AddYAML adds every document of a file.
func (s *Set) AddYAML(file string, data []byte) error {
	documents, err := readStrictly(file, data)
	for _, d := range documents {
		object, err := decodeObject(d.JSON)
		if err == nil {
			err = s.Add(object)
		}
		if err != nil {
			return d.Problem("", "%v", err)
		}
	}
	return err
}

// readStrictly refuses a repeated key, which would otherwise drop a validation or a case unseen.
func readStrictly(file string, data []byte) ([]*manifest.Document, error) {
	documents, err := manifest.Values(file, data)
	for _, d := range documents {
		if problem := d.RepeatedKey(); problem != nil {
			return nil, *problem
		}
	}
	return documents, err
}

// Merge adds the objects of another set.
func (s *Set) Merge(other Set) {
	s.Policies = slices.Concat(s.Policies, other.Policies)
	s.Bindings = slices.Concat(s.Bindings, other.Bindings)
	s.Namespaces = slices.Concat(s.Namespaces, other.Namespaces)
	s.Params = slices.Concat(s.Params, other.Params)
}

// ParamKinds lists the kinds that the policies take as parameters.
func (s *Set) ParamKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, p := range s.Policies {
		if param := p.Spec.ParamKind; param != nil {
			if kind := schema.FromAPIVersionAndKind(param.APIVersion, param.Kind); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Matches reports whether some policy is about this operation on a kind. It is much cheaper than an evaluation.
func (s *Set) Matches(kind schema.GroupVersionKind, operation admissionv1.OperationType) bool {
	for _, p := range s.Policies {
		for _, rule := range cmp.Or(p.Spec.MatchConstraints, &admissionv1.MatchResources{}).ResourceRules {
			if listed(rule.Operations, operation) && listed(rule.APIGroups, kind.Group) &&
				(namesKind(rule.Resources, kind.Kind) || namesKind(rule.Resources, s.Plurals[kind.GroupKind()])) {
				return true
			}
		}
	}
	return false
}

// UpdateRules lists the shipped rules that name this very object and judge only its updates.
func (s *Set) UpdateRules(kind, name string) []string {
	var ids []string
	for _, p := range s.Policies {
		id := p.Labels[RuleLabel]
		if id != "" && !slices.Contains(ids, id) && slices.ContainsFunc(p.Spec.MatchConstraints.ResourceRules, func(r admissionv1.NamedRuleWithOperations) bool {
			return slices.Contains(r.ResourceNames, name) && namesKind(r.Resources, kind) &&
				listed(r.Operations, admissionv1.Update) && !listed(r.Operations, admissionv1.Create)
		}) {
			ids = append(ids, id)
		}
	}
	return ids
}

// namesKind reports whether one of a rule's resources is a wildcard, or some plural of kind.
func namesKind(resources []string, kind string) bool {
	singular := strings.ReplaceAll(strings.ToLower(kind), "-", "")
	return kind != "" && slices.ContainsFunc(resources, func(resource string) bool {
		resource = strings.ReplaceAll(strings.TrimSuffix(resource, "/*"), "-", "")
		return slices.Contains([]string{"*", singular, singular + "s", singular + "es", strings.TrimSuffix(singular, "y") + "ies"}, resource)
	})
}

func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}
