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

// Protectors names the protected VMs that have a PVC as a disk. A VM that KubeVirt is restoring is left out, because
// a restore in place deletes each PVC and makes it anew.
func (v *View) Protectors(claim string) []string {
	var names []string
	for _, m := range slices.Concat(v.ns.users[claim], v.ns.readers[claim]) {
		if m.protected && !m.restoring && slices.ContainsFunc(usesFor(m.uses, claim), func(use object.Use) bool { return !use.Planned && !use.Leaving }) {
			names = append(names, m.name)
		}
	}
	slices.Sort(names)
	return names
}
