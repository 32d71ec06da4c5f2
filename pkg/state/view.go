package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// View is one namespace and the cluster around it, at one moment.
type View struct {
	store *Store
	ns    *namespace
	// reserved holds, by workload, claims that were admitted and are not stored yet.
	reserved map[string][]reservation
}

// Cluster returns the cluster-wide configuration.
func (v *View) Cluster() *Cluster { return v.store.cluster }

// Knows reports whether an object of this kind that the view lacks does not exist.
func (v *View) Knows(kind object.Kind) bool {
	_, known := v.store.versions[kind]
	return known
}

// Version is the resourceVersion up to which the view reflects a kind.
func (v *View) Version(kind object.Kind) uint64 { return v.store.versions[kind] }

// Namespace returns the namespace's UID and labels.
func (v *View) Namespace() (uid string, labels map[string]string, found bool) {
	if info := lookup[namespaceInfo](v.ns, object.KindNamespace, v.ns.name); info != nil {
		return info.uid, info.labels, true
	}
	return "", nil, false
}

// LabelsOf returns the labels of any namespace. Do not modify them.
func (v *View) LabelsOf(namespace string) (labels map[string]string, found bool) {
	if ns := v.store.namespaces[namespace]; ns != nil {
		if info := lookup[namespaceInfo](ns, object.KindNamespace, namespace); info != nil {
			return info.labels, true
		}
	}
	return nil, false
}

// Find returns an object's resourceVersion and, for a machine, its UID.
func (v *View) Find(ref object.Ref) (uid string, version uint64, found bool) {
	key := keyOf(ref)
	if ns := v.store.namespaces[key.Namespace]; ns != nil {
		if record := ns.records[key.Kind][key.Name]; record != nil {
			return record.uid, record.version, true
		}
	}
	return "", 0, false
}

// Deleted reports whether the store lately saw the machine with this UID go.
func (v *View) Deleted(uid string) bool {
	_, deleted := v.store.deleted[uid]
	return deleted
}

// Overhead is the memory that KubeVirt adds to a machine's at an overhead ratio.
func (v *View) Overhead(m *object.Machine, ratio float64) int64 {
	return v.Cluster().launcher.Overhead(v.ns.resolve(launcher.ShapeOf(m), sizingOf(m)), ratio)
}

// Exists reports whether a PVC has been created.
func (v *View) Exists(claim string) bool { return v.ns.records[object.KindPVC][claim] != nil }

// Storage describes a claim: from its PVC, else from a template of m, else from another machine's.
func (v *View) Storage(m *object.Machine, claim string) (object.Storage, bool) {
	if pvc := lookup[pvc](v.ns, object.KindPVC, claim); pvc != nil {
		return v.Cluster().resolve(pvc.Storage), true
	}
	templates := append(templatesFor(m.Planned, claim), v.ns.templates(claim, m.Name)...)
	for name, reservations := range v.reserved {
		for _, reservation := range reservations {
			if name != m.Name {
				templates = append(templates, templatesFor(reservation.Templates, claim)...)
			}
		}
	}
	if len(templates) == 0 {
		return object.Storage{}, false
	}
	storage := v.Cluster().resolve(templates[0])
	// Any of the templates may be the one that makes the claim, so it can be shared only if all agree.
	for _, template := range templates[1:] {
		other := v.Cluster().resolve(template)
		storage.RWX = storage.RWX && other.RWX && other.Block == storage.Block && other.Provisioner == storage.Provisioner
	}
	return storage, true
}

// Holder is a machine's hold on a claim.
type Holder struct {
	object.Use
	Kind object.Kind
	Name string
	// Dropped marks a VMI that still has a claim that its VM no longer names, or names in a weaker way.
	Dropped bool
	// Reserved marks a hold that was admitted and may yet fail to be stored.
	Reserved bool
	// ReservedFor is how long that reservation can still last, or 0 if that is not known.
	ReservedFor time.Duration
}

// Holders lists the holds on a claim, by name, a VM before its VMI.
func (v *View) Holders(claim string) []Holder {
	return v.holders(claim, slices.Concat(v.ns.users[claim], v.ns.readers[claim]))
}

// Rivals is Holders for a use. If that only reads, it leaves out the stored machines that only read too.
func (v *View) Rivals(use object.Use) []Holder {
	if use.Write || use.Planned {
		return v.Holders(use.Claim)
	}
	return v.holders(use.Claim, v.ns.users[use.Claim])
}

func (v *View) holders(claim string, users []*machine) []Holder {
	var holders []Holder
	for _, user := range users {
		vm := lookup[machine](v.ns, object.KindVM, user.name)
		for _, use := range usesFor(user.uses, claim) {
			holders = append(holders, Holder{Use: use, Kind: user.kind, Name: user.name, Dropped: vm != nil && !vm.keeps(use)})
		}
	}
	for name, reservations := range v.reserved {
		for _, reservation := range reservations {
			for _, use := range usesFor(reservation.Uses, claim) {
				holders = append(holders, Holder{Use: use, Kind: reservation.kind, Name: name, Reserved: true, ReservedFor: reservation.left})
			}
		}
	}
	slices.SortStableFunc(holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return holders
}

// RecentHolders names the VMIs that may still have a claim because their VM let
// go of it a moment ago. KubeVirt makes them unasked, so only a live read can tell.
func (v *View) RecentHolders(claim string) []object.Ref {
	var refs []object.Ref
	for _, release := range v.ns.released[claim] {
		refs = append(refs, object.Ref{Kind: object.KindVMI, Namespace: v.ns.name, Name: release.vm})
	}
	return refs
}

// Immobile returns the condition in which KubeVirt says that the instance of a name cannot migrate, or nil.
func (v *View) Immobile(name string) *object.Condition {
	if vmi := lookup[machine](v.ns, object.KindVMI, name); vmi != nil {
		return vmi.immobile
	}
	return nil
}
