package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/internal/policy"
)

func (w *World) addToPolicies(e *entry) error {
	u, err := e.unstructured()
	if err != nil {
		return err
	}
	if slices.Contains(w.paramKinds(), e.GroupVersionKind()) {
		w.policies.Params = slices.DeleteFunc(w.policies.Params, func(param *unstructured.Unstructured) bool {
			return param.GetName() == e.Name && param.GetNamespace() == e.Namespace && param.GetKind() == e.Kind
		})
	}
	return w.policies.Add(u)
}

func (w *World) paramKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, p := range w.policies.Policies {
		if param := p.Spec.ParamKind; param != nil {
			if kind := schema.FromAPIVersionAndKind(param.APIVersion, param.Kind); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// evaluator compiles administrators' policies at once, so that a broken one is reported even if nothing matches it.
func (w *World) evaluator() (*policy.Evaluator, error) {
	evaluator, err := policy.NewEvaluator(w.policies)
	if err != nil {
		return nil, err
	}
	for _, p := range w.policies.Policies {
		if p.Labels[policy.RuleLabel] == "" {
			if err := evaluator.Compile(p.Name); err != nil {
				return nil, err
			}
		}
	}
	return evaluator, nil
}

// policed reports whether some policy is about this operation on a kind. It spares most objects their conversion.
func (w *World) policed(kind schema.GroupVersionKind, operation admissionv1.OperationType) bool {
	for _, p := range w.policies.Policies {
		for _, rule := range cmp.Or(p.Spec.MatchConstraints, &admissionv1.MatchResources{}).ResourceRules {
			if listed(rule.Operations, operation) && listed(rule.APIGroups, kind.Group) && namesKind(rule.Resources, kind.Kind) {
				return true
			}
		}
	}
	return false
}

// namesKind reports whether one of a rule's resources is a wildcard, or some plural of kind.
func namesKind(resources []string, kind string) bool {
	singular := strings.ToLower(kind)
	return slices.ContainsFunc(resources, func(resource string) bool {
		resource = strings.ReplaceAll(strings.TrimSuffix(resource, "/*"), "-", "")
		return slices.Contains([]string{"*", singular, singular + "s", singular + "es", strings.TrimSuffix(singular, "y") + "ies"}, resource)
	})
}

func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// fieldInMessage finds the field in a message of the form "[rule] field: problem".
var fieldInMessage = regexp.MustCompile(`^(?:\[[^\]]+\] )?((?:spec|metadata|data)\b[^\s:,]*)`)

// evaluate runs the policies on a create or, if old is not nil, an update.
func evaluate(ctx context.Context, evaluator *policy.Evaluator, e, old *entry) ([]Finding, error) {
	var request policy.Request
	var err error
	if request.Object, err = e.unstructured(); err != nil {
		return nil, err
	}
	if request.OldObject, err = old.unstructured(); err != nil {
		return nil, err
	}
	results, err := evaluator.Evaluate(ctx, request)
	var findings []Finding
	for _, result := range results {
		for _, message := range faults(result) {
			finding := Finding{Rule: cmp.Or(result.Rule, result.Policy), Level: Level(result.Action), Message: message}
			if result.Action == policy.NotEvaluated {
				finding.Message = notEvaluated(finding.Rule, message)
			} else if field := fieldInMessage.FindStringSubmatch(message); field != nil {
				finding.Field = field[1]
			}
			finding.Line = e.Line(finding.Field)
			if !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	return findings, err
}

// faults takes apart a shipped policy's message, so that each fault in it gets its own line.
func faults(result policy.Result) []string {
	tag := "[" + result.Rule + "] "
	parts := strings.Split(result.Message, " | "+tag)
	for i := 1; i < len(parts); i++ {
		parts[i] = tag + parts[i]
	}
	return parts
}

func notEvaluated(rule, why string) string { return "[" + rule + "] not evaluated: " + why }

// Text is the message, with the rule in front of one that does not name it.
func (f Finding) Text() string {
	if tag := "[" + f.Rule + "] "; !strings.HasPrefix(f.Message, tag) {
		return tag + f.Message
	}
	return f.Message
}
