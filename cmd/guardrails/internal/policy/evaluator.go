package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// modes has the mode that each of a binding's actions amounts to.
var modes = map[admissionv1.ValidationAction]rules.Mode{admissionv1.Deny: rules.Deny, admissionv1.Warn: rules.Warn, admissionv1.Audit: rules.Audit}

// Evaluator judges requests as the API server would. It is safe for concurrent use.
type Evaluator struct {
	policies     []*boundPolicy
	namespaces   map[string]*corev1.Namespace
	paramsByKind map[admissionv1.ParamKind][]*unstructured.Unstructured
	complete     bool
}

type boundPolicy struct {
	*admissionv1.ValidatingAdmissionPolicy
	scope    *scope
	bindings []binding
	program  func() (*program, error) // compiles on first use
	words    func() []string
}

type binding struct {
	*admissionv1.ValidatingAdmissionPolicyBinding
	scope         *scope
	paramSelector labels.Selector
}

// NewEvaluator checks how the set fits together. It leaves each policy uncompiled until a request matches it.
func NewEvaluator(set Set) (*Evaluator, error) {
	e := &Evaluator{
		namespaces:   map[string]*corev1.Namespace{},
		paramsByKind: map[admissionv1.ParamKind][]*unstructured.Unstructured{},
		complete:     set.Complete,
	}
	for _, namespace := range set.Namespaces {
		e.namespaces[namespace.Name] = withNameLabel(namespace)
	}
	for _, param := range set.Params {
		kind := admissionv1.ParamKind{APIVersion: param.GetAPIVersion(), Kind: param.GetKind()}
		e.paramsByKind[kind] = append(e.paramsByKind[kind], param)
	}
	for _, policy := range set.Policies {
		if err := e.addPolicy(policy); err != nil {
			return nil, fmt.Errorf("policy %q: %w", policy.Name, err)
		}
	}
	for _, b := range set.Bindings {
		if err := e.addBinding(b); err != nil {
			return nil, fmt.Errorf("binding %q: %w", b.Name, err)
		}
	}
	slices.SortFunc(e.policies, func(a, b *boundPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return e, nil
}

func (e *Evaluator) policy(name string) *boundPolicy {
	if i := slices.IndexFunc(e.policies, func(p *boundPolicy) bool { return p.Name == name }); i >= 0 {
		return e.policies[i]
	}
	return nil
}

func (e *Evaluator) addPolicy(policy *admissionv1.ValidatingAdmissionPolicy) error {
	if e.policy(policy.Name) != nil {
		return errors.New("is given twice")
	}
	scope, err := newScope(policy.Spec.MatchConstraints)
	if err != nil {
		return err
	}
	if len(scope.ResourceRules) == 0 {
		return errors.New("spec.matchConstraints.resourceRules is required")
	}
	for _, rule := range slices.Concat(scope.ResourceRules, scope.ExcludeResourceRules) {
		if len(rule.APIGroups) == 0 || len(rule.APIVersions) == 0 || len(rule.Operations) == 0 || len(rule.Resources) == 0 {
			return errors.New("each resource rule needs apiGroups, apiVersions, operations and resources")
		}
	}
	e.policies = append(e.policies, &boundPolicy{
		ValidatingAdmissionPolicy: policy,
		scope:                     scope,
		words:                     sync.OnceValue(func() []string { return wordsOf(policy) }),
		program: sync.OnceValues(func() (*program, error) {
			return compile(policy, baseEnvironment(), environment.StoredExpressions)
		}),
	})
	return nil
}

func (e *Evaluator) addBinding(b *admissionv1.ValidatingAdmissionPolicyBinding) error {
	policy := e.policy(b.Spec.PolicyName)
	if policy == nil {
		return fmt.Errorf("its policy %q is not given", b.Spec.PolicyName)
	}
	if slices.ContainsFunc(policy.bindings, func(other binding) bool { return other.Name == b.Name }) {
		return errors.New("is given twice")
	}
	if len(b.Spec.ValidationActions) == 0 {
		return errors.New("spec.validationActions is required")
	}
	for _, action := range b.Spec.ValidationActions {
		if modes[action] == "" {
			return fmt.Errorf("spec.validationActions: unknown action %q; use Deny, Warn or Audit", action)
		}
	}
	scope, err := newScope(b.Spec.MatchResources)
	if err != nil {
		return err
	}
	selector := labels.Everything()
	if ref := b.Spec.ParamRef; ref != nil {
		if (ref.Name == "") == (ref.Selector == nil) {
			return errors.New("spec.paramRef needs either name or selector")
		}
		if selector, err = parseSelector("spec.paramRef.selector", ref.Selector); err != nil {
			return err
		}
	}
	policy.bindings = append(policy.bindings, binding{b, scope, selector})
	return nil
}

// Compile compiles the named policies now, or all if none is named, and reports those that are broken.
func (e *Evaluator) Compile(names ...string) error {
	var problems []error
	for _, policy := range e.policies {
		if len(names) == 0 || slices.Contains(names, policy.Name) {
			_, err := policy.program()
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// Evaluate returns a finding for each failed validation, ordered by policy; the API server reports only one of the
// denials. A message lacks the API server's prefix, and for a policy that was not evaluated it is the bare reason.
// It fails if a matching policy does not compile, or a built-in object does not fit its type.
func (e *Evaluator) Evaluate(ctx context.Context, request Request) ([]finding.Finding, error) {
	if request.subject() == nil {
		return nil, errors.New("the request has no object")
	}
	attributes := request.attributes()
	var matching []*boundPolicy
	for _, policy := range e.policies {
		if policy.scope.matchesRequest(attributes, true) {
			matching = append(matching, policy)
		}
	}
	if len(matching) == 0 {
		return nil, nil
	}

	var err error
	if request.Object, err = normalize(request.Object); err != nil {
		return nil, err
	}
	if request.OldObject, err = normalize(request.OldObject); err != nil {
		return nil, fmt.Errorf("the old object is %w", err)
	}
	attributes, namespace := request.attributes(), e.namespaceOf(request.subject())

	var results []finding.Finding
	for _, policy := range matching {
		found, err := e.evaluatePolicy(ctx, policy, attributes, namespace, request.Unknown)
		if err != nil {
			return nil, err
		}
		results = append(results, found...)
	}
	return results, ctx.Err()
}

func (e *Evaluator) namespaceOf(object *unstructured.Unstructured) namespaceView {
	if object.GroupVersionKind() == namespaceKind {
		return namespaceView{labels: object.GetLabels(), known: true}
	}
	name := object.GetNamespace()
	if name == "" {
		return namespaceView{known: true}
	}
	namespace, known := e.namespaces[name]
	if !known {
		namespace = withNameLabel(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return namespaceView{object: namespace, labels: namespace.Labels, known: known || e.complete}
}

func (e *Evaluator) evaluatePolicy(ctx context.Context, policy *boundPolicy, request admission.Attributes, namespace namespaceView, unknown []string) ([]finding.Finding, error) {
	matches, policyUnsure := policy.scope.matchesNamespace(namespace)
	if !matches {
		return nil, nil
	}
	rule := cmp.Or(policy.Labels[RuleLabel], policy.Name)
	if len(policy.bindings) == 0 {
		return []finding.Finding{{Rule: rule, Level: finding.NotEvaluated, Message: "the policy has no binding"}}, nil
	}
	var results []finding.Finding
	for _, b := range policy.bindings {
		matches, bindingUnsure := b.scope.matchesNamespace(namespace)
		if !matches || !b.scope.matchesRequest(request, true) {
			continue
		}
		if i := slices.IndexFunc(unknown, policy.names); i >= 0 && policy.Labels[RuleLabel] == "" {
			why := fmt.Sprintf("it reads %s, which only a server fills in; ask one with guardrails can-i", unknown[i])
			return []finding.Finding{{Rule: rule, Level: finding.NotEvaluated, Message: why}}, nil
		}
		found, err := e.evaluateBinding(ctx, policy, b, request, namespace, policyUnsure || bindingUnsure)
		if err != nil {
			return nil, err
		}
		for _, result := range found {
			result.Rule = rule
			results = append(results, result)
		}
	}
	return results, nil
}

// evaluateBinding fills in only the level and message. Unsure says that the binding may not select the namespace.
func (e *Evaluator) evaluateBinding(ctx context.Context, policy *boundPolicy, b binding, request admission.Attributes, namespace namespaceView, unsure bool) ([]finding.Finding, error) {
	program, err := policy.program()
	if err != nil {
		return nil, err
	}
	if !policy.scope.matchesRequest(request, false) {
		return notEvaluated("it is written for another version than %s", request.GetKind().GroupVersion()), nil
	}
	params := e.params(policy.Spec.ParamKind, b, request.GetNamespace())
	if len(params) == 0 {
		return e.withoutParams(policy, b), nil
	}
	// The object already has the version that the policy matched, so there is nothing to convert.
	versioned, err := admission.NewVersionedAttributes(request, request.GetKind(), nil)
	if err != nil {
		return nil, err
	}

	var results []finding.Finding
	for _, param := range params {
		askedAuthorizer := false
		outcome := program.validator.Validate(ctx, request.GetResource(), versioned, param, namespace.object, celconfig.RuntimeCELCostBudget,
			authorizer.AuthorizerFunc(func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
				askedAuthorizer = true
				return authorizer.DecisionNoOpinion, "", nil
			}))
		failed := failures(outcome, b)
		switch {
		case askedAuthorizer:
			return notEvaluated("it asks the cluster's authorizer"), nil
		case unsure && len(failed) > 0, program.readsNamespace && !namespace.known && len(outcome.Decisions) > 0:
			return notEvaluated("it depends on Namespace %q, which is not given", request.GetNamespace()), nil
		}
		results = append(results, failed...)
	}
	return results, nil
}

func failures(outcome validating.ValidateResult, b binding) []finding.Finding {
	var results []finding.Finding
	for _, decision := range outcome.Decisions {
		if decision.Action == validating.ActionDeny {
			for _, action := range b.Spec.ValidationActions {
				results = append(results, finding.Finding{Level: modes[action], Message: decision.Message})
			}
		}
	}
	for _, annotation := range outcome.AuditAnnotations {
		if annotation.Action == validating.AuditAnnotationActionError {
			results = append(results, finding.Finding{Level: rules.Deny, Message: annotation.Error})
		}
	}
	return results
}

func (e *Evaluator) withoutParams(policy *boundPolicy, b binding) []finding.Finding {
	ref, kind := b.Spec.ParamRef, policy.Spec.ParamKind.Kind
	switch {
	case !e.complete && ref.Name != "":
		return notEvaluated("its parameter, %s %q, is not given", kind, ref.Name)
	case !e.complete:
		return notEvaluated("its parameter, a %s with the labels %q, is not given", kind, b.paramSelector)
	case ptr.Deref(ref.ParameterNotFoundAction, admissionv1.DenyAction) == admissionv1.AllowAction,
		ptr.Deref(policy.Spec.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore:
		return nil
	default:
		// The API server's words. It denies whatever the binding's actions are.
		return []finding.Finding{{Level: rules.Deny, Message: "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction"}}
	}
}

func notEvaluated(format string, args ...any) []finding.Finding {
	return []finding.Finding{{Level: finding.NotEvaluated, Message: fmt.Sprintf(format, args...)}}
}
