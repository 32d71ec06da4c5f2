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
	// Strictest, if set, is the strictest mode that any configuration can give the rule.
	Strictest Mode
	// Judges lists the requests that the rule is asked about. The routes, the chart's webhooks and the audit follow from it.
	Judges []Target
	// Reads lists the fields of a judged object that can change the verdict, so that the server is sent an update of
	// one. Paths are those of a VM if the rule judges machines.
	Reads []string
	// Exclusive is the type of the keys that the rule reserves. Without one, it reserves disks and quota.
	Exclusive string
	// Reserves says that two requests can race for what the rule guards. Requests that take more of it then go through the ledger.
	Reserves bool
	// NoValues says that findings have no Value, so that an exception cannot name one.
	NoValues bool
	checker
	// own is set for a rule that an administrator defined.
	own *compiled
}

type checker struct {
	newSettings func() Settings
	check       func(Input, Subject, Settings) []Finding
	// hasPolicy says that the rule is, or has a half that is, a ValidatingAdmissionPolicy.
	hasPolicy bool
}

func (c checker) besidePolicy() checker {
	c.hasPolicy = true
	return c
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
// If such a rule has Judges, Check evaluates a second half of it.
func (r *Rule) IsCEL() bool { return r.check == nil || r.hasPolicy }

// HasValues reports whether an exception can lift the rule for some values alone.
func (r *Rule) HasValues() bool { return !r.NoValues && !r.IsCEL() && !r.IsOwn() }

// Subject is an object to judge. The zero value is no object.
type Subject struct {
	Object object.Object
	// Machine is set for a VM or a VMI, and Image for an image.
	Machine *object.Machine
	Image   *object.Image
}

// SubjectOf takes nil for no object.
func SubjectOf(obj object.Object) Subject {
	image, _ := obj.(*object.Image)
	return Subject{Object: obj, Machine: object.NewMachine(obj), Image: image}
}

// Input is what a rule may consult.
type Input struct {
	*state.View
	// Previous is the stored object on an update. It is for rules about the change itself, such as that a field
	// is immutable, and for a fault that a harmless update can bring about, which the engine would take for new.
	Previous Subject
	// Deleting says that the subject is the stored object, and that the request is to delete it.
	Deleting bool
	// Tenant is that of the subject's namespace, or "". Owner may be nil, and then no other namespace is the tenant's.
	Tenant string
	Owner  Owner
}

// Check judges a subject. The settings must stem from this rule's NewSettings.
func (r *Rule) Check(in Input, subject Subject, settings Settings) []Finding {
	if r.check == nil {
		return nil
	}
	return r.check(in, subject, settings)
}

type settingsPointer[S any] interface {
	*S
	Settings
}

func inCEL[S any, P settingsPointer[S]](defaults func() S) checker {
	return checker{newSettings: func() Settings { return P(new(defaults())) }}
}

// on makes a checker of a function on one part of a subject, which is skipped for a subject without that part.
func on[T comparable, S any, P settingsPointer[S]](part func(Subject) T, check func(Input, T, P) []Finding) checker {
	return checker{
		newSettings: func() Settings { return P(new(S)) },
		check: func(in Input, subject Subject, settings Settings) []Finding {
			var missing T
			if value := part(subject); value != missing {
				return check(in, value, settings.(P))
			}
			return nil
		},
	}
}

func onMachines[S any, P settingsPointer[S]](check func(Input, *object.Machine, P) []Finding) checker {
	return on(func(s Subject) *object.Machine { return s.Machine }, check)
}

// onObjects is for any other kind. T is a pointer to its type, or object.Object for several kinds.
func onObjects[T interface {
	comparable
	object.Object
}, S any, P settingsPointer[S]](check func(Input, T, P) []Finding) checker {
	return on(func(s Subject) T {
		if s.Image != nil {
			s.Object = s.Image
		}
		typed, _ := s.Object.(T)
		return typed
	}, check)
}

// anyOf joins checkers for different kinds, which share one type of settings.
func anyOf(checkers ...checker) checker {
	return checker{newSettings: checkers[0].newSettings, check: func(in Input, subject Subject, settings Settings) (findings []Finding) {
		for _, c := range checkers {
			findings = append(findings, c.check(in, subject, settings)...)
		}
		return findings
	}}
}

// noSettings is for a rule that has only a mode.
type noSettings struct{}

func (*noSettings) Validate() error { return nil }

func none() noSettings { return noSettings{} }
