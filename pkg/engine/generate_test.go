package engine_test

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func keyOf[V any](t *rapid.T, label string, choices map[string]V) string {
	return oneOf(t, label, slices.Sorted(maps.Keys(choices))...)
}

func drawStrictConfig(t *rapid.T) *config.Config {
	settings := map[string]string{
		"vm-grace-period":    oneOf(t, "grace range", "", "minSeconds: 30", "minSeconds: 200, maxSeconds: 600", "maxSeconds: 60"),
		"vm-reserved-memory": oneOf(t, "reserve", "", "min: 512Mi", "minPercent: 10", "requireAnnotation: true"),
		"pvc-single-writer":  oneOf(t, "sharing", "", "allowThirdPartyRWX: true"),
		"image-backend":      oneOf(t, "images", "", "backends: [cdi]", "storageClasses: [longhorn]", "storageClasses: [ceph]"),
		"vm-storage-class":   oneOf(t, "classes", "storageClasses: [longhorn]", "storageClasses: [ceph, lvm]"),
	}
	document := "rules:\n"
	for _, rule := range rules.All() {
		document += fmt.Sprintf("  %s: {mode: deny, %s}\n", rule.ID, settings[rule.ID])
	}
	return parse(document)
}

// Few claims, so that machines often meet on one.
var claims = []string{"c0", "c1", "c2", "c3"}

func drawClaim(t *rapid.T, name string) *corev1.PersistentVolumeClaim {
	pvc := build.PVC(namespace, name, oneOf(t, "class", "", "longhorn", "ceph", "lvm", "gone"), oneOf(t, "size", "10Gi", "50Gi"))
	pvc.Spec.AccessModes[0] = oneOf(t, "access", corev1.ReadWriteMany, corev1.ReadWriteOnce)
	pvc.Spec.VolumeMode = new(oneOf(t, "volume mode", corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem))
	pvc.Annotations = map[string]string{object.AnnotationImageID: oneOf(t, "image", "", "stranger/image")}
	return pvc
}

func class(name, provisioner string, annotations map[string]string) object.Object {
	return &object.StorageClass{Meta: object.Meta{Name: name, Annotations: annotations}, Provisioner: provisioner}
}

// drawSurroundings always has a quota of at most 16 CPUs, and a VM that writes to the claim "taken".
func drawSurroundings(t *rapid.T) []object.Object {
	objects := []object.Object{
		class("longhorn", object.LonghornProvisioner, map[string]string{"storageclass.kubernetes.io/is-default-class": oneOf(t, "default", "true", "false")}),
		class("ceph", "rbd.csi.ceph.com", nil), class("lvm", "lvm.driver.harvesterhci.io", nil),
		setting(object.SettingOverheadRatio, oneOf(t, "ratio", "1.5", "0", "malformed")),
		build.Slim(build.Quota(namespace, "quota", "limits.cpu", oneOf(t, "CPUs", "1", "6", "16"), "limits.memory", oneOf(t, "memory", "1Gi", "20Gi"),
			"requests.memory", "10Gi", "requests.storage", oneOf(t, "storage", "5Gi", "100Gi"), "pods", oneOf(t, "pods", "1", "9"))),
		slim(build.VM(namespace, "holder").Disk("taken")),
	}
	for _, name := range claims {
		if rapid.Bool().Draw(t, name+" exists") {
			objects = append(objects, build.Slim(drawClaim(t, name)))
		}
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "neighbours") {
		objects = append(objects, slim(drawVM(t, fmt.Sprint("neighbour-", i))))
	}
	return objects
}

