package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A generator makes manifests that are near the rules' limits and often collide. It is deterministic.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func resources(nameValue ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(nameValue, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

var classes = []string{sandbox.LonghornClass, sandbox.LonghornClass, sandbox.BlockClass, sandbox.LVMClass, sandbox.NFSClass, sandbox.LonghornV2Class}

func (g generator) claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(pick(g, classes...)),
		AccessModes:      []corev1.PersistentVolumeAccessMode{pick(g, corev1.ReadWriteMany, corev1.ReadWriteMany, corev1.ReadWriteOnce)},
		VolumeMode:       new(pick(g, corev1.PersistentVolumeBlock, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)),
		Resources:        corev1.VolumeResourceRequirements{Requests: resources("storage", pick(g, "5Gi", "10Gi", "20Gi"))},
	}}
}

func (g generator) instance() kubevirtv1.VirtualMachineInstanceSpec {
	spec := kubevirtv1.VirtualMachineInstanceSpec{
		TerminationGracePeriodSeconds: pick(g, nil, nil, nil, nil, new(int64(60)), new(int64(60)), new(int64(120)), new(pick[int64](g, -1, 0, 10, 3600))),
	}
	spec.Domain.Resources.Limits = resources("cpu", pick(g, "1", "2", "4"), "memory", pick(g, "1Gi", "4Gi", "8Gi"))
	for range g.IntN(3) {
		g.attach(&spec)
	}
	if g.oneIn(12) {
		spec.Domain.Devices.GPUs = []kubevirtv1.GPU{{Name: "gpu", DeviceName: "example.com/gpu"}}
	}
	if g.oneIn(8) {
		network := &kubevirtv1.MultusNetwork{NetworkName: pick(g, "own", "elsewhere/net")}
		spec.Networks = []kubevirtv1.Network{{Name: "net", NetworkSource: kubevirtv1.NetworkSource{Multus: network}}}
	}
	return spec
}

func (g generator) attach(spec *kubevirtv1.VirtualMachineInstanceSpec) {
	volume, claim := kubevirtv1.Volume{Name: fmt.Sprint("v", len(spec.Volumes))}, fmt.Sprint("disk-", g.IntN(8))
	if g.oneIn(5) {
		volume.DataVolume = &kubevirtv1.DataVolumeSource{Name: claim}
	} else {
		volume.PersistentVolumeClaim = &kubevirtv1.PersistentVolumeClaimVolumeSource{
			PersistentVolumeClaimVolumeSource: corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim, ReadOnly: g.oneIn(4)},
		}
	}
	spec.Volumes = append(spec.Volumes, volume)
	if devices := &spec.Domain.Devices; g.oneIn(6) {
		devices.Filesystems = append(devices.Filesystems, kubevirtv1.Filesystem{Name: volume.Name, Virtiofs: &kubevirtv1.FilesystemVirtiofs{}})
	} else {
		devices.Disks = append(devices.Disks, kubevirtv1.Disk{Name: volume.Name, Shareable: new(g.oneIn(3))})
	}
}

func (g generator) strategy() *kubevirtv1.VirtualMachineRunStrategy {
	return new(pick(g, kubevirtv1.RunStrategyAlways, kubevirtv1.RunStrategyRerunOnFailure, kubevirtv1.RunStrategyHalted, kubevirtv1.RunStrategyManual))
}

func (g generator) vm(meta metav1.ObjectMeta) *kubevirtv1.VirtualMachine {
	meta.Annotations = map[string]string{}
	if !g.oneIn(4) {
		meta.Annotations[object.AnnotationReservedMemory] = pick(g, "256Mi", "256Mi", "256Mi", "512Mi", "200Mi", pick(g, "64Mi", "8Gi", "lots", "-1Mi"))
	}
	if g.oneIn(4) {
		templates, _ := json.Marshal([]*corev1.PersistentVolumeClaim{g.claim(fmt.Sprint("disk-", 4+g.IntN(8)))})
		meta.Annotations[object.AnnotationClaimTemplates] = string(templates)
	}
	return &kubevirtv1.VirtualMachine{
		TypeMeta: metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine"}, ObjectMeta: meta,
		Spec: kubevirtv1.VirtualMachineSpec{RunStrategy: g.strategy(), Template: &kubevirtv1.VirtualMachineInstanceTemplateSpec{Spec: g.instance()}},
	}
}

