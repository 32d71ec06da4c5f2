// Package rules holds the guardrails, one to a file. A rule is a pure function
// that says what is wrong with one object. It knows nothing of modes, exceptions
// or HTTP, and need not ask whether a fault is new: the engine does that.
package rules

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Mode is what happens to a request that breaks a rule.
type Mode string

// The modes, from the most lenient to the strictest.
const (
	Disabled Mode = "disabled"
	Audit    Mode = "audit"
	Warn     Mode = "warn"
	Deny     Mode = "deny"
)

// Modes lists the modes, from the most lenient to the strictest.
func Modes() []Mode { return []Mode{Disabled, Audit, Warn, Deny} }

// AtMost returns the more lenient of two modes.
func (m Mode) AtMost(limit Mode) Mode {
	for _, mode := range [...]Mode{Disabled, Audit, Warn} {
		if m == mode || limit == mode {
			return mode
		}
	}
	return Deny
}

// Rule is one guardrail.
type Rule struct {
	ID string
	// Summary is one sentence, for help texts and the values schema.
	Summary string
	// Default is Disabled for an opt-in rule.
	Default Mode
	checker
}

type checker struct {
	newSettings func() Settings
	machine     func(Input, *object.Machine, Settings) []Finding
	image       func(Input, *object.Image, Settings) []Finding
}

// Settings is a pointer to a rule's own struct. Its fields carry a json tag,
// and a doc tag for help texts and the values schema.
type Settings interface {
	// Validate's error starts with the key at fault.
	Validate() error
}

// NewSettings returns the rule's default settings.
func (r *Rule) NewSettings() Settings { return r.newSettings() }

// IsCEL reports whether the rule is a ValidatingAdmissionPolicy, which Check does not evaluate.
func (r *Rule) IsCEL() bool { return r.machine == nil && r.image == nil }

// Subject is an object to judge: a machine or an image. The zero value is no object.
type Subject struct {
	Machine *object.Machine
	Image   *object.Image
}

// Input is what a rule may consult.
type Input struct {
	*state.View
	// Previous is the stored object on an update. It is for rules about the change itself, such as that a field
	// is immutable, and for a fault that a harmless update can bring about, which the engine would take for new.
	Previous Subject
}

// Check judges a subject. The settings must stem from this rule's NewSettings.
func (r *Rule) Check(in Input, subject Subject, settings Settings) []Finding {
	switch {
	case subject.Machine != nil && r.machine != nil:
		return r.machine(in, subject.Machine, settings)
	case subject.Image != nil && r.image != nil:
		return r.image(in, subject.Image, settings)
	}
	return nil
}

type settingsPointer[S any] interface {
	*S
	Settings
}

func inCEL[S any, P settingsPointer[S]](defaults func() S) checker {
	return checker{newSettings: func() Settings { return P(new(defaults())) }}
}

func onMachines[S any, P settingsPointer[S]](check func(Input, *object.Machine, P) []Finding) checker {
	return checker{
		newSettings: func() Settings { return P(new(S)) },
		machine:     func(in Input, m *object.Machine, s Settings) []Finding { return check(in, m, s.(P)) },
	}
}

func onImages[S any, P settingsPointer[S]](check func(Input, *object.Image, P) []Finding) checker {
	return checker{
		newSettings: func() Settings { return P(new(S)) },
		image:       func(in Input, i *object.Image, s Settings) []Finding { return check(in, i, s.(P)) },
	}
}

// noSettings is for a rule that has only a mode.
type noSettings struct{}

func (*noSettings) Validate() error { return nil }

func none() noSettings { return noSettings{} }
