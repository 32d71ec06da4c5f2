package platform_test

import (
	"slices"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

const (
	always = kubevirtv1.RunStrategyAlways
	manual = kubevirtv1.RunStrategyManual
	rerun  = kubevirtv1.RunStrategyRerunOnFailure
)

// fillsQuota makes the VM "a" run with a disk, in a quota with no room to spare, and returns what it is charged.
func (s *scene) fillsQuota(strategy kubevirtv1.VirtualMachineRunStrategy) recording.Usage {
	s.t.Helper()
	s.ampleQuota()
	// On a start from Halted, Harvester sets the strategy that the annotation names.
	s.create(s.disk("root"), s.vm("a").Strategy(strategy).Annotate("harvesterhci.io/vmRunStrategy", string(strategy)).Disk("root").Obj())
	if strategy == manual || strategy == kubevirtv1.RunStrategyHalted {
		s.shows("a", kubevirtv1.VirtualMachineStatusStopped)
		s.countsAsCharged("create")
		s.must(s.virtctl("start", "a"))
	}
	s.runs("a")
	defer s.fillQuota()
	return s.countsAsCharged("the first start")
}

func (s *scene) noRoomForAnother() {
	s.t.Helper()
	s.refused(s.tenant.Create(s.t.Context(), s.vm("another").Size(1, "1Gi").Running().Obj()), "[vm-quota]", `exceeds limits.cpu of quota "q"`)
}

func powerCycle(strategy kubevirtv1.VirtualMachineRunStrategy) func(*scene) {
	return func(s *scene) {
		s.fillsQuota(strategy)
		s.restart("a")
		s.countsAsCharged("restart")
		s.noRoomForAnother()
		s.stop("a")
		s.countsAsCharged("stop")
		s.start("a")
		s.countsAsCharged("start")
	}
}

func (s *scene) crashAndRecover() {
	s.t.Helper()
	before := s.runs("a")
	s.must(s.nodes.EndGuest(s.t.Context(), s.namespace, "a", kubevirtv1.Failed))
	s.runs("a", before)
	s.countsAsCharged("a crash")
}

func (s *scene) shutDownGuest() {
	s.t.Helper()
	s.must(s.nodes.EndGuest(s.t.Context(), s.namespace, "a", kubevirtv1.Succeeded))
	s.shows("a", kubevirtv1.VirtualMachineStatusStopped)
	s.awaitPods(0)
}

var lifecycleFlows = []flow{
	{name: "always", run: powerCycle(always)},
	{name: "rerun-on-failure", run: powerCycle(rerun)},
	{name: "manual", run: powerCycle(manual)},
	{name: "running-field", run: func(s *scene) {
		s.ampleQuota()
		vm := s.vm("a")
		vm.Spec.RunStrategy, vm.Spec.Running = nil, new(false)
		s.create(vm.Obj())
		s.shows("a", kubevirtv1.VirtualMachineStatusStopped)
		s.start("a")
		s.countsAsCharged("start")
		s.stop("a")
		s.countsAsCharged("stop")
	}},
	{name: "once", run: func(s *scene) {
		running := s.fillsQuota(kubevirtv1.RunStrategyOnce)
		s.shutDownGuest()
		delete(running, "count/pods")
		s.countsInstead("the guest's shutdown", running, "the VM starts again if its finished instance is deleted")
		s.must(s.patch(s.vm("a").Obj(), "spec: {runStrategy: Halted}"))
		s.awaitGone(s.vm("a").VMI())
		s.countsAsCharged("halting")
	}},
	{name: "crash-always", run: func(s *scene) {
		s.fillsQuota(always)
		s.crashAndRecover()
		before := s.runs("a")
		s.must(platform.Client.Delete(s.t.Context(), s.launcher("a")))
		s.runs("a", before)
		s.countsAsCharged("the loss of the pod")
	}},
	{name: "crash-rerun-on-failure", run: func(s *scene) {
		s.fillsQuota(rerun)
		s.crashAndRecover()
		s.shutDownGuest()
		s.awaitGone(s.vm("a").VMI())
		s.countsAsCharged("the guest's shutdown")
		s.start("a")
		s.countsAsCharged("start")
	}},
	{name: "crash-manual", run: func(s *scene) {
		s.fillsQuota(manual)
		crashed := s.runs("a")
		s.must(s.nodes.EndGuest(s.t.Context(), s.namespace, "a", kubevirtv1.Failed))
		s.shows("a", kubevirtv1.VirtualMachineStatusStopped)
		s.awaitPods(0)
		s.countsAsCharged("a crash")
		s.must(s.virtctl("start", "a"))
		s.runs("a", crashed)
		s.countsAsCharged("start")
	}},
	{name: "start-without-room", run: func(s *scene) {
		s.fillsQuota(rerun)
		s.create(s.vm("halted").Obj(), s.vm("manual").Strategy(manual).Obj())
		for _, name := range []string{"halted", "manual"} {
			s.shows(name, kubevirtv1.VirtualMachineStatusStopped)
			s.refused(s.virtctl("start", name), "[vm-quota]", `exceeds limits.cpu of quota "q"`)
		}
		s.stop("a")
		s.countsAsCharged("stop")
		s.start("halted")
		s.countsAsCharged("the start of another VM")
	}},
	{name: "no-pod-yet", run: func(s *scene) {
		running := s.fillsQuota(rerun)
		s.must(s.tenant.Delete(s.t.Context(), s.vm("a").Obj()))
		s.awaitGone(s.vm("a").Obj())
		s.awaitGone(s.vm("a").VMI())
		s.countsAsCharged("delete")
		s.create(s.vm("b").Running().Disk("late").Obj())
		s.shows("b", kubevirtv1.VirtualMachineStatusPvcNotFound)
		s.countsInstead("a create that lacks its disk", running, "a VM that is set to run counts before it has a pod")
		s.noRoomForAnother()
		s.create(s.disk("late"))
		s.runs("b")
		s.countsAsCharged("the disk's creation")
	}},
	{name: "edit-and-restart", run: func(s *scene) {
		s.ampleQuota()
		s.create(s.vm("a").Size(4, "4Gi").Running().Obj())
		s.runs("a")
		large := s.countsAsCharged("create")
		s.fillQuota()
		s.must(s.patchDomain("a", "{cpu: {cores: 2}, resources: {limits: {cpu: 2}, requests: {cpu: 125m}}}"))
		s.needsRestart("a")
		s.countsAsCharged("shrinking")
		s.restart("a")
		s.countsAsCharged("a restart in the smaller size")
		s.refused(s.patchDomain("a", "{cpu: {cores: 5}, resources: {limits: {cpu: 5}}}"), "[vm-quota]", `exceeds limits.cpu of quota "q"`)
		s.must(s.patchDomain("a", "{cpu: {cores: 4}, resources: {limits: {cpu: 4}, requests: {cpu: 250m}}}"))
		s.needsRestart("a")
		s.countsInstead("growing", large, "an edited VM holds what its restart will need")
		s.restart("a")
		s.countsAsCharged("a restart in the larger size")
	}},
}

func (s *scene) needsRestart(name string) {
	s.t.Helper()
	await(s, name, "in need of a restart", func(vm *machine) bool {
		return slices.ContainsFunc(vm.Status.Conditions, func(c kubevirtv1.VirtualMachineCondition) bool {
			return c.Type == kubevirtv1.VirtualMachineRestartRequired
		})
	})
}
