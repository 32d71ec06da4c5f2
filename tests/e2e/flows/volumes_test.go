package flows_test

import (
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var (
	withHotplug   = room{launchers: 1, attachments: 1, disks: 2}
	withSpareDisk = room{launchers: 1, disks: 2}
)

var volumeFlows = []flow{
	{name: "hotplug by request, up to Harvester 1.7", room: withHotplug, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.create(tenant, s.disk("data"))
		s.plugByRequest("a", "data")
	}},
	{name: "hot-unplug by request", room: withHotplug, faults: ownFaultsAndOverQuota, given: aHasHotplugged, replay: func(s *scene) {
		s.unplugByRequest("a", "data")
	}},
	{name: "hotplug in the spec, from Harvester 1.8", room: withHotplug, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.create(tenant, s.disk("data"))
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			vm.Disk("data", build.Hotplug).Templates(s.rootDisk("a-root"), s.disk("data"))
		})
		s.copyVolumes("a")
		s.attach("a", "data")
	}},
	{name: "hot-unplug in the spec", room: withHotplug, faults: ownFaultsAndOverQuota, given: aHasHotplugged, replay: func(s *scene) {
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { vm.Detach("data") })
		s.copyVolumes("a")
		s.detach("a", "data")
	}},
	{name: "insert and eject a CD-ROM", room: withHotplug, faults: ownFaults, given: aHasAnEmptyDrive, replay: func(s *scene) {
		iso := build.PVC(s.namespace, "a-cdrom", imageClass, "10Gi")
		iso.Annotations = map[string]string{object.AnnotationImageID: publicImage}
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			drives := vm.Instance().Domain.Devices.Disks
			vm.Disk(iso.Name, build.Hotplug).Templates(s.rootDisk("a-root"), iso).Instance().Domain.Devices.Disks = drives
		})
		s.create(harvester, iso)
		s.copyVolumes("a")
		s.attach("a", iso.Name)
		// The empty drive stays.
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			vm.Templates(s.rootDisk("a-root")).Instance().Volumes = vm.Instance().Volumes[:len(vm.Instance().Volumes)-1]
		})
		s.delete(harvester, iso)
		s.copyVolumes("a")
		s.detach("a", iso.Name)
	}},
	{name: "detach a root disk", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Detach("a-root") })
		s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Templates() })
	}},
	{
		// The second attachment is for the first node's pod, which a cache may show for a moment longer.
		name: "guest CSI moves a volume between nodes", room: room{launchers: 2, attachments: 2, disks: 3}, faults: ownFaults,
		given: func(s *scene) {
			aHasHotplugged(s)
			s.provision(tenant, build.VM(s.namespace, "b").Running().Disk("b-root"), s.disk("b-root"))
			s.boot("b")
		},
		replay: func(s *scene) {
			s.unplugByRequest("a", "data")
			s.mayRetry = true // a replica's cache may still show the unplug under way
			s.plugByRequest("b", "data")
		},
	},
	{name: "guest CSI shares a volume over NFS", room: withSpareDisk, given: aRuns, replay: func(s *scene) {
		share := s.disk("share")
		share.Spec.VolumeMode = new(corev1.PersistentVolumeFilesystem)
		s.create(guestCSI, share)
		s.create(longhorn, build.Pod("longhorn-system", "share-manager-"+s.namespace))
	}},
	{name: "storage migration", room: withSpareDisk, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		target := s.beginStorageMigration()
		s.migrate("a")
		s.updateVMI(virtController, "a", func(vmi *kubevirtv1.VirtualMachineInstance) {
			vmi.Status.MigratedVolumes = nil
			reportVolumes(vmi)
		})
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { vm.Templates(target) })
		s.delete(tenant, s.rootDisk("a-root"))
	}},
	{name: "storage migration, cancelled", room: withSpareDisk, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.beginStorageMigration()
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			bootFrom(vm, "a-root").Templates(s.rootDisk("a-root")).Spec.UpdateVolumesStrategy = nil
		})
		s.copyVolumes("a")
		s.updateVMI(virtController, "a", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.MigratedVolumes = nil })
		s.delete(tenant, s.disk("a-moved"))
	}},
}

