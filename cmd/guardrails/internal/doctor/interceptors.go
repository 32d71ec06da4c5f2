package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/utils/ptr"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// An Interceptor is a webhook or a bound policy. Its JSON form is an element of the output of
// `guardrails doctor --intercepts RESOURCE -o json`.
type Interceptor struct {
	// Type is "mutating policy", "mutating webhook", "validating policy" or "validating webhook".
	Type string `json:"type"`
	Name string `json:"name"`
	// Via is the webhook's configuration, or the policy's binding.
	Via           string   `json:"via"`
	FailurePolicy string   `json:"failurePolicy"`
	Actions       []string `json:"actions,omitempty"`
	// Only lists the selectors and conditions that narrow it further.
	Only []string `json:"only,omitempty"`
}

// These have what the four kinds of interceptor, in any version, have in common.
type (
	webhookConfiguration struct {
		Webhooks []admissionv1.ValidatingWebhook `json:"webhooks"`
	}
	anyPolicy struct {
		Spec admissionv1.ValidatingAdmissionPolicySpec `json:"spec"`
	}
	anyBinding struct {
		Spec admissionv1.ValidatingAdmissionPolicyBindingSpec `json:"spec"`
	}
	named[T any] struct {
		name  string
		value T
	}
)

// Interceptors lists what sees an operation on a resource, such as "vm" or "vm/status", in the order of admission.
func Interceptors(ctx context.Context, cluster *kubeclient.Client, resource, operation string) ([]Interceptor, error) {
	resource, subresource, _ := strings.Cut(resource, "/")
	mapping, err := cluster.Resource(resource)
	if err != nil {
		return nil, err
	}
	request := admission.NewAttributesRecord(nil, nil, mapping.GroupVersionKind, kubeclient.NamespaceIn(mapping, "any"), "",
		mapping.Resource, subresource, admission.Operation(strings.ToUpper(operation)), nil, false, nil)
	all := []Interceptor{}
	for _, phase := range []string{"mutating", "validating"} {
		policies, err := boundPolicies(ctx, cluster, phase, request)
		if err != nil {
			return nil, err
		}
		hooks, err := webhooks(ctx, cluster, phase, request)
		if err != nil {
			return nil, err
		}
		all = slices.Concat(all, policies, hooks)
	}
	return append([]Interceptor{}, all...), nil
}

func webhooks(ctx context.Context, cluster *kubeclient.Client, phase string, request admission.Attributes) ([]Interceptor, error) {
	configurations, err := list[webhookConfiguration](ctx, cluster, phase+"webhookconfigurations")
	var found []Interceptor
	for _, configuration := range configurations {
		for _, w := range configuration.value.Webhooks {
			match := &admissionv1.MatchResources{NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchPolicy: w.MatchPolicy}
			for _, rule := range w.Rules {
				match.ResourceRules = append(match.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
			}
			if only, matches := narrowing(match, request); matches && len(w.Rules) > 0 {
				found = append(found, Interceptor{
					Type: phase + " webhook", Name: w.Name, Via: configuration.name,
					FailurePolicy: string(ptr.Deref(w.FailurePolicy, admissionv1.Fail)), Only: append(only, conditions(w.MatchConditions)...),
				})
			}
		}
	}
	return found, err
}

func boundPolicies(ctx context.Context, cluster *kubeclient.Client, phase string, request admission.Attributes) ([]Interceptor, error) {
	policies, err := list[anyPolicy](ctx, cluster, phase+"admissionpolicies")
	if err != nil {
		return nil, err
	}
	bindings, err := list[anyBinding](ctx, cluster, phase+"admissionpolicybindings")
	var found []Interceptor
	for _, p := range policies {
		only, matches := narrowing(p.value.Spec.MatchConstraints, request)
		for _, b := range bindings {
			if more, bound := narrowing(b.value.Spec.MatchResources, request); matches && bound && b.value.Spec.PolicyName == p.name {
				interceptor := Interceptor{
					Type: phase + " policy", Name: p.name, Via: b.name, FailurePolicy: string(ptr.Deref(p.value.Spec.FailurePolicy, admissionv1.Fail)),
					Only: slices.Concat(only, more, conditions(p.value.Spec.MatchConditions)),
				}
				for _, action := range b.value.Spec.ValidationActions {
					interceptor.Actions = append(interceptor.Actions, string(action))
				}
				found = append(found, interceptor)
			}
		}
	}
	return found, err
}

// list takes the newest version that is served. Mutating policies are not, by default, before Kubernetes 1.36.
func list[T any](ctx context.Context, cluster *kubeclient.Client, resource string) ([]named[T], error) {
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		var documents []*manifest.Document
		err := cluster.List(ctx, schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: resource}, "",
			func(page manifest.Set) { documents = append(documents, page.Documents...) })
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		items := make([]named[T], len(documents))
		for i, d := range documents {
			items[i].name = d.Name
			if err := object.Unmarshal(d.JSON, &items[i].value); err != nil {
				return nil, fmt.Errorf("%s %s: %w", d.Kind, d.Name, err)
			}
		}
		return items, nil
	}
	return nil, nil
}

// narrowing reports whether some request of this sort matches, and what else decides that.
func narrowing(match *admissionv1.MatchResources, request admission.Attributes) (only []string, matches bool) {
	match = cmp.Or(match, &admissionv1.MatchResources{})
	// covered returns the names to which the rules confine themselves, or nil if they take every name.
	covered := func(list []admissionv1.NamedRuleWithOperations) (names []string, found bool) {
		for _, rule := range list {
			if ptr.Deref(match.MatchPolicy, admissionv1.Equivalent) == admissionv1.Equivalent {
				rule.APIVersions = []string{"*"}
			}
			if (&rules.Matcher{Rule: rule.RuleWithOperations, Attr: request}).Matches() {
				if len(rule.ResourceNames) == 0 {
					return nil, true
				}
				names, found = append(names, rule.ResourceNames...), true
			}
		}
		return names, found
	}
	names, included := covered(match.ResourceRules)
	exceptNames, excluded := covered(match.ExcludeResourceRules)
	if !included && len(match.ResourceRules) > 0 || excluded && exceptNames == nil {
		return nil, false
	}
	for _, part := range [][2]string{
		{"names ", strings.Join(names, ",")}, {"names other than ", strings.Join(exceptNames, ",")},
		{"namespaces ", selector(match.NamespaceSelector)}, {"objects ", selector(match.ObjectSelector)},
	} {
		if part[1] != "" {
			only = append(only, part[0]+part[1])
		}
	}
	return only, true
}

func selector(s *metav1.LabelSelector) string {
	if s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return ""
	}
	return metav1.FormatLabelSelector(s)
}

func conditions(all []admissionv1.MatchCondition) []string {
	var names []string
	for _, condition := range all {
		names = append(names, "condition "+condition.Name)
	}
	return names
}
