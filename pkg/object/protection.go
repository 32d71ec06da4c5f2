package object

import (
	"slices"
	"strings"
)

const (
	// LabelProtected keeps an object from being deleted, if it is "true".
	LabelProtected = "guardrails.harvesterhci.io/protected"
	// AnnotationRemovedPVCs lists the PVCs that Harvester deletes once the VM is deleted.
	AnnotationRemovedPVCs = "harvesterhci.io/removedPersistentVolumeClaims"
)

// Protected reports whether the object has LabelProtected. A deletion under way cannot be taken back.
func (m *Meta) Protected() bool { return m.Labels[LabelProtected] == "true" && !m.Terminating() }

// RemovedPVCs returns the names in AnnotationRemovedPVCs, sorted and each once.
func (m *Meta) RemovedPVCs() (names []string) {
	for name := range strings.SplitSeq(m.Annotations[AnnotationRemovedPVCs], ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
