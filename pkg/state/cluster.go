package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/harvester-guardrails/harvester-guardrails/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Cluster is the cluster-wide configuration. A setting that is missing or
// malformed reads as Harvester's default.
type Cluster struct {
	// PlainKubeVirt is set when KubeVirt is known to run without Harvester.
	PlainKubeVirt bool
	GracePeriod   int64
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
}

// Class is a storage class.
type Class struct {
	Provisioner string
	// DataEngine is Longhorn's: "v1" or "v2". It is empty for other provisioners.
	DataEngine string

	isDefault, hasBackingImage bool
	created                    string
}

type setting struct{ value, fallback string }

type storageProfile struct{ offersModes bool }

func summarizeClusterObject(obj object.Object) summary {
	switch obj := obj.(type) {
	case *object.Setting:
		if slices.Contains([]string{object.SettingGracePeriod, object.SettingOvercommit, object.SettingOverheadRatio}, obj.Name) {
			return &setting{obj.Value, obj.Default}
		}
	case *object.KubeVirt:
		return &object.KubeVirt{Meta: object.Meta{Namespace: obj.Namespace}, Spec: obj.Spec, Status: obj.Status}
	case *object.StorageClass:
		class := &Class{
			Provisioner:     obj.Provisioner,
			hasBackingImage: obj.Parameters["backingImage"] != "",
			created:         obj.CreationTimestamp,
			isDefault: obj.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
				obj.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true",
		}
		if obj.Provisioner == object.LonghornProvisioner {
			class.DataEngine = cmp.Or(obj.Parameters["dataEngine"], "v1")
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

func newCluster(objects *namespace) *Cluster {
	c := &Cluster{GracePeriod: 120, CPUOvercommit: 1600, MemoryOvercommit: 150, objects: objects}
	kubevirt := c.installedKubeVirt()
	c.PlainKubeVirt = kubevirt != nil && len(objects.records[object.KindSetting]) == 0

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
	c.DefaultClass = c.defaultClass()

	kubevirt = cmp.Or(kubevirt, &object.KubeVirt{})
	if network := kubevirt.Spec.Configuration.Migrations.Network; network != "" {
		c.MigrationNetwork = kubevirt.Namespace + "/" + network
	}
	c.launcher = launcher.NewCluster(kubevirt, c.OverheadRatio)
	return c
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
func (c *Cluster) defaultClass() string {
	var name, created string
	for _, candidate := range slices.Sorted(maps.Keys(c.objects.records[object.KindStorageClass])) {
		if class := c.Class(candidate); class.isDefault && (name == "" || class.created > created) {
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
