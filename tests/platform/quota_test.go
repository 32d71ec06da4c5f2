package platform_test

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

const (
	vmKind           = "VirtualMachine"
	claimKind        = "PersistentVolumeClaim"
	instancetypeKind = "VirtualMachineInstancetype"
)

// quotaFlows take their objects from testdata. In each, the real charge is not what a plain reading of the VM suggests.
var quotaFlows = []flow{
	{name: "hook-sidecar", run: func(s *scene) {
		s.quotaFromFile()
		vm := s.file(vmKind, "a")
		s.refused(s.tenant.Create(s.t.Context(), vm), "[vm-quota]", "sidecar", "supportContainerResources")
		unstructured.RemoveNestedField(vm.Object, "spec", "template", "metadata")
		s.create(vm)
		s.runs("a")
		s.countsAsCharged("a create without the sidecar")
	}},
	{name: "hotplug-growth", run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(vmKind, "a"))
		before := s.runs("a")
		s.countsAsCharged("create")
		s.refused(s.patchDomain("a", "{cpu: {sockets: 4}, memory: {guest: 12Gi}}"),
			"[vm-quota]", `exceeds limits.cpu of quota "q"`, `exceeds limits.memory of quota "q"`)
		takeBack := s.lend(before, "limits.cpu", "8015m", "limits.memory", "17Gi")
		s.must(s.patchDomain("a", "{memory: {guest: 4352Mi}}"))
		s.moved(before, 1)
		takeBack()
		s.countsAsCharged("a hotplug that fits")
	}},
	{name: "instancetype-deleted", harvester: never, run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(instancetypeKind, "t"), s.file(vmKind, "a"))
		await(s, "a", "given a revision", func(vm *machine) bool {
			ref := vm.Status.InstancetypeRef
			return vm.Spec.Instancetype.RevisionName != "" || ref != nil && ref.ControllerRevisionRef != nil
		})
		s.must(s.tenant.Delete(s.t.Context(), s.file(instancetypeKind, "t")))
		s.create(s.file(vmKind, "b"))
		s.runs("b")
		s.countsAsCharged("the create of b")
		s.refused(s.virtctl("start", "a"), "[vm-quota]", `exceeds requests.memory of quota "q"`)
		s.stop("b")
		s.countsAsCharged("the stop of b")
		s.start("a")
		s.countsAsCharged("the start of a")
	}},
	{name: "instancetype-edited", harvester: never, run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(instancetypeKind, "t"), s.file(vmKind, "a"))
		s.runs("a")
		s.must(s.patch(s.file(instancetypeKind, "t"), "spec: {memory: {guest: 8Gi}}"))
		s.countsAsCharged("the edit")
		s.create(s.file(vmKind, "b"))
		s.runs("b")
		s.restart("a")
		s.stop("a")
		s.start("a")
		s.countsAsCharged("stop and start")
	}},
	{name: "persistent-tpm", run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(claimKind, "p"))
		s.refused(s.tenant.Create(s.t.Context(), s.file(vmKind, "a")), "[vm-quota]", `exceeds persistentvolumeclaims of quota "q"`)
		s.raiseQuota("persistentvolumeclaims", "2", "requests.storage", "2Gi")
		s.create(s.file(vmKind, "a"))
		s.runs("a")
		s.countsAsCharged("a create with room for the state")
	}},
	{name: "second-hotplug", run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(claimKind, "p"), s.file(claimKind, "q"), s.file(vmKind, "a"))
		s.runs("a")
		s.must(s.addVolume("a", "p"))
		s.hasVolumes("a", "p")
		s.countsAsCharged("the first hotplug")
		s.refused(s.addVolume("a", "q"), "[vm-quota]", `exceeds limits.cpu of quota "q"`)
		s.raiseQuota("limits.cpu", "2215m", "limits.memory", "4957464313")
		s.must(s.addVolume("a", "q"))
		s.hasVolumes("a", "p", "q")
		s.countsAsCharged("a second hotplug with room for both attachment pods")
	}},
	{name: "stopped-never-ran", run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(vmKind, "a"))
		s.shows("a", kubevirtv1.VirtualMachineStatusUnschedulable)
		s.countsAsCharged("create")
		s.must(s.virtctl("stop", "a"))
		s.awaitGone(s.vm("a").VMI())
		await(s, "a", "done with its requests", func(vm *machine) bool { return len(vm.Status.StateChangeRequests) == 0 })
		s.countsAsCharged("stop")
		s.create(s.file(vmKind, "b"))
		s.runs("b")
		s.countsAsCharged("the create of b")
	}},
	{name: "offline-run-strategy", harvester: needed, run: func(s *scene) {
		s.quotaFromFile()
		s.create(s.file(vmKind, "b"), s.file(vmKind, "a"))
		s.runs("b")
		s.countsAsCharged("create")
		edited, refusal := s.file(vmKind, "a"), []string{"vm-quota", `exceeds limits.cpu of quota "q"`}
		s.must(unstructured.SetNestedField(edited.Object, string(manual), "spec", "runStrategy"))
		s.check(edited, refusal...)
		s.refused(s.patch(edited, "spec: {runStrategy: Manual}"), refusal...)
		s.check(s.file(vmKind, "a"))
	}},
	{name: "offline-topology", harvester: needed, run: func(s *scene) {
		s.quotaFromFile()
		s.check(s.file(vmKind, "a"))
		s.create(s.file(vmKind, "a"))
		s.runs("a")
		s.countsAsCharged("create")
	}},
}

// check expects guardrails check --cluster to admit a manifest, or to deny it in words that have these parts.
func (s *scene) check(manifest *unstructured.Unstructured, refusal ...string) {
	s.t.Helper()
	check := &recording.Check{Manifest: build.JSON(manifest), Refusal: refusal}
	if err := check.Verify(s.t.Context(), platform.Cluster); err != nil {
		s.t.Error(err)
	}
	s.marks = append(s.marks, mark{recording.Step{Check: check}, time.Now()})
}
