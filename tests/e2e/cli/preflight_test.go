package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// drainReport is what these tests read of `preflight -o json`.
type drainReport struct {
	Verdict    string
	Running    int
	Blockers   []struct{ Check, Tenant, Namespace, Name, Reason, Effect, Remedy string }
	Moves      []struct{ Name, To string }
	Incomplete []string
	NotChecked []struct {
		What, Why string
		Decisive  bool
	}
}

// A drainWant is one blocker. Its reason and remedy are parts of the real ones.
type drainWant struct{ check, tenant, name, effect, reason, remedy string }

// A drainCase has objects that are in the way, and the edits that make its clean twin.
type drainCase struct {
	name, objects string
	twin          []string
	want          []drainWant
}

// A drainScene asks one question. Its cases do not disturb each other, so a cluster can hold them all at once.
type drainScene struct {
	name, node, base string
	cases            []drainCase
}

const drainTenants = "tenants: [{name: blue, namespaces: [drain-a]}, {name: green, namespaces: [drain-q]}]"

func drainObject(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, rest)
}

func drainHarvester(kind, metadata, rest string) string {
	return drainObject("harvesterhci.io/v1beta1", kind, metadata, rest)
}

func drainVersion(version string) string {
	return drainHarvester("Setting", "name: server-version", "value: "+version)
}

func drainNode(name, memory, labels string) string {
	return drainObject("v1", "Node", fmt.Sprintf("name: %s, labels: {kubernetes.io/hostname: %[1]s, %s}", name, labels),
		fmt.Sprintf("spec: {taints: []}\nstatus: {allocatable: {cpu: '32', memory: %s, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}", memory))
}

func drainNodes(memory ...string) (nodes string) {
	for i, amount := range memory {
		nodes += drainNode(fmt.Sprint("drain-", i+1), amount, "")
	}
	return nodes
}

// drainVM is an instance that runs on drain-1.
func drainVM(name, memory, spec string) string {
	return drainObject("kubevirt.io/v1", "VirtualMachineInstance", "namespace: drain-a, name: "+name, fmt.Sprintf(
		"spec: {domain: {devices: {autoattachPodInterface: false}, resources: {requests: {cpu: 100m, memory: %s}, limits: {cpu: '1', memory: %[1]s}}}, %s}\n"+
			"status: {phase: Running, nodeName: drain-1, conditions: [{type: LiveMigratable, status: 'True'}]}", memory, spec))
}

func drainDisk(claim string) string {
	return fmt.Sprintf("volumes: [{name: disk, persistentVolumeClaim: {claimName: %s}}]", claim)
}

// drainVolume has a running replica on each of the nodes.
func drainVolume(name string, replicas int, robustness string, nodes ...string) string {
	const version, in = "longhorn.io/v1beta2", "namespace: longhorn-system, name: "
	objects := drainObject(version, "Volume", in+name, fmt.Sprintf(
		"spec: {numberOfReplicas: %d}\nstatus: {robustness: %s, kubernetesStatus: {namespace: drain-a, pvcName: %s}}", replicas, robustness, name))
	for i, node := range nodes {
		objects += drainObject(version, "Replica", fmt.Sprint(in, name, "-", i),
			fmt.Sprintf("spec: {volumeName: %s, healthyAt: then, nodeID: %s}\nstatus: {started: true}", name, node))
	}
	return objects
}

func drainMachine(name, phase, node string) string {
	return drainObject("cluster.x-k8s.io/v1beta1", "Machine", "namespace: fleet-local, name: "+name, fmt.Sprintf("status: {phase: %s, nodeRef: {name: %s}}", phase, node))
}

func drainPodTerm(kind, app, topology string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", kind, topology, app)
}

// drainOne is a case with one blocker.
func drainOne(name, objects string, want drainWant, twin ...string) drainCase {
	return drainCase{name, objects, twin, []drainWant{want}}
}

