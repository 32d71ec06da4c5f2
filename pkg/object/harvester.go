package object

import "strings"

// Harvester's names.
const (
	AnnotationReservedMemory  = "harvesterhci.io/reservedMemory"
	AnnotationClaimTemplates  = "harvesterhci.io/volumeClaimTemplates"
	AnnotationHotplug         = "harvesterhci.io/enableCPUAndMemoryHotplug"
	AnnotationImageID         = "harvesterhci.io/imageId"
	AnnotationImageClass      = "harvesterhci.io/storageClassName"
	AnnotationUpgradeImage    = "harvesterhci.io/os-upgrade-image"
	AnnotationMaintenanceNode = "harvesterhci.io/maintain-mode-strategy-node-name"
	AnnotationMigratingPrefix = "harvesterhci.io/migrating"
	LabelMaintenanceStrategy  = "harvesterhci.io/maintain-mode-strategy"
	LabelUpgrade              = "harvesterhci.io/upgrade"

	SettingGracePeriod   = "default-vm-termination-grace-period-seconds"
	SettingOvercommit    = "overcommit-config"
	SettingOverheadRatio = "additional-guest-memory-overhead-ratio"

	SystemNamespace     = "harvester-system"
	PublicNamespace     = "harvester-public"
	LonghornProvisioner = "driver.longhorn.io"

	BackendBackingImage = "backingimage"
	BackendCDI          = "cdi"
)

// AnnotationField is the path by which findings name an annotation.
func AnnotationField(name string) string { return "metadata.annotations[" + name + "]" }

// PartOfUpgrade reports whether this is the image or the repository VM of a
// Harvester upgrade. Tenants can copy the marks, but not into that namespace.
func (m *Meta) PartOfUpgrade() bool {
	return m.Namespace == SystemNamespace && (m.Annotations[AnnotationUpgradeImage] != "" || m.Labels[LabelUpgrade] != "")
}

// restartsAfterMaintenance reports whether Harvester stops this VM for a node's
// maintenance and will start it again.
func (m *Meta) restartsAfterMaintenance() bool {
	return m.Annotations[AnnotationMaintenanceNode] != "" &&
		strings.HasPrefix(m.Labels[LabelMaintenanceStrategy], "ShutdownAndRestart")
}

// Setting is one of Harvester's cluster settings.
type Setting struct {
	Meta    `json:"metadata"`
	Value   string `json:"value"`
	Default string `json:"default"`
}

// Kind implements Object.
func (*Setting) Kind() Kind { return KindSetting }

// Image is a Harvester VirtualMachineImage.
type Image struct {
	Meta `json:"metadata"`
	Spec struct {
		Backend                string `json:"backend"`
		SourceType             string `json:"sourceType"`
		TargetStorageClassName string `json:"targetStorageClassName"`
	} `json:"spec"`
	Status struct {
		StorageClassName string `json:"storageClassName"`
	} `json:"status"`
}

// Kind implements Object.
func (*Image) Kind() Kind { return KindImage }

// Backend applies the schema's default.
func (i *Image) Backend() string {
	if i.Spec.Backend == "" {
		return BackendBackingImage
	}
	return i.Spec.Backend
}

// Class returns the storage class that the image names, and where. An empty
// name stands for the cluster's default class.
func (i *Image) Class() (name, field string) {
	if annotated := i.Annotations[AnnotationImageClass]; i.Spec.TargetStorageClassName == "" && annotated != "" {
		return annotated, AnnotationField(AnnotationImageClass)
	}
	return i.Spec.TargetStorageClassName, "spec.targetStorageClassName"
}
