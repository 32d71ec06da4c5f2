package snapshot

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func (s *Snapshot) addToPolicies(o *Object) error {
	u, err := o.unstructured()
	if err != nil {
		return err
	}
	if slices.Contains(s.Policies.ParamKinds(), o.GroupVersionKind()) {
		s.Policies.Params = slices.DeleteFunc(s.Policies.Params, func(param *unstructured.Unstructured) bool {
			return param.GetName() == o.Name && param.GetNamespace() == o.Namespace && param.GetKind() == o.Kind
		})
	}
	return s.Policies.Add(u)
}

// Evaluator returns an evaluator for the policies, parameters and namespaces that are known so far. It compiles
// administrators' policies at once, so that a broken one is reported even if nothing matches it.
func (s *Snapshot) Evaluator() (*policy.Evaluator, error) {
	evaluator, err := policy.NewEvaluator(s.Policies)
	if err != nil {
		return nil, err
	}
	for _, p := range s.Policies.Policies {
		if p.Labels[policy.RuleLabel] == "" {
			if err := evaluator.Compile(p.Name); err != nil {
				return nil, err
			}
		}
	}
	return evaluator, nil
}

// fieldInMessage finds the field in a message of the form "[rule] field: problem".
var fieldInMessage = regexp.MustCompile(`^(?:\[[^\]]+\] )?((?:spec|metadata|data)\b[^\s:,]*)`)

// Evaluate runs the policies on the creation of o or, if old is not nil, on an update.
func Evaluate(ctx context.Context, evaluator *policy.Evaluator, o, old *Object) ([]finding.Finding, error) {
	var request policy.Request
	var err error
	if request.Object, err = o.unstructured(); err != nil {
		return nil, err
	}
	if request.OldObject, err = old.unstructured(); err != nil {
		return nil, err
	}
	request.Resource, request.Unknown = o.resource, append(policy.Undefaulted(request.Object), "userInfo")
	results, err := evaluator.Evaluate(ctx, request)
	var findings []finding.Finding
	for _, f := range results {
		if f.Level == finding.NotEvaluated {
			findings = finding.Add(findings, finding.Skipped(f.Rule, f.Message))
			continue
		}
		for _, message := range faults(f) {
			f.Message, f.Field = message, ""
			if field := fieldInMessage.FindStringSubmatch(message); field != nil {
				f.Field = field[1]
			}
			findings = finding.Add(findings, f)
		}
	}
	return findings, err
}

// faults splits a shipped policy's message, so that each fault in it gets its own line.
func faults(f finding.Finding) []string {
	if rules.Find(f.Rule) == nil {
		return []string{f.Message}
	}
	tag := "[" + f.Rule + "] "
	parts := strings.Split(f.Message, " | "+tag)
	for i := 1; i < len(parts); i++ {
		parts[i] = tag + parts[i]
	}
	return parts
}
