package object

import (
	"slices"
	"strconv"
)

// Use is the way in which a machine holds a claim.
type Use struct {
	Claim     string `json:"claim"`
	Write     bool   `json:"write,omitzero"`
	Shareable bool   `json:"shareable,omitzero"`
	Virtiofs  bool   `json:"virtiofs,omitzero"`
	Hotplug   bool   `json:"hotplug,omitzero"`
	// Leaving marks a hot-unplug under way.
	Leaving bool `json:"leaving,omitzero"`
	// Planned marks a claim that the machine has a template for and does not attach.
	Planned bool `json:"planned,omitzero"`
}

// Strength orders uses: planned, read-only, writing.
func (u Use) Strength() int64 {
	switch {
	case u.Planned:
		return 0
	case !u.Write:
		return 1
	}
	return 2
}

// Covers reports whether a machine that holds u asks for nothing more with other.
func (u Use) Covers(other Use) bool {
	return u.Claim == other.Claim && (other.Planned ||
		u.Strength() >= other.Strength() && (other.Shareable || !u.Shareable) && (other.Virtiofs || !u.Virtiofs))
}

// Disk is a Use together with its place in the object.
type Disk struct {
	Use
	Field string
	// OtherEndOf is the attached claim that a storage migration is moving to this one, or has moved from it.
	OtherEndOf string
	// Dump marks a claim that takes a memory dump, and is no disk of the guest's.
	Dump   bool
	volume string
}

// Indexed is the path of a list's element.
func Indexed(field string, index int) string { return field + "[" + strconv.Itoa(index) + "]" }

func (m *Machine) attachedDisks() []Disk {
	devices := &m.Spec.Domain.Devices
	byName := make(map[string]DiskDevice, len(devices.Disks))
	for _, device := range devices.Disks {
		byName[device.Name] = device
	}
	virtiofs := make(map[string]bool, len(devices.Filesystems))
	for _, filesystem := range devices.Filesystems {
		virtiofs[filesystem.Name] = true
	}
	var disks []Disk
	for i := range m.Spec.Volumes {
		volume := &m.Spec.Volumes[i]
		// KubeVirt gives a volume without a device a writable disk, as the zero device does.
		device, isDisk := byName[volume.Name]
		use := volume.use(device)
		if use.Claim != "" {
			use.Virtiofs = virtiofs[volume.Name] && !isDisk
			disks = append(disks, Disk{Use: use, Field: Indexed(m.SpecField+".volumes", i), Dump: volume.MemoryDump != nil, volume: volume.Name})
		}
	}
	return disks
}

func (v *Volume) use(device DiskDevice) Use {
	switch {
	case v.Ephemeral.PersistentVolumeClaim != nil:
		return Use{Claim: v.Ephemeral.PersistentVolumeClaim.ClaimName}
	case v.MemoryDump != nil:
		return Use{Claim: v.MemoryDump.ClaimName, Write: true, Hotplug: true}
	}
	return v.VolumeSource.use(device)
}

func (s *VolumeSource) use(device DiskDevice) Use {
	use := Use{Write: !device.readOnly(), Shareable: device.Shareable}
	if claim := s.PersistentVolumeClaim; claim != nil {
		use.Claim, use.Hotplug = claim.ClaimName, claim.Hotpluggable
		use.Write = use.Write && !claim.ReadOnly
	} else if s.DataVolume != nil {
		use.Claim, use.Hotplug = s.DataVolume.Name, s.DataVolume.Hotpluggable
	}
	return use
}

func (d DiskDevice) readOnly() bool {
	for _, target := range []*DiskTarget{d.Disk, d.LUN} {
		if target != nil {
			return target.ReadOnly != nil && *target.ReadOnly
		}
	}
	return d.CDROM != nil && (d.CDROM.ReadOnly == nil || *d.CDROM.ReadOnly)
}

// disks adds to the attached disks those that the VM has asked for in other ways. Each counts as it will once
// a controller has written it into the spec, so that the request is judged and the controller's write is not.
func (vm *VM) disks(m *Machine) []Disk {
	disks := vm.withVolumeRequests(m.attachedDisks())
	if dump := vm.Status.MemoryDumpRequest; dump != nil && !dump.Remove && dump.ClaimName != "" && !m.dumpsTo(dump.ClaimName) {
		disks = append(disks, Disk{Use: Use{Claim: dump.ClaimName, Write: true, Hotplug: true}, Field: "status.memoryDumpRequest.claimName", Dump: true})
	}
	attached, held := claimsOf(disks), claimsOf(disks)
	hold := func(use Use, claim, field string) {
		otherEnd := use.Claim
		use.Claim, use.Hotplug, use.Leaving = claim, false, false
		held[claim], disks = use, append(disks, Disk{Use: use, Field: field, OtherEndOf: otherEnd})
	}
	// A storage migration holds both its ends, in the same way, from the request until it is finished or cancelled.
	for _, template := range m.Templates {
		if target := template.migrationTarget; target == "" || target == template.Claim {
			continue
		} else if source, beforeSwap := attached[template.Claim]; beforeSwap {
			hold(source, target, template.Field+".targetVolume")
		} else if swapped, afterSwap := attached[target]; afterSwap && template.Claim != "" {
			hold(swapped, template.Claim, template.Field)
		}
	}
	for _, template := range m.Templates {
		if _, ok := held[template.Claim]; !ok && template.Claim != "" {
			hold(Use{Planned: true}, template.Claim, template.Field)
		}
	}
	return disks
}

