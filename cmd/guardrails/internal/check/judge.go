package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const quotaRule = "vm-quota"

// A batch is the requests of one deployment, which are judged in order.
type batch struct {
	*checker
	requests []request
	counts   *counts
}

func resultOf(d *manifest.Document) Result {
	return Result{
		File: d.File, Line: d.Line(""), APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace,
		Name: cmp.Or(d.Name, d.GenerateName+"*"), Via: d.Origin.Via, Operation: "create", Findings: []finding.Finding{},
	}
}

func (b batch) judge(index int) Result {
	r := b.requests[index]
	result := resultOf(r.Document)
	if r.old != nil || r.oldTyped() != nil {
		result.Operation = "update"
	}
	b.Store.Read(r.Namespace, func(view *state.View) {
		result.Tenant = engine.Profile(b.Config.Config, view, r.Namespace).Tenant
		if !r.judged() || b.Config.Unknown(r.Namespace) != "" {
			return
		}
		verdict := engine.Judge(b.Config.Config, view, engine.NewRequest(r.Typed, r.oldTyped()), b.now)
		for _, violation := range verdict.Violations {
			violation.Remedy = cmp.Or(b.reorder(index, violation), violation.Remedy)
			// A template takes nothing yet, and there may be room by the time that it is used.
			if r.Origin.Template && violation.Rule == quotaRule && len(violation.Basis) > 0 && violation.Basis[0].Kind == object.KindQuota {
				violation.Mode = violation.Mode.AtMost(rules.Warn)
			}
			result.Findings = append(result.Findings, finding.Of(violation))
		}
		if !r.Origin.Template {
			result.Findings = append(result.Findings, b.counts.check(view, r)...)
		}
		result.Findings = append(result.Findings, b.boundElsewhere(view, r)...)
		for _, skipped := range verdict.Unevaluated {
			result.Findings = finding.Add(result.Findings, finding.Skipped(skipped.Rule, skipped.Problem))
		}
		if why := b.TenantUnknown(view, r.Namespace); why != "" && r.Namespace != "" {
			result.Findings = append(result.Findings, finding.Skipped(snapshot.TenantsRule, why))
		}
	})
	result.Findings = b.withoutGuesses(r.Document, append(result.Findings, r.findings...))
	if r.Judged() && !result.Has(rules.Deny) && !r.Origin.Template {
		b.Admit(r.Object)
		b.counts.add(r.Typed)
	}
	return result
}

// boundElsewhere points out a quota of a VM's namespace that only another deployment has. That may be for the same cluster.
func (b batch) boundElsewhere(view *state.View, r request) []finding.Finding {
	for _, d := range b.bounds {
		if (r.Kind == string(object.KindVM) || r.Kind == string(object.KindVMI)) && cmp.Or(d.Namespace, b.DefaultNamespace()) == r.Namespace {
			if _, _, found := view.Find(object.Ref{Kind: object.Kind(d.Kind), Namespace: r.Namespace, Name: d.Name}); !found {
				return []finding.Finding{finding.Skipped(quotaRule, fmt.Sprintf("%s %q in %s belongs to another deployment; if it applies, name it with --state", d.Kind, d.Name, d.File))}
			}
		}
	}
	return nil
}

// reorder returns a better remedy for a disk that the same change detaches from its VM, only later.
func (b batch) reorder(index int, v engine.Violation) string {
	if v.Rule != rules.PVCSingleWriterID || len(v.Basis) == 0 || v.Basis[0].Kind != object.KindVM {
		return ""
	}
	holder := v.Basis[0]
	at := slices.IndexFunc(b.requests[index+1:], func(r request) bool {
		return r.Kind == string(holder.Kind) && r.Namespace == holder.Namespace && r.Name == holder.Name
	})
	if at < 0 {
		return ""
	}
	m := object.NewMachine(b.requests[index+1+at].Typed)
	if m == nil {
		return ""
	} else if _, holds := m.Held()[v.Value]; holds {
		return ""
	}
	remedy := fmt.Sprintf("this same change detaches the disk there, so apply VM %q first", holder.Name)
	if m.Runs {
		remedy += ", and restart it unless the disk is hot-plugged"
	}
	return remedy
}
