package rules

import (
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmMigratable = &Rule{
	ID:      "vm-migratable",
	Summary: "Nothing ties a VM to its node, which would stall node maintenance and upgrades.",
	Default: Audit,
	checker: onMachines(counted(checkMigratable)),
}

const hostnameLabel = "kubernetes.io/hostname"

func checkMigratable(in Input, m *object.Machine, _ *noSettings) []Finding {
	var findings []Finding
	add := func(field, key, what, remedy string) {
		findings = append(findings, Finding{
			Field: field, Key: key, Problem: what + " keeps the VM from migrating, which stalls node maintenance and upgrades",
			Remedy: remedy,
		})
	}
	for i := range m.Spec.Volumes {
		switch volume := &m.Spec.Volumes[i]; {
		case volume.ContainerDisk != nil:
			add(object.Indexed(m.SpecField+".volumes", i), "container disk", "container disk "+quote(volume.Name), "use a volume made from an image")
		case volume.HostDisk != nil && !volume.HostDisk.Shared:
			add(object.Indexed(m.SpecField+".volumes", i), "host disk", "host disk "+quote(volume.Name), "use a ReadWriteMany volume")
		}
	}
	for _, disk := range m.Disks {
		switch storage, described := in.Storage(m, disk.Claim); {
		case disk.Planned:
		case storage.RWO:
			add(disk.Field, "rwo", fmt.Sprintf("PVC %s, which is not ReadWriteMany,", quote(disk.Claim)), "use a ReadWriteMany volume")
		case !described && !in.Knows(object.KindPVC):
			findings = append(findings, unevaluated(fmt.Sprintf("PVC %s is unknown", quote(disk.Claim))))
		}
	}
	domain := &m.Spec.Domain
	for i, gpu := range domain.Devices.GPUs {
		add(object.Indexed(m.SpecField+".domain.devices.gpus", i), "device", "GPU "+quote(gpu.DeviceName), "remove it")
	}
	for i, device := range domain.Devices.HostDevices {
		add(object.Indexed(m.SpecField+".domain.devices.hostDevices", i), "device", "host device "+quote(device.DeviceName), "remove it")
	}
	if domain.LaunchSecurity.Encrypted() {
		add(m.SpecField+".domain.launchSecurity", "sev", "memory encryption", "switch it off")
	}
	if node := m.Spec.NodeSelector[hostnameLabel]; node != "" {
		add(m.SpecField+".nodeSelector", "pinned", "the pin to node "+quote(node), "allow more than one node")
	} else if node := onlyNode(m.Spec.Affinity.NodeAffinity.Required.Terms); node != "" {
		add(m.SpecField+".affinity.nodeAffinity", "pinned", "the pin to node "+quote(node), "allow more than one node")
	}
	if instancetype := in.Instancetype(m.Instancetype); instancetype != nil {
		for _, device := range slices.Concat(instancetype.GPUs, instancetype.HostDevices) {
			add("spec.instancetype", "device", "device "+quote(device.DeviceName), "choose another instancetype")
		}
		if node := instancetype.NodeSelector[hostnameLabel]; node != "" {
			add("spec.instancetype", "pinned", "the pin to node "+quote(node), "choose another instancetype")
		}
	}
	return findings
}

// onlyNode returns the node that every alternative of an affinity insists on, if there is one.
func onlyNode(terms []object.NodeTerm) string {
	var only string
	for _, term := range terms {
		var node string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if (r.Key == hostnameLabel || r.Key == "metadata.name") && r.Operator == "In" && len(r.Values) == 1 {
				node = r.Values[0]
			}
		}
		if node == "" || only != "" && node != only {
			return ""
		}
		only = node
	}
	return only
}
