package rules_test

import (
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func (Cases) VMSize() []Case {
	const cpus, memory, size, count = "maxCPUs: 4", "maxMemory: 8Gi", "maxDiskSize: 20Gi", "maxDisks: 2"
	sized := func(cpus uint32, memory string) build.VMBuilder { return vm("b").Size(cpus, memory) }
	pluggable := func(sockets, maxSockets uint32, guest, maxGuest string) build.VMBuilder {
		b := sized(maxSockets, maxGuest).Annotate(object.AnnotationHotplug, "true")
		b.Instance().Domain.CPU = &kubevirtv1.CPU{Cores: 1, Threads: 1, Sockets: sockets, MaxSockets: maxSockets}
		return with(b, "domain: {memory: {guest: "+guest+", maxGuest: "+maxGuest+"}, resources: {requests: {memory: 1Gi}}}")
	}
	typed := func() build.VMBuilder { return sizedBy(vm("b"), object.KindInstancetype, "own") }
	byCores := typed()
	byCores.Spec.Preference = &kubevirtv1.PreferenceMatcher{Kind: string(object.KindPreference), Name: "cores"}
	cores := manifest("{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachinePreference, metadata: {namespace: %s, name: cores}, spec: {cpu: {preferredCPUTopology: cores}}}", own)
	roomy := instancetype("own", "cpu: {guest: 2, maxSockets: 4}, memory: {guest: 4Gi}")
	disk := func(name, size string) *corev1.PersistentVolumeClaim { return build.PVC(own, name, longhorn, size) }
	// Kubernetes lets only a bound claim grow.
	bound := func(size string) *corev1.PersistentVolumeClaim {
		claim := disk("d", size)
		claim.Spec.VolumeName, claim.Status.Phase = own, corev1.ClaimBound
		claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
		return claim
	}
	migrating := func(from, to *corev1.PersistentVolumeClaim) build.VMBuilder {
		return up(vm("b")).Disk(from.Name).Annotate(object.AnnotationClaimTemplates, string(build.JSON([]struct {
			*corev1.PersistentVolumeClaim
			TargetVolume string `json:"targetVolume"`
		}{{from, to.Name}})))
	}
	twoDisks := func() build.VMBuilder { return up(vm("b")).Disk("d").Disk("e") }
	dumping := twoDisks()
	dumping.Status.MemoryDumpRequest = &kubevirtv1.VirtualMachineMemoryDumpRequest{ClaimName: "dump", Phase: kubevirtv1.MemoryDumpAssociating}
	fiveCPUs, tooLarge := deny("asks for 5 CPUs, and the maximum for one VM is 4; use at most 4"), deny(`PVC "d" would have 21Gi, and the maximum for one disk is 20Gi`)
	return []Case{
		{Name: "too many CPUs", Settings: cpus, New: sized(5, "4Gi"), Want: deny("[vm-size] spec.template.spec.domain.cpu: " + fiveCPUs.Says[0])},
		{Name: "off by default", DefaultMode: true, Settings: cpus, New: sized(5, "4Gi"), Want: allow},
		{Name: "at both maxima", Settings: cpus + ", " + memory, New: sized(4, "8Gi"), Want: allow},
		{Name: "no maxima", New: sized(9000, "90000Gi"), Want: allow},
		{Name: "sockets, cores and threads", Settings: cpus, New: with(vm("b"), "domain: {cpu: {sockets: 2, cores: 2, threads: 2}}"), Want: deny("asks for 8 CPUs")},
		{Name: "a product that overflows", Settings: cpus, New: with(vm("b"), "domain: {cpu: {sockets: 2147483647, cores: 2147483647, threads: 4}}"), Want: deny("the maximum for one VM is 4")},
		{Name: "a CPU limit", Settings: cpus, New: with(vm("b"), "domain: {resources: {limits: {cpu: 4500m}}}"), Want: deny("resources.limits.cpu: asks for 4500m CPUs")},
		{Name: "too much memory", Settings: memory, New: sized(2, "8193Mi"), Want: deny("resources.limits.memory: asks for 8193Mi of memory, and the maximum for one VM is 8Gi")},
		{Name: "guest memory without a limit", Settings: memory, New: with(vm("b"), "domain: {memory: {guest: 9Gi}, resources: {limits: null}}"), Want: deny("memory.guest: asks for 9Gi")},
		{Name: "a bare VMI", Settings: cpus, New: sized(5, "4Gi").VMI(), Want: fiveCPUs},
		{Name: "grows past it", Settings: cpus, Old: sized(4, "4Gi"), New: sized(5, "4Gi"), Want: fiveCPUs},
		{Name: "an old violator grows", Settings: cpus, Old: sized(5, "4Gi"), New: sized(6, "4Gi"), Want: deny("asks for 6 CPUs")},
		{Name: "an old violator shrinks a little", Settings: cpus, Old: sized(6, "4Gi"), New: sized(5, "4Gi"), Want: allow},

		{Name: "room to plug in CPUs", Settings: cpus, New: pluggable(2, 8, "4Gi", "8Gi"), Want: deny("cpu.maxSockets: lets hotplug give it 8 CPUs")},
		{Name: "room to plug in memory", Settings: memory, New: pluggable(2, 4, "4Gi", "16Gi"), Want: deny("memory.maxGuest: lets hotplug give it 16Gi of memory")},
		{Name: "room up to the maxima", Settings: cpus + ", " + memory, New: pluggable(2, 4, "4Gi", "8Gi"), Want: allow},
		{Name: "older room is used up to the maximum", Settings: cpus, Old: pluggable(2, 8, "4Gi", "8Gi"), New: pluggable(4, 8, "4Gi", "8Gi"), Want: allow},
		{Name: "older room is used past it", Settings: cpus, Old: pluggable(2, 8, "4Gi", "8Gi"), New: pluggable(5, 8, "4Gi", "8Gi"), Want: fiveCPUs},
		{Name: "shrinks inside its room", Settings: cpus, Old: pluggable(8, 8, "4Gi", "8Gi"), New: pluggable(2, 8, "4Gi", "8Gi"), Want: allow},
		{Name: "the room that KubeVirt gives a VMI", Settings: cpus + ", " + memory, New: with(vm("b"), "domain: {cpu: {maxSockets: 4}, memory: {maxGuest: 16Gi}}").VMI(), Want: allow},

		{Name: "a large instancetype", Settings: memory, New: sizedBy(vm("b"), object.KindClusterInstancetype, "u1.xlarge"),
			Want: deny("spec.instancetype: asks for 16Gi of memory, and the maximum for one VM is 8Gi; choose a smaller instancetype")},
		{Name: "an instancetype that fits", Settings: cpus + ", " + memory, Given: objects{roomy}, New: typed(), Want: allow},
		{Name: "an instancetype's sockets of two cores", Settings: cpus, Given: objects{roomy, cores}, New: byCores, Want: deny("lets hotplug give it 8 CPUs")},
		{Name: "an instancetype's room for memory", Settings: memory, Given: objects{instancetype("own", "cpu: {guest: 2}, memory: {guest: 4Gi, maxGuest: 16Gi}")},
			New: typed(), Want: deny("lets hotplug give it 16Gi")},
		{Name: "a missing instancetype", Settings: cpus, New: typed(), Want: deny(`instancetype "own" does not exist, so its size cannot be checked`)},

		{Name: "a larger disk beside an old one that is too large", Settings: size, Value: "e", Old: fresh(vm("b"), disk("d", "21Gi")),
			New: fresh(vm("b"), disk("d", "21Gi"), disk("e", "30Gi")), Want: deny(`PVC "e" would have 30Gi`)},
		{Name: "a large claim template", Settings: size, Value: "d", New: fresh(vm("b"), disk("d", "21Gi")), Want: tooLarge},
		{Name: "disks at the maximum", Settings: size, New: fresh(vm("b"), disk("d", "20Gi"), disk("e", "20Gi")), Want: allow},
		{Name: "a large DataVolume template", Settings: size, New: dataVolume(vm("b"), disk("d", "21Gi")), Want: tooLarge},
		{Name: "a large PVC", Settings: size, Given: objects{disk("d", "21Gi")}, New: vm("b").Disk("d"), Want: tooLarge},
		{Name: "a large hotplug", Settings: size, Given: objects{disk("d", "21Gi")}, Old: up(vm("b")), New: up(vm("b")).RequestHotplug("d"), Status: true, User: KubeVirtAPIServer, Want: tooLarge},
		{Name: "a large empty disk", Settings: size, New: with(vm("b"), "volumes: [{name: e, emptyDisk: {capacity: 1Ti}}]"), Want: deny("emptyDisk.capacity: the disk would have 1Ti")},
		{Name: "a PVC that is yet to come", Settings: size, New: vm("b").Disk("d"), Want: warn(`PVC "d" does not exist yet, so its size cannot be checked`)},
		{Name: "expanded by its template", Settings: size, Given: objects{disk("d", "10Gi")}, Old: fresh(vm("b"), disk("d", "10Gi")), New: fresh(vm("b"), disk("d", "21Gi")), Want: tooLarge},
		{Name: "expanded directly", Settings: size, Given: objects{vm("b").Disk("d")}, Old: bound("10Gi"), New: bound("21Gi"), Want: deny("spec.resources.requests.storage: " + tooLarge.Says[0])},
		{Name: "expanded directly to the maximum", Settings: size, Given: objects{vm("b").Disk("d")}, Old: bound("10Gi"), New: bound("20Gi"), Want: allow},
		{Name: "the disk of an excepted VM is expanded", Settings: size, ExceptedName: "b", Given: objects{vm("b").Disk("d")}, Old: bound("10Gi"), New: bound("21Gi"), Want: allow},
		{Name: "a PVC of no VM is expanded", Settings: size, Old: bound("10Gi"), New: bound("21Gi"), Want: allow},
		{Name: "Harvester carries out a template", Settings: size, Given: objects{fresh(vm("b"), disk("d", "21Gi"))}, User: Harvester, Old: bound("10Gi"), New: bound("21Gi"), Want: allow},
		{Name: "a restore replaces a large disk", Settings: size, Given: objects{disk("d", "21Gi"), disk("e", "21Gi")}, Old: vm("b").Disk("d"), New: vm("b").Disk("e"), Want: allow},
		{Name: "a second large disk", Settings: size, Given: objects{disk("d", "21Gi"), disk("e", "30Gi")}, Old: vm("b").Disk("e"), New: vm("b").Disk("e").Disk("d"), Want: tooLarge},
		{Name: "a large disk migrates", Settings: size + ", maxDisks: 1", Given: objects{disk("e", "21Gi"), disk("d", "21Gi")},
			Old: fresh(up(vm("b")), disk("e", "21Gi")), New: migrating(disk("e", "21Gi"), disk("d", "21Gi")), Want: allow},
		{Name: "a disk migrates to a large one", Settings: size, Given: objects{disk("e", "10Gi"), disk("d", "21Gi")},
			Old: fresh(up(vm("b")), disk("e", "10Gi")), New: migrating(disk("e", "10Gi"), disk("d", "21Gi")), Want: tooLarge},

		{Name: "too many disks", Settings: count, New: twoDisks().Disk("f"), Want: deny("3 disks are above the maximum of 2")},
		{Name: "cloud-init data is no disk", Settings: count, Want: allow, New: twoDisks().With(func(s *spec) {
			s.Volumes = append(s.Volumes, kubevirtv1.Volume{Name: "init", VolumeSource: kubevirtv1.VolumeSource{CloudInitNoCloud: &kubevirtv1.CloudInitNoCloudSource{UserData: "#cloud-config"}}})
		})},
		{Name: "one more by hotplug", Settings: count, Old: twoDisks(), New: twoDisks().RequestHotplug("f"), Status: true, User: KubeVirtAPIServer, Want: deny("3 disks are above")},
		{Name: "a queued hotplug is carried out", Settings: count, Old: twoDisks().RequestHotplug("f"), New: twoDisks().RequestHotplug("f").Disk("f", build.Hotplug), User: KubeVirtController, Want: allow},
		{Name: "a memory dump is no disk", Settings: count + ", " + size, Given: objects{disk("d", "1Gi"), disk("e", "1Gi"), disk("dump", "30Gi")},
			Old: twoDisks(), New: dumping, Status: true, User: KubeVirtAPIServer, Want: allow},
	}
}
