package check

import "github.com/harvester-guardrails/harvester-guardrails/internal/manifest"

// A Level is what a finding amounts to.
type Level string

// The levels. The first three are the modes of the same name.
const (
	Deny         Level = "deny"
	Warn         Level = "warn"
	Audit        Level = "audit"
	Excepted     Level = "excepted"
	NotEvaluated Level = "not-evaluated"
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
	Operation string    `json:"operation"`
	Allowed   bool      `json:"allowed"`
	Findings  []Finding `json:"findings"`
}

// Has reports whether any finding is of a level.
func (r *Result) Has(level Level) bool {
	for _, finding := range r.Findings {
		if finding.Level == level {
			return true
		}
	}
	return false
}

// A Finding is one thing that a rule has to say about a manifest.
type Finding struct {
	// Rule is a rule's ID, or the name of an administrator's policy.
	Rule  string `json:"rule"`
	Level Level  `json:"level"`
	Field string `json:"field,omitempty"`
	Line  int    `json:"line"`
	// Message is in the words of the cluster's denial or warning.
	Message string `json:"message"`
	// Reason is that of the exception, for Excepted.
	Reason string `json:"reason,omitempty"`
}

func (r *Report) add(result Result) {
	result.Allowed = !result.Has(Deny)
	r.Results = append(r.Results, result)
	r.Summary.Checked++
	if !result.Allowed {
		r.Summary.Denied++
	} else if result.Has(Warn) {
		r.Summary.Warned++
	}
	if result.Has(NotEvaluated) {
		r.Summary.NotEvaluated++
	}
}
