package object

// KindRestore is Harvester's VirtualMachineRestore. It is judged, and not kept in the store.
const KindRestore Kind = "VirtualMachineRestore"

// Restore asks Harvester to bring a VM back from a backup or a snapshot.
type Restore struct {
	Meta `json:"metadata"`
	Spec struct {
		Target struct {
			Name string `json:"name"`
		} `json:"target"`
		NewVM          bool   `json:"newVM"`
		DeletionPolicy string `json:"deletionPolicy"`
	} `json:"spec"`
	Status struct {
		Complete bool `json:"complete"`
	} `json:"status"`
}

// Kind implements Object.
func (*Restore) Kind() Kind { return KindRestore }

// DeletesDisks reports whether the restore is yet to delete the disks that it replaces.
func (r *Restore) DeletesDisks() bool {
	return !r.Spec.NewVM && r.Spec.DeletionPolicy != "retain" && !r.Status.Complete
}
