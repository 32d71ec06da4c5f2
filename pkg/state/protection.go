package state

import (
	"cmp"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Protected lists the namespace's VMs and PVCs that are protected from deletion, the VMs first.
func (v *View) Protected() []object.Ref {
	var refs []object.Ref
	for _, record := range v.ns.records[object.KindVM] {
		if record.value.(*machine).protected {
			refs = append(refs, record.key)
		}
	}
	for _, record := range v.ns.records[object.KindPVC] {
		if record.value.(*pvc).protected {
			refs = append(refs, record.key)
		}
	}
	slices.SortFunc(refs, func(a, b object.Ref) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) })
	return refs
}

// PVCProtected reports whether a PVC is itself protected from deletion.
func (v *View) PVCProtected(name string) bool {
	stored := lookup[pvc](v.ns, object.KindPVC, name)
	return stored != nil && stored.protected
}

// ProtectedDisksOf names the disks of a VM that are themselves protected from deletion.
func (v *View) ProtectedDisksOf(vm string) (claims []string) {
	if stored := lookup[machine](v.ns, object.KindVM, vm); stored != nil {
		claims = slices.DeleteFunc(stored.claimNames(), func(claim string) bool { return !stored.attaches(claim) || !v.PVCProtected(claim) })
	}
	return claims
}

func (m *machine) attaches(claim string) bool {
	return slices.ContainsFunc(usesFor(m.uses, claim), func(use object.Use) bool { return !use.Planned && !use.Leaving })
}

// Protectors names the protected VMs that have a PVC as a disk, or keep their TPM and EFI state in it. A VM that
// KubeVirt is restoring is left out, because a restore in place deletes each PVC and makes it anew.
func (v *View) Protectors(claim string) []string {
	machines := slices.DeleteFunc(slices.Concat(v.ns.users[claim], v.ns.readers[claim]), func(m *machine) bool { return !m.attaches(claim) })
	// At the end of a migration KubeVirt marks the new claim as the VM's, and then deletes the old one.
	if stored := lookup[pvc](v.ns, object.KindPVC, claim); stored != nil && len(v.ns.stateClaims[stored.stateOf]) == 1 {
		machines = append(machines, lookup[machine](v.ns, object.KindVM, stored.stateOf))
	}
	var names []string
	for _, m := range machines {
		if m != nil && m.protected && !m.restoring {
			names = append(names, m.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
