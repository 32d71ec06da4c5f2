package scope_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A row names the webhooks that a request must reach.
type row struct {
	name    string
	request request
	want    string
}

const (
	nobody      = ""
	start, stop = kubevirtv1.StartRequest, kubevirtv1.StopRequest
	system      = "metadata: {namespace: harvester-system}"
	finalizer   = "metadata: {finalizers: [example.com/hold]}"
)

func TestConditions(t *testing.T) {
	r := newRecorder(t)
	for _, table := range []func() (string, []row){
		exemptions, runStates, attachments, sizes, claimTemplates, otherEdits, statusWrites, instances, images, mutations, extremes,
	} {
		name, rows := table()
		for _, row := range rows {
			t.Run(name+"/"+row.name, func(t *testing.T) {
				called, err := r.send(t.Context(), row.request)
				if err != nil || called != row.want {
					t.Errorf("reached %q, want %q; error: %.600v", called, row.want, err)
				}
			})
		}
	}
	t.Run("random updates", func(t *testing.T) { testRandomUpdates(t, r) })
}

func exemptions() (string, []row) {
	upgradeLabel, upgradeImage := labelled("harvesterhci.io/upgrade: hvst"), annotated("harvesterhci.io/os-upgrade-image: 'True'")
	var rows []row
	for hook, req := range map[string]request{
		"vms":               update(vm(), vm().Disk("a")),
		"vm-edits":          update(vm(), vm().Grace(1)),
		"vm-status":         update(vm(), vm().RequestHotplug("a")).ofStatus(),
		"vm-start-requests": update(vm(), vm().Request(start)).ofStatus(),
		"vmis":              update(vm().VMI(), vm().Disk("a").VMI()),
		"vmi-edits":         update(vm().Disk("a").VMI(), vm().VMI()),
		"images":            edit(image(), inSpec("backend: cdi")),
		"image-edits":       edit(image(), inSpec("targetStorageClassName: nfs")),
	} {
		with := func(changes ...string) request {
			return request{old: patch(req.old, changes...), object: patch(req.object, changes...), subresource: req.subresource}
		}
		rows = append(rows,
			row{hook + " terminating", with(finalizer), nobody},
			row{hook + " upgrade label", with(system, upgradeLabel), nobody},
			row{hook + " upgrade annotation", with(system, upgradeImage), nobody},
			row{hook + " unmarked in the system namespace", with(system), hook},
			row{hook + " marked in another namespace", with(upgradeLabel, upgradeImage), hook},
		)
		if strings.HasPrefix(hook, "vm") {
			rows = append(rows, row{hook + " v1alpha3", with("apiVersion: kubevirt.io/v1alpha3"), hook})
		}
	}
	return "exemptions", append(rows, row{"new upgrade image", create(patch(image(), system, upgradeImage)), nobody})
}

