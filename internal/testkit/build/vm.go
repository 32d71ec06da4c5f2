// Package build makes objects for tests, with KubeVirt's own types. Each starts as
// the ordinary one, so that a case shows only what makes it different.
package build

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// VMBuilder changes its VirtualMachine in place.
type VMBuilder struct{ *kubevirtv1.VirtualMachine }

// VM is a halted VM of 2 CPUs and 4Gi without disks or networks, as Harvester's mutator leaves it.
func VM(namespace, name string) VMBuilder {
	return VMBuilder{&kubevirtv1.VirtualMachine{
		TypeMeta:   metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: kubevirtv1.VirtualMachineSpec{
			RunStrategy: new(kubevirtv1.RunStrategyHalted),
			Template: &kubevirtv1.VirtualMachineInstanceTemplateSpec{Spec: kubevirtv1.VirtualMachineInstanceSpec{
				Domain: kubevirtv1.DomainSpec{Devices: kubevirtv1.Devices{AutoattachPodInterface: new(false)}},
			}},
		},
	}}.Size(2, "4Gi").Grace(120)
}

// Edit continues with a copy of a VM.
func Edit(vm *kubevirtv1.VirtualMachine) VMBuilder { return VMBuilder{vm.DeepCopy()} }

// Obj returns the VM.
func (b VMBuilder) Obj() *kubevirtv1.VirtualMachine { return b.VirtualMachine }

// Instance returns the template's spec, for changes that have no method.
func (b VMBuilder) Instance() *kubevirtv1.VirtualMachineInstanceSpec { return &b.Spec.Template.Spec }

// With changes the template's spec.
func (b VMBuilder) With(change func(*kubevirtv1.VirtualMachineInstanceSpec)) VMBuilder {
	change(b.Instance())
	return b
}

// Size sets the limits, and derives the rest as Harvester's default overcommit does.
func (b VMBuilder) Size(cpus uint32, memory string) VMBuilder {
	limit, domain := resource.MustParse(memory), &b.Instance().Domain
	domain.CPU = &kubevirtv1.CPU{Cores: cpus, Sockets: 1, Threads: 1}
	domain.Memory = &kubevirtv1.Memory{Guest: &limit}
	domain.Resources = kubevirtv1.ResourceRequirements{
		Limits: corev1.ResourceList{"cpu": *resource.NewQuantity(int64(cpus), resource.DecimalSI), "memory": limit},
		Requests: corev1.ResourceList{
			"cpu":    *resource.NewMilliQuantity(int64(cpus)*1000/16, resource.DecimalSI),
			"memory": *resource.NewQuantity(limit.Value()*100/150/object.Mi*object.Mi, resource.BinarySI),
		},
	}
	return b
}

// Reserve sets the annotation and takes it from the guest, as Harvester's mutator does.
func (b VMBuilder) Reserve(memory string) VMBuilder {
	guest := b.Instance().Domain.Resources.Limits.Memory().DeepCopy()
	guest.Sub(resource.MustParse(memory))
	b.Instance().Domain.Memory.Guest = &guest
	return b.Annotate(object.AnnotationReservedMemory, memory)
}

// Grace sets the termination grace period.
func (b VMBuilder) Grace(seconds int64) VMBuilder {
	b.Instance().TerminationGracePeriodSeconds = &seconds
	return b
}

// Strategy sets the run strategy.
func (b VMBuilder) Strategy(strategy kubevirtv1.VirtualMachineRunStrategy) VMBuilder {
	b.Spec.RunStrategy = &strategy
	return b
}

// Running sets the run strategy that Harvester's UI does.
func (b VMBuilder) Running() VMBuilder { return b.Strategy(kubevirtv1.RunStrategyRerunOnFailure) }

// Annotate sets an annotation of the VM itself.
func (b VMBuilder) Annotate(key, value string) VMBuilder {
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, key, value)
	return b
}

// Label sets a label of the VM itself.
func (b VMBuilder) Label(key, value string) VMBuilder {
	metav1.SetMetaDataLabel(&b.ObjectMeta, key, value)
	return b
}

// Card adds an interface on a Multus network. They are named nic-0, nic-1 and so on. The address may be empty.
func (b VMBuilder) Card(network, macAddress string) VMBuilder {
	spec := b.Instance()
	name := "nic-" + strconv.Itoa(len(spec.Networks))
	spec.Networks = append(spec.Networks, kubevirtv1.Network{Name: name, NetworkSource: kubevirtv1.NetworkSource{Multus: &kubevirtv1.MultusNetwork{NetworkName: network}}})
	spec.Domain.Devices.Interfaces = append(spec.Domain.Devices.Interfaces, kubevirtv1.Interface{
		Name: name, MacAddress: macAddress, InterfaceBindingMethod: kubevirtv1.InterfaceBindingMethod{Bridge: &kubevirtv1.InterfaceBridge{}},
	})
	return b
}

// A DiskOption changes how a claim is attached.
type DiskOption func(*kubevirtv1.Disk, *kubevirtv1.Volume)

// ReadOnly marks the disk read-only.
func ReadOnly(disk *kubevirtv1.Disk, _ *kubevirtv1.Volume) { disk.Disk.ReadOnly = true }

