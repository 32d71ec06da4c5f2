package platform_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
)

var liveFlows = []flow{
	{name: "migration", run: func(s *scene) {
		alone := s.fillsQuota(rerun)
		before := s.runs("a")
		takeBack := s.lend(before, "limits.cpu", "2015m", "limits.memory", "4608Mi")
		release := s.nodes.HoldMigrations(s.namespace)
		s.migrate("a")
		s.awaitPods(2)
		// count/pods is left as charged: Harvester lends none, and the old pod goes on counting when it has finished.
		delete(alone, "count/pods")
		s.countsInstead("the start of a migration", alone, "the two pods of a migration count once")
		s.noRoomForAnother()
		release()
		s.moved(before, 1)
		takeBack()
		s.countsAsCharged("the migration")
		s.restart("a")
		s.countsAsCharged("restart")
	}},
	{name: "cpu-hotplug", run: func(s *scene) {
		before := s.runsWithHotplug()
		s.must(s.patchDomain("a", "{cpu: {sockets: 4}}"))
		s.moved(before, 1)
		s.countsAsCharged("the hotplug")
		s.fillQuota()
		s.restart("a")
		s.countsAsCharged("restart")
	}},
	{name: "memory-hotplug", run: func(s *scene) {
		before := s.runsWithHotplug()
		s.must(s.patchDomain("a", "{memory: {guest: 8Gi}}"))
		s.moved(before, 1)
		s.countsAsCharged("the hotplug")
		s.fillQuota()
		s.restart("a")
		s.countsAsCharged("restart")
	}},
	{name: "volume-hotplug", run: func(s *scene) {
		s.ampleQuota()
		s.create(s.disk("p"), s.disk("q"), s.vm("a").Running().Obj(), s.vm("b").Obj())
		s.runs("a")
		s.must(s.addVolume("a", "p"))
		s.hasVolumes("a", "p")
		s.countsAsCharged("the first hotplug")
		s.must(s.addVolume("a", "q"))
		before := s.hasVolumes("a", "p", "q")
		s.countsAsCharged("the second hotplug")
		s.migrate("a")
		s.moved(before, 2)
		s.countsAsCharged("a migration")
		s.must(s.removeVolume("a", "p"))
		s.hasVolumes("a", "q")
		s.countsAsCharged("the first unplug")
		s.must(s.addVolume("b", "p"))
		s.restart("a")
		s.hasVolumes("a", "q")
		s.countsAsCharged("restart")
		s.must(s.removeVolume("a", "q"))
		s.hasVolumes("a")
		s.countsAsCharged("the second unplug")
	}},
	{name: "volume-migration", run: func(s *scene) {
		s.fillsQuota(rerun)
		before := s.runs("a")
		takeBack := s.lend(before, "limits.cpu", "2015m", "limits.memory", "4608Mi")
		s.create(s.disk("moved"))
		await(s, "moved", "bound", func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound })
		s.must(s.patch(s.vm("a").Obj(),
			"spec: {updateVolumesStrategy: Migration, template: {spec: {volumes: [{name: root, persistentVolumeClaim: {claimName: moved}}]}}}"))
		s.moved(before, 1)
		takeBack()
		s.countsAsCharged("the migration")
		s.create(s.vm("heir").Disk("root").Obj())
	}},
}

// runsWithHotplug starts a VM as Harvester shapes one for CPU and memory hotplug, with the maxima as its limits.
func (s *scene) runsWithHotplug() *instance {
	s.t.Helper()
	s.ampleQuota()
	vm := s.vm("a").Size(8, "16Gi").Running().Annotate("harvesterhci.io/enableCPUAndMemoryHotplug", "true")
	vm.Instance().Domain.CPU = &kubevirtv1.CPU{Sockets: 2, MaxSockets: 8, Cores: 1, Threads: 1}
	vm.Instance().Domain.Memory = &kubevirtv1.Memory{Guest: new(resource.MustParse("4Gi")), MaxGuest: new(resource.MustParse("16Gi"))}
	s.create(vm.Obj())
	defer s.countsAsCharged("create")
	return s.runs("a")
}

func (s *scene) migrate(name string) {
	s.t.Helper()
	s.create(&kubevirtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: name + "-"},
		Spec:       kubevirtv1.VirtualMachineInstanceMigrationSpec{VMIName: name},
	})
}

// moved waits until an instance is on the other node, and so many pods are left.
func (s *scene) moved(before *instance, pods int) {
	s.t.Helper()
	await(s, before.Name, "migrated", func(vmi *instance) bool {
		return vmi.UID == before.UID && vmi.Status.NodeName != before.Status.NodeName
	})
	s.awaitPods(pods)
	s.runs(before.Name)
}

func (s *scene) addVolume(name, claim string) error {
	request := s.vm(name).RequestHotplug(claim, build.Hotplug).Status.VolumeRequests[0]
	// Older releases plug no other bus.
	request.AddVolumeOptions.Disk.Disk.Bus = kubevirtv1.DiskBusSCSI
	return s.virtctl("addvolume", name, build.JSON(request.AddVolumeOptions)...)
}

func (s *scene) removeVolume(name, claim string) error {
	return s.virtctl("removevolume", name, build.JSON(kubevirtv1.RemoveVolumeOptions{Name: claim})...)
}

// hasVolumes waits until exactly these volumes are plugged into the namespace's one running VM.
func (s *scene) hasVolumes(name string, claims ...string) *instance {
	s.t.Helper()
	vmi := await(s, name, "done with its volumes", func(vmi *instance) bool {
		return slices.EqualFunc(vmi.Status.VolumeStatus, claims, func(status kubevirtv1.VolumeStatus, claim string) bool {
			return status.Name == claim && status.Phase == kubevirtv1.VolumeReady
		})
	})
	await(s, name, "done with its requests", func(vm *machine) bool { return len(vm.Status.VolumeRequests) == 0 })
	s.awaitPods(1 + min(len(claims), 1))
	return vmi
}