func runStates() (string, []row) {
	in := func(strategy, status string) json.RawMessage {
		return patch(vm(), inSpec("runStrategy: "+strategy), inStatus(status))
	}
	always, halt := inSpec("runStrategy: Always"), inSpec("runStrategy: Halted")
	legacy := func(running bool) json.RawMessage {
		return patch(vm(), inSpec(fmt.Sprint("runStrategy: null, running: ", running)))
	}
	olderWithGPU := patch(vm(), always, inDomain("devices: {gpus: [{name: g, deviceName: a}]}, memory: {guest: 3996Mi}"))
	noCPULimit := patch(olderWithGPU, inDomain("resources: {limits: {cpu: null}}"))
	resize := inDomain("memory: {guest: 4Gi}, resources: {requests: {cpu: 200m, memory: 4Gi}}")
	hotplug, lessReserved := annotated(object.AnnotationHotplug+": 'True'"), inDomain("resources: {requests: {memory: 3740Mi}}")
	older := patch(vm(), noGrace, inDomain("cpu: null, devices: {interfaces: [{name: nic, bridge: {}}]}"), inInstance("networks: [{name: nic, multus: {networkName: vlan}}]"))
	mutated := []string{
		inSpec("runStrategy: RerunOnFailure"),
		inDomain("cpu: {cores: 1, sockets: 1, threads: 1, maxSockets: 1}"),
		inDomain("devices: {interfaces: [{name: nic, binding: {name: managedtap}, macAddress: '02:00:00:00:00:01'}]}"),
		inInstance("terminationGracePeriodSeconds: 120, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [{matchExpressions: [{key: network.harvesterhci.io/mgmt, operator: In, values: ['true']}]}]}}}"),
	}
	// A merge patch would drop the null.
	withDataVolume := func(metadata string) json.RawMessage {
		template := must.Value(yaml.YAMLToJSON([]byte("[{spec: {}, metadata: {name: a, " + metadata + "}}]")))
		return bytes.Replace(patch(vm(), inSpec("dataVolumeTemplates: here")), []byte(`"here"`), template, 1)
	}
	return "run state", []row{
		{"create", create(vm()), "vms"},
		{"create, running", create(vm().Running()), "vms"},
		{"start", edit(vm(), always), "vm-edits"},
		{"start as the UI does", edit(in("Halted", "printableStatus: Stopped, runStrategy: Halted"), inSpec("runStrategy: RerunOnFailure")), "vm-edits"},
		{"start from no strategy", edit(in("null", ""), always), "vm-edits"},
		{"start by running", update(legacy(false), legacy(true)), "vm-edits"},
		{"start from Manual", edit(in("Manual", "created: true, printableStatus: Stopped"), always), "vm-edits"},
		{"Halted to Manual", edit(vm(), inSpec("runStrategy: Manual")), "vm-edits"},
		{"stop", edit(in("Always", ""), halt), "vm-edits"},
		{"start with all that Harvester's mutator writes", edit(older, mutated...), "vm-edits"},
		{"the same with more memory", edit(older, append(mutated, inDomain("resources: {limits: {memory: 8Gi}}"))...), "vms"},
		{"start with a disk more", update(vm(), vm().Running().Disk("a")), "vms"},
		{"start while Harvester resizes a VM with a GPU", edit(patch(olderWithGPU, halt), always, resize), "vm-edits"},
		{"the same with hotplug and reserved memory", edit(patch(olderWithGPU, halt, hotplug), always, lessReserved), "vm-edits"},
		{"start while KubeVirt rewrites a data volume", update(withDataVolume("creationTimestamp: null"), patch(withDataVolume(""), always)), "vm-edits"},
		{"start with an annotation more on a data volume", update(withDataVolume(""), patch(withDataVolume("annotations: {a: b}"), always)), "vms"},
		{"stop for maintenance", update(patch(vm(), always, parkedLabel), patch(vm(), parkedLabel, parkedNode)), "vm-edits"},
		{"start after maintenance", update(patch(vm(), parkedLabel, parkedNode), patch(vm(), always, parkedLabel)), "vm-edits"},
		{"park a stopped VM by annotation", edit(patch(vm(), parkedLabel), parkedNode), "vm-edits"},
		{"park a stopped VM by label", edit(patch(vm(), parkedNode), parkedLabel), "vm-edits"},
		{"the maintenance label alone", edit(vm(), parkedLabel), nobody},
		{"relabel a parked VM", edit(patch(vm(), parkedLabel, parkedNode), labelled("a: b")), nobody},
		{"unpark", update(patch(vm(), parkedLabel, parkedNode), patch(vm(), parkedLabel)), nobody},
		{"stop while Harvester's mutator fills the template", update(
			patch(vm(), always, noGrace, inDomain("cpu: {sockets: null, threads: 0}")),
			patch(vm(), inDomain("cpu: {maxSockets: 1}"), inInstance("affinity: {}")),
		), "vm-edits"},
		{"stop while Harvester resizes a VM with a GPU", edit(olderWithGPU, halt, resize), "vm-edits"},
		{"the same with dedicated CPUs", edit(olderWithGPU, halt, inDomain("resources: {requests: {memory: 4Gi}}")), "vm-edits"},
		{"the same resize without a GPU", edit(patch(olderWithGPU, inDomain("devices: {gpus: null}")), halt, resize), "vms"},
		{"a resize that Harvester does not force", edit(patch(olderWithGPU, inDomain("resources: {requests: {memory: 3996Mi}}")), resize), "vms"},
		{"a resize that also raises a limit", edit(olderWithGPU, resize, inDomain("resources: {limits: {cpu: 3}}")), "vms"},
		{"a resize that no limit bounds", edit(patch(olderWithGPU, inDomain("resources: {limits: null}")), resize), "vms"},
		{"a resize of a VM without guest memory", edit(patch(olderWithGPU, inDomain("memory: null")), resize), "vms"},
		{"a CPU request that no limit bounds", edit(noCPULimit, resize), "vms"},
		{"a resize of the memory alone, without a CPU limit", edit(noCPULimit, inDomain("memory: {guest: 4Gi}, resources: {requests: {memory: 4Gi}}")), "vm-edits"},
		{"a resize to another request", edit(olderWithGPU, inDomain("resources: {requests: {memory: 3Gi}}")), "vms"},
	}
}

