package scope_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A generator makes an old object by many random steps, and the new one by one or two more.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// fill replaces each <a|b|c> with one of its alternatives.
func (g generator) fill(pattern string) string {
	before, rest, found := strings.Cut(pattern, "<")
	if !found {
		return pattern
	}
	choices, after, _ := strings.Cut(rest, ">")
	return before + pick(g, strings.Split(choices, "|")...) + g.fill(after)
}

var (
	runChanges = []string{
		inSpec("running: null, runStrategy: <null|Halted|Always|Manual|RerunOnFailure|Once|WaitAsReceiver>"),
		inSpec("runStrategy: null, running: <true|false>"),
		"metadata: {labels: {harvesterhci.io/maintain-mode-strategy: <null|Migrate|ShutdownAndRestartAfterEnable>}, " +
			"annotations: {harvesterhci.io/maintain-mode-strategy-node-name: <null|node-1>}}",
	}
	vmChanges = []string{
		labelled("note: <a|b|null>"),
		annotated("note: <a|b|null>"),
		annotated(object.AnnotationMACAddress + `: <null|'{"a":"02:00:00:00:00:01"}'|'{"a":"02:00:00:00:00:02"}'>`),
		annotated(object.AnnotationReservedMemory + ": <null|64Mi|256Mi|8Gi|junk>"),
		annotated(object.AnnotationHotplug + ": <null|'true'>"),
		inSpec("instancetype: <null|{name: a}|{name: b}|{name: a, kind: VirtualMachineInstancetype}|{name: a, revisionName: r}>"),
		inSpec("preference: <null|{name: a}|{name: b}>"),
		inSpec("dataVolumeTemplates: [{metadata: {name: <planned|held>}, spec: {storage: {storageClassName: <harvester-longhorn|ceph-rbd>, resources: {requests: {storage: <1Gi|2Gi>}}}}}]"),
		inSpec("dataVolumeTemplates: null"),
		inInstance("terminationGracePeriodSeconds: <null|-1|0|60|120|3600>"),
	}
	instanceChanges = []string{
		inTemplate(annotated(object.AnnotationHookSidecars + `: <null|'[]'|'[{"image":"a"}]'|'[{"image":"b"}]'>`)),
		inTemplate(annotated("<" + object.AnnotationNetworks + "|" + object.AnnotationDefaultNetwork + ">: <null|own|other/net>")),
		inTemplate(annotated("<note|" + object.AnnotationEvenParity + ">: <null|a>")),
		inInstance("networks: <null|[{name: a, pod: {}}]|[{name: a, multus: {networkName: own}}]|[{name: a, multus: {networkName: other/net}}]>"),
		inInstance("<nodeSelector: null|nodeSelector: {kubernetes.io/hostname: a}|priorityClassName: high|architecture: arm64|hostname: a>"),
		inInstance("networks: [{name: a, multus: {networkName: own}}], domain: {devices: {interfaces: [{name: a<|, macAddress: '02:00:00:00:00:01'>}]}}"),
		inDomain("firmware: <null|{kernelBoot: {container: {image: one}}}|{kernelBoot: {container: {image: two}}}>"),
		inInstance("<livenessProbe|readinessProbe>: <null|{exec: {}}>"),
		inDomain("resources: {<limits|requests>: {cpu: <null|0|500m|1|2|'4'>}}"),
		inDomain("resources: {<limits|requests>: {<memory|memory|ephemeral-storage>: <null|0|1Gi|4Gi|4096Mi|8Gi|1073741824>}}"),
		inDomain("memory: {<guest|maxGuest>: <null|1Gi|3Gi|8Gi>}"),
		inDomain("cpu: {<cores|sockets|threads>: <null|0|1|2|8>}"),
		inDomain("cpu: {<dedicatedCpuPlacement|isolateEmulatorThread>: <true|false>}"),
		inDomain("devices: {<gpus|hostDevices>: <null|[{name: a, deviceName: a}]|[{name: a, deviceName: b}]|[{name: a, deviceName: a}, {name: b, deviceName: b}]>}"),
		inDomain("devices: {<tpm: {}|tpm: null|autoattachGraphicsDevice: false|autoattachGraphicsDevice: null|disks: null|filesystems: null>}"),
	}
	statusChanges = []string{
		inStatus("created: <true|false>, printableStatus: <null|Stopped|Stopped|Running>, runStrategy: <null|Halted|Once|RerunOnFailure>"),
		inStatus("stateChangeRequests: <null|null|[{action: Start}]|[{action: Stop}]|[{action: Stop}, {action: Start}]>"),
		inStatus("memoryDumpRequest: {claimName: <free-dump|held-dump>, phase: <Associating|Completed>, remove: <true|false>}"),
		inStatus("volumeRequests: <null|[{removeVolumeOptions: {name: held}}]>"),
		inStatus("volumeRequests: [{addVolumeOptions: {name: plug, disk: {name: plug, disk: {readonly: <true|false>}}, " +
			"volumeSource: {persistentVolumeClaim: {claimName: <free-plug|held-plug>}}}}]"),
	}
	imageChanges = []string{
		inSpec("backend: <backingimage|cdi>"),
		inSpec("sourceType: <download|upload|clone|restore>"),
		inSpec("targetStorageClassName: <null|''|harvester-longhorn|ceph-rbd|missing>"),
		annotated(object.AnnotationImageClass + ": <null|harvester-longhorn|ceph-rbd>"),
		inStatus("progress: <1|2>"),
	}
	volumeSources = []string{
		"hostDisk: {path: </a|/b>, type: Disk}",
		"containerDisk: {image: a}",
		"cloudInitNoCloud: {userData: '<password|hostname>: a'}",
		"dataVolume: {name: <planned|held>}",
		"ephemeral: {persistentVolumeClaim: {claimName: <read|held>}}",
	}
)

