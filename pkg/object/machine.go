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

	// Instancetype and Preference have an empty name if there is none.
	Instancetype, Preference Ref
	HasPreference            bool
	// The revisions take the place of those two, once KubeVirt has made them.
	InstancetypeRevision, PreferenceRevision RevisionRef

	// Restoring says that KubeVirt is restoring this VM from a snapshot.
	Restoring bool
	// MigratesVolumes says that KubeVirt copies a running VM's disk to any claim that takes its place.
	MigratesVolumes bool
	// Live is what a VMI's status says. It is zero for a VM.
	Live LiveStatus

	// Runs says that the machine has a launcher pod or is about to get one.
	Runs bool
	// Finished says that this is a VMI that has ended and holds nothing.
	Finished bool

	Disks []Disk
	// Plugged are the claims that need an attachment pod while the machine runs.
	Plugged []string
	// Lingering are claims that a VMI's spec has dropped and its status still shows.
	Lingering []Use
	// Queued are the devices of hotplugs that a VM's status asks for, and that its spec lacks so far.
	Queued []Device
	// MACs are the known addresses of the machine's cards on Multus networks.
	MACs []MAC

	Templates []ClaimTemplate
	// Planned is what Templates describe, sorted by claim.
	Planned []Storage
	// TemplatesError says why Harvester's claim templates could not be read.
	TemplatesError error
}

// RevisionRef names a Revision. Its name is empty if there is none.
type RevisionRef struct {
	Name string
	// Pinned says that the VM's spec names it. One that only the status names lapses when the VM chooses anew.
	Pinned bool
}

// LiveStatus is what KubeVirt reports about a running guest.
type LiveStatus struct {
	Node                      string
	GuestAtBoot, GuestCurrent Quantity
	// Migratable is the condition LiveMigratable. Its status is empty until the node has reported it.
	Migratable Condition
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
		HasPreference: vm.Spec.Preference != nil, Runs: vm.runs(), Restoring: vm.Status.RestoreInProgress != "",
		MigratesVolumes: vm.Spec.UpdateVolumesStrategy == "Migration",
	}
	template := cmp.Or(vm.Spec.Template, &InstanceTemplate{})
	m.PodAnnotations = template.Metadata.Annotations
	m.setSpec(template.Spec)
	m.Instancetype, m.InstancetypeRevision = vm.Spec.Instancetype.resolve(vm.Namespace, KindInstancetype, KindClusterInstancetype, vm.Status.Instancetype)
	m.Preference, m.PreferenceRevision = vm.Spec.Preference.resolve(vm.Namespace, KindPreference, KindClusterPreference, vm.Status.Preference)
	m.Templates, m.TemplatesError = vm.claimTemplates()
	m.Planned = make([]Storage, len(m.Templates))
	for i, template := range m.Templates {
		m.Planned[i] = template.Storage
	}
	slices.SortStableFunc(m.Planned, func(a, b Storage) int { return cmp.Compare(a.Claim, b.Claim) })
	m.Disks = vm.disks(m)
	m.Plugged = m.plugged(vm.dumping())
	m.Queued = vm.queued(m.Spec)
	m.MACs = m.macs(MACAnnotationField, vm.annotatedMACs)
	return m
}

func (m *Matcher) resolve(namespace string, local, clusterWide Kind, status MatcherStatus) (Ref, RevisionRef) {
	if m == nil {
		return Ref{}, RevisionRef{}
	}
	revision := RevisionRef{Name: cmp.Or(m.RevisionName, status.Revision.Name), Pinned: m.RevisionName != ""}
	// KubeVirt accepts the kind in any case, and in the plural.
	if strings.HasPrefix(strings.ToLower(m.Kind), strings.ToLower(string(local))) {
		return Ref{Kind: local, Namespace: namespace, Name: m.Name}, revision
	}
	return Ref{Kind: clusterWide, Name: m.Name}, revision
}

func conditionOf(conditions []Condition, name string) Condition {
	if i := slices.IndexFunc(conditions, func(c Condition) bool { return c.Type == name }); i >= 0 {
		return conditions[i]
	}
	return Condition{}
}

func machineOfVMI(vmi *VMI) *Machine {
	m := &Machine{
		Meta: &vmi.Meta, Kind: KindVMI, SpecField: "spec", PodAnnotations: vmi.Annotations,
		Runs: !vmi.Terminating(), Finished: finalPhase(vmi.Status.Phase),
		Live: LiveStatus{
			Node: vmi.Status.NodeName, Migratable: conditionOf(vmi.Status.Conditions, "LiveMigratable"),
			GuestAtBoot: vmi.Status.Memory.GuestAtBoot, GuestCurrent: vmi.Status.Memory.GuestCurrent,
		},
	}
	m.setSpec(vmi.Spec)
	m.Disks = m.attachedDisks()
	m.Plugged = m.plugged(true)
	m.Lingering = vmi.lingering(m.Disks)
	m.MACs = m.macs("status.interfaces", vmi.reportedMACs)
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