func attachments() (string, []row) {
	noDisks := inDomain("devices: {disks: null, filesystems: null}")
	rows := []row{
		{"attach", update(vm().Disk("a"), vm().Disk("a").Disk("b")), "vms"},
		{"detach", update(vm().Disk("a").Disk("b"), vm().Disk("b")), "vm-edits"},
		{"detach the last", update(vm().Disk("a"), vm()), "vm-edits"},
		{"detach a filesystem", update(vm().Virtiofs("a"), vm()), "vm-edits"},
		{"reorder", update(vm().Disk("a").Disk("b"), vm().Disk("b").Disk("a")), "vm-edits"},
		{"eject", edit(vm().Disk("a"), inInstance("volumes: null")), "vm-edits"},
		{"other claim", edit(vm().Disk("a"), inInstance("volumes: [{name: a, persistentVolumeClaim: {claimName: b}}]")), "vms"},
		{"host disk", edit(vm(), inInstance("volumes: [{name: a, hostDisk: {path: /disk.img, type: Disk}}]")), "vms"},
		{"make writable", update(vm().Disk("a", build.ReadOnly), vm().Disk("a")), "vms"},
		{"drop a read-only device", edit(vm().Disk("a", build.ReadOnly), noDisks), "vms"},
		{"drop a filesystem device", edit(vm().Virtiofs("a"), noDisks), "vms"},
		{"disk to filesystem", update(vm().Disk("a"), vm().Virtiofs("a")), "vms"},
	}
	for name, list := range map[string]struct {
		in          func(string) string
		field, item string
	}{
		"network":     {inInstance, "networks: [%s]", "{name: one, multus: {networkName: %s}}"},
		"GPU":         {inDomain, "devices: {gpus: [%s]}", "{name: one, deviceName: %s}"},
		"host device": {inDomain, "devices: {hostDevices: [%s]}", "{name: one, deviceName: %s}"},
		"data volume": {inSpec, "dataVolumeTemplates: [%s]", "{metadata: {name: %s}, spec: {}}"},
	} {
		with := func(items string) json.RawMessage { return patch(vm(), list.in(fmt.Sprintf(list.field, items))) }
		a, b := fmt.Sprintf(list.item, "a"), fmt.Sprintf(list.item, "b")
		rows = append(rows,
			row{"add " + name, update(vm(), with(a)), "vms"},
			row{"repeat " + name, update(with(a), with(a+","+a)), "vms"},
			row{"replace " + name, update(with(a), with(b)), "vms"},
			row{"remove " + name, update(with(a+","+b), with(b)), "vm-edits"},
		)
	}
	for _, name := range []string{object.AnnotationHookSidecars, object.AnnotationNetworks, object.AnnotationDefaultNetwork} {
		set := func(value string) string { return annotated(name + ": " + value) }
		with := patch(vm(), inTemplate(set("a")))
		rows = append(rows,
			row{"set " + name, update(vm(), with), "vms"},
			row{"change " + name, edit(with, inTemplate(set("b"))), "vms"},
			row{"keep " + name, edit(with, inTemplate(annotated("note: a"))), "vm-edits"},
			row{"remove " + name, update(with, vm()), "vm-edits"},
			row{"set on a VMI " + name, edit(vm().VMI(), set("a")), "vmis"},
			row{"remove from a VMI " + name, update(patch(vm().VMI(), set("a")), vm().VMI()), "vmi-edits"},
		)
	}
	return "attachments", rows
}