// drainScenes returns those for both a dump and a cluster, and then those whose cases need a cluster each.
func drainScenes(t *testing.T) (shared, dumpOnly []drainScene) {
	const (
		noDevices = "autoattachPodInterface: false"
		device    = "hostDevices: [{name: card, deviceName: example.com/card}]"
		replica2  = "nodeID: drain-2}\nstatus: {started: true}"
		witness   = "node-role.harvesterhci.io/witness: 'true'"
		manager   = "node-role.kubernetes.io/control-plane: 'true'"
		addon     = "spec: {repo: r, chart: c, version: v, valuesContent: '', enabled: %t}\nstatus: {status: %s}"
	)
	newest, three, two := drainVersion("v1.8.2"), drainNodes("64Gi", "64Gi", "64Gi"), drainNodes("64Gi", "64Gi")
	upgrade := func(name, labels string) string {
		return drainHarvester("Upgrade", "namespace: harvester-system, name: "+name+", labels: {"+labels+"}", "spec: {version: v1.9.0}")
	}
	busyAddon := drainHarvester("Addon", "namespace: harvester-system, name: drain-on", fmt.Sprintf(addon, true, "AddonEnabling"))
	addonWant := drainWant{"add-on", "", "drain-on", "refuse", `it is enabled, and its status is "AddonEnabling"`, "repair or disable it"}
	stated := func(name, strategy, status string) string {
		return drainObject("kubevirt.io/v1", "VirtualMachine", "namespace: drain-a, name: "+name,
			"spec: {runStrategy: "+strategy+", template: {spec: {domain: {devices: {"+noDevices+"}, resources: {limits: {cpu: '1', memory: 1Gi}}}}}}\nstatus: {"+status+"}")
	}
	const request = "volumeRequests: [{removeVolumeOptions: {name: old}}]"
	queued, queuedWant := stated("queued", "Halted", request), drainWant{"stale-hotplug", "blue", "queued", "refuse", "a hotplug is still queued", "start it again"}

	// These hold up both an upgrade and a drain, each with its own effect.
	withDevice := func(effect string) drainCase {
		return drainOne("host device", edit(t, drainVM("device", "1Gi", ""), noDevices, noDevices+", "+device),
			drainWant{"not-migratable", "blue", "device", effect, `host device "example.com/card" keeps the VM from migrating`, "stop the VM, or: remove it"}, device, "")
	}
	immobile := func(effect string) drainCase {
		return drainOne("KubeVirt's verdict", edit(t, drainVM("stuck", "1Gi", ""), "'True'", "'False', reason: DisksNotLiveMigratable"),
			drainWant{"not-migratable", "blue", "stuck", effect, "DisksNotLiveMigratable", "remove that cause"}, "'False', reason: DisksNotLiveMigratable", "'True'")
	}
	eviction := func(strategy, effect string) drainCase {
		name := strings.ToLower(strategy)
		return drainOne("eviction strategy "+strategy, drainVM(name, "1Gi", "evictionStrategy: "+strategy),
			drainWant{"eviction-strategy", "blue", name, effect, "its eviction strategy is " + strategy, "by hand"}, strategy, "LiveMigrate")
	}
	unmatched := func(effect string) drainCase {
		return drainOne("node affinity", drainVM("choosy", "1Gi", "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [drain-1, gone]}]}]}}}"),
			drainWant{"no-matching-node", "blue", "choosy", effect, "2 not matched by its node selector or affinity", "make another node match"}, "gone", "drain-2")
	}
	huge := func(effect string) drainCase {
		return drainOne("too large", drainVM("huge", "100Gi", ""), drainWant{"no-room", "blue", "huge", effect, "of memory that it requests", "add a node"}, "100Gi", "20Gi")
	}
	fullQuota := drainOne("full quota", edit(t, drainVM("bounded", "4Gi", ""), "drain-a", "drain-q")+
		drainObject("v1", "ResourceQuota", "namespace: drain-q, name: cap", "spec: {hard: {limits.memory: 6Gi}}"),
		drainWant{"quota", "green", "bounded", "wait", `limits.memory of quota "cap" is at`, "raise limits.memory by"}, "6Gi", "10Gi")
	lastReplica := func(name, vm, effect, second string) drainCase {
		return drainOne("last replica of "+name, vm+edit(t, drainVolume(name, 2, "healthy", "drain-1", "drain-2"), replica2, second),
			drainWant{"last-replica", "blue", name, effect, `the last healthy replica of its volume is on node "drain-1"`, "rebuild a replica"}, second, replica2)
	}
	failed := lastReplica("failed", "", "wait", "failedAt: now, "+replica2)
	tight := func(effect string) drainCase {
		return drainOne("the small VM could take the large one's place", drainNodes("64Gi", "18Gi", "10Gi")+drainVM("large", "16Gi", "")+drainVM("small", "8Gi", ""),
			drainWant{"tight", "blue", "large", effect, "only in some arrangements", `migrate it to node "drain-2" by hand`}, "10Gi", "18Gi")
	}

	shared = []drainScene{
		{"upgrade", "", newest + three, []drainCase{
			drainOne("running upgrade", upgrade("drain-running", "harvesterhci.io/upgradeState: UpgradingNodes"),
				drainWant{"previous-upgrade", "", "drain-running", "refuse", "it has not ended", "wait for it"}, "UpgradingNodes", "Failed"),
			drainOne("upgrade in cleanup", upgrade("drain-cleaning", "harvesterhci.io/upgradeState: Succeeded, harvesterhci.io/upgradeCleanup: Pending"),
				drainWant{"previous-upgrade", "", "drain-cleaning", "refuse", "still cleaning up", "wait for it"}, "Pending", "Succeeded"),
			drainOne("backup", drainHarvester("VirtualMachineBackup", "namespace: drain-a, name: now", "status: {readyToUse: false}"),
				drainWant{"backup", "blue", "now", "refuse", "it is under way", "delete it if it is stuck"}, "false", "true"),
			drainOne("backup that has not failed", drainHarvester("VirtualMachineBackup", "namespace: drain-a, name: slow", "status: {progress: 3}"),
				drainWant{"backup", "blue", "slow", "refuse", "it is under way", "wait for it"}, "progress: 3", "error: {message: lost}"),
			drainOne("backup schedule", drainHarvester("ScheduleVMBackup", "namespace: drain-q, name: nightly", "status: {suspended: false}"),
				drainWant{"backup-schedule", "green", "nightly", "refuse", "could start a backup", "suspend it"}, "false", "true"),
			drainOne("managed chart", drainObject("management.cattle.io/v3", "ManagedChart", "namespace: fleet-local, name: drain-chart", "status: {conditions: [{type: Ready, status: 'False'}]}"),
				drainWant{"managed-chart", "", "drain-chart", "refuse", "it is not ready", "undo the change"}, "False", "True"),
			drainOne("enabled add-on", busyAddon, addonWant, "AddonEnabling", "AddonDeploySuccessful"),
			drainOne("disabled add-on", drainHarvester("Addon", "namespace: harvester-system, name: drain-off", fmt.Sprintf(addon, false, "AddonDisabling")),
				drainWant{"add-on", "", "drain-off", "refuse", `it is disabled, and its status is "AddonDisabling"`, "wait for it"}, "AddonDisabling", "AddonDisabled"),
			drainOne("cluster", drainObject("cluster.x-k8s.io/v1beta1", "Cluster", "namespace: fleet-local, name: drain-local", "status: {phase: Provisioning}"),
				drainWant{"cluster", "", "drain-local", "refuse", `its phase is "Provisioning"`, "until it is provisioned"}, "Provisioning", "Provisioned"),
			drainOne("cordoned node", edit(t, drainNode("drain-4", "64Gi", ""), "taints: []", "taints: [], unschedulable: true"),
				drainWant{"node", "", "drain-4", "refuse", "it is cordoned", "uncordon it"}, ", unschedulable: true", ""),
			drainOne("node that is down", edit(t, drainNode("drain-5", "64Gi", ""), "True", "Unknown"),
				drainWant{"node", "", "drain-5", "refuse", "it is not ready", "repair it"}, "Unknown", "True"),
			drainOne("single replica", drainVolume("lone", 1, "healthy", "drain-2", "drain-3"),
				drainWant{"single-replica", "blue", "lone", "refuse", "its volume has one replica", "raise the number of replicas"}, "Replicas: 1", "Replicas: 2"),
			drainOne("degraded volume", drainVolume("worn", 3, "degraded", "drain-2", "drain-3"),
				drainWant{"degraded-volume", "blue", "worn", "refuse", "its volume is degraded", "wait for the rebuild"}, "degraded", "healthy"),
			drainOne("queued hotplug", queued, queuedWant, request, ""),
			drainOne("hotplug that the VM lacks", stated("plugged", "Always", "")+drainVM("plugged", "1Gi", drainDisk("extra, hotpluggable: true")),
				drainWant{"stale-hotplug", "blue", "plugged", "refuse", "missing from the VM's spec", "start it again"},
				"template: {spec: {", "template: {spec: {"+drainDisk("extra, hotpluggable: true")+", "),
			failed, withDevice("refuse"), immobile("wait"), eviction("None", "wait"), unmatched("refuse"), fullQuota, huge("power-off"),
		}},
		{"machines", "", newest, []drainCase{
			drainOne("machine that is not running", drainNode("drain-1", "64Gi", "")+drainMachine("drain-m1", "Deleting", "drain-1"),
				drainWant{"machine", "", "drain-m1", "refuse", `its phase is "Deleting"`, "repair its node"}, "Deleting", "Running"),
			{"machine of another node", drainNode("drain-2", "64Gi", "") + drainMachine("drain-m2", "Running", "gone"), []string{"gone", "drain-2"}, []drainWant{
				{"machine", "", "drain-2", "refuse", "no Machine refers to it", "wait until it has joined"},
				{"machine", "", "drain-m2", "refuse", "it has no node", "delete it"},
			}},
		}},
		{"one node", "", newest + drainNodes("64Gi"), []drainCase{
			drainOne("and a witness", drainNode("drain-2", "64Gi", witness)+drainVM("only", "1Gi", ""),
				drainWant{"single-node", "blue", "only", "power-off", "there is no other node", "stop it yourself"}, witness, ""),
		}},
		{"drain", "drain-1", newest + three, []drainCase{
			failed, lastReplica("used", drainVM("user", "1Gi", drainDisk("used")), "refuse", "nodeID: drain-2}\nstatus: {started: false}"),
			withDevice("refuse"), immobile("refuse"), eviction("None", "power-off"), eviction("External", "wait"), unmatched("refuse"), fullQuota, huge("wait"),
			drainOne("local volume", drainVM("local", "1Gi", drainDisk("local"))+drainObject("v1", "PersistentVolume", "name: drain-local",
				"spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], csi: {driver: example.com, volumeHandle: a}, claimRef: {namespace: drain-a, name: local}, "+
					"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [drain-1]}]}]}}}"),
				drainWant{"no-matching-node", "blue", "local", "wait", "2 out of reach of its volumes", "stop the VM"}, "[drain-1]", "[drain-1, drain-3]"),
		}},
		{"management node", "drain-1", newest + drainNode("drain-1", "64Gi", manager) + drainNode("drain-2", "64Gi", manager), []drainCase{
			drainOne("while another is in maintenance", edit(t, drainNode("drain-3", "64Gi", manager), "labels:", "annotations: {harvesterhci.io/maintain-status: completed}, labels:"),
				drainWant{"control-plane", "", "drain-1", "refuse", "three of those out of maintenance, not 2", "end the other's maintenance"}, "harvesterhci.io/maintain-status: completed", ""),
		}},
		{"tight drain", "drain-1", newest, []drainCase{tight("wait")}},
	}

	restore := drainHarvester("Setting", "name: upgrade-config", `value: '{"restoreVM": true}'`)
	pod := func(memory string) string {
		return drainObject("v1", "Pod", "namespace: drain-a, name: db, labels: {app: db}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: db}]",
			"spec: {nodeName: drain-1, containers: [{name: c, resources: {requests: {memory: "+memory+"}}}]}")
	}
	crowded := drainWant{"tight", "blue", "vm", "wait", "only in some arrangements", `migrate it to node "drain-2"`}
	noTarget := func(reason string) drainWant {
		return drainWant{"no-matching-node", "blue", "vm", "wait", "no other node can take it: 1 " + reason, "make another node match"}
	}
	apart := drainPodTerm("podAntiAffinity", "db", "kubernetes.io/hostname")
	return shared, []drainScene{
		{"by release", "", three, []drainCase{
			drainOne("add-ons from 1.7", drainVersion("v1.7.0")+busyAddon, addonWant, "v1.7.0", "v1.6.1"),
			drainOne("hotplugs from 1.8.2", newest+queued, queuedWant, "v1.8.2", "v1.8.1"),
			drainOne("container disks before 1.8", drainVersion("v1.7.1")+drainVM("vm", "1Gi", "volumes: [{name: c, containerDisk: {image: x}}]"),
				drainWant{"not-migratable", "blue", "vm", "refuse", `container disk "c"`, "made from an image"}, "v1.7.1", "v1.8.0"),
		}},
		{"upgrade of 1.5", "", drainVersion("v1.5.0") + restore + three, []drainCase{withDevice("refuse"), huge("wait")}},
		{"upgrade that restores VMs", "", newest + restore + three, []drainCase{withDevice("power-off"), unmatched("power-off"), immobile("wait")}},
		{"drain of VMs that shun each other", "drain-1", newest + two + edit(t, drainVM("db-1", "4Gi", apart)+drainVM("db-2", "2Gi", apart), "drain-a,", "drain-a, labels: {app: db},"), []drainCase{
			drainOne("one node for each is enough", edit(t, drainNode("drain-3", "64Gi", ""), "True", "False"),
				drainWant{"no-room", "blue", "db-2", "wait", "that their anti-affinities allow", "add a node"}, "False", "True"),
		}},
		{"tight upgrade", "", newest, []drainCase{tight("power-off")}},
		{"drain onto one node", "drain-1", newest, []drainCase{
			drainOne("an evicted pod takes the room", two+drainVM("vm", "4Gi", "")+pod("62Gi"), crowded, "ReplicaSet", "DaemonSet"),
			drainOne("an evicted pod repels the VM", two+drainVM("vm", "4Gi", apart)+pod("1Gi"), crowded, "labels: {app: db}", "labels: {app: web}"),
			drainOne("a pod there repels the VM", two+drainVM("vm", "4Gi", apart)+edit(t, pod("1Gi"), "drain-1", "drain-2"),
				noTarget("ruled out by a pod affinity or anti-affinity"), "labels: {app: db}", "labels: {app: web}"),
			drainOne("taint", drainNodes("64Gi")+edit(t, drainNode("drain-2", "64Gi", ""), "[]", "[{key: gpu, effect: NoSchedule}]")+drainVM("vm", "4Gi", "tolerations: []"),
				noTarget("tainted"), "tolerations: []", "tolerations: [{key: gpu, operator: Exists}]"),
			drainOne("older CPU", drainNode("drain-1", "64Gi", "host-model-cpu.node.kubevirt.io/Icelake: 'true'")+
				drainNode("drain-2", "64Gi", "cpu-model-migration.node.kubevirt.io/Haswell: 'true'")+drainVM("vm", "4Gi", ""), noTarget("without the CPU"), "Haswell", "Icelake"),
			drainOne("each fits, but not both", two+drainVM("first", "40Gi", "")+drainVM("second", "30Gi", ""),
				drainWant{"no-room", "blue", "second", "wait", "of memory that it requests", "stop or shrink VMs"}, "30Gi", "20Gi"),
			drainOne("Longhorn's drain policy", two+drainVolume("data", 2, "healthy", "drain-1")+
				drainObject("longhorn.io/v1beta2", "Setting", "namespace: longhorn-system, name: node-drain-policy", "value: block-if-contains-last-replica"),
				drainWant{"last-replica", "blue", "data", "wait", `on node "drain-1"`, "rebuild a replica"}, "block-if-contains-last-replica", "always-allow"),
		}},
	}
}

