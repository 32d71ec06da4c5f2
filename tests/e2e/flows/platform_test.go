package flows_test

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The limits of the launcher pod of a VM with 2 CPUs and 4Gi, and of a hotplug attachment pod.
const (
	launcherCPU, launcherMemory     = 2015, 4797464313
	attachmentCPU, attachmentMemory = 100, 80_000_000
)

const vmFinalizer = "wrangler.cattle.io/VMController.CleanupPVCAndSnapshot"

func (s *scene) disk(name string) *corev1.PersistentVolumeClaim {
	return build.PVC(s.namespace, name, sandbox.LonghornClass, "10Gi")
}

// rootDisk is made from the shared image. A faulty one has a class and an image that are not allowed, and cannot migrate.
func (s *scene) rootDisk(name string) *corev1.PersistentVolumeClaim {
	if s.faulty {
		pvc := build.PVC(s.namespace, name, sandbox.LVMClass, "10Gi")
		pvc.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		pvc.Annotations = map[string]string{object.AnnotationImageID: s.namespace + "/unapproved"}
		return pvc
	}
	pvc := build.PVC(s.namespace, name, imageClass, "10Gi")
	pvc.Annotations = map[string]string{object.AnnotationImageID: publicImage}
	return pvc
}

// form is a halted VM as the UI's form sends it.
func (s *scene) form(name string) build.VMBuilder {
	root := s.rootDisk(name + "-root")
	vm := build.VM(s.namespace, name).Disk(root.Name).Templates(root).Label("harvesterhci.io/creator", "harvester")
	onNetwork(vm, s.namespace+"/vlan100")
	if s.faulty && name == "a" {
		return withFaults(vm)
	}
	return vm
}

func onNetwork(vm build.VMBuilder, network string) {
	vm.Instance().Networks = []kubevirtv1.Network{{Name: "default", NetworkSource: kubevirtv1.NetworkSource{
		Multus: &kubevirtv1.MultusNetwork{NetworkName: network},
	}}}
}

func withFaults(vm build.VMBuilder) build.VMBuilder {
	onNetwork(vm, "harvester-system/storagenetwork-x2b7c")
	vm.Instance().Volumes = append(vm.Instance().Volumes,
		kubevirtv1.Volume{Name: "host", VolumeSource: kubevirtv1.VolumeSource{HostDisk: &kubevirtv1.HostDisk{Path: "/var/disk.img", Type: "Disk"}}},
		kubevirtv1.Volume{Name: "cloudinit", VolumeSource: kubevirtv1.VolumeSource{
			CloudInitNoCloud: &kubevirtv1.CloudInitNoCloudSource{UserData: "#cloud-config\npassword: example\n"},
		}})
	vm.Instance().Volumes = append(vm.Instance().Volumes, kubevirtv1.Volume{
		Name: "scratch", VolumeSource: kubevirtv1.VolumeSource{EmptyDisk: &kubevirtv1.EmptyDiskSource{Capacity: resource.MustParse("1Ti")}},
	})
	if disks := vm.Instance().Domain.Devices.Disks; len(disks) > 0 {
		disks[0].ErrorPolicy = new(kubevirtv1.DiskErrorPolicyIgnore)
	}
	return vm.Grace(-1).Annotate(object.AnnotationReservedMemory, "1Gi")
}

// provision creates a VM, and then what Harvester adds to it: a finalizer, and the claims of its templates.
func (s *scene) provision(who actor, vm build.VMBuilder, claims ...*corev1.PersistentVolumeClaim) {
	s.t.Helper()
	s.create(who, vm.Obj())
	s.updateVM(harvester, vm.Name, func(vm build.VMBuilder) { vm.Finalizers = append(vm.Finalizers, vmFinalizer) })
	for _, claim := range claims {
		s.create(harvester, claim)
	}
}

func (s *scene) runningVM(name string, strategy kubevirtv1.VirtualMachineRunStrategy) {
	s.t.Helper()
	s.provision(tenant, s.form(name).Strategy(strategy), s.rootDisk(name+"-root"))
	s.boot(name)
}

