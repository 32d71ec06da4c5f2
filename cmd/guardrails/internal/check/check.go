// Package check judges manifests as admission would, by the Go rules and the CEL policies, against a snapshot.
package check

import (
	"cmp"
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A request is the creation or update that applying a manifest would be.
type request struct {
	*snapshot.Object
	// old is nil on a create.
	old *snapshot.Object
	// matched says that some policy is about the request. findings and err are the policies' outcome.
	matched  bool
	findings []finding.Finding
	err      error
}

func (r request) oldTyped() object.Object {
	if r.old == nil && r.SetsOverheadRatio() {
		// Harvester creates this Setting itself, without a value.
		return &object.Setting{Meta: object.Meta{Name: r.Name}}
	}
	return cmp.Or(r.old, &snapshot.Object{}).Typed
}

// judged includes the changes to a quota, a Setting or a PVC.
func (r request) judged() bool {
	return r.Judged() || r.oldTyped() != nil && rules.Judged(r.Typed.Kind(), rules.Update)
}

// Run judges manifests as if they were applied in order, after the namespaces, quotas, PVCs and classes among
// them. One that exists already is an update. One that is denied does not count against those that follow.
func Run(ctx context.Context, s *snapshot.Snapshot, set manifest.Set, now time.Time) (*Report, error) {
	objects, problems := s.Decode(set)
	s.Consult(objects)
	evaluator, err := s.Evaluator()
	if err != nil {
		return nil, err
	}
	// Defaults and policies do not depend on other VMs, so they need no order.
	requests := parallel.Map(objects, func(o *snapshot.Object) request { return applyPolicies(ctx, s, evaluator, o) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, r := range requests {
		// A VM's storage class can depend on an image that comes later.
		if image, ok := r.Typed.(*object.Image); ok && r.old == nil {
			s.Store.Put(state.Summarize(image))
		}
	}

	report := &Report{Results: []Result{}, Problems: append([]manifest.Problem{}, slices.Concat(s.Problems, set.Problems, problems)...)}
	report.Notes = repeats(objects)
	var judged []request
	for _, r := range requests {
		switch {
		case r.err != nil:
			report.Problems = append(report.Problems, r.Problem("", "%v", r.err))
		case r.matched || r.judged():
			result := applyRules(s, r, now)
			report.add(result)
			r.findings = result.Findings
			judged = append(judged, r)
		default:
			report.Summary.Unrelated++
		}
	}
	// Finding a line parses the source again, which is too slow for the loop above.
	parallel.Map(judged, func(r request) struct{} {
		lineOf := r.Lines()
		for i, f := range r.findings {
			r.findings[i].Line = lineOf(f.Field)
		}
		return struct{}{}
	})
	return report, nil
}

// repeats points out each object that is given more than once.
func repeats(objects []*snapshot.Object) (notes []manifest.Problem) {
	first := map[snapshot.Key]*snapshot.Object{}
	for _, o := range objects {
		if earlier := first[o.Key()]; earlier != nil {
			notes = append(notes, o.Problem("", "%s %q was already given at %s:%d; the one applied last wins", o.Kind, o.Name, earlier.File, earlier.Line("")))
		} else {
			first[o.Key()] = o
		}
	}
	return notes
}

func applyPolicies(ctx context.Context, s *snapshot.Snapshot, evaluator *policy.Evaluator, o *snapshot.Object) request {
	r, operation := request{Object: o, old: s.Stored(o)}, admissionv1.Create
	if r.old != nil {
		operation = admissionv1.Update
	}
	s.Prepare(o, r.oldTyped())
	if why := s.Config.Unknown(o.Namespace); why != "" {
		r.matched, r.findings = true, []finding.Finding{finding.Skipped(config.UnknownRule, why)}
		return r
	}
	if r.matched = s.Policies.Matches(o.GroupVersionKind(), operation); r.matched {
		r.findings, r.err = snapshot.Evaluate(ctx, evaluator, o, r.old)
	}
	// An object that a rule guards by name very likely exists.
	if r.old == nil && !s.Policies.Complete {
		for _, rule := range s.Policies.UpdateRules(o.Kind, o.Name) {
			r.matched = true
			r.findings = append(r.findings, finding.Skipped(rule, "it judges a change, and the stored object is unknown"))
		}
	}
	return r
}

func applyRules(s *snapshot.Snapshot, r request, now time.Time) Result {
	result := Result{
		File: r.File, Line: r.Line(""), APIVersion: r.APIVersion, Kind: r.Kind,
		Namespace: r.Namespace, Name: cmp.Or(r.Name, r.GenerateName+"*"), Operation: "create", Findings: []finding.Finding{},
	}
	if r.old != nil || r.oldTyped() != nil {
		result.Operation = "update"
	}
	s.Store.Read(r.Namespace, func(view *state.View) {
		result.Tenant = engine.Profile(s.Config.Config, view, r.Namespace).Tenant
		if !r.judged() || s.Config.Unknown(r.Namespace) != "" {
			return
		}
		verdict := engine.Judge(s.Config.Config, view, engine.NewRequest(r.Typed, r.oldTyped()), now)
		for _, violation := range verdict.Violations {
			result.Findings = append(result.Findings, finding.Of(violation))
		}
		for _, skipped := range verdict.Unevaluated {
			result.Findings = finding.Add(result.Findings, finding.Skipped(skipped.Rule, skipped.Problem))
		}
		if why := s.TenantUnknown(view, r.Namespace); why != "" && r.Namespace != "" {
			result.Findings = append(result.Findings, finding.Skipped(snapshot.TenantsRule, why))
		}
	})
	result.Findings = append(result.Findings, r.findings...)
	if r.Judged() && !result.Has(rules.Deny) {
		s.Store.Put(state.Summarize(r.Typed))
	}
	return result
}
