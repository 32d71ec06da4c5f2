// Package finding has the one form in which the CLI reports what a Go rule or a CEL policy says about an object.
package finding

import (
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// The levels of a finding, besides the modes rules.Deny, rules.Warn and rules.Audit.
const (
	// Excepted is a violation that an exception lifts.
	Excepted rules.Mode = "excepted"
	// NotEvaluated says that a rule lacked something that it needs for a verdict.
	NotEvaluated rules.Mode = "not-evaluated"
)

// A Finding is one thing that a rule has to say about an object.
type Finding struct {
	// Rule is a rule's ID, or the name of an administrator's policy.
	Rule  string     `json:"rule"`
	Level rules.Mode `json:"level"`
	Field string     `json:"field,omitempty"`
	Line  int        `json:"line"`
	// Message is in the words of the cluster's denial or warning.
	Message string `json:"message"`
	// Reason is that of the exception, for Excepted.
	Reason string `json:"reason,omitempty"`
}

// Of converts a Go rule's violation.
func Of(v engine.Violation) Finding {
	f := Finding{Rule: v.Rule, Level: v.Mode, Field: v.Field, Message: v.String()}
	if v.Exception != nil {
		f.Level, f.Reason = Excepted, v.Exception.Reason
	}
	return f
}

// Skipped reports that a rule was not evaluated, and why.
func Skipped(rule, why string) Finding {
	return Finding{Rule: rule, Level: NotEvaluated, Message: "[" + rule + "] not evaluated: " + why}
}

// Why returns the reason that was given to Skipped.
func (f Finding) Why() string { return strings.TrimPrefix(f.Message, Skipped(f.Rule, "").Message) }

// Text returns the message, with the rule in front if the message does not name it.
func (f Finding) Text() string {
	if tag := "[" + f.Rule + "] "; !strings.HasPrefix(f.Message, tag) {
		return tag + f.Message
	}
	return f.Message
}

// Add appends a finding unless the list has it already.
func Add(list []Finding, f Finding) []Finding {
	if slices.Contains(list, f) {
		return list
	}
	return append(list, f)
}
