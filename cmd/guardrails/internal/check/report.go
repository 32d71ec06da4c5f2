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
	// Skipped are the files and objects that hold a VM, or may hold one, and were not read.
	Skipped []manifest.Problem `json:"skipped"`
	// Notes are about input that was passed over, or is probably a mistake. They belong on standard error.
	Notes []string `json:"-"`
}

// NewReport returns one without results.
func NewReport(skipped []manifest.Problem) *Report {
	return &Report{Results: []Result{}, Skipped: append([]manifest.Problem{}, skipped...), Summary: Summary{NotEvaluated: len(skipped)}}
}

// A Summary counts objects.
type Summary struct {
	Checked int `json:"checked"`
	Denied  int `json:"denied"`
	Warned  int `json:"warned"`
	// NotEvaluated counts the objects for which some rule lacked state, and the inputs that were skipped.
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
	// Via names the pool, template, kustomization or Terraform resource that the object comes from.
	Via    string `json:"via,omitempty"`
	Tenant string `json:"tenant"`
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

// Has reports whether anything is of a level.
func (r *Report) Has(level rules.Mode) bool {
	return level == finding.NotEvaluated && len(r.Skipped) > 0 || slices.ContainsFunc(r.Results, func(result Result) bool { return result.Has(level) })
}
