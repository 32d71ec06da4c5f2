package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Cluster is the cluster-wide configuration. A setting that is missing or
// malformed reads as Harvester's default.
type Cluster struct {
	// PlainKubeVirt is set when KubeVirt is known to run without Harvester.
	PlainKubeVirt bool
	// HarvesterMinor is the x of Harvester 1.x, or 0 if that is not known.
	HarvesterMinor uint
	// UpgradeStopsVMs says that an upgrade stops the VMs that cannot migrate, instead of being refused.
	UpgradeStopsVMs bool
	GracePeriod     int64
	// OverheadRatio is 1 when it is off.
	OverheadRatio float64
	// RatioSet says that the ratio is on, even if it is 1.
	RatioSet bool
	// CPUOvercommit and MemoryOvercommit are percentages.
	CPUOvercommit, MemoryOvercommit int64
	DefaultClass                    string
	// MigrationNetwork is the "namespace/name" that KubeVirt migrates over, if any.
	MigrationNetwork string

	objects  *namespace
	launcher *launcher.Cluster
	kubevirt *object.KubeVirtConfiguration
	// defaultPriority is the PriorityClass of pods that name none, and stateClass the class of TPM and EFI state.
	defaultPriority, stateClass string
	// segments has the networks on each VLAN of each bridge. As a pointer it keeps Cluster comparable.
	segments *map[string][]string
}

// Class is a storage class.
type Class struct {
	Provisioner string
	// DataEngine is Longhorn's: "v1" or "v2". It is empty for other provisioners.
	DataEngine string

	// Replicas is how many copies Longhorn keeps of a new volume, or 0 if the class does not say.
	Replicas int

	isDefault, isKubeVirtDefault, hasBackingImage bool
	created                                       string
}

type setting struct{ value, fallback string }

const (
	settingVersion = "server-version"
	settingUpgrade = "upgrade-config"
)

var settingsRead = []string{object.SettingGracePeriod, object.SettingOvercommit, object.SettingOverheadRatio, settingVersion, settingUpgrade}

type defaultPriority struct{ value int64 }

type storageProfile struct{ offersModes bool }

func summarizeClusterObject(obj object.Object) summary {
	switch obj := obj.(type) {
	case *object.Setting:
		if slices.Contains(settingsRead, obj.Name) {
			return &setting{obj.Value, obj.Default}
		}
		// Any Setting shows that this is Harvester.
		return &setting{}
	case *object.KubeVirt:
		kept := &object.KubeVirt{Meta: object.Meta{Namespace: obj.Namespace}, Spec: obj.Spec, Status: obj.Status}
		if value, ok := obj.Annotations[object.AnnotationEvenParity]; ok {
			kept.Annotations = map[string]string{object.AnnotationEvenParity: value}
		}
		return kept
	case *object.PriorityClass:
		if obj.GlobalDefault {
			return &defaultPriority{obj.Value}
		}
	case *object.RuntimeClass:
		return new(launcher.AmountsOf(obj.Overhead.PodFixed))
	case *object.NetworkDefinition:
		if kept := (network{obj.Resource(), obj.Segment()}); kept != (network{}) {
			return &kept
		}
	case *object.StorageClass:
		class := &Class{
			Provisioner:       obj.Provisioner,
			hasBackingImage:   obj.Parameters["backingImage"] != "",
			created:           obj.CreationTimestamp,
			isKubeVirtDefault: obj.Annotations["storageclass.kubevirt.io/is-default-virt-class"] == "true",
			isDefault: obj.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
				obj.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true",
		}
		if obj.Provisioner == object.LonghornProvisioner {
			class.DataEngine = cmp.Or(obj.Parameters["dataEngine"], "v1")
			class.Replicas, _ = strconv.Atoi(obj.Parameters["numberOfReplicas"])
		}
		return class
	case *object.StorageProfile:
		profile := &storageProfile{}
		for _, set := range slices.Concat(obj.Spec.ClaimPropertySets, obj.Status.ClaimPropertySets) {
			profile.offersModes = profile.offersModes || len(set.AccessModes) > 0 && set.VolumeMode != ""
		}
		return profile
	}
	return nil
}

func newCluster(objects *namespace, settingsKnown bool) *Cluster {
	c := &Cluster{GracePeriod: 120, CPUOvercommit: 1600, MemoryOvercommit: 150, objects: objects}
	kubevirt := c.installedKubeVirt()
	c.PlainKubeVirt = kubevirt != nil && settingsKnown && len(objects.records[object.KindSetting]) == 0
	if !c.PlainKubeVirt {
		c.readHarvesterVersion(kubevirt)
	}

	if seconds, err := strconv.ParseInt(c.setting(object.SettingGracePeriod).effective(), 10, 64); err == nil && seconds >= 0 {
		c.GracePeriod = seconds
	}
	var overcommit struct {
		CPU    int64 `json:"cpu"`
		Memory int64 `json:"memory"`
	}
	if kubejson.Unmarshal([]byte(c.setting(object.SettingOvercommit).effective()), &overcommit) == nil && overcommit.CPU > 0 && overcommit.Memory > 0 {
		c.CPUOvercommit, c.MemoryOvercommit = overcommit.CPU, overcommit.Memory
	}
	c.readOverheadRatio(kubevirt)
	c.DefaultClass = c.newestClass(func(class *Class) bool { return class.isDefault })

	kubevirt = cmp.Or(kubevirt, &object.KubeVirt{})
	if network := kubevirt.Spec.Configuration.Migrations.Network; network != "" {
		c.MigrationNetwork = kubevirt.Namespace + "/" + network
	}
	c.readPodDefaults(kubevirt)
	return c
}

