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
			result.Findings = append(result.Findings, finding.Of(violation))
		}
		result.Findings = append(result.Findings, b.counts.check(view, r)...)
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
	} else if use, holds := m.Held()[v.Value]; holds && !use.Planned {
		return ""
	}
	remedy := fmt.Sprintf("this same change detaches the disk there, so apply VM %q first", holder.Name)
	if m.Runs {
		remedy += ", and restart it unless the disk is hot-plugged"
	}
	return remedy
}
