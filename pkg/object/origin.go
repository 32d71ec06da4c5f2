package object

import "strings"

const (
	annotationHarvesterRestore   = "restore.harvesterhci.io/name"
	annotationHarvesterRestoreID = "restore.harvesterhci.io/last-restore-uid"
	annotationKubeVirtRestore    = "restore.kubevirt.io/name"
	annotationKubeVirtRestoreID  = "restore.kubevirt.io/lastRestoreUID"
	labelVeleroRestore           = "velero.io/restore-name"
)

// LastRestore tells one restore of a VM by Harvester or KubeVirt from the next. It is empty if there was none.
func (m *Meta) LastRestore() string {
	return m.Annotations[annotationHarvesterRestore] + m.Annotations[annotationHarvesterRestoreID] + m.Annotations[annotationKubeVirtRestoreID]
}

// Restored reports whether a restore by Harvester or KubeVirt made the claim.
func (p *PVC) Restored() bool {
	return strings.HasPrefix(p.Name, "restore-") || p.Annotations[annotationKubeVirtRestore] != ""
}

// FromForklift reports whether a VM has the labels by which Harvester recognizes Forklift's.
func (m *Meta) FromForklift() bool {
	for _, label := range [...]string{"migration", "plan", "vmID"} {
		if _, marked := m.Labels[label]; !marked {
			return false
		}
	}
	return true
}

// BroughtIn reports whether vm-import, Forklift or Velero made a VM. Each makes the disks first.
func (m *Meta) BroughtIn() bool {
	return m.Labels[LabelImported] == "true" || m.Labels[labelVeleroRestore] != "" || m.FromForklift()
}

// SavedInUI reports whether a VM has the label that the form of Harvester's UI gives it.
func (m *Meta) SavedInUI() bool { return m.Labels["harvesterhci.io/creator"] == "harvester" }