// Each release of Harvester ships the KubeVirt whose minor version is one below its own.
func (c *Cluster) readHarvesterVersion(kubevirt *object.KubeVirt) {
	if v, err := version.ParseGeneric(c.setting(settingVersion).effective()); err == nil && v.Major() == 1 {
		c.HarvesterMinor = v.Minor()
	} else if v := launcher.Release(cmp.Or(kubevirt, &object.KubeVirt{})); v != nil {
		c.HarvesterMinor = v.Minor() + 1
	}
	if c.HarvesterMinor >= 8 {
		c.CPUOvercommit = 1000
	}
	var upgrade struct {
		RestoreVM bool `json:"restoreVM"`
	}
	c.UpgradeStopsVMs = !c.HarvesterBefore(6) && kubejson.Unmarshal([]byte(c.setting(settingUpgrade).effective()), &upgrade) == nil && upgrade.RestoreVM
}

// HarvesterBefore reports whether Harvester is known to be older than 1.minor.
func (c *Cluster) HarvesterBefore(minor uint) bool {
	return c.HarvesterMinor != 0 && c.HarvesterMinor < minor
}

// KubeVirtBefore reports whether KubeVirt is known to be older than 1.minor.
func (c *Cluster) KubeVirtBefore(minor uint) bool { return !c.launcher.Since(minor, 0) }

// KubeVirt returns KubeVirt's configuration, which is empty if it is not known. Do not modify it.
func (c *Cluster) KubeVirt() *object.KubeVirtConfiguration { return c.kubevirt }

func (c *Cluster) readPodDefaults(kubevirt *object.KubeVirt) {
	c.kubevirt, c.launcher = &kubevirt.Spec.Configuration, launcher.NewCluster(kubevirt, c.OverheadRatio)
	if overhead := lookup[launcher.Amounts](c.objects, object.KindRuntimeClass, c.kubevirt.DefaultRuntimeClass); overhead != nil {
		c.launcher.RuntimeOverhead = *overhead
	}
	c.readNetworks()
	// Of several default priority classes Kubernetes takes the lowest.
	var lowest *defaultPriority
	for _, name := range slices.Sorted(maps.Keys(c.objects.records[object.KindPriorityClass])) {
		if class := lookup[defaultPriority](c.objects, object.KindPriorityClass, name); lowest == nil || class.value < lowest.value {
			c.defaultPriority, lowest = name, class
		}
	}
	c.stateClass = cmp.Or(c.kubevirt.StateStorageClass, c.newestClass(func(class *Class) bool { return class.isKubeVirtDefault }), c.DefaultClass)
}

func (c *Cluster) setting(name string) setting {
	return *cmp.Or(lookup[setting](c.objects, object.KindSetting, name), &setting{})
}

func (s setting) effective() string { return cmp.Or(s.value, s.fallback) }

// installedKubeVirt prefers the resource that the operator acts on to any stray one.
func (c *Cluster) installedKubeVirt() *object.KubeVirt {
	var found *object.KubeVirt
	for _, name := range slices.Sorted(maps.Keys(c.objects.records[object.KindKubeVirt])) {
		if found == nil || found.Status.ObservedVersion == "" {
			found = lookup[object.KubeVirt](c.objects, object.KindKubeVirt, name)
		}
	}
	return found
}

// Harvester copies its setting to KubeVirt, so an administrator's value is the newest word.
func (c *Cluster) readOverheadRatio(kubevirt *object.KubeVirt) {
	var sources []string
	setting := c.setting(object.SettingOverheadRatio)
	if setting.value != "" {
		sources = append(sources, setting.value)
	}
	if kubevirt != nil {
		sources = append(sources, kubevirt.Spec.Configuration.OverheadRatio)
	} else if setting.fallback != "" {
		sources = append(sources, setting.fallback)
	}
	c.OverheadRatio, c.RatioSet = launcher.DefaultRatio, true
	for _, text := range sources {
		if ratio, ok := launcher.ParseRatio(text); ok {
			c.OverheadRatio, c.RatioSet = max(ratio, 1), ratio > 0
			return
		}
	}
}

// Of several default classes Kubernetes takes the newest, then the first by name.
func (c *Cluster) newestClass(isDefault func(*Class) bool) string {
	var name, created string
	for _, candidate := range slices.Sorted(maps.Keys(c.objects.records[object.KindStorageClass])) {
		if class := c.Class(candidate); isDefault(class) && (name == "" || class.created > created) {
			name, created = candidate, class.created
		}
	}
	return name
}

// Class returns nil if there is no such storage class.
func (c *Cluster) Class(name string) *Class {
	return lookup[Class](c.objects, object.KindStorageClass, name)
}

// ProfileLacksModes reports whether CDI has a StorageProfile for a class, and
// that profile offers no access and volume mode.
func (c *Cluster) ProfileLacksModes(class string) bool {
	profile := lookup[storageProfile](c.objects, object.KindStorageProfile, class)
	return profile != nil && !profile.offersModes
}

// resolve fills in the class and the provisioner that Kubernetes will.
func (c *Cluster) resolve(storage object.Storage) object.Storage {
	if storage.DefaultClass {
		storage.Class = c.DefaultClass
	}
	if class := c.Class(storage.Class); class != nil && storage.Provisioner != object.LonghornProvisioner {
		storage.Provisioner = class.Provisioner
	}
	return storage
}