// Shareable marks the disk shareable.
func Shareable(disk *kubevirtv1.Disk, _ *kubevirtv1.Volume) { disk.Shareable = new(true) }

// Hotplug marks the volume hotpluggable.
func Hotplug(_ *kubevirtv1.Disk, volume *kubevirtv1.Volume) {
	volume.PersistentVolumeClaim.Hotpluggable = true
}

// Disk attaches a claim as a writable disk.
func (b VMBuilder) Disk(claim string, options ...DiskOption) VMBuilder {
	disk, volume := b.attachment(claim, options)
	b.Instance().Domain.Devices.Disks = append(b.Instance().Domain.Devices.Disks, disk)
	b.Instance().Volumes = append(b.Instance().Volumes, volume)
	return b
}

// Virtiofs mounts a claim as a filesystem.
func (b VMBuilder) Virtiofs(claim string) VMBuilder {
	_, volume := b.attachment(claim, nil)
	devices := &b.Instance().Domain.Devices
	devices.Filesystems = append(devices.Filesystems, kubevirtv1.Filesystem{Name: volume.Name, Virtiofs: &kubevirtv1.FilesystemVirtiofs{}})
	b.Instance().Volumes = append(b.Instance().Volumes, volume)
	return b
}

func (b VMBuilder) attachment(claim string, options []DiskOption) (kubevirtv1.Disk, kubevirtv1.Volume) {
	name := claim
	for n := 2; slices.ContainsFunc(b.Instance().Volumes, func(v kubevirtv1.Volume) bool { return v.Name == name }); n++ {
		name = claim + "-" + strconv.Itoa(n)
	}
	disk := kubevirtv1.Disk{Name: name, DiskDevice: kubevirtv1.DiskDevice{Disk: &kubevirtv1.DiskTarget{Bus: "virtio"}}}
	volume := kubevirtv1.Volume{Name: name, VolumeSource: kubevirtv1.VolumeSource{
		PersistentVolumeClaim: &kubevirtv1.PersistentVolumeClaimVolumeSource{
			PersistentVolumeClaimVolumeSource: corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		},
	}}
	for _, option := range options {
		option(&disk, &volume)
	}
	return disk, volume
}

// Detach removes the volume of this name, which Disk and Virtiofs take from the claim, and its device.
func (b VMBuilder) Detach(name string) VMBuilder {
	spec, devices := b.Instance(), &b.Instance().Domain.Devices
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v kubevirtv1.Volume) bool { return v.Name == name })
	devices.Disks = slices.DeleteFunc(devices.Disks, func(d kubevirtv1.Disk) bool { return d.Name == name })
	devices.Filesystems = slices.DeleteFunc(devices.Filesystems, func(f kubevirtv1.Filesystem) bool { return f.Name == name })
	return b
}

// Templates sets Harvester's claim templates.
func (b VMBuilder) Templates(claims ...*corev1.PersistentVolumeClaim) VMBuilder {
	entries := make([]corev1.PersistentVolumeClaim, len(claims))
	for i, claim := range claims {
		entries[i] = corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Annotations: claim.Annotations}, Spec: claim.Spec}
	}
	return b.Annotate(object.AnnotationClaimTemplates, string(JSON(entries)))
}

// RequestHotplug queues a hotplug in the status, as virt-api does.
func (b VMBuilder) RequestHotplug(claim string, options ...DiskOption) VMBuilder {
	disk, volume := b.attachment(claim, append(options, Hotplug))
	b.Status.VolumeRequests = append(b.Status.VolumeRequests, kubevirtv1.VirtualMachineVolumeRequest{
		AddVolumeOptions: &kubevirtv1.AddVolumeOptions{
			Name: disk.Name, Disk: &disk, VolumeSource: &kubevirtv1.HotplugVolumeSource{PersistentVolumeClaim: volume.PersistentVolumeClaim},
		},
	})
	return b
}

// Request queues starts and stops in the status, as virt-api does.
func (b VMBuilder) Request(actions ...kubevirtv1.StateChangeRequestAction) VMBuilder {
	b.Status.StateChangeRequests = nil
	for _, action := range actions {
		b.Status.StateChangeRequests = append(b.Status.StateChangeRequests, kubevirtv1.VirtualMachineStateChangeRequest{Action: action})
	}
	return b
}

// VMI returns a bare instance with the VM's name and template.
func (b VMBuilder) VMI() *kubevirtv1.VirtualMachineInstance {
	template := b.Spec.Template.DeepCopy()
	return &kubevirtv1.VirtualMachineInstance{
		TypeMeta:   metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachineInstance"},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name, Annotations: template.ObjectMeta.Annotations},
		Spec:       template.Spec,
	}
}

// OwnedVMI returns the instance that KubeVirt's controller would make for the stored VM.
func (b VMBuilder) OwnedVMI() *kubevirtv1.VirtualMachineInstance {
	vmi := b.VMI()
	vmi.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(b.VirtualMachine, kubevirtv1.VirtualMachineGroupVersionKind)}
	return vmi
}

// JSON encodes a value that is known to encode.
func JSON[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
