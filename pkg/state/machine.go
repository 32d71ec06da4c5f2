package state

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// machine is a stored VM or VMI.
type machine struct {
	kind      object.Kind
	name      string
	uses      []object.Use
	templates []object.Storage
	// running is nil for a machine that needs no pod.
	running *running
}

type running struct {
	shape        launcher.Shape
	instancetype object.Ref
	scope        Scope
}

func summarizeMachine(m *object.Machine) *machine {
	summary := &machine{kind: m.Kind, name: m.Name}
	if m.Finished {
		return summary
	}
	summary.uses = make([]object.Use, 0, len(m.Disks)+len(m.Lingering))
	for _, disk := range m.Disks {
		summary.uses = append(summary.uses, disk.Use)
	}
	summary.uses = append(summary.uses, m.Lingering...)
	if !m.Terminating() {
		summary.templates = templatesOf(m)
	}
	summary.running = runningOf(m)
	return summary
}

func templatesOf(m *object.Machine) []object.Storage {
	templates := make([]object.Storage, len(m.Templates))
	for i, template := range m.Templates {
		templates[i] = template.Storage
	}
	return templates
}

func runningOf(m *object.Machine) *running {
	if !m.Runs {
		return nil
	}
	return &running{launcher.ShapeOf(m), m.Instancetype, scopeOf(&m.Spec.Scheduling)}
}

// claimNames lists each claim that the machine uses or has a template for, once.
func (m *machine) claimNames() []string {
	if m == nil {
		return nil
	}
	names := make([]string, 0, len(m.uses)+len(m.templates))
	for _, use := range m.uses {
		names = append(names, use.Claim)
	}
	for _, template := range m.templates {
		names = append(names, template.Claim)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// attaches is false for a claim that is only planned or is being unplugged.
func (m *machine) attaches(claim string) bool {
	return slices.ContainsFunc(m.uses, func(use object.Use) bool { return use.Claim == claim && !use.Planned && !use.Leaving })
}
