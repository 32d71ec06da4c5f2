// Package check judges manifests without admission: by the Go rules and by the CEL policies, against whatever is
// known of the cluster from files or from its API.
package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A write is a manifest on its way through admission.
type write struct {
	*entry
	old object.Object
	// policed says that a policy is about the write; findings are then the policies'.
	policed  bool
	update   bool
	findings []Finding
	err      error
}

// Check judges manifests as if they were applied in order, after the namespaces, quotas, claims and classes among
// them. One that exists already is an update. One that is denied does not count against those that follow.
func (w *World) Check(ctx context.Context, set manifest.Set, now time.Time) (*Report, error) {
	entries, problems := w.entries(set)
	w.consult(entries)
	evaluator, err := w.evaluator()
	if err != nil {
		return nil, err
	}
	// Defaults and policies do not depend on other VMs, so they need no order.
	writes := parallel.Map(entries, func(e *entry) write { return w.begin(ctx, evaluator, e) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, e := range entries {
		// A VM's storage class can depend on an image that comes later.
		if image, ok := e.object.(*object.Image); ok && w.existing[e.key()] == nil {
			w.store.Put(state.Summarize(image))
		}
	}

	report := &Report{Results: []Result{}, Problems: append([]manifest.Problem{}, slices.Concat(w.problems, set.Problems, problems)...)}
	report.Notes = repeats(entries)
	for _, write := range writes {
		switch {
		case write.err != nil:
			report.Problems = append(report.Problems, write.Problem("", "%v", write.err))
		case write.policed || write.judged():
			report.add(w.finish(write, now))
		default:
			report.Summary.Unrelated++
		}
	}
	return report, nil
}

// repeats points out each object that is given more than once.
func repeats(entries []*entry) (notes []manifest.Problem) {
	first := map[key]*entry{}
	for _, e := range entries {
		if earlier := first[e.key()]; earlier != nil {
			notes = append(notes, e.Problem("", "%s %q was already given at %s:%d; the one applied last wins", e.Kind, e.Name, earlier.File, earlier.Line("")))
		} else {
			first[e.key()] = e
		}
	}
	return notes
}

func (w *World) begin(ctx context.Context, evaluator *policy.Evaluator, e *entry) write {
	old, operation := w.existing[e.key()], admissionv1.Create
	write := write{entry: e, update: old != nil}
	if old != nil {
		write.old, operation = old.object, admissionv1.Update
	}
	w.prepare(e, write.old)
	if write.policed = w.policed(e.GroupVersionKind(), operation); write.policed {
		write.findings, write.err = evaluate(ctx, evaluator, e, old)
	}
	if old == nil {
		for _, rule := range w.guardingUpdatesOf(e) {
			write.policed = true
			write.findings = append(write.findings, Finding{
				Rule: rule, Level: NotEvaluated, Line: e.Line(""), Message: notEvaluated(rule, "it judges a change, and the stored object is unknown"),
			})
		}
	}
	return write
}

// guardingUpdatesOf names the rules that are about updates of this very object, which therefore very likely exists.
func (w *World) guardingUpdatesOf(e *entry) []string {
	if w.policies.Complete {
		return nil
	}
	var ids []string
	for _, p := range w.policies.Policies {
		id := p.Labels[policy.RuleLabel]
		if id != "" && !slices.Contains(ids, id) && slices.ContainsFunc(p.Spec.MatchConstraints.ResourceRules, func(r admissionv1.NamedRuleWithOperations) bool {
			return slices.Contains(r.ResourceNames, e.Name) && namesKind(r.Resources, e.Kind) &&
				listed(r.Operations, admissionv1.Update) && !listed(r.Operations, admissionv1.Create)
		}) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (w *World) finish(write write, now time.Time) Result {
	result := Result{
		File: write.File, Line: write.Line(""), APIVersion: write.APIVersion, Kind: write.Kind,
		Namespace: write.Namespace, Name: write.Name, Operation: "create", Findings: []Finding{},
	}
	if write.update {
		result.Operation = "update"
	}
	if write.Name == "" {
		result.Name = write.GenerateName + "*"
	}
	w.store.Read(write.Namespace, func(view *state.View) {
		result.Tenant = engine.Profile(w.config.Config, view, write.Namespace).Tenant
		if !write.judged() {
			return
		}
		verdict := engine.Judge(w.config.Config, view, engine.NewRequest(write.object, write.old), now)
		for _, violation := range verdict.Violations {
			finding := Finding{Rule: violation.Rule, Level: Level(violation.Mode), Field: violation.Field, Line: write.Line(violation.Field), Message: violation.String()}
			if violation.Exception != nil {
				finding.Level, finding.Reason = Excepted, violation.Exception.Reason
			}
			result.Findings = append(result.Findings, finding)
		}
		for _, skipped := range verdict.Unevaluated {
			finding := Finding{Rule: skipped.Rule, Level: NotEvaluated, Line: result.Line, Message: skipped.String()}
			if !slices.Contains(result.Findings, finding) {
				result.Findings = append(result.Findings, finding)
			}
		}
		if why := w.tenantUnknown(view, write.Namespace); why != "" {
			result.Findings = append(result.Findings, Finding{Rule: tenantsRule, Level: NotEvaluated, Line: result.Line, Message: notEvaluated(tenantsRule, why)})
		}
	})
	result.Findings = append(result.Findings, write.findings...)
	if write.judged() && !result.Has(Deny) {
		w.store.Put(state.Summarize(write.object))
	}
	return result
}

// tenantsRule stands in a finding that is about every rule's settings.
const tenantsRule = "tenants"

func (w *World) tenantUnknown(view *state.View, namespace string) (why string) {
	if _, _, found := view.Namespace(); found || !w.config.selectsByLabel || view.Knows(object.KindNamespace) {
		return ""
	}
	return fmt.Sprintf("Namespace %q is unknown, so it was taken to have no labels", namespace)
}
