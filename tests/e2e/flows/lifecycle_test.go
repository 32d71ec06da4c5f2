package flows_test

import (
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	always = kubevirtv1.RunStrategyAlways
	halted = kubevirtv1.RunStrategyHalted
	manual = kubevirtv1.RunStrategyManual
	rerun  = kubevirtv1.RunStrategyRerunOnFailure

	start = kubevirtv1.StartRequest
	stop  = kubevirtv1.StopRequest
)

var oneVM = room{launchers: 1, disks: 1}

var lifecycleFlows = []flow{
	{name: "create from the UI", room: oneVM, replay: aRuns},
	{name: "create by the node driver", room: oneVM, replay: func(s *scene) {
		vm := s.form("a").Running().Label("harvesterhci.io/creator", "docker-machine-driver-harvester")
		s.provision(tenant, vm, s.rootDisk("a-root"))
		s.boot("a")
	}},
	{name: "live migration to a chosen node", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		// Harvester edits the instance in the name of KubeVirt's controller.
		s.updateVMI(virtController, "a", pinToNode)
		s.migrate("a")
		s.updateVMI(virtController, "a", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Spec.NodeSelector = nil })
	}},
	{name: "a bare instance starts and migrates", room: oneVM, replay: func(s *scene) {
		s.create(tenant, s.rootDisk("a-root"))
		s.create(tenant, s.form("a").VMI())
		s.launch("a")
		s.updateVMI(virtController, "a", pinToNode)
		s.updateVMI(virtHandler, "a", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.NodeName = "node-2" })
	}},
	{name: "stop in the UI, and start", room: oneVM, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.setStrategy(harvester, "a", halted)
		s.shutDown("a")
		s.setStrategy(virtAPI, "a", rerun)
		s.boot("a")
	}},
	{name: "stop a VM that always runs", room: oneVM, faults: ownFaultsAndOverQuota, given: aRunsAs(always), replay: func(s *scene) {
		s.setStrategy(virtAPI, "a", halted)
		s.shutDown("a")
	}},
	{name: "stop and start by request", room: oneVM, faults: ownFaults, given: aRunsAs(manual), replay: func(s *scene) {
		s.request("a", stop)
		s.shutDown("a")
		s.request("a", start)
		s.boot("a")
	}},
	{name: "force stop", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateVMI(virtAPI, "a", cutPower)
		s.request("a", stop)
		s.shutDown("a")
	}},
	{name: "force stop after a stop that hangs", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.setStrategy(harvester, "a", halted)
		s.delete(virtController, read[kubevirtv1.VirtualMachineInstance](s, "a"))
		s.updateVMI(virtAPI, "a", cutPower)
		s.request("a", stop)
		s.shutDown("a")
	}},
	{name: "restart", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: restart},
	{name: "restart a manual VM", room: oneVM, faults: ownFaultsAndOverQuota, given: aRunsAs(manual), replay: restart},
	{name: "restart after node maintenance", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Label(object.LabelMaintenanceStrategy, "ShutdownAndRestartAfterDisable") })
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { vm.Annotate(object.AnnotationMaintenanceNode, "node-1") })
		s.setStrategy(harvester, "a", halted)
		s.shutDown("a")
		if !s.quotaIsFull() {
			s.t.Error("another VM could take the share of the one that is down for maintenance")
		}
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { delete(vm.Running().Annotations, object.AnnotationMaintenanceNode) })
		s.boot("a")
	}},
	{name: "restart after an upgrade", room: oneVM, faults: ownFaults, given: aRuns, replay: func(s *scene) {
		s.request("a", stop)
		s.shutDown("a")
		s.request("a", start)
		s.boot("a")
	}},
	{name: "edits that leave every fault as it is", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateVM(tenant, "a", func(vm build.VMBuilder) {
			vm.Label("team", "shop").Annotate("field.cattle.io/description", "storefront")
		})
		s.updateVMI(harvester, "a", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Labels = map[string]string{"team": "shop"} })
		s.updateStatus(virtController, "a", func(vm build.VMBuilder) {
			vm.Status.Conditions = []kubevirtv1.VirtualMachineCondition{{Type: kubevirtv1.VirtualMachineRestartRequired, Status: "True"}}
		})
		s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Instance().Hostname = "renamed" })
		s.setStrategy(tenant, "a", always)
		s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Size(1, "2Gi") })
	}},
	{name: "delete", room: oneVM, faults: ownFaultsAndOverQuota, given: aRuns, replay: func(s *scene) {
		s.updateVM(harvester, "a", func(vm build.VMBuilder) {
			vm.Annotate("harvesterhci.io/removedPersistentVolumeClaims", "a-root").Finalizers = []string{vmFinalizer, "example.com/backup"}
		})
		s.delete(tenant, s.stored("a").Obj())
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { vm.Grace(-5) })
		s.shutDown("a")
		s.delete(harvester, s.rootDisk("a-root"))
		s.updateVM(garbageCollector, "a", func(vm build.VMBuilder) { vm.Finalizers = vm.Finalizers[:1] })
		s.updateVM(harvester, "a", func(vm build.VMBuilder) { vm.Finalizers = nil })
	}},
}

func pinToNode(vmi *kubevirtv1.VirtualMachineInstance) {
	vmi.Spec.NodeSelector = map[string]string{"kubernetes.io/hostname": "node-2"}
}

func cutPower(vmi *kubevirtv1.VirtualMachineInstance) {
	vmi.Spec.TerminationGracePeriodSeconds = new(int64(0))
}

func restart(s *scene) {
	s.request("a", stop, start)
	s.shutDown("a")
	s.boot("a")
}