// aRunsAs is the most common given.
func aRunsAs(strategy kubevirtv1.VirtualMachineRunStrategy) func(*scene) {
	return func(s *scene) { s.runningVM("a", strategy) }
}

var aRuns = aRunsAs(kubevirtv1.RunStrategyRerunOnFailure)

// boot is what KubeVirt does for a VM that should run and has no instance.
func (s *scene) boot(name string) {
	s.t.Helper()
	vmi := s.stored(name).OwnedVMI()
	vmi.Finalizers = []string{kubevirtv1.VirtualMachineControllerFinalizer}
	s.create(virtController, vmi)
	s.updateStatus(virtController, name, func(vm build.VMBuilder) {
		vm.Request()
		vm.Status.Created, vm.Status.PrintableStatus, vm.Status.RunStrategy = true, kubevirtv1.VirtualMachineStatusStarting, *vm.Spec.RunStrategy
	})
	s.launch(name)
	s.updateStatus(virtController, name, func(vm build.VMBuilder) {
		vm.Status.Ready, vm.Status.PrintableStatus = true, kubevirtv1.VirtualMachineStatusRunning
	})
	s.updateVM(harvester, name, func(vm build.VMBuilder) {
		vm.Annotate("harvesterhci.io/mac-address", `{"default":"52:54:00:3a:91:0c"}`)
	})
}

func (s *scene) launch(name string) {
	s.t.Helper()
	s.create(virtController, s.launcher(name, "first"))
	s.updateVMI(virtController, name, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.Phase, vmi.Status.NodeName = kubevirtv1.Scheduled, "node-1"
		reportVolumes(vmi)
	})
	s.updateVMI(virtHandler, name, func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.Phase = kubevirtv1.Running })
}

func reportVolumes(vmi *kubevirtv1.VirtualMachineInstance) {
	vmi.Status.VolumeStatus = nil
	for _, volume := range vmi.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			status := kubevirtv1.VolumeStatus{Name: volume.Name, PersistentVolumeClaimInfo: &kubevirtv1.PersistentVolumeClaimInfo{ClaimName: claim.ClaimName}}
			if claim.Hotpluggable {
				status.HotplugVolume = &kubevirtv1.HotplugVolumeStatus{}
			}
			vmi.Status.VolumeStatus = append(vmi.Status.VolumeStatus, status)
		}
	}
}

// shutDown is what KubeVirt does for a VM whose instance should go. A queued start stays queued.
func (s *scene) shutDown(name string) {
	s.t.Helper()
	s.delete(virtController, read[kubevirtv1.VirtualMachineInstance](s, name))
	s.updateStatus(virtController, name, func(vm build.VMBuilder) {
		vm.Status.Ready, vm.Status.PrintableStatus = false, kubevirtv1.VirtualMachineStatusStopping
	})
	s.updateVMI(virtHandler, name, func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.Phase = kubevirtv1.Succeeded })
	must.Succeed(s.t, s.clients[virtController].DeleteAllOf(s.context(), &corev1.Pod{}, client.InNamespace(s.namespace), client.MatchingLabels{vmLabel: name}))
	s.updateVMI(virtController, name, func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Finalizers = nil })
	s.updateStatus(virtController, name, func(vm build.VMBuilder) {
		vm.Status.Created, vm.Status.PrintableStatus, vm.Status.RunStrategy = false, kubevirtv1.VirtualMachineStatusStopped, *vm.Spec.RunStrategy
		vm.Status.StateChangeRequests = slices.DeleteFunc(vm.Status.StateChangeRequests, func(r kubevirtv1.VirtualMachineStateChangeRequest) bool {
			return r.Action == kubevirtv1.StopRequest
		})
	})
}

func (s *scene) setStrategy(who actor, name string, strategy kubevirtv1.VirtualMachineRunStrategy) {
	s.t.Helper()
	s.updateVM(who, name, func(vm build.VMBuilder) { vm.Strategy(strategy) })
}

func (s *scene) request(name string, actions ...kubevirtv1.StateChangeRequestAction) {
	s.t.Helper()
	s.updateStatus(virtAPI, name, func(vm build.VMBuilder) { vm.Request(actions...) })
}

