package object

import (
	"cmp"
	"slices"
	"strings"
)

// Machine is a VM or a VMI in the one form that the rules read.
type Machine struct {
	*Meta
	Kind Kind

	// Spec is never nil. SpecMissing says that the object has none.
	Spec        *InstanceSpec
	SpecField   string
	SpecMissing bool

	// PodAnnotations reach the VMI and its launcher pod.
	PodAnnotations map[string]string
	podMetaPrefix  string

	// Instancetype has an empty name if there is none.
	Instancetype  Ref
	HasPreference bool

	// Runs says that the machine has a launcher pod or is about to get one.
	Runs bool
	// Finished says that this is a VMI that has ended and holds nothing.
	Finished bool

	Disks []Disk
	// Lingering are claims that a VMI's spec has dropped and its status still shows.
	Lingering []Use
	Templates []ClaimTemplate
	// Planned is what Templates describe, sorted by claim.
	Planned []Storage
	// TemplatesError says why Harvester's claim templates could not be read.
	TemplatesError error
}

// NewMachine returns nil unless obj is a VM or a VMI.
func NewMachine(obj Object) *Machine {
	switch obj := obj.(type) {
	case *VM:
		return machineOfVM(obj)
	case *VMI:
		return machineOfVMI(obj)
	}
	return nil
}

func machineOfVM(vm *VM) *Machine {
	m := &Machine{
		Meta: &vm.Meta, Kind: KindVM, SpecField: "spec.template.spec", podMetaPrefix: "spec.template.",
		HasPreference: vm.Spec.Preference != nil, Runs: vm.runs(),
	}
	template := cmp.Or(vm.Spec.Template, &InstanceTemplate{})
	m.PodAnnotations = template.Metadata.Annotations
	m.setSpec(template.Spec)
	if matcher := vm.Spec.Instancetype; matcher != nil {
		m.Instancetype = Ref{Kind: KindClusterInstancetype, Name: matcher.Name}
		// KubeVirt accepts the kind in any case, and in the plural.
		if strings.HasPrefix(strings.ToLower(matcher.Kind), "virtualmachineinstancetype") {
			m.Instancetype = Ref{Kind: KindInstancetype, Namespace: vm.Namespace, Name: matcher.Name}
		}
	}
	m.Templates, m.TemplatesError = vm.claimTemplates()
	m.Planned = make([]Storage, len(m.Templates))
	for i, template := range m.Templates {
		m.Planned[i] = template.Storage
	}
	slices.SortStableFunc(m.Planned, func(a, b Storage) int { return cmp.Compare(a.Claim, b.Claim) })
	m.Disks = vm.disks(m)
	return m
}

func machineOfVMI(vmi *VMI) *Machine {
	m := &Machine{
		Meta: &vmi.Meta, Kind: KindVMI, SpecField: "spec", PodAnnotations: vmi.Annotations,
		Runs: !vmi.Terminating(), Finished: finalPhase(vmi.Status.Phase),
	}
	m.setSpec(vmi.Spec)
	m.Disks = m.attachedDisks()
	m.Lingering = vmi.lingering(m.Disks)
	return m
}

func (m *Machine) setSpec(spec *InstanceSpec) {
	if m.Spec = spec; spec == nil {
		m.Spec, m.SpecMissing = &InstanceSpec{}, true
	}
}

// PodAnnotationField is the path of one of PodAnnotations.
func (m *Machine) PodAnnotationField(name string) string {
	return m.podMetaPrefix + AnnotationField(name)
}
