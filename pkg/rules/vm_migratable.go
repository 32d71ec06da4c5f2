package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// VMMigratableID is the rule's ID, for code that refers to this rule.
const VMMigratableID = "vm-migratable"

var vmMigratable = &Rule{
	ID:       VMMigratableID,
	Summary:  "Nothing ties a VM to its node, which would stall node maintenance and upgrades.",
	Default:  Audit,
	NoValues: true,
	Judges:   machines,
	Reads:    []string{"spec", claimTemplatesField, podAnnotation(object.AnnotationBridgeMigration)},
	checker:  onMachines(counted(checkMigratable)),
}

// StallsMaintenance ends the problem in most findings of vm-migratable. A report about maintenance can leave it out.
const StallsMaintenance = ", which stalls node maintenance and upgrades"

const hostnameLabel = "kubernetes.io/hostname"

// obstacles collects what ties a machine to its node.
type obstacles struct {
	in       Input
	machine  *object.Machine
	findings []Finding
}

func (o *obstacles) add(field, key, what, remedy string) {
	o.findings = append(o.findings, Finding{
		Field: field, Key: key, Problem: what + " keeps the VM from migrating" + StallsMaintenance,
		Remedy: remedy,
	})
}

func checkMigratable(in Input, m *object.Machine, _ *noSettings) []Finding {
	o := &obstacles{in: in, machine: m}
	o.addHarvesters()
	// The rest foresees KubeVirt's verdict, so an instance that has the verdict needs none of it.
	before := len(o.findings)
	if m.Live.Migratable.Status != "True" {
		o.addVolumes()
		o.addHardware()
		o.addPodNetwork()
	}
	foreseen := slices.ContainsFunc(o.findings[before:], func(f Finding) bool { return f.Severity != Unevaluated })
	o.addDevicesAndPins()
	foreseen = foreseen || slices.ContainsFunc(o.findings, func(f Finding) bool { return f.Key == "device" })
	// No update causes the condition, and one that removes its cause must not be refused for it.
	if condition := in.Immobile(m.Name); condition != nil && (!foreseen || m.Kind == object.KindVMI) && in.Previous.Machine == nil {
		o.findings = append(o.findings, Finding{
			Field: "status.conditions", Key: "condition",
			Problem: fmt.Sprintf("KubeVirt reports that the running instance cannot migrate, for reason %s: %s", quote(condition.Reason), quote(condition.Message)),
			Remedy:  "remove that cause, and restart the VM",
		})
	}
	return o.findings
}

// addHarvesters adds what KubeVirt would migrate, and Harvester before 1.8 does not let it.
func (o *obstacles) addHarvesters() {
	cluster, m, until := o.in.Cluster(), o.machine, ""
	switch {
	case cluster.PlainKubeVirt, cluster.HarvesterMinor >= 8:
		return
	case cluster.HarvesterMinor == 0:
		until = ", on Harvester before 1.8,"
	}
	for i := range m.Spec.Volumes {
		if volume := &m.Spec.Volumes[i]; volume.ContainerDisk != nil {
			o.add(object.Indexed(m.SpecField+".volumes", i), "container disk", "container disk "+quote(volume.Name)+until, "use a volume made from an image")
		}
	}
	for i, disk := range m.Spec.Domain.Devices.Disks {
		if disk.CDROM != nil {
			o.add(object.Indexed(m.SpecField+".domain.devices.disks", i), "cd-rom", "CD-ROM "+quote(disk.Name)+until, "eject it")
		}
	}
}

func (o *obstacles) addVolumes() {
	m := o.machine
	for i := range m.Spec.Volumes {
		if volume := &m.Spec.Volumes[i]; volume.HostDisk != nil && !volume.HostDisk.Shared {
			o.add(object.Indexed(m.SpecField+".volumes", i), "host disk", "host disk "+quote(volume.Name), "use a ReadWriteMany volume")
		}
	}
	for _, disk := range m.Disks {
		switch storage, described := o.in.Storage(m, disk.Claim); {
		case disk.Planned:
		case disk.Virtiofs && o.in.Cluster().KubeVirtBefore(5):
			o.add(disk.Field, "virtiofs", fmt.Sprintf("the virtiofs mount of PVC %s", quote(disk.Claim)), "attach it as a disk")
		case storage.RWO:
			o.add(disk.Field, "rwo", fmt.Sprintf("PVC %s, which is not ReadWriteMany,", quote(disk.Claim)), "use a ReadWriteMany volume")
		case !described && !o.in.Knows(object.KindPVC):
			o.findings = append(o.findings, unevaluated(fmt.Sprintf("PVC %s is unknown", quote(disk.Claim))))
		}
	}
}