const vmLabel = "harvesterhci.io/vmName"

// mounting is a pod with these limits, and neither the labels nor the seccomp profile that the workload rules ask for.
func (s *scene) mounting(name string, milliCPU, memory int64, claims ...string) *corev1.Pod {
	pod := build.Pod(s.namespace, name, "cpu", fmt.Sprintf("%dm", milliCPU), "memory", fmt.Sprint(memory))
	pod.Spec.Containers[0].Resources.Requests = build.Resources("cpu", "10m", "memory", "2M")
	for _, claim := range claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	return pod
}

func (s *scene) launcher(name, suffix string) *corev1.Pod {
	vmi := read[kubevirtv1.VirtualMachineInstance](s, name)
	var claims []string
	for _, volume := range vmi.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && !claim.Hotpluggable {
			claims = append(claims, claim.ClaimName)
		}
	}
	pod := s.mounting("virt-launcher-"+name+"-"+suffix, launcherCPU, launcherMemory, claims...)
	pod.Labels = map[string]string{"kubevirt.io": "virt-launcher", vmLabel: name}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)}
	return pod
}

func (s *scene) attachment(name, claim string) *corev1.Pod {
	pod := s.mounting("hp-volume-"+name, attachmentCPU, attachmentMemory, claim)
	pod.Labels = map[string]string{"kubevirt.io": "hotplug-disk", vmLabel: name}
	launcher := read[corev1.Pod](s, "virt-launcher-"+name+"-first")
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(launcher, corev1.SchemeGroupVersion.WithKind("Pod"))}
	return pod
}

// copyVolumes is KubeVirt's update of a running instance from its VM.
func (s *scene) copyVolumes(name string) {
	s.t.Helper()
	spec := s.stored(name).Instance()
	s.updateVMI(virtController, name, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Spec.Volumes, vmi.Spec.Domain.Devices.Disks = spec.Volumes, spec.Domain.Devices.Disks
	})
}

// migrate moves an instance to a second pod, for which Harvester raises the quota.
func (s *scene) migrate(name string) {
	s.t.Helper()
	migration := &kubevirtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: name + "-"},
		Spec:       kubevirtv1.VirtualMachineInstanceMigrationSpec{VMIName: name},
	}
	s.create(harvester, migration)
	lent := "harvesterhci.io/migratingUID-" + string(read[kubevirtv1.VirtualMachineInstance](s, name).UID)
	raise := build.Resources("limits.cpu", fmt.Sprintf("%dm", launcherCPU), "limits.memory", fmt.Sprint(launcherMemory))
	before := read[corev1.ResourceQuota](s, quotaName)
	raised := before.DeepCopy()
	metav1.SetMetaDataAnnotation(&raised.ObjectMeta, lent, string(build.JSON(raise)))
	for resource, amount := range raise {
		amount.Add(before.Spec.Hard[resource])
		raised.Spec.Hard[resource] = amount
	}
	must.Succeed(s.t, s.clients[harvester].Patch(s.context(), raised.DeepCopy(), client.MergeFrom(before)))

	s.create(virtController, s.launcher(name, "second"))
	s.updateVMI(virtController, name, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{MigrationUID: migration.UID, SourceNode: "node-1", TargetNode: "node-2"}
	})
	s.updateStatus(virtController, name, func(vm build.VMBuilder) { vm.Status.PrintableStatus = kubevirtv1.VirtualMachineStatusMigrating })
	s.updateVM(tenant, name, func(vm build.VMBuilder) { vm.Instance().Hostname = "edited-during-the-migration" })
	s.updateVMI(virtHandler, name, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.MigrationState.Completed, vmi.Status.NodeName = true, "node-2"
	})
	s.delete(virtController, read[corev1.Pod](s, "virt-launcher-"+name+"-first"))
	s.updateStatus(virtController, name, func(vm build.VMBuilder) { vm.Status.PrintableStatus = kubevirtv1.VirtualMachineStatusRunning })
	must.Succeed(s.t, s.clients[harvester].Patch(s.context(), before, client.MergeFrom(raised)))
}