func (g generator) edited(vm *kubevirtv1.VirtualMachine) *kubevirtv1.VirtualMachine {
	vm = vm.DeepCopy()
	switch spec := &vm.Spec.Template.Spec; g.IntN(6) {
	case 0:
		vm.Labels = map[string]string{"edited": "yes"}
	case 1:
		vm.Spec.RunStrategy = g.strategy()
	case 2:
		spec.Domain.Resources.Limits = g.instance().Domain.Resources.Limits
	case 3:
		spec.TerminationGracePeriodSeconds = new(pick[int64](g, -5, 0, 20, 300, 7200))
	default:
		g.attach(spec)
	}
	return vm
}

type image struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Backend     string `json:"backend,omitempty"`
		Class       string `json:"targetStorageClassName,omitempty"`
		DisplayName string `json:"displayName"`
		SourceType  string `json:"sourceType"`
	} `json:"spec"`
}

func deployment(name string, labels map[string]string, limits corev1.ResourceList) *appsv1.Deployment {
	selector := map[string]string{"app": name}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i", Resources: corev1.ResourceRequirements{Limits: limits}}}}}
	template.Labels = k8slabels.Merge(labels, selector)
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: template},
	}
}

func (g generator) manifest(namespace, name string) metav1.Object {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	switch g.IntN(10) {
	case 0, 1:
		i := &image{TypeMeta: metav1.TypeMeta{APIVersion: "harvesterhci.io/v1beta1", Kind: "VirtualMachineImage"}, ObjectMeta: meta}
		i.Spec.DisplayName, i.Spec.SourceType = name, pick(g, "download", "upload", "clone")
		i.Spec.Backend, i.Spec.Class = pick(g, "", "backingimage", "cdi"), pick(g, append(classes, "", "absent")...)
		return i
	case 2:
		d := deployment(name, pick(g, nil, map[string]string{"team": "a"}), pick(g, nil, resources("cpu", "4", "memory", "1Gi"), resources("cpu", "500m", "memory", "1Gi")))
		d.Namespace = namespace
		d.Spec.Template.Spec.SecurityContext = &corev1.PodSecurityContext{SeccompProfile: pick(g, nil,
			&corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined})}
		return d
	case 3:
		return &kubevirtv1.VirtualMachineInstance{TypeMeta: metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachineInstance"}, ObjectMeta: meta, Spec: g.instance()}
	}
	return g.vm(meta)
}

// asHarvesterMutates stands in for Harvester's mutator, which the sandbox lacks, at the sandbox's settings. It shares
// no code with the CLI's own account of it, so the comparison tests that too. stored is nil on a create.
func asHarvesterMutates(vm, stored *kubevirtv1.VirtualMachine) *kubevirtv1.VirtualMachine {
	vm = vm.DeepCopy()
	spec := &vm.Spec.Template.Spec
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = new(int64(120))
	}
	domain := &spec.Domain
	domain.Resources.Requests, domain.CPU = corev1.ResourceList{}, &kubevirtv1.CPU{Cores: 1, Sockets: 1, Threads: 1}
	if stored != nil {
		before := stored.Spec.Template.Spec.Domain.DeepCopy()
		domain.Memory, domain.Resources.Requests = before.Memory, before.Resources.Requests
		halted := func(vm *kubevirtv1.VirtualMachine) bool {
			return must.Value(vm.RunStrategy()) == kubevirtv1.RunStrategyHalted
		}
		if halted(stored) && !halted(vm) && vm.Spec.RunStrategy != nil {
			vm.Spec.RunStrategy = new(kubevirtv1.RunStrategyRerunOnFailure)
		}
	}
	domain.Resources.Requests["cpu"] = *resource.NewMilliQuantity(domain.Resources.Limits.Cpu().MilliValue()/16, resource.DecimalSI)
	limit := domain.Resources.Limits.Memory().Value()
	reserved, err := resource.ParseQuantity(cmp.Or(vm.Annotations[object.AnnotationReservedMemory], "0"))
	if err != nil || reserved.Sign() < 0 || reserved.Value() >= limit {
		return vm
	}
	domain.CPU.MaxSockets = 1
	domain.Memory = &kubevirtv1.Memory{Guest: resource.NewQuantity(limit-reserved.Value(), resource.BinarySI)}
	domain.Resources.Requests["memory"] = *resource.NewQuantity(limit*2/3>>20<<20, resource.BinarySI)
	if len(domain.Devices.GPUs) > 0 {
		domain.Resources.Requests["memory"] = *domain.Memory.Guest
	}
	return vm
}
