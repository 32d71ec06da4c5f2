package platform_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	cdiv1 "kubevirt.io/containerized-data-importer-api/pkg/apis/core/v1beta1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const vmA = "{apiGroup: kubevirt.io, kind: VirtualMachine, name: a}"

var copyFlows = []flow{
	{name: "pool", run: func(s *scene) {
		s.ampleQuota()
		vm := s.vm("template").Strategy(always).Disk("root", func(_ *kubevirtv1.Disk, volume *kubevirtv1.Volume) {
			volume.VolumeSource = kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: "root"}}
		})
		vm.Spec.DataVolumeTemplates = []kubevirtv1.DataVolumeTemplateSpec{{
			ObjectMeta: metav1.ObjectMeta{Name: "root"},
			Spec:       cdiv1.DataVolumeSpec{PVC: &s.disk("root").Spec, Source: &cdiv1.DataVolumeSource{Blank: &cdiv1.DataVolumeBlankImage{}}},
		}}
		pool := s.custom("pool.kubevirt.io", "VirtualMachinePool", "web", fmt.Sprintf(
			"{replicas: 2, selector: {matchLabels: {app: web}}, virtualMachineTemplate: {metadata: {labels: {app: web}}, spec: %s}}", build.JSON(vm.Spec)))
		s.create(pool)
		s.runs("web-0")
		s.runs("web-1")
		s.countsAsCharged("create")
		s.fillQuota()
		s.must(s.patch(pool, "spec: {replicas: 0}"))
		for _, index := range []string{"0", "1"} {
			s.awaitGone(s.vm("web-" + index).Obj())
			s.awaitGone(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "root-" + index}})
		}
		s.countsAsCharged("scaling in")
		s.must(s.patch(pool, "spec: {replicas: 2}"))
		s.runs("web-0")
		s.runs("web-1")
		s.countsAsCharged("scaling out")
	}},
	{name: "snapshot-and-restore", run: func(s *scene) {
		s.fillsQuota(rerun)
		snapshot := s.custom("snapshot.kubevirt.io", "VirtualMachineSnapshot", "nightly", "{source: "+vmA+"}")
		s.create(snapshot)
		s.awaitStatus(snapshot, "readyToUse", "true")
		await(s, "a", "done with its snapshot", func(vm *machine) bool { return vm.Status.SnapshotInProgress == nil })
		s.countsAsCharged("the snapshot")
		s.must(s.patch(s.vm("a").Obj(), "spec: {runStrategy: Halted}"))
		s.awaitGone(s.vm("a").VMI())
		restore := s.custom("snapshot.kubevirt.io", "VirtualMachineRestore", "back", "{target: "+vmA+", virtualMachineSnapshotName: nightly}")
		s.create(restore)
		s.awaitStatus(restore, "complete", "true")
		await(s, "a", "restored", func(vm *machine) bool { return vm.Status.RestoreInProgress == nil })
		s.countsAsCharged("the restore")
		s.start("a")
		s.countsAsCharged("start")
	}},
	{name: "protected", run: func(s *scene) {
		s.ampleQuota()
		s.create(s.disk("root"), s.disk("moved"), s.vm("a").Running().Disk("root").Label(object.LabelProtected, "true").Obj())
		before := s.runs("a")
		s.refused(s.tenant.Delete(s.t.Context(), s.disk("root")), "[deletion-protection]", `is a disk of VM "a"`)

		await(s, "moved", "bound", func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound })
		s.must(s.patch(s.vm("a").Obj(),
			"spec: {updateVolumesStrategy: Migration, template: {spec: {volumes: [{name: root, persistentVolumeClaim: {claimName: moved}}]}}}"))
		s.moved(before, 1)
		s.must(s.tenant.Delete(s.t.Context(), s.disk("root")))

		s.must(s.patch(s.vm("a").Obj(), "spec: {runStrategy: Halted, updateVolumesStrategy: null}"))
		s.awaitGone(s.vm("a").VMI())
		snapshot := s.custom("snapshot.kubevirt.io", "VirtualMachineSnapshot", "nightly", "{source: "+vmA+"}")
		s.create(snapshot)
		s.awaitStatus(snapshot, "readyToUse", "true")
		await(s, "a", "done with its snapshot", func(vm *machine) bool { return vm.Status.SnapshotInProgress == nil })
		// From KubeVirt 1.6 this deletes the PVC and makes it anew. Earlier releases drop the field.
		restore := s.custom("snapshot.kubevirt.io", "VirtualMachineRestore", "back", "{target: "+vmA+", virtualMachineSnapshotName: nightly, volumeRestorePolicy: InPlace}")
		s.create(restore)
		s.awaitStatus(restore, "complete", "true")
		await(s, "a", "restored", func(vm *machine) bool { return vm.Status.RestoreInProgress == nil })
		s.start("a")
		s.countsAsCharged("start")
	}},
	{name: "clone", run: func(s *scene) {
		s.fillsQuota(kubevirtv1.RunStrategyManual)
		s.stop("a")
		clone := s.custom("clone.kubevirt.io", "VirtualMachineClone", "twin", "{source: "+vmA+", target: {apiGroup: kubevirt.io, kind: VirtualMachine, name: b}}")
		s.create(clone)
		s.awaitStatus(clone, "phase", "Succeeded")
		s.shows("b", kubevirtv1.VirtualMachineStatusStopped)
		// Harvester would give the halted clone the strategy Manual on its start, and so leave it off.
		s.must(s.patch(s.vm("b").Obj(), "metadata: {annotations: {harvesterhci.io/vmRunStrategy: Always}}"))
		s.countsAsCharged("the clone")
		s.start("b")
		s.countsAsCharged("the start of the clone")
		s.refused(s.virtctl("start", "a"), "[vm-quota]", `exceeds limits.cpu of quota "q"`)
		s.countsAsCharged("the refused start")
	}},
}