func (s drainScene) args(t *testing.T, more ...string) []string {
	args := append([]string{"preflight", "--config", file(t, drainTenants)}, more...)
	if s.node != "" {
		args = append(args, "--node", s.node)
	}
	return args
}

// drainExpect asserts that the blockers about these tests' objects are exactly those wanted.
func drainExpect(t *testing.T, report drainReport, wants ...drainWant) {
	t.Helper()
	wants = slices.Clone(wants)
	for _, b := range report.Blockers {
		i := slices.IndexFunc(wants, func(w drainWant) bool {
			return b.Check == w.check && b.Tenant == w.tenant && b.Name == w.name && b.Effect == w.effect &&
				strings.Contains(b.Reason, w.reason) && strings.Contains(b.Remedy, w.remedy)
		})
		if i >= 0 {
			wants = slices.Delete(wants, i, i+1)
		} else if strings.HasPrefix(b.Namespace, "drain-") || strings.HasPrefix(b.Name, "drain-") {
			t.Errorf("unexpected blocker %+v", b)
		}
	}
	for _, w := range wants {
		t.Errorf("missing blocker %+v", w)
	}
}

func TestPreflightOfADumpFindsEachBlockerAndClearsItsTwin(t *testing.T) {
	for _, scene := range slices.Concat(drainScenes(t)) {
		for _, c := range scene.cases {
			t.Run(scene.name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				args := scene.args(t, "-", "--complete", "-o", "json")
				drainExpect(t, decoded[drainReport](t, piped(t, scene.base+c.objects, args...).expect(t, 1, `"verdict": "blocked"`)), c.want...)
				piped(t, scene.base+edit(t, c.objects, c.twin...), args...).expect(t, 0, `"verdict": "none-found"`, `"blockers": []`)
			})
		}
	}
}