func (o *obstacles) addHardware() {
	domain, field := &o.machine.Spec.Domain, o.machine.SpecField+".domain"
	if domain.LaunchSecurity.Encrypted() {
		o.add(field+".launchSecurity", "sev", "memory encryption", "switch it off")
	}
	if hyperv := domain.Features.HypervPassthrough; hyperv != nil && (hyperv.Enabled == nil || *hyperv.Enabled) {
		o.add(field+".features.hypervPassthrough", "hyper-v", "Hyper-V passthrough", "list the Hyper-V features instead")
	}
	for i, disk := range domain.Devices.Disks {
		if disk.ReservesLUN() {
			o.add(object.Indexed(field+".devices.disks", i), "reservation", "the SCSI reservation on "+quote(disk.Name), "switch it off")
		}
	}
	if instancetype := o.in.InstancetypeOf(o.machine); instancetype != nil && instancetype.LaunchSecurity.Encrypted() {
		o.add("spec.instancetype", "sev", "memory encryption", "choose another instancetype")
	}
}

// addPodNetwork is about a guest that has taken over its pod's address, which cannot move.
func (o *obstacles) addPodNetwork() {
	m, config := o.machine, &o.in.Cluster().KubeVirt().Network
	devices := &m.Spec.Domain.Devices
	preference := cmp.Or(o.in.PreferenceOf(m), &noPreference)
	_, bridgeAllowed := m.PodAnnotations[object.AnnotationBridgeMigration]
	if _, preferred := preference.Annotations[object.AnnotationBridgeMigration]; preferred {
		bridgeAllowed = true
	}
	const remedy = "use masquerade on the pod network, or a VM network"
	attach := cmp.Or(devices.AutoattachPodInterface, preference.Devices.PodInterface)
	if len(m.Spec.Networks)+len(devices.Interfaces) == 0 && (attach == nil || *attach) && cmp.Or(config.DefaultInterface, "bridge") == "bridge" && !bridgeAllowed {
		o.add(m.SpecField+".networks", "pod network", "the bridge on the pod network, which a VM without networks gets,", remedy)
	}
	at := slices.IndexFunc(m.Spec.Networks, func(network object.Network) bool { return network.Multus == nil })
	for i, nic := range devices.Interfaces {
		switch plugin := nic.Binding.Name; {
		case at < 0 || nic.Name != m.Spec.Networks[at].Name:
		case nic.Bridge != nil && !bridgeAllowed:
			o.add(object.Indexed(m.SpecField+".domain.devices.interfaces", i), "pod network", "the bridge on the pod network", remedy)
		case plugin != "" && !o.in.Knows(object.KindKubeVirt) && config.Bindings == nil:
			o.findings = append(o.findings, Finding{Severity: Unevaluated, Key: "binding", Problem: fmt.Sprintf("binding plugin %s is unknown", quote(plugin))})
		case plugin != "" && config.Bindings[plugin].Migration == nil:
			o.add(object.Indexed(m.SpecField+".domain.devices.interfaces", i), "pod network", fmt.Sprintf("binding plugin %s on the pod network", quote(plugin)), remedy)
		}
	}
}

var noPreference object.PreferenceSpec

// addDevicesAndPins adds what holds whatever KubeVirt reports: Harvester moves no VM with a device, and a pinned one has nowhere to go.
func (o *obstacles) addDevicesAndPins() {
	m := o.machine
	for i, gpu := range m.Spec.Domain.Devices.GPUs {
		o.add(object.Indexed(m.SpecField+".domain.devices.gpus", i), "device", "GPU "+quote(gpu.DeviceName), "remove it")
	}
	for i, device := range m.Spec.Domain.Devices.HostDevices {
		o.add(object.Indexed(m.SpecField+".domain.devices.hostDevices", i), "device", "host device "+quote(device.DeviceName), "remove it")
	}
	if node := m.Spec.NodeSelector[hostnameLabel]; node != "" {
		o.add(m.SpecField+".nodeSelector", "pinned", "the pin to node "+quote(node), "allow more than one node")
	} else if node := onlyNode(m.Spec.Affinity.NodeAffinity.Required.Terms); node != "" {
		o.add(m.SpecField+".affinity.nodeAffinity", "pinned", "the pin to node "+quote(node), "allow more than one node")
	}
	if instancetype := o.in.InstancetypeOf(m); instancetype != nil {
		for _, device := range slices.Concat(instancetype.GPUs, instancetype.HostDevices) {
			o.add("spec.instancetype", "device", "device "+quote(device.DeviceName), "choose another instancetype")
		}
		if node := instancetype.NodeSelector[hostnameLabel]; node != "" {
			o.add("spec.instancetype", "pinned", "the pin to node "+quote(node), "choose another instancetype")
		}
	}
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
