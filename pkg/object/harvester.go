package object

import (
	"crypto/sha512"
	"fmt"
	"net/url"
	"strings"
)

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
	LabelImported             = "migration.harvesterhci.io/imported"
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
		URL                    string `json:"url"`
		Checksum               string `json:"checksum"`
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

// Restored reports whether the image comes from a backup target.
func (i *Image) Restored() bool { return i.Spec.SourceType == "restore" }

// Imported reports whether the image has the marks of vm-import, which anyone can copy.
func (i *Image) Imported() bool {
	return i.Labels[LabelImported] == "true" || i.OwnerOfKind("VirtualMachineImport") != ""
}

// GeneratedClass returns the storage class that Harvester made for the image's disks, or "". An image has no status
// subresource, so its owner can write any class there; only a name that Harvester derives from the image counts.
func (i *Image) GeneratedClass() string {
	if class := i.Status.StorageClassName; class == "longhorn-"+i.Name || class == "lh-"+i.UID || class == i.classBeforeBackup() {
		return class
	}
	return ""
}

// classBeforeBackup is the name that a restored image's class keeps from Harvester 1.8.2, so that backed-up disks find it.
func (i *Image) classBeforeBackup() string {
	if !i.Restored() {
		return ""
	}
	source, err := url.Parse(i.Spec.URL)
	if err != nil || source.Query().Get("backingImage") == "" {
		return ""
	}
	name := "lh-" + strings.TrimPrefix(source.Query().Get("backingImage"), "vmi-")
	// Longhorn shortens a longer name, and ends it with the start of its checksum.
	const longest, stem = 40, 31
	if len(name) > longest {
		sum := sha512.Sum512([]byte(name))
		return fmt.Sprintf("%s-%x", strings.TrimRight(name[:stem], "-"), sum[:4])
	}
	return name
}
