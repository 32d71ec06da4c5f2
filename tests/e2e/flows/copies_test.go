package flows_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	cdiv1 "kubevirt.io/containerized-data-importer-api/pkg/apis/core/v1beta1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const restored = "restore-nightly-5f1a7d2b-root"

var twoVMs = room{launchers: 2, disks: 2}

var copyFlows = []flow{
	{name: "restore in place", room: withSpareDisk, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.setStrategy(harvester, "a", halted)
		s.shutDown("a")
		s.create(harvester, s.rootDisk(restored))
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			bootFrom(vm, restored).Annotate("restore.harvesterhci.io/name", "nightly")
			delete(vm.Annotations, object.AnnotationClaimTemplates)
		})
		s.delete(harvester, s.rootDisk("a-root"))
		s.setStrategy(virtAPI, "a", rerun)
		s.boot("a")
	}},
	{name: "restore in place, with claim templates, from Harvester 1.9", room: withSpareDisk, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.setStrategy(harvester, "a", halted)
		s.shutDown("a")
		s.create(harvester, s.rootDisk(restored))
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			bootFrom(vm, restored).Annotate("restore.harvesterhci.io/name", "nightly").Templates(s.rootDisk(restored))
		})
		s.delete(harvester, s.rootDisk("a-root"))
		s.setStrategy(virtAPI, "a", rerun)
		s.boot("a")
	}},
	{name: "restore as a new VM", room: twoVMs, given: aRuns, replay: func(s *scene) {
		s.restoreAsNew(rerun)
		s.boot("b")
	}},
	{name: "restore as a new VM, halted at first", room: twoVMs, given: aRuns, replay: func(s *scene) {
		s.restoreAsNew(halted)
		s.setStrategy(virtAPI, "b", rerun)
		s.boot("b")
	}},
	{name: "clone", room: twoVMs, given: aRuns, replay: func(s *scene) {
		root := s.rootDisk("b-root-x7k2p")
		root.Spec.DataSource = claimSource("a-root")
		clone := s.stored("a")
		clone.ObjectMeta = metav1.ObjectMeta{Namespace: s.namespace, Name: "b"}
		s.provision(harvester, bootFrom(clone, root.Name).Templates(root), root)
		s.boot("b")
	}},
	{name: "vm-import boots from a golden claim", room: oneVM, replay: func(s *scene) {
		s.create(importer, image(s.namespace, "imported", "cdi", sandbox.LonghornV2Class))
		golden := build.PVC(s.namespace, "imported", sandbox.LonghornV2Class, "10Gi")
		golden.Annotations = map[string]string{"harvesterhci.io/goldenImage": "true"}
		s.create(cdi, golden)
		s.provision(importer, build.VM(s.namespace, "a").Running().Disk(golden.Name).Label("migration.harvesterhci.io/imported", "true"))
		s.boot("a")
	}},
	{
		name: "a VM pool whose replicas share a read-only disk", room: room{launchers: 2, disks: 3},
		given: func(s *scene) { s.create(tenant, s.disk("tools")) },
		replay: func(s *scene) {
			for i := range 2 {
				name, root := fmt.Sprintf("pool-%d", i), s.disk(fmt.Sprintf("root-%d", i))
				vm := build.VM(s.namespace, name).Strategy(always).Disk(root.Name, asDataVolume).Disk("tools", build.ReadOnly)
				vm.Spec.DataVolumeTemplates = []kubevirtv1.DataVolumeTemplateSpec{{
					ObjectMeta: metav1.ObjectMeta{Name: root.Name},
					Spec:       cdiv1.DataVolumeSpec{PVC: &root.Spec, Source: &cdiv1.DataVolumeSource{Blank: &cdiv1.DataVolumeBlankImage{}}},
				}}
				s.create(virtController, vm.Obj())
				s.create(cdi, root)
				s.boot(name)
			}
		},
	},
	{name: "backup, export and CDI's helper pods", room: room{launchers: 1, attachments: 2, disks: 1}, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateStatus(harvester, "a", func(vm build.VMBuilder) { vm.Status.SnapshotInProgress = new("nightly") })
		s.updateVMI(virtHandler, "a", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.FSFreezeStatus = "frozen" })
		s.updateStatus(harvester, "a", func(vm build.VMBuilder) { vm.Status.SnapshotInProgress = nil })
		s.create(virtController, s.mounting("virt-export-a", attachmentCPU, attachmentMemory, "a-root"))
		s.create(cdi, s.mounting("cdi-clone-source", attachmentCPU, attachmentMemory, "a-root"))
		restart(s)
	}},
}

func (s *scene) restoreAsNew(strategy kubevirtv1.VirtualMachineRunStrategy) {
	s.t.Helper()
	s.create(harvester, s.rootDisk(restored))
	vm := s.stored("a")
	vm.ObjectMeta = metav1.ObjectMeta{Namespace: s.namespace, Name: "b"}
	s.provision(harvester, bootFrom(vm, restored).Strategy(strategy).Annotate("restore.harvesterhci.io/name", "nightly").Templates(s.rootDisk(restored)))
}

func claimSource(name string) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: name}
}

func asDataVolume(_ *kubevirtv1.Disk, volume *kubevirtv1.Volume) {
	volume.VolumeSource = kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: volume.PersistentVolumeClaim.ClaimName}}
}
