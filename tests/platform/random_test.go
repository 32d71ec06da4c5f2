package platform_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// dice writes random manifests, as YAML in flow style. It keeps to what virt-api admits, most of the time.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe returns one of the choices once in n times, and otherwise nothing.
func (d dice) maybe(n int, choices ...string) string {
	if !d.oneIn(n) {
		return ""
	}
	return d.pick(choices...)
}

func joined(parts []string) string {
	var given []string
	for _, part := range parts {
		if part != "" {
			given = append(given, part)
		}
	}
	return strings.Join(given, ", ")
}

func mapping(entries ...string) string { return "{" + joined(entries) + "}" }

func sequence(items ...string) string { return "[" + joined(items) + "]" }

// memory is a size from low to high MiB, not always a round one.
func (d dice) memory(low, high int) string {
	mebibytes := low + d.IntN(high-low+1)
	return d.pick(fmt.Sprintf("%dMi", mebibytes), fmt.Sprintf("%dMi", mebibytes), fmt.Sprintf(`"%d"`, mebibytes<<20+d.IntN(1<<20)))
}

// configuration is laid over Harvester's configuration of KubeVirt.
func (d dice) configuration() string {
	support := func(kind string) string {
		return d.maybe(3, mapping("type: "+kind, "resources: "+d.pick(
			"{requests: {cpu: 7m, memory: 11M}, limits: {cpu: 120m, memory: 90M}}", "{limits: {cpu: 250m, memory: 100Mi}}")))
	}
	gates := sequence("CPUManager", "HostDevices", "GPU", "Sidecar", "VMPersistentState", "VMLiveUpdateFeatures", "DownwardMetrics",
		"VSOCK", "ExperimentalVirtiofsSupport", "EnableVirtioFsConfigVolumes", "NetworkBindingPlugins", "AlignCPUs",
		d.maybe(2, "AutoResourceLimitsGate"), d.maybe(3, "ImageVolume"))
	return mapping(
		"additionalGuestMemoryOverheadRatio: "+d.pick(`"1.5"`, `"1.5"`, "null", `"1.1"`, `"2.37"`),
		"developerConfiguration: "+mapping("featureGates: "+gates,
			d.maybe(3, "cpuAllocationRatio: 1", "cpuAllocationRatio: 3", "cpuAllocationRatio: 16"),
			d.maybe(3, "memoryOvercommit: 150", "memoryOvercommit: 200")),
		d.maybe(4, "cpuRequest: 250m"),
		d.maybe(4, "virtualMachineOptions: {disableSerialConsoleLog: {}}"),
		d.maybe(4, "defaultRuntimeClass: fenced"),
		d.maybe(5, "autoCPULimitNamespaceLabelSelector: {matchLabels: {limits: automatic}}"),
		"supportContainerResources: "+sequence(support("guest-console-log"), support("container-disk"), support("virtiofs"), support("sidecar")),
		"network: {binding: {plugged: "+mapping("domainAttachmentType: tap", d.maybe(2, "sidecarImage: example.invalid/binding"),
			d.maybe(2, "computeResourceOverhead: {requests: {memory: 70Mi}}"))+"}}",
	)
}

func (d dice) namespaceLabels() map[string]string {
	labels := map[string]string{"limits": d.pick("automatic", "manual")}
	if d.oneIn(3) {
		labels["alpha.kubevirt.io/auto-memory-limits-ratio"] = d.pick("1.25", "3")
	}
	return labels
}

func document(apiVersion, kind, metadata, body string) string {
	return mapping("apiVersion: "+apiVersion, "kind: "+kind, "metadata: "+metadata, body)
}

// surroundings are the objects that bear on every pod of a namespace.
func (d dice) surroundings(namespace string) []string {
	named := func(name string, more ...string) string {
		return mapping("namespace: "+namespace, "name: "+name, joined(more))
	}
	objects := []string{
		document("node.k8s.io/v1", "RuntimeClass", "{name: fenced}", "handler: fenced, overhead: {podFixed: {cpu: 110m, memory: 130Mi}}"),
		document("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", named("vlan"), "spec: {config: '{}'}"),
		document("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition",
			named("sriov", "annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/function}"), "spec: {config: '{}'}"),
	}
	hard := mapping(`pods: "900"`, d.maybe(3, `limits.cpu: "9000"`), d.maybe(3, "limits.memory: 90Ti"), d.maybe(4, "requests.memory: 90Ti"))
	objects = append(objects, document("v1", "ResourceQuota", named("quota"), "spec: {hard: "+hard+"}"))
	if d.oneIn(3) {
		objects = append(objects, document("v1", "LimitRange", named("range"), "spec: {limits: ["+d.pick(
			`{type: Container, default: {cpu: "4", memory: 20Gi}, defaultRequest: {cpu: 50m, memory: 64Mi}}`,
			"{type: Container, default: {ephemeral-storage: 1Gi}, defaultRequest: {ephemeral-storage: 10Mi}}",
			`{type: Container, max: {cpu: "8", memory: 12Gi}}`,
			"{type: Pod, max: {memory: 14Gi}}",
		)+"]}"))
	}
	return objects
}