func drawVM(t *rapid.T, name string) build.VMBuilder {
	vm := build.VM(namespace, name).Size(oneOf[uint32](t, "CPUs", 2, 8), oneOf(t, "memory", "4Gi", "16Gi"))
	vm.Strategy(oneOf(t, "strategy", kubevirtv1.RunStrategyRerunOnFailure, kubevirtv1.RunStrategyAlways, kubevirtv1.RunStrategyManual, kubevirtv1.RunStrategyHalted))
	vm.Finalizers = []string{"example.com/cleanup"}
	vm.Status.RunStrategy, vm.Status.PrintableStatus = *vm.Spec.RunStrategy, kubevirtv1.VirtualMachineStatusStopped
	if *vm.Spec.RunStrategy != kubevirtv1.RunStrategyHalted && oneOf(t, "up", true, true, false) {
		vm.Status.Created, vm.Status.PrintableStatus = true, kubevirtv1.VirtualMachineStatusRunning
	}
	vm.Instance().TerminationGracePeriodSeconds = oneOf(t, "grace", new(int64(120)), nil, new(int64(0)), new(int64(9000)))
	if reserved := oneOf(t, "reserved", "", "256Mi", "1Gi"); reserved != "" {
		vm.Reserve(reserved)
	}
	for range rapid.IntRange(0, 4).Draw(t, "disks") {
		switch claim := oneOf(t, "claim", claims...); oneOf(t, "use", "disk", "read-only", "shareable", "hotplug", "virtiofs") {
		case "read-only":
			vm.Disk(claim, build.ReadOnly)
		case "shareable":
			vm.Disk(claim, build.Shareable)
		case "hotplug":
			vm.Disk(claim, build.Hotplug)
		case "virtiofs":
			vm.Virtiofs(claim)
		default:
			vm.Disk(claim)
		}
	}
	var templates []*corev1.PersistentVolumeClaim
	for _, claim := range rapid.SliceOfDistinct(rapid.SampledFrom(claims), rapid.ID).Draw(t, "templates") {
		templates = append(templates, drawClaim(t, claim))
	}
	return vm.Templates(templates...)
}

// A fault is a change to a VM's template that one rule denies, however often it was made before.
type fault struct {
	rule  string
	apply func(build.VMBuilder)
}

func addVolume(source kubevirtv1.VolumeSource) func(build.VMBuilder) {
	return func(vm build.VMBuilder) {
		spec := vm.Instance()
		spec.Volumes = append(spec.Volumes, kubevirtv1.Volume{Name: fmt.Sprint("extra-", len(spec.Volumes)), VolumeSource: source})
	}
}

var faults = map[string]fault{
	"lower the grace period": {"vm-grace-period", func(vm build.VMBuilder) {
		if seconds := vm.Instance().TerminationGracePeriodSeconds; seconds != nil && *seconds < 0 {
			vm.Grace(*seconds - 1)
		} else {
			vm.Grace(-1)
		}
	}},
	"take a disk": {"pvc-single-writer", func(vm build.VMBuilder) { vm.Disk("taken") }},
	"add a GPU":   {"vm-host-access", func(vm build.VMBuilder) { vm.With(withGPU) }},
	"join a foreign network": {"vm-network", func(vm build.VMBuilder) {
		vm.Instance().Networks = append(vm.Instance().Networks, kubevirtv1.Network{NetworkSource: kubevirtv1.NetworkSource{
			Multus: &kubevirtv1.MultusNetwork{NetworkName: "stranger/vlan"},
		}})
	}},
	"add a host disk":      {"vm-host-access", addVolume(kubevirtv1.VolumeSource{HostDisk: &kubevirtv1.HostDisk{Path: "/disk.img"}})},
	"add a container disk": {"vm-migratable", addVolume(kubevirtv1.VolumeSource{ContainerDisk: &kubevirtv1.ContainerDiskSource{}})},
	"add a password": {"vm-cloud-init-password", addVolume(kubevirtv1.VolumeSource{
		CloudInitNoCloud: &kubevirtv1.CloudInitNoCloudSource{UserData: "password: example"},
	})},
}

func drawViolatingVM(t *rapid.T) build.VMBuilder {
	vm := drawVM(t, "vm")
	for range rapid.IntRange(1, 3).Draw(t, "faults") {
		faults[keyOf(t, "fault", faults)].apply(vm)
	}
	switch oneOf(t, "annotation", "good", "good", "good", "above the limit", "malformed size", "malformed templates") {
	case "above the limit":
		vm.Annotate(object.AnnotationReservedMemory, "32Gi")
	case "malformed size":
		vm.Annotate(object.AnnotationReservedMemory, "lots")
	case "malformed templates":
		vm.Annotate(object.AnnotationClaimTemplates, "[{")
	}
	return vm
}

func drawViolatingImage(t *rapid.T) *object.Image {
	image := &object.Image{Meta: object.Meta{Namespace: namespace, Name: "image"}}
	spec := oneOf(t, "image", [3]string{"", "download", "lvm"}, [3]string{"backingimage", "upload", "ceph"}, [3]string{"cdi", "clone", ""},
		[3]string{"cdi", "restore", "longhorn"}, [3]string{"cdi", "download", "gone"})
	image.Spec.Backend, image.Spec.SourceType = spec[0], spec[1]
	if rapid.Bool().Draw(t, "class by annotation") {
		image.Annotations = map[string]string{object.AnnotationImageClass: spec[2]}
	} else {
		image.Spec.TargetStorageClassName = spec[2]
	}
	return image
}