func sizes() (string, []row) {
	var rows []row
	change := func(field, from, to, want string) {
		with := func(value string) json.RawMessage { return patch(vm(), inDomain(fmt.Sprintf(field, value))) }
		rows = append(rows, row{fmt.Sprintf(field, from+" to "+to), update(with(from), with(to)), want})
	}
	const limit = "resources: {limits: {memory: %s}}"
	for _, field := range []string{
		limit, "resources: {limits: {cpu: %s}}", "resources: {requests: {cpu: %s}}", "resources: {requests: {memory: %s}}",
		"memory: {guest: %s}", "cpu: {cores: %s}", "cpu: {sockets: %s}", "cpu: {threads: %s}",
	} {
		change(field, "2", "3", "vms")
		change(field, "3", "2", "vm-edits")
		change(field, "null", "2", "vms")
	}
	change(limit, "4Gi", "4096Mi", "vm-edits")
	change(limit, "4Gi", "4097Mi", "vms")
	change(limit, "4Gi", "1.5Gi", "vm-edits")
	change(limit, "4Gi", "1073741824", "vm-edits")
	change(limit, "1", "500m", "vm-edits")
	change(limit, "4Gi", "null", "vms")
	change(limit, "4Gi", "0", "vms")
	change(limit, "4Gi", "-1", "vms")
	change(limit, "4Gi", "'1e-999999999'", "vms")
	change(limit, "'1e999999999'", "4Gi", "vms")
	return "sizes", append(rows, row{"shrink as the UI does", update(vm().Running(), vm().Running().Size(1, "2Gi")), "vm-edits"})
}

func claim(name string) *corev1.PersistentVolumeClaim {
	return build.PVC("default", name, sandbox.LonghornClass, "10Gi")
}

func claimTemplates() (string, []row) {
	a, b, c := claim("a"), claim("b"), claim("c")
	all := vm().Templates(a, b, c)
	text := func(value string) build.VMBuilder { return vm().Annotate(object.AnnotationClaimTemplates, value) }
	const first, hidden = `{"metadata":{"name":"a"}}`, `{"metadata":{"name":"hidden"}}`
	return "claim templates", []row{
		{"first", update(vm(), all), "vms"},
		{"add", update(vm().Templates(a), all), "vms"},
		{"grow", update(vm().Templates(a), vm().Templates(build.PVC("default", "a", sandbox.LonghornClass, "20Gi"))), "vms"},
		{"drop one and change another", update(all, vm().Templates(a, build.PVC("default", "b", sandbox.NFSClass, "10Gi"))), "vms"},
		{"drop the first", update(all, vm().Templates(b, c)), "vm-edits"},
		{"drop the middle", update(all, vm().Templates(a, c)), "vm-edits"},
		{"drop the last", update(all, vm().Templates(a, b)), "vm-edits"},
		{"drop all", update(all, vm().Templates()), "vm-edits"},
		{"drop the annotation", update(all, vm()), "vm-edits"},
		{"keep", edit(all, labelled("a: b")), nobody},
		{"one character", update(all, text("[")), "vms"},
		{"from text that is no list", update(text("x"+first+","+hidden+"x"), text("["+hidden+"]")), "vms"},
		{"uncover a nested entry", update(text(`[{"metadata":{"name":"a"},"x":["]",`+hidden+`,`+first+`]}]`), text("["+hidden+"]")), "vms"},
	}
}

func otherEdits() (string, []row) {
	typed := patch(vm(), inSpec("instancetype: {name: small}, preference: {name: linux}"))
	booting := patch(vm(), inDomain("firmware: {kernelBoot: {container: {image: a}}}"))
	return "other edits", []row{
		{"nothing", update(vm(), vm()), nobody},
		{"label", edit(vm().Running(), labelled("a: b")), nobody},
		{"annotation", edit(vm().Running(), annotated("a: b")), nobody},
		{"finalizer", edit(vm().Running(), finalizer), nobody},
		{"reserved memory", edit(vm(), annotated(object.AnnotationReservedMemory+": 1Gi")), "vm-edits"},
		{"grace period", update(vm(), vm().Grace(-1)), "vm-edits"},
		{"instancetype", edit(typed, inSpec("instancetype: {name: large}")), "vms"},
		{"instancetype kind", edit(typed, inSpec("instancetype: {kind: VirtualMachineInstancetype}")), "vms"},
		{"the controller's revisions", edit(typed, inSpec("instancetype: {revisionName: r}, preference: {revisionName: r}")).by(sandbox.KubeVirtController), "vm-edits"},
		{"instancetype revision", edit(typed, inSpec("instancetype: {revisionName: r}")), "vm-edits"},
		{"preference", edit(typed, inSpec("preference: {name: windows}")), "vm-edits"},
		{"preference kind", edit(typed, inSpec("preference: {kind: VirtualMachinePreference}")), "vm-edits"},
		{"preference revision", edit(typed, inSpec("preference: {revisionName: r}")), "vm-edits"},
		{"MAC addresses", edit(vm(), annotated(object.AnnotationMACAddress+": '{}'")), "vm-edits"},
		{"PVCs to delete", edit(vm(), annotated(object.AnnotationRemovedPVCs+": a")), "vm-edits"},
		{"a kernel", update(vm(), booting), "vms"},
		{"the kernel's arguments", edit(booting, inDomain("firmware: {kernelBoot: {kernelArgs: quiet}}")), "vm-edits"},
		{"no more kernel", update(booting, vm()), "vm-edits"},
		{"hotplug mode", edit(vm(), annotated(object.AnnotationHotplug+": 'true'")), "vm-edits"},
		{"drop the preference", edit(typed, inSpec("preference: null")), "vm-edits"},
	}
}

