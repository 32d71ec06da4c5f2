package snapshot

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
)

// LoadPolicies adds the cluster's bound policies, apart from the shipped ones, which follow the configuration, and from
// those that a file replaces. It returns why some were left out.
func (s *Snapshot) LoadPolicies(ctx context.Context, cluster *kubeclient.Client) (leftOut []error, err error) {
	client := cluster.Typed.AdmissionregistrationV1()
	policies, err := client.ValidatingAdmissionPolicies().List(ctx, metav1.ListOptions{LabelSelector: "!" + policy.RuleLabel})
	var bindings *admissionv1.ValidatingAdmissionPolicyBindingList
	if err == nil {
		bindings, err = client.ValidatingAdmissionPolicyBindings().List(ctx, metav1.ListOptions{})
	}
	if apierrors.IsForbidden(err) {
		return []error{fmt.Errorf("the cluster's own policies were not evaluated: %w", err)}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	for _, p := range policies.Items {
		var set policy.Set
		for _, b := range bindings.Items {
			if b.Spec.PolicyName == p.Name && !slices.ContainsFunc(s.Policies.Bindings, func(given *admissionv1.ValidatingAdmissionPolicyBinding) bool { return given.Name == b.Name }) {
				set.Bindings = append(set.Bindings, &b)
			}
		}
		if slices.ContainsFunc(s.Policies.Policies, func(given *admissionv1.ValidatingAdmissionPolicy) bool { return given.Name == p.Name }) {
			s.Policies.Merge(set)
			continue
		}
		if len(set.Bindings) == 0 && !slices.ContainsFunc(s.Policies.Bindings, func(given *admissionv1.ValidatingAdmissionPolicyBinding) bool { return given.Spec.PolicyName == p.Name }) {
			continue
		}
		set.Policies = append(set.Policies, &p)
		evaluator, err := policy.NewEvaluator(set)
		if err == nil {
			err = evaluator.Compile()
		}
		if err != nil {
			// The cluster's CEL may be newer than ours.
			leftOut = append(leftOut, fmt.Errorf("one of the cluster's policies was not evaluated: %w", err))
		} else {
			s.Policies.Merge(set)
		}
	}
	return leftOut, nil
}