func TestPreflightSaysWhatHarvesterWillDo(t *testing.T) {
	run := func(vms string) result {
		return piped(t, drainVersion("v1.8.2")+drainNodes("64Gi", "64Gi")+vms, drainScene{node: "drain-1"}.args(t, "-", "--complete")...)
	}
	run(drainVM("a", "1Gi", "evictionStrategy: None")+drainVM("b", "100Gi", "")+drainVM("c", "1Gi", "nodeSelector: {disk: fast}")).expect(t, 1,
		"blue:\n  it is powered off: ", "drain-a/a\n    why: its eviction strategy is None, so nothing migrates it\n    remedy: migrate or stop it by hand\n",
		"the drain waits: ", "Harvester refuses: ", "Drain of drain-1: 3 blockers in the way, with 3 running VMs to move")
	run(drainVM("a", "1Gi", "")).expect(t, 0, "FITS ON", "not checked: other pods", "nothing that was checked is in the way, with 1 running VM to move")
	run(edit(t, drainVM("a", "100Gi", ""), "name: a", "name: a, labels: {harvesterhci.io/maintain-mode-strategy: Shutdown}")).
		expect(t, 0, "note: VM drain-a/a will be powered off, as its maintenance strategy Shutdown asks")
}

func TestPreflightOfAPartialDumpIsNoAllClear(t *testing.T) {
	nodes, vm := drainVersion("v1.8.2")+drainNodes("64Gi", "64Gi"), drainVM("vm", "1Gi", "")
	unknown := func(kinds ...string) (texts []string) {
		for _, kind := range kinds {
			texts = append(texts, kind+" are unknown")
		}
		return texts
	}
	for name, c := range map[string]struct {
		dump, flags string
		want        []string
	}{
		"kinds of a drain": {nodes, "--node=drain-1", unknown("VirtualMachineInstances", "Pods", "PersistentVolumeClaims", "PersistentVolumes", "ResourceQuotas")},
		"kinds of an upgrade": {nodes + vm, "", unknown("Upgrade.harvesterhci.io", "VirtualMachineBackup.harvesterhci.io", "ScheduleVMBackup.harvesterhci.io",
			"ManagedChart.management.cattle.io", "Addon.harvesterhci.io", "Cluster.cluster.x-k8s.io", "Machine.cluster.x-k8s.io")},
		"nodes":         {vm, "--complete", []string{"not checked: the nodes, and whether the VMs fit on the others: no Node is known"}},
		"the VM's node": {nodes + edit(t, vm, "drain-1", "drain-9"), "--complete", []string{"not checked: where the VMs of node drain-9 can go: that Node is unknown"}},
		"replicas":      {nodes + drainVolume("data", 2, "healthy"), "--complete", unknown("Longhorn's Replicas")},
		"a spread constraint": {
			nodes + drainVM("vm", "1Gi", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]"), "--complete",
			[]string{"not checked: where VM drain-a/vm can go: it has a topology spread constraint"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			piped(t, c.dump, strings.Fields("preflight - "+c.flags)...).expect(t, 2, append(c.want, "cannot tell")...).lacks(t, "nothing that was checked")
		})
	}
	piped(t, nodes, "preflight", "-", "--node", "drain-9").expect(t, 2, `node "drain-9" was not found`)
	piped(t, nodes, "preflight", "-", "--node=").expect(t, 2, "--node is empty")
}