func statusWrites() (string, []row) {
	manual := func() build.VMBuilder { return vm().Strategy(kubevirtv1.RunStrategyManual) }
	running := patch(manual(), inStatus("created: true, printableStatus: Running"))
	restart := inStatus("stateChangeRequests: [{action: Stop}, {action: Start}]")
	dump := func(fields string) string { return inStatus("memoryDumpRequest: {" + fields + "}") }
	dumping := patch(vm(), dump("claimName: a, phase: Associating"))
	rows := []row{
		{"none", edit(running, "status: null"), nobody},
		{"routine", update(manual(), running), nobody},
		{"start", update(manual(), manual().Request(start)), "vm-start-requests"},
		{"start through KubeVirt's API server", update(manual(), manual().Request(start)).by(sandbox.KubeVirtAPIServer), "vm-start-requests"},
		{"start after a crash", update(manual(), manual().Request(start)).by(sandbox.KubeVirtController), nobody},
		{"start by a namesake of the controller", update(manual(), manual().Request(start)).by(sandbox.Account{Namespace: "default", Name: "kubevirt-controller"}), "vm-start-requests"},
		{"start with a hotplug", update(manual(), manual().Request(start).RequestHotplug("a")), "vm-status"},
		{"start after the guest shut down", edit(patch(running, inStatus("printableStatus: Stopped")), restart), "vm-start-requests"},
		{"restart", edit(running, restart), "vm-start-requests"},
		{"restart, second half", update(manual().Request(stop, start), manual().Request(start)), nobody},
		{"stop", update(manual(), manual().Request(stop)), nobody},
		{"hotplug", update(vm(), vm().RequestHotplug("a")), "vm-status"},
		{"other hotplug", update(vm().RequestHotplug("a"), vm().RequestHotplug("b")), "vm-status"},
		{"hotplug still queued", edit(vm().RequestHotplug("a"), inStatus("ready: true")), nobody},
		{"one hotplug done", update(vm().RequestHotplug("a").RequestHotplug("b"), vm().RequestHotplug("b")), nobody},
		{"unplug", edit(vm().Disk("a"), inStatus("volumeRequests: [{removeVolumeOptions: {name: a}}]")), nobody},
		{"memory dump", update(vm(), dumping), "vm-status"},
		{"memory dump to another claim", edit(dumping, dump("claimName: b")), "vm-status"},
		{"memory dump proceeds", edit(dumping, dump("phase: Completed")), nobody},
		{"memory dump removed", edit(dumping, dump("claimName: b, remove: true")), nobody},
		{"memory dump revived", update(patch(dumping, dump("remove: true")), dumping), "vm-status"},
	}
	for i := range rows {
		rows[i].request = rows[i].request.ofStatus()
	}
	return "status", rows
}