// size gives a guest its CPUs and memory, as entries of spec.domain.
func (d dice) size() string {
	sockets, cores, threads := 1+d.IntN(3), 1+d.IntN(4), 1+d.IntN(2)
	cpus, guest := sockets*cores*threads, 1024*(1+d.IntN(12))
	topology := fmt.Sprintf("sockets: %d, cores: %d, threads: %d", sockets, cores, threads)
	sprintf := fmt.Sprintf
	switch d.IntN(8) {
	case 0: // as Harvester's mutator leaves it
		return sprintf("cpu: {%s}, memory: {guest: %dMi}, resources: {limits: {cpu: %d, memory: %dMi}, requests: {cpu: %dm, memory: %s}}",
			topology, guest-100, cpus, guest, cpus*62, d.memory(512, guest-101))
	case 1:
		return sprintf("cpu: %s, resources: {limits: {cpu: %d, memory: %dMi}}",
			mapping(topology, "dedicatedCpuPlacement: true", d.maybe(2, "isolateEmulatorThread: true")), cpus, guest)
	case 2:
		return sprintf("cpu: %s, memory: {guest: %dMi}", mapping(topology, d.maybe(4, "dedicatedCpuPlacement: true")), guest)
	case 3:
		return sprintf("cpu: {%s}, memory: %s, resources: %s", topology,
			mapping(sprintf("guest: %dMi", guest), "hugepages: {pageSize: "+d.pick("2Mi", "1Gi")+"}"),
			mapping(d.maybe(2, sprintf("requests: {memory: %dMi}", guest+1024)), d.maybe(2, sprintf("limits: {memory: %dMi}", guest+2048))))
	case 4:
		return "resources: " + mapping("requests: "+mapping("memory: "+d.memory(256, 9000), d.maybe(2, "cpu: 1500m", "cpu: 300m"),
			d.maybe(3, "ephemeral-storage: 1Gi")), d.maybe(3, "overcommitGuestOverhead: true"))
	case 5:
		return sprintf("resources: {requests: {cpu: %[1]d, memory: %[2]s}, limits: {cpu: %[1]d, memory: %[2]s}}", cpus, d.memory(256, 9000))
	case 6:
		return sprintf("cpu: {%s}, resources: {limits: %s}", topology,
			mapping("memory: "+d.memory(256, 9000), d.maybe(2, "cpu: 2500m"), d.maybe(3, "ephemeral-storage: 2Gi"), d.maybe(3, `example.com/token: "2"`)))
	}
	return sprintf("cpu: {%s}, memory: {guest: %s}, resources: {requests: {memory: %s}}", topology, d.memory(2048, 9000), d.memory(256, 2047))
}

func (d dice) instancetype() string {
	dedicated := d.maybe(4, "dedicatedCPUPlacement: true", "dedicatedCPUPlacement: true, isolateEmulatorThread: true")
	return "spec: " + mapping("cpu: "+mapping(fmt.Sprint("guest: ", 4*(1+d.IntN(3))), dedicated),
		"memory: "+mapping(fmt.Sprintf("guest: %dGi", 1+d.IntN(12)), d.maybe(3, "overcommitPercent: 15", "hugepages: {pageSize: 2Mi}")))
}

func (d dice) preference() string {
	return "spec: " + mapping(
		"cpu: "+mapping(d.maybe(2, "preferredCPUTopology: cores", "preferredCPUTopology: spread", "preferredCPUTopology: sockets")),
		"devices: "+mapping(d.maybe(3, "preferredAutoattachGraphicsDevice: false"), d.maybe(3, "preferredAutoattachSerialConsole: false"),
			d.maybe(3, "preferredTPM: {}"), d.maybe(3, "preferredInterfaceModel: e1000e"), d.maybe(5, "preferredAutoattachPodInterface: false")))
}

