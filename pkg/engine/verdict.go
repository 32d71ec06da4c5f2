package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// maxShown bounds a message, whatever the size of the object.
const maxShown = 32

// Violation is a finding together with what the configuration makes of it.
type Violation struct {
	rules.Finding
	Rule string
	// Mode is the rule's, lowered to Warn for advice.
	Mode rules.Mode
	// Exception is set if one lifts the rule, in which case Mode has no effect.
	Exception *config.Exception
}

// String is the line that a tenant reads.
func (v Violation) String() string {
	if v.Severity == rules.Unevaluated {
		return fmt.Sprintf("[%s] not evaluated: %s", v.Rule, v.Problem)
	}
	return "[" + v.Rule + "] " + v.Field + ": " + v.Problem + "; " + v.Remedy
}

// Verdict is the outcome of a request, in the order of the rules and then of the object's fields.
type Verdict struct {
	Tenant     string
	Violations []Violation
	// Unevaluated says which rules lacked state, and why.
	Unevaluated []Violation
}

func (v *Verdict) add(violation Violation) {
	switch violation.Severity {
	case rules.Unevaluated:
		if violation.Exception == nil {
			v.Unevaluated = append(v.Unevaluated, violation)
		}
		return
	case rules.Advice:
		violation.Mode = violation.Mode.AtMost(rules.Warn)
	case rules.Fault:
	}
	v.Violations = append(v.Violations, violation)
}

// In returns the violations that take effect in a mode.
func (v Verdict) In(mode rules.Mode) []Violation {
	var selected []Violation
	for _, violation := range v.Violations {
		if violation.Mode == mode && violation.Exception == nil {
			selected = append(selected, violation)
		}
	}
	return selected
}

// Allowed reports whether the request is admitted.
func (v Verdict) Allowed() bool { return len(v.In(rules.Deny)) == 0 }

// Retryable reports whether the request is denied only for reasons that should pass by themselves.
func (v Verdict) Retryable() bool {
	denials := v.In(rules.Deny)
	return len(denials) > 0 && !slices.ContainsFunc(denials, func(d Violation) bool { return !d.Transient })
}

// RetryAfter is when the reservations that the denials rest on end at the latest, or 0 if that is not known.
func (v Verdict) RetryAfter() (longest time.Duration) {
	for _, denial := range v.In(rules.Deny) {
		longest = max(longest, denial.RetryAfter)
	}
	return longest
}

// Lines returns what a tenant reads about the violations in a mode.
func (v Verdict) Lines(mode rules.Mode) []string {
	var lines []string
	violations := v.In(mode)
	for i, violation := range violations {
		if i == maxShown {
			return append(lines, fmt.Sprintf("and %d more", len(violations)-i))
		}
		lines = append(lines, violation.String())
	}
	return lines
}

// Message is every reason for a denial, in one line.
func (v Verdict) Message() string { return strings.Join(v.Lines(rules.Deny), " | ") }
