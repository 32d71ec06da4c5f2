package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// platformMarks are the labels and annotations that Harvester and KubeVirt write to stop, move or delete a machine.
var platformMarks = []string{
	"harvesterhci.io/vmRunStrategy", "harvesterhci.io/timestamp", "harvesterhci.io/mac-address",
	"harvesterhci.io/insufficient-resource-quota", "harvesterhci.io/removedPersistentVolumeClaims", object.AnnotationMaintenanceNode,
	"harvesterhci.io/migrationTargetNodeName", "harvesterhci.io/migrationUID", "harvesterhci.io/migrationState",
	"harvesterhci.io/waitingStorageMigration", "kubevirt.io/latest-observed-api-version", "kubevirt.io/storage-observed-api-version",
}

// The fields of a spec that the platform writes. A * stands for each item of a list.
var (
	// filledFields get a value on any update of a VM that has none there.
	filledFields = []string{
		"instancetype.revisionName", "preference.revisionName",
		"template.spec.terminationGracePeriodSeconds", "template.spec.architecture", "template.spec.domain.machine.type",
		"template.spec.domain.firmware.uuid", "template.spec.domain.firmware.serial", "template.spec.domain.cpu.maxSockets",
		"template.spec.domain.devices.interfaces.*.macAddress",
	}
	// Harvester derives the affinity anew on every update, and a stop must pass whatever comes of that.
	stopFields     = []string{"runStrategy", "running", "template.spec.affinity"}
	resizeFields   = []string{"template.spec.domain.resources.requests", "template.spec.domain.memory.guest"}
	instanceFields = []string{"terminationGracePeriodSeconds", "nodeSelector"}
)

// operated returns the stored machine as it would be had the request only operated it: stopped it, moved it, and
// brought along what the platform writes then. An own rule can read any field, so this is a further version that
// its findings are compared with. It returns no object for a create.
func (r *Request) operated(cluster *state.Cluster) rules.Subject {
	now, stored := r.subject.Machine, r.old.Machine
	if now == nil || stored == nil {
		return rules.Subject{}
	}
	var replaced []string
	if resized := forcedResize(cluster, stored).Machine; resized != nil {
		stored, replaced = resized, resizeFields
	}
	if vm, ok := r.subject.Object.(*object.VM); !ok {
		replaced = instanceFields
	} else if before, _ := r.old.Object.(*object.VM); vm.Halted() && !before.Halted() {
		replaced = slices.Concat(replaced, stopFields)
	}
	m, meta := *stored, *stored.Meta
	m.Meta, m.Runs = &meta, stored.Runs && now.Runs
	m.Disks = withoutCancelledTargets(stored, now)
	meta.Labels, meta.Annotations = withMarks(meta.Labels, now.Labels), withMarks(meta.Annotations, now.Annotations)
	if storedSpec := meta.RawSpec; storedSpec != nil && now.RawSpec != nil {
		meta.RawSpec = func() (map[string]any, error) { return withFields(storedSpec, now.RawSpec, replaced) }
	}
	return rules.Subject{Object: r.old.Object, Machine: &m}
}

// withoutCancelledTargets lets a storage migration be cancelled, whatever is wrong with its source.
func withoutCancelledTargets(stored, now *object.Machine) []object.Disk {
	before, after, cancelled := stored.Held(), now.Held(), map[string]bool{}
	for source, target := range stored.MigrationTargets() {
		_, hadSource := before[source]
		_, hasTarget := after[target]
		cancelled[target] = cancelled[target] || hadSource && !hasTarget
	}
	return slices.DeleteFunc(slices.Clone(stored.Disks), func(disk object.Disk) bool { return cancelled[disk.Claim] })
}

// mirrorsVM covers an update of a VM's own instance, to which Harvester copies labels that were judged on the VM.
func (r *Request) mirrorsVM(view *state.View) bool {
	if r.kind != object.KindVMI || r.operation != rules.Update || r.meta.OwnerOfKind(object.KindVM) == "" {
		return false
	}
	_, _, found := view.Find(object.Ref{Kind: object.KindVM, Namespace: r.meta.Namespace, Name: r.meta.Name})
	return found
}

func withMarks(stored, now map[string]string) map[string]string {
	merged := make(map[string]string, len(stored))
	maps.Copy(merged, stored)
	for _, key := range platformMarks {
		if delete(merged, key); now[key] != "" {
			merged[key] = now[key]
		}
	}
	return merged
}

func withFields(storedSpec, nowSpec object.RawSpec, replaced []string) (map[string]any, error) {
	spec, err := storedSpec()
	if err != nil {
		return nil, err
	}
	now, err := nowSpec()
	for _, path := range slices.Concat(filledFields, replaced) {
		spec, _ = carry(spec, now, strings.Split(path, "."), slices.Contains(replaced, path)).(map[string]any)
	}
	return spec, err
}

// carry returns into with the value that from has at a path, and changes neither. Unless replace is set, it keeps a value that is there.
func carry(into, from any, path []string, replace bool) any {
	if len(path) == 0 {
		if replace || into == nil {
			return from
		}
		return into
	}
	if path[0] == "*" {
		items, isList := into.([]any)
		sources, _ := from.([]any)
		if !isList {
			return into
		}
		items = slices.Clone(items)
		for i := range min(len(items), len(sources)) {
			items[i] = carry(items[i], sources[i], path[1:], replace)
		}
		return items
	}
	members, _ := into.(map[string]any)
	sources, _ := from.(map[string]any)
	value := carry(members[path[0]], sources[path[0]], path[1:], replace)
	if value == nil && members[path[0]] == nil {
		return into
	}
	copied := make(map[string]any, len(members)+1)
	maps.Copy(copied, members)
	if copied[path[0]] = value; value == nil {
		delete(copied, path[0])
	}
	return copied
}