func instances() (string, []row) {
	owner := func(kind string) json.RawMessage {
		return patch(vm().VMI(), "metadata: {ownerReferences: [{apiVersion: kubevirt.io/v1, kind: "+kind+", name: a, uid: a}]}")
	}
	hotplug, unplug := update(vm().VMI(), vm().Disk("a").VMI()), update(vm().Disk("a").VMI(), vm().VMI())
	ranked := patch(vm().VMI(), inSpec("priorityClassName: high"))
	return "VMI", []row{
		{"bare", create(vm().VMI()), "vmis"},
		{"made for a VM", create(owner("VirtualMachine")).by(sandbox.KubeVirtController), nobody},
		{"forged owner", create(owner("VirtualMachine")), "vmis"},
		{"namesake of the controller", create(owner("VirtualMachine")).by(sandbox.Account{Namespace: "default", Name: "kubevirt-controller"}), "vmis"},
		{"made by the node agent", create(owner("VirtualMachine")).by(sandbox.KubeVirtHandler), "vmis"},
		{"made for a replica set", create(owner("VirtualMachineInstanceReplicaSet")).by(sandbox.KubeVirtController), "vmis"},
		{"hotplug", hotplug.by(sandbox.KubeVirtAPIServer), "vmis"},
		{"unplug", unplug.by(sandbox.KubeVirtAPIServer), "vmi-edits"},
		{"the controller's hotplug", hotplug.by(sandbox.KubeVirtController), nobody},
		{"the controller's unplug", unplug.by(sandbox.KubeVirtController), nobody},
		{"the node agent's update", hotplug.by(sandbox.KubeVirtHandler), nobody},
		{"grow", update(vm().VMI(), vm().Size(4, "4Gi").VMI()), "vmis"},
		{"force stop", update(vm().VMI(), vm().Grace(0).VMI()).by(sandbox.KubeVirtAPIServer), nobody},
		{"migrate to a node", edit(vm().VMI(), inSpec("nodeSelector: {kubernetes.io/hostname: a}")).by(sandbox.Harvester), nobody},
		{"grace period and a new field", update(vm().Grace(0).VMI(), ranked), "vmi-edits"},
		{"grace period and a dropped field", update(ranked, vm().Grace(0).VMI()), "vmi-edits"},
		{"even parity", edit(vm().VMI(), annotated(object.AnnotationEvenParity+": ''")), "vmi-edits"},
		{"status", edit(vm().VMI(), inStatus("phase: Running")), nobody},
		{"label", edit(vm().VMI(), labelled("a: b")), nobody},
	}
}

func images() (string, []row) {
	class := func(name string) string { return inSpec("targetStorageClassName: " + name) }
	note := func(name string) string { return annotated(object.AnnotationImageClass + ": " + name) }
	restored := patch(image(), inSpec("sourceType: restore"))
	return "image", []row{
		{"create", create(image()), "images"},
		{"from a backup target", create(restored).by(sandbox.Harvester), nobody},
		{"restored by a tenant", create(restored), "images"},
		{"made by an action in the UI", create(image()).by(sandbox.Harvester), "images"},
		{"turned into a restore", update(image(), restored).by(sandbox.Harvester), "images"},
		{"backend", edit(image(), inSpec("backend: cdi")), "images"},
		{"backend left to its default", edit(image(), inSpec("backend: null")), nobody},
		{"source", edit(image(), inSpec("sourceType: clone")), "images"},
		{"URL", edit(image(), inSpec("url: 'https://other.test'")), "images"},
		{"checksum", edit(image(), inSpec("checksum: a")), "image-edits"},
		{"class", edit(patch(image(), class("a")), class("b")), "images"},
		{"class dropped", edit(patch(image(), class("a")), class("''")), "images"},
		{"class annotation", edit(patch(image(), note("a")), note("b")), "images"},
		{"class annotation behind the field", edit(patch(image(), class("a")), note("b")), nobody},
		{"class copied from the annotation", edit(patch(image(), note("a")), class("a")), nobody},
		{"class filled in", edit(image(), class("a")), "image-edits"},
		{"progress", edit(image(), inStatus("progress: 50")), nobody},
	}
}

func mutations() (string, []row) {
	unset := patch(vm(), noGrace)
	rows := []row{
		{"no grace period", create(unset), "grace-period vms"},
		{"a preference", create(patch(unset, inSpec("preference: {name: linux}"))), "vms"},
		{"grace period dropped", update(vm(), unset), "grace-period vm-edits"},
		{"grace period dropped while terminating", edit(patch(vm(), finalizer), noGrace), nobody},
		{"grace period never set", edit(unset, labelled("a: b")), nobody},
		{"launcher pod", create(patch(build.Pod("named", "a"), labelled("kubevirt.io: virt-launcher"))), nobody},
		{"hotplug pod", create(patch(build.Pod("named", "a"), labelled("kubevirt.io: hotplug-disk"))), "cpu-request-0-names"},
	}
	for namespace, want := range map[string]string{
		"named": "cpu-request-0-names", "labelled": "cpu-request-1-labels", "default": nobody, sandbox.Namespace: nobody,
		"kube-public": nobody, "cattle-system": nobody, "fleet-local": nobody, "longhorn-system": nobody, "harvester-system": nobody,
		"forklift": nobody, "rancher-vcluster": nobody, "suse-observability": nobody, "cattle-turtles-system": nobody,
		"forklift-mine": "cpu-request-0-names", "cdi": "cpu-request-0-names",
	} {
		rows = append(rows, row{"pod in " + namespace, create(build.Pod(namespace, "a")), want})
	}
	return "mutation", rows
}
