package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// machine is a stored VM or VMI.
type machine struct {
	kind object.Kind
	name string
	// finished marks a VMI that has ended and holds nothing.
	finished bool
	// Both are sorted by claim: a tenant decides how long they are, and they are searched under the store's lock.
	uses      []object.Use
	templates []object.Storage
	exclusive []object.Exclusive
	// running is nil for a machine that needs no pod.
	running *running
	// immobile is KubeVirt's reason why a VMI cannot migrate, if it gives one.
	immobile *object.Condition
	// Both are false for a VMI.
	protected, restoring bool
}

// running is what decides a machine's pods.
type running struct {
	shape launcher.Shape
	// sizing is nil without an instancetype and a preference.
	sizing *sizing
	scope  Scope
	// plugged are the claims that need an attachment pod.
	plugged []string
	// room is a VMI's.
	room launcher.Room
}

func summarizeMachine(m *object.Machine) *machine {
	summary := &machine{kind: m.Kind, name: m.Name, finished: m.Finished}
	if m.Kind == object.KindVM {
		summary.protected, summary.restoring = m.Protected(), m.Restoring
	}
	if m.Finished {
		return summary
	}
	summary.uses, summary.exclusive = usesOf(m.Disks, m.Lingering...), m.Exclusive()
	if !m.Terminating() {
		summary.templates = make([]object.Storage, len(m.Planned))
		for i, template := range m.Planned {
			if uses := usesFor(summary.uses, template.Claim); len(uses) > 0 {
				template.Claim = uses[0].Claim
			}
			summary.templates[i] = compact(template)
		}
	}
	summary.running = runningOf(m)
	if m.Runs && m.Live.Migratable.Status == "False" {
		summary.immobile = new(m.Live.Migratable)
	}
	return summary
}

// usesOf returns each distinct use once, sorted by claim.
func usesOf(disks []object.Disk, more ...object.Use) []object.Use {
	uses := make([]object.Use, 0, len(disks)+len(more))
	seen := map[object.Use]bool{}
	for _, disk := range disks {
		if !seen[disk.Use] {
			seen[disk.Use] = true
			uses = append(uses, disk.Use)
		}
	}
	uses = append(uses, more...)
	slices.SortStableFunc(uses, func(a, b object.Use) int { return cmp.Compare(a.Claim, b.Claim) })
	return uses
}

func usesFor(sorted []object.Use, claim string) []object.Use {
	return matching(sorted, func(use object.Use) int { return cmp.Compare(use.Claim, claim) })
}

func templatesFor(sorted []object.Storage, claim string) []object.Storage {
	return matching(sorted, func(template object.Storage) int { return cmp.Compare(template.Claim, claim) })
}

// matching returns the part of a sorted slice for which compare is zero.
func matching[T any](sorted []T, compare func(T) int) []T {
	start := sort.Search(len(sorted), func(i int) bool { return compare(sorted[i]) >= 0 })
	end := sort.Search(len(sorted), func(i int) bool { return compare(sorted[i]) > 0 })
	return sorted[start:end:end]
}

func runningOf(m *object.Machine) *running {
	if !m.Runs {
		return nil
	}
	r := &running{shape: launcher.ShapeOf(m), sizing: sizingOf(m), scope: scopeOf(&m.Spec.Scheduling), plugged: m.Plugged}
	if m.Kind == object.KindVMI {
		r.room = launcher.RoomOf(m)
	}
	return r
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

// onlyReads reports whether a machine attaches a claim read-only, and has no template for it.
func (m *machine) onlyReads(claim string) bool {
	return len(templatesFor(m.templates, claim)) == 0 &&
		!slices.ContainsFunc(usesFor(m.uses, claim), func(use object.Use) bool { return use.Write || use.Planned })
}

// keeps reports whether a VM still asks for what its instance holds. Only a restart changes the access to a disk
// that is not hot-plugged.
func (m *machine) keeps(held object.Use) bool {
	return slices.ContainsFunc(usesFor(m.uses, held.Claim), func(use object.Use) bool {
		return !use.Planned && !use.Leaving && (held.Hotplug || use.Covers(held))
	})
}

// holdsMoreOf reports whether m attaches a claim in a way that its next version, if there is one, does not.
func (m *machine) holdsMoreOf(claim string, next *machine) bool {
	return slices.ContainsFunc(usesFor(m.uses, claim), func(use object.Use) bool {
		return !use.Planned && (next == nil || !covered(use, usesFor(next.uses, claim), object.Use.Covers))
	})
}