// MigrationTargets maps each claim that a storage migration is moving to the claim that it is moving to.
func (m *Machine) MigrationTargets() map[string]string {
	held, targets := m.Held(), map[string]string{}
	for _, template := range m.Templates {
		if _, ok := held[template.migrationTarget]; ok && template.migrationTarget != template.Claim {
			targets[template.Claim] = template.migrationTarget
		}
	}
	return targets
}

// Held returns how the machine holds each of its claims.
func (m *Machine) Held() map[string]Use { return claimsOf(m.Disks) }

// plugged leaves out the claim of a finished memory dump, which stays in a VM's spec but leaves its instance.
func (m *Machine) plugged(dumping bool) (claims []string) {
	var dump string
	for i := range m.Spec.Volumes {
		if source := m.Spec.Volumes[i].MemoryDump; source != nil && !dumping {
			dump = source.ClaimName
		}
	}
	for _, disk := range m.Disks {
		if disk.Hotplug && !disk.Leaving && disk.Claim != dump {
			claims = append(claims, disk.Claim)
		}
	}
	return claims
}

func (vm *VM) dumping() bool {
	dump := vm.Status.MemoryDumpRequest
	return dump != nil && !dump.Remove && dump.Phase != "Completed" && dump.Phase != "Failed"
}

func (m *Machine) dumpsTo(claim string) bool {
	return slices.ContainsFunc(m.Spec.Volumes, func(v Volume) bool { return v.MemoryDump != nil && v.MemoryDump.ClaimName == claim })
}

func (vm *VM) withVolumeRequests(disks []Disk) []Disk {
	if len(vm.Status.VolumeRequests) == 0 {
		return disks
	}
	type attachment struct{ volume, claim string }
	attached := map[attachment]bool{}
	for _, disk := range disks {
		attached[attachment{disk.volume, disk.Claim}] = true
	}
	leaving := map[string]bool{}
	for i, request := range vm.Status.VolumeRequests {
		if request.Remove != nil {
			leaving[request.Remove.Name] = true
		}
		if add := request.Add; add != nil {
			use := add.VolumeSource.use(add.Disk)
			use.Hotplug = true
			// The request stays queued for a moment after the spec has the volume.
			if use.Claim != "" && !attached[attachment{add.Name, use.Claim}] {
				disks = append(disks, Disk{Use: use, Field: Indexed("status.volumeRequests", i), volume: add.Name})
			}
		}
	}
	for i := range disks {
		disks[i].Leaving = leaving[disks[i].volume]
	}
	return disks
}

// Device is a disk device together with its place in the object.
type Device struct {
	DiskDevice
	Field string
}

// queued leaves out a request whose volume the spec has already.
func (vm *VM) queued(spec *InstanceSpec) (devices []Device) {
	if len(vm.Status.VolumeRequests) == 0 {
		return nil
	}
	present := make(map[string]bool, len(spec.Volumes))
	for i := range spec.Volumes {
		present[spec.Volumes[i].Name] = true
	}
	for i, request := range vm.Status.VolumeRequests {
		if add := request.Add; add != nil && !present[add.Name] {
			device := Device{add.Disk, Indexed("status.volumeRequests", i) + ".addVolumeOptions.disk"}
			device.Name = add.Name
			devices = append(devices, device)
		}
	}
	return devices
}

// ClaimsByVolume maps the name of each volume that is a claim, queued ones included, to that claim.
func (m *Machine) ClaimsByVolume() map[string]string {
	claims := make(map[string]string, len(m.Disks))
	for _, disk := range m.Disks {
		if disk.volume != "" {
			claims[disk.volume] = disk.Claim
		}
	}
	return claims
}

func (vmi *VMI) lingering(disks []Disk) []Use {
	var uses []Use
	held := claimsOf(disks)
	hold := func(claim string, unplugging bool) {
		if _, ok := held[claim]; claim != "" && !ok {
			held[claim] = Use{Claim: claim, Write: true, Leaving: unplugging}
			uses = append(uses, held[claim])
		}
	}
	for _, migrated := range vmi.Status.MigratedVolumes {
		hold(migrated.Source.ClaimName, false)
	}
	for _, status := range vmi.Status.VolumeStatus {
		hold(status.Claim.ClaimName, status.HotplugVolume != nil)
	}
	return uses
}

func claimsOf(disks []Disk) map[string]Use {
	claims := make(map[string]Use, len(disks))
	for _, disk := range disks {
		claims[disk.Claim] = disk.Use
	}
	return claims
}