type step func(json.RawMessage) json.RawMessage

func (g generator) update() request {
	one := func(patterns []string) step {
		return func(obj json.RawMessage) json.RawMessage { return patch(obj, g.fill(pick(g, patterns...))) }
	}
	instance := []step{one(instanceChanges), one(instanceChanges), g.changeVolumes}
	spec := append([]step{one(runChanges), one(vmChanges), g.changeTemplates}, instance...)
	status := []step{one(statusChanges)}
	walk := func(obj json.RawMessage, most int, steps []step) json.RawMessage {
		for range 1 + g.IntN(most) {
			obj = pick(g, steps...)(obj)
		}
		return obj
	}
	kind := g.IntN(10)
	if kind == 0 {
		old := walk(image(), 4, []step{one(imageChanges)})
		return update(old, walk(old, 2, []step{one(imageChanges)}))
	}
	old := walk(walk(one(runChanges)(build.JSON(vm().Reserve("256Mi"))), 10, spec), 3, status)
	if g.IntN(5) == 0 {
		// A guest that has shut down is too rare a state to leave to the walk.
		strategy := "runStrategy: " + pick(g, "Manual", "RerunOnFailure", "Once")
		old = patch(old, inSpec("running: null, "+strategy), inStatus("printableStatus: Stopped, "+strategy))
	}
	switch kind {
	case 1, 2:
		return update(old, walk(old, 2, status)).ofStatus()
	case 3, 4:
		return update(builder(old).VMI(), builder(walk(old, 2, instance)).VMI())
	default:
		return update(old, walk(old, 2, spec))
	}
}

func builder(obj json.RawMessage) build.VMBuilder {
	return build.VMBuilder{VirtualMachine: parse[*kubevirtv1.VirtualMachine](obj)}
}

func parse[T any](encoded []byte) (value T) {
	if err := json.Unmarshal(encoded, &value); err != nil {
		panic(err)
	}
	return value
}

func (g generator) changeVolumes(obj json.RawMessage) json.RawMessage {
	b, name := builder(obj), pick(g, "free", "held", "read", "shared", "planned")
	spec := b.Instance()
	switch g.IntN(7) {
	case 0, 1:
		if len(spec.Volumes) > 0 {
			b.Detach(pick(g, spec.Volumes...).Name)
		}
	case 2:
		slices.Reverse(spec.Volumes)
	case 3:
		b.Detach(name).Virtiofs(name)
	case 4:
		b.Detach("extra")
		spec.Volumes = append(spec.Volumes, parse[kubevirtv1.Volume](patch(kubevirtv1.Volume{Name: "extra"}, g.fill(pick(g, volumeSources...)))))
	default:
		b.Detach(name).Disk(name, pick(g, nil, []build.DiskOption{build.ReadOnly}, []build.DiskOption{build.Shareable}, []build.DiskOption{build.Hotplug})...)
	}
	return build.JSON(b)
}

func (g generator) changeTemplates(obj json.RawMessage) json.RawMessage {
	b := builder(obj)
	var claims []*corev1.PersistentVolumeClaim
	if text := b.Annotations[object.AnnotationClaimTemplates]; text != "" {
		claims = parse[[]*corev1.PersistentVolumeClaim]([]byte(text))
	}
	if len(claims) > 0 && g.IntN(2) == 0 {
		at := g.IntN(len(claims))
		return build.JSON(b.Templates(slices.Delete(claims, at, at+1)...))
	}
	name := pick(g, "free", "held", "new-1", "new-2")
	claims = slices.DeleteFunc(claims, func(c *corev1.PersistentVolumeClaim) bool { return c.Name == name })
	added := build.PVC("default", name, pick(g, sandbox.LonghornClass, sandbox.BlockClass), fmt.Sprint(1+g.IntN(2), "Gi"))
	added.Annotations = pick(g, nil, map[string]string{object.AnnotationImageID: "other/image"})
	return build.JSON(b.Templates(append(claims, added)...))
}
