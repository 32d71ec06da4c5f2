package check

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// A Report is the outcome of a check. Its JSON form is the output of `guardrails check -o json`.
type Report struct {
	Summary  Summary            `json:"summary"`
	Results  []Result           `json:"results"`
	Problems []manifest.Problem `json:"problems"`
	// Notes are about input that is usable, but probably a mistake. They belong on standard error.
	Notes []manifest.Problem `json:"-"`
}

// A Summary counts objects.
type Summary struct {
	Checked int `json:"checked"`
	Denied  int `json:"denied"`
	Warned  int `json:"warned"`
	// NotEvaluated counts the objects for which some rule lacked state.
	NotEvaluated int `json:"notEvaluated"`
	// Unrelated counts the objects that no rule or policy applies to.
	Unrelated int `json:"unrelated"`
}

// A Result is the verdict on one manifest.
type Result struct {
	File       string `json:"file"`
	Line       int    `json:"line"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Tenant     string `json:"tenant"`
	// Operation is "create" or "update".
	Operation string            `json:"operation"`
	Allowed   bool              `json:"allowed"`
	Findings  []finding.Finding `json:"findings"`
}

// Has reports whether any finding is of a level.
func (r *Result) Has(level rules.Mode) bool {
	return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Level == level })
}

func (r *Report) add(result Result) {
	result.Allowed = !result.Has(rules.Deny)
	r.Results = append(r.Results, result)
	r.Summary.Checked++
	if !result.Allowed {
		r.Summary.Denied++
	} else if result.Has(rules.Warn) {
		r.Summary.Warned++
	}
	if result.Has(finding.NotEvaluated) {
		r.Summary.NotEvaluated++
	}
}