// networks returns a guest's interfaces, and the networks that they are on.
func (d dice) networks() (interfaces, networks []string) {
	add := func(name, binding, network string) {
		interfaces = append(interfaces, mapping("name: "+name, binding))
		networks = append(networks, mapping("name: "+name, network))
	}
	if !d.oneIn(3) {
		add("default", joined([]string{d.pick("masquerade: {}", "bridge: {}", "binding: {name: plugged}"), d.maybe(2, "model: virtio", "model: e1000")}), "pod: {}")
	}
	if d.oneIn(3) {
		add("vlan", d.pick("bridge: {}", "binding: {name: managedtap}", "binding: {name: plugged}"), "multus: {networkName: vlan}")
	}
	for i := range max(d.IntN(9)-6, 0) {
		add(fmt.Sprint("fast", i), "sriov: {}", "multus: {networkName: sriov}")
	}
	return interfaces, networks
}

// volumes returns a guest's volumes, and the disks and filesystems that show them.
func (d dice) volumes() (volumes, disks, filesystems []string) {
	for i := range max(d.IntN(6)-2, 0) {
		volumes = append(volumes, fmt.Sprintf("{name: image%d, containerDisk: {image: example.invalid/disk}}", i))
		disks = append(disks, fmt.Sprintf("{name: image%d, disk: {bus: virtio}}", i))
	}
	if d.oneIn(8) {
		volumes, disks = append(volumes, "{name: metrics, downwardMetrics: {}}"), append(disks, "{name: metrics, disk: {bus: virtio}}")
	}
	for i := range max(d.IntN(9)-6, 0) {
		volumes = append(volumes, fmt.Sprintf("{name: share%d, configMap: {name: share}}", i))
		filesystems = append(filesystems, fmt.Sprintf("{name: share%d, virtiofs: {}}", i))
	}
	return volumes, disks, filesystems
}

// vm returns a VM that is set to run, after the instancetype and the preference that it names.
func (d dice) vm(namespace, name string) []string {
	var documents, matchers []string
	metadata, size := mapping("namespace: "+namespace, "name: "+name), ""
	if d.oneIn(5) {
		documents = append(documents, document("instancetype.kubevirt.io/v1beta1", "VirtualMachineInstancetype", metadata, d.instancetype()))
		matchers = append(matchers, "instancetype: {kind: VirtualMachineInstancetype, name: "+name+"}")
	} else {
		size = d.size()
	}
	if d.oneIn(4) {
		documents = append(documents, document("instancetype.kubevirt.io/v1beta1", "VirtualMachinePreference", metadata, d.preference()))
		matchers = append(matchers, "preference: {kind: VirtualMachinePreference, name: "+name+"}")
	}
	interfaces, networks := d.networks()
	volumes, disks, filesystems := d.volumes()
	devices := mapping("interfaces: "+sequence(interfaces...), "disks: "+sequence(disks...), "filesystems: "+sequence(filesystems...),
		d.maybe(5, "autoattachGraphicsDevice: false"), d.maybe(6, "autoattachSerialConsole: false"),
		d.maybe(4, "logSerialConsole: false", "logSerialConsole: true"), d.maybe(8, "autoattachPodInterface: false"),
		d.maybe(6, "tpm: {}"), d.maybe(10, "autoattachVSOCK: true"),
		d.maybe(8, "gpus: [{name: gpu, deviceName: example.com/gpu}]"), d.maybe(10, "hostDevices: [{name: card, deviceName: example.com/card}]"))
	const probe = `{exec: {command: ["true"]}}`
	spec := mapping(
		"domain: "+mapping(size, "devices: "+devices, d.maybe(8, "ioThreadsPolicy: shared", "ioThreadsPolicy: auto"),
			d.maybe(10, "firmware: {kernelBoot: {container: {image: example.invalid/kernel, kernelPath: /boot/kernel}}}")),
		"networks: "+sequence(networks...), "volumes: "+sequence(volumes...),
		d.maybe(8, "livenessProbe: "+probe), d.maybe(8, "readinessProbe: "+probe))
	annotations := mapping(d.maybe(10, `hooks.kubevirt.io/hookSidecars: '[{"image": "example.invalid/hook"}]'`),
		d.maybe(4, `alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity: ""`))
	return append(documents, document("kubevirt.io/v1", "VirtualMachine", metadata,
		"spec: "+mapping("runStrategy: Always", joined(matchers), "template: {metadata: {annotations: "+annotations+"}, spec: "+spec+"}")))
}
