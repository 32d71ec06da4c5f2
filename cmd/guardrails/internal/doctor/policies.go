package doctor

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
)

type (
	admissionPolicy = admissionv1.ValidatingAdmissionPolicy
	policyBinding   = admissionv1.ValidatingAdmissionPolicyBinding
)

func (e *examination) bindings(ctx context.Context) error {
	api := e.cluster.Typed.AdmissionregistrationV1()
	policies, err := api.ValidatingAdmissionPolicies().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	bindings, err := api.ValidatingAdmissionPolicyBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	exists := func(name string) bool {
		return slices.ContainsFunc(policies.Items, func(p admissionPolicy) bool { return p.Name == name })
	}
	var expected policy.Set
	if e.config == nil {
		e.report(Unknown, "mend the configuration first", "without a configuration, the policies that should exist are not known")
	} else if expected, err = policy.Shipped(e.config.Values); err != nil {
		return err
	}
	covered := map[string]bool{}
	for _, want := range expected.Bindings {
		covered[want.Spec.PolicyName] = true
		at := slices.IndexFunc(bindings.Items, func(b policyBinding) bool { return b.Name == want.Name && b.Spec.PolicyName == want.Spec.PolicyName })
		switch rule := want.Labels[policy.RuleLabel]; {
		case !exists(want.Spec.PolicyName):
			e.report(Fail, reinstall, "policy %s does not exist, so %s is not enforced", want.Spec.PolicyName, rule)
		case at < 0:
			e.report(Fail, reinstall, "policy %s lacks its binding, so %s is not enforced", want.Spec.PolicyName, rule)
		case !slices.Equal(bindings.Items[at].Spec.ValidationActions, want.Spec.ValidationActions):
			e.report(Fail, reinstall, "binding %s has the actions %v, and the configuration asks for %v",
				want.Name, bindings.Items[at].Spec.ValidationActions, want.Spec.ValidationActions)
		}
	}
	for _, p := range policies.Items {
		if !covered[p.Name] && !slices.ContainsFunc(bindings.Items, func(b policyBinding) bool { return b.Spec.PolicyName == p.Name }) {
			e.report(Warn, "bind it or delete it", "policy %s has no binding, so it does nothing", p.Name)
		}
	}
	for _, b := range bindings.Items {
		if !covered[b.Spec.PolicyName] && !exists(b.Spec.PolicyName) {
			e.report(Warn, "correct its policyName or delete it", "binding %s names policy %s, which does not exist", b.Name, b.Spec.PolicyName)
		}
	}
	e.otherwise("the %d policies that the configuration asks for are bound", len(expected.Bindings))
	return nil
}

func (e *examination) typeChecking(ctx context.Context) error {
	policies, err := e.cluster.Typed.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, p := range policies.Items {
		if p.Status.ObservedGeneration < p.Generation {
			e.report(Unknown, "wait a moment; if it stays so, look at kube-controller-manager", "policy %s has not been type-checked yet", p.Name)
		} else if p.Status.TypeChecking != nil {
			for _, warning := range p.Status.TypeChecking.ExpressionWarnings {
				first, _, _ := strings.Cut(warning.Warning, "\n")
				e.report(Warn, "correct the expression, which may fail on every request", "policy %s, %s: %s", p.Name, warning.FieldRef, first)
			}
		}
	}
	e.otherwise("no policy has a type-check warning")
	return nil
}