func aHasAnEmptyDrive(s *scene) {
	aRuns(s)
	s.updateVM(harvester, "a", func(vm build.VMBuilder) {
		devices := &vm.Instance().Domain.Devices
		devices.Disks = append(devices.Disks, kubevirtv1.Disk{Name: "a-cdrom", DiskDevice: kubevirtv1.DiskDevice{CDRom: &kubevirtv1.CDRomTarget{Bus: "sata"}}})
	})
}

func aHasHotplugged(s *scene) {
	aRuns(s)
	s.create(guestCSI, s.disk("data"))
	s.plugByRequest("a", "data")
}

func (s *scene) plugByRequest(name, claim string) {
	s.t.Helper()
	s.updateStatus(virtAPI, name, func(vm build.VMBuilder) { vm.RequestHotplug(claim) })
	s.changeVolumes(name, func(vm build.VMBuilder) { vm.Disk(claim, build.Hotplug) })
	s.attach(name, claim)
}

func (s *scene) unplugByRequest(name, claim string) {
	s.t.Helper()
	s.updateStatus(virtAPI, name, func(vm build.VMBuilder) {
		vm.Status.VolumeRequests = []kubevirtv1.VirtualMachineVolumeRequest{{RemoveVolumeOptions: &kubevirtv1.RemoveVolumeOptions{Name: claim}}}
	})
	s.changeVolumes(name, func(vm build.VMBuilder) { vm.Detach(claim) })
	s.detach(name, claim)
}

// changeVolumes carries out a queued request. The controller has virt-api patch the instance, then edits the VM.
func (s *scene) changeVolumes(name string, change func(build.VMBuilder)) {
	s.t.Helper()
	wanted := s.stored(name)
	change(wanted)
	s.updateVMI(virtAPI, name, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Spec.Volumes, vmi.Spec.Domain.Devices.Disks = wanted.Instance().Volumes, wanted.Instance().Domain.Devices.Disks
	})
	s.updateVM(virtController, name, change)
	s.updateStatus(virtController, name, func(vm build.VMBuilder) { vm.Status.VolumeRequests = nil })
}

func (s *scene) attach(name, claim string) {
	s.t.Helper()
	s.create(virtController, s.attachment(name, claim))
	s.updateVMI(virtController, name, reportVolumes)
}

func (s *scene) detach(name, claim string) {
	s.t.Helper()
	s.delete(virtController, s.attachment(name, claim))
	s.updateVMI(virtController, name, reportVolumes)
}

func bootFrom(vm build.VMBuilder, claim string) build.VMBuilder {
	vm.Instance().Volumes[0].PersistentVolumeClaim.ClaimName = claim
	return vm
}

// beginStorageMigration goes as far as the instance having the new claim.
func (s *scene) beginStorageMigration() (target *corev1.PersistentVolumeClaim) {
	s.t.Helper()
	target = build.PVC(s.namespace, "a-moved", sandbox.LonghornV2Class, "10Gi")
	s.create(tenant, target)
	type entry struct {
		*corev1.PersistentVolumeClaim
		TargetVolume string `json:"targetVolume"`
	}
	s.updateVM(harvester, "a", func(vm build.VMBuilder) {
		vm.Annotate(object.AnnotationClaimTemplates, string(build.JSON([]entry{{s.rootDisk("a-root"), target.Name}})))
	})
	s.updateVM(harvester, "a", func(vm build.VMBuilder) {
		bootFrom(vm, target.Name).Annotate("harvesterhci.io/waitingStorageMigration", "true")
		vm.Spec.UpdateVolumesStrategy = new(kubevirtv1.UpdateVolumesStrategyMigration)
	})
	s.updateVMI(virtController, "a", func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.MigratedVolumes = []kubevirtv1.StorageMigratedVolumeInfo{{
			VolumeName:         "a-root",
			SourcePVCInfo:      &kubevirtv1.PersistentVolumeClaimInfo{ClaimName: "a-root"},
			DestinationPVCInfo: &kubevirtv1.PersistentVolumeClaimInfo{ClaimName: target.Name},
		}}
	})
	s.copyVolumes("a")
	s.updateVM(harvester, "a", func(vm build.VMBuilder) { delete(vm.Annotations, "harvesterhci.io/waitingStorageMigration") })
	return target
}
