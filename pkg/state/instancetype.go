package state

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// instancetype and preference have their shapes worked out once, however many VMs use them.
type (
	instancetype struct {
		spec  object.InstancetypeSpec
		shape *launcher.Instancetype
	}
	preference struct {
		spec  object.PreferenceSpec
		shape *launcher.Preference
	}
)

func summarizeInstancetype(spec object.InstancetypeSpec) *instancetype {
	return &instancetype{spec, launcher.NewInstancetype(&spec)}
}

func summarizePreference(spec object.PreferenceSpec) *preference {
	return &preference{spec, launcher.NewPreference(&spec)}
}

// revision is KubeVirt's copy of an instancetype or a preference.
type revision struct {
	copyOf string
	copied summary
}

func summarizeRevision(obj *object.Revision) summary {
	switch data := obj.Data; {
	case data.Instancetype != nil:
		return &revision{shared(obj.CopyOf()), summarizeInstancetype(*data.Instancetype)}
	case data.Preference != nil:
		return &revision{shared(obj.CopyOf()), summarizePreference(*data.Preference)}
	}
	return nil
}

// sizing names a VM's instancetype and preference.
type sizing struct {
	instancetype, preference                 object.Ref
	instancetypeRevision, preferenceRevision object.RevisionRef
}

func sizingOf(m *object.Machine) *sizing {
	if m.Instancetype.Name == "" && m.Preference.Name == "" {
		return nil
	}
	return &sizing{m.Instancetype, m.Preference, m.InstancetypeRevision, m.PreferenceRevision}
}

// inForce finds an instancetype or a preference as KubeVirt does: the VM's revision of it, else the object as it is now.
func inForce[T instancetype | preference](ns *namespace, ref object.Ref, kept object.RevisionRef) *T {
	if r := lookup[revision](ns, object.KindRevision, kept.Name); r != nil && (kept.Pinned || r.copyOf == ref.Name) {
		if copied, ok := r.copied.(*T); ok {
			return copied
		}
	}
	if ref.Kind == object.KindClusterInstancetype || ref.Kind == object.KindClusterPreference {
		ns = ns.cluster.objects
	}
	return lookup[T](ns, ref.Kind, ref.Name)
}

func (ns *namespace) resolve(shape launcher.Shape, s *sizing) launcher.Shape {
	if s == nil {
		return shape
	}
	var size *launcher.Instancetype
	if found := inForce[instancetype](ns, s.instancetype, s.instancetypeRevision); found != nil {
		size = found.shape
	}
	if found := inForce[preference](ns, s.preference, s.preferenceRevision); found != nil {
		return shape.With(size, found.shape)
	}
	return shape.With(size, nil)
}

// Instancetype returns an instancetype as it is now, or nil if there is none.
func (v *View) Instancetype(ref object.Ref) *object.InstancetypeSpec {
	return v.InstancetypeOf(&object.Machine{Instancetype: ref})
}

// InstancetypeOf returns the instancetype that a machine runs with, or nil. An edit or a deletion of the instancetype
// does not reach a VM for which KubeVirt has kept a revision.
func (v *View) InstancetypeOf(m *object.Machine) *object.InstancetypeSpec {
	if found := inForce[instancetype](v.ns, m.Instancetype, m.InstancetypeRevision); found != nil {
		return &found.spec
	}
	return nil
}

// CPUsPerSocket is how many vCPUs a hotplugged socket adds to a machine, with its instancetype and preference applied.
func (v *View) CPUsPerSocket(m *object.Machine) int64 {
	shape := v.ns.resolve(launcher.ShapeOf(m), sizingOf(m))
	return shape.PerSocket()
}

// PreferenceOf is InstancetypeOf for the preference.
func (v *View) PreferenceOf(m *object.Machine) *object.PreferenceSpec {
	if found := inForce[preference](v.ns, m.Preference, m.PreferenceRevision); found != nil {
		return &found.spec
	}
	return nil
}
