package rules

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Severity says what a finding can lead to.
type Severity int

// The severities.
const (
	// Fault takes the rule's mode.
	Fault Severity = iota
	// Advice is never more than a warning.
	Advice
	// Unevaluated says that the rule lacked the state to tell. It has no field and no remedy.
	Unevaluated
)

// Finding is one thing that is wrong with an object.
type Finding struct {
	Severity Severity
	Field    string
	// Problem says what is wrong, with the numbers.
	Problem string
	Remedy  string

	// Value is what the finding objects to, as data: a network, PVC, class, device, image or the like. It may be empty.
	Value string
	// OnBehalfOf names the VM or PVC of the namespace for whose sake another object is refused. Its exceptions count too.
	OnBehalfOf string

	// Key identifies the fault across versions of an object, so it holds no list index.
	Key string
	// Excess says how bad the fault is. An update that does not raise it is admitted.
	Excess int64

	// Transient marks a fault that should pass by itself within seconds.
	Transient bool
	// RetryAfter is when the reservations behind a transient fault end at the latest, or 0 if that is not known.
	RetryAfter time.Duration
	// Basis names the objects that the finding rests on. The server confirms that
	// its cache has them right before it holds the finding against anyone.
	Basis []object.Ref
}

func unevaluated(why string) Finding { return Finding{Severity: Unevaluated, Problem: why} }

// retryRemedy is for a conflict with reservations, which end when their writes land or time out.
func retryRemedy(left time.Duration) string {
	if left <= 0 {
		return "try again in a moment"
	}
	return fmt.Sprintf("try again: if that write fails, its reservation ends within %d s", (left+time.Second-1)/time.Second)
}

// counted numbers a check's findings of each key, so that one more of a kind is
// worse while a replacement, such as a restored disk, is not. Those that the stored
// object had come first, so that a denial names the newcomer.
func counted[S any](check func(Input, *object.Machine, S) []Finding) func(Input, *object.Machine, S) []Finding {
	return func(in Input, m *object.Machine, settings S) []Finding {
		findings := check(in, m, settings)
		known := map[string]bool{}
		if old := in.Previous.Machine; old != nil && len(findings) > 1 {
			for _, finding := range check(Input{View: in.View, Tenant: in.Tenant, Owner: in.Owner}, old, settings) {
				known[finding.Problem] = true
			}
		}
		seen := map[string]int64{}
		for _, wasKnown := range []bool{true, false} {
			for i := range findings {
				if finding := &findings[i]; known[finding.Problem] == wasKnown {
					seen[finding.Key]++
					finding.Excess = seen[finding.Key]
				}
			}
		}
		return findings
	}
}

func malformedQuantity(field string, value object.Quantity, err error, example string) Finding {
	return Finding{
		Field: field, Key: "malformed " + field, Value: string(value),
		Problem: fmt.Sprintf("%s %v", quote(string(value)), err),
		Remedy:  "use a value such as " + example,
	}
}

// quote keeps a user's text on one line and no longer than a name can be.
func quote(text string) string {
	const longest = 253
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

func claimRef(m *object.Machine, claim string) object.Ref {
	return object.Ref{Kind: object.KindPVC, Namespace: m.Namespace, Name: claim}
}

func classRef(name string) object.Ref { return object.Ref{Kind: object.KindStorageClass, Name: name} }
