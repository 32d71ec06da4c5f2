package custom

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var stringListType = types.NewListType(types.StringType)

// vmType is the machine as it will run. docs/own-rules.md describes each field.
var vmType = newRecordType("VM", withMetadata(
	text("instancetype", func(in *Input) string { return in.Machine.Instancetype.Name }),
	text("preference", func(in *Input) string { return in.Machine.Preference.Name }),
	field[*Input]{"running", types.BoolType, func(in *Input) ref.Val { return types.Bool(in.Machine.Runs) }},
	field[*Input]{"cpus", types.IntType, withInstancetype(cpus)},
	field[*Input]{"memory", types.IntType, withInstancetype(memory)},
	field[*Input]{"devices", stringListType, withInstancetype(devices)},
	field[*Input]{"nodeSelector", stringMapType, withInstancetype(nodeSelector)},
	field[*Input]{"secureBoot", types.BoolType, secureBoot},
	field[*Input]{"networks", stringListType, func(in *Input) ref.Val { return stringList(in.Networks(in.Machine)) }},
	field[*Input]{"disks", types.NewListType(diskType.Type), disks},
)...)

var noInstancetype object.InstancetypeSpec

func withInstancetype(get func(*object.InstanceSpec, *object.InstancetypeSpec) ref.Val) func(*Input) ref.Val {
	return func(in *Input) ref.Val {
		if in.Machine.Instancetype.Name == "" {
			return get(in.Machine.Spec, &noInstancetype)
		}
		if instancetype := in.View.InstancetypeOf(in.Machine); instancetype != nil {
			return get(in.Machine.Spec, instancetype)
		}
		return in.missing(in.Machine.Instancetype)
	}
}

func cpus(spec *object.InstanceSpec, instancetype *object.InstancetypeSpec) ref.Val {
	if instancetype.CPU.Guest > 0 {
		return types.Int(instancetype.CPU.Guest)
	}
	if cpu := spec.Domain.CPU; cpu.Cores > 0 || cpu.Sockets > 0 || cpu.Threads > 0 {
		// The cap keeps the product from overflowing.
		count := func(n int64) int64 { return min(max(n, 1), 1<<20) }
		return types.Int(count(cpu.Cores) * count(cpu.Sockets) * count(cpu.Threads))
	}
	return amount(cmp.Or(spec.Domain.Resources.Limits["cpu"], spec.Domain.Resources.Requests["cpu"], "1"))
}

func memory(spec *object.InstanceSpec, instancetype *object.InstancetypeSpec) ref.Val {
	resources := &spec.Domain.Resources
	return amount(cmp.Or(instancetype.Memory.Guest, spec.Domain.GuestMemory().Guest, resources.Requests["memory"], resources.Limits["memory"]))
}

// amount rounds up to a whole number.
func amount(quantity object.Quantity) ref.Val {
	value, err := quantity.Value()
	if err != nil {
		return types.NewErr("%.64q %v", quantity, err)
	}
	return types.Int(value)
}

func devices(spec *object.InstanceSpec, instancetype *object.InstancetypeSpec) ref.Val {
	var names []string
	for _, device := range slices.Concat(spec.Domain.Devices.GPUs, spec.Domain.Devices.HostDevices, instancetype.GPUs, instancetype.HostDevices) {
		names = append(names, device.DeviceName)
	}
	return stringList(names)
}

// KubeVirt refuses a VM that has a selector beside its instancetype's.
func nodeSelector(spec *object.InstanceSpec, instancetype *object.InstancetypeSpec) ref.Val {
	if instancetype.NodeSelector != nil {
		return stringMap(instancetype.NodeSelector)
	}
	return stringMap(spec.NodeSelector)
}

func secureBoot(in *Input) ref.Val {
	own, preference := in.Machine.Spec.Domain.Firmware.Bootloader, in.View.PreferenceOf(in.Machine)
	leftOpen := own.BIOS == nil && (own.EFI == nil || own.EFI.SecureBoot == nil)
	if leftOpen && preference == nil && in.Machine.Preference.Name != "" {
		return in.missing(in.Machine.Preference)
	}
	return types.Bool(in.Machine.SecureBoot(preference))
}

// disks includes queued hotplugs and leaves out queued unplugs, so that a request is judged and not the controller that carries it out.
// For the same reason a storage migration counts as its target from the start.
func disks(in *Input) ref.Val {
	list := make([]ref.Val, 0, len(in.Machine.Disks))
	targets, templates := in.Machine.MigrationTargets(), map[string]*object.ClaimTemplate{}
	for i, template := range slices.Backward(in.Machine.Templates) {
		templates[template.Claim] = &in.Machine.Templates[i]
	}
	for _, d := range in.Machine.Disks {
		if !d.Planned && !d.Leaving && !d.Dump && targets[d.Claim] == "" {
			list = append(list, diskType.of(disk{in, d.Claim, cmp.Or(templates[d.Claim], &noTemplate)}))
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, list)
}

type disk struct {
	*Input
	claim    string
	template *object.ClaimTemplate
}

var noTemplate object.ClaimTemplate

var diskType = newRecordType("Disk",
	field[disk]{"claim", types.StringType, func(d disk) ref.Val { return types.String(d.claim) }},
	field[disk]{"size", types.IntType, withStorage(diskSize)},
	field[disk]{"class", types.StringType, withStorage(diskClass)},
	field[disk]{"image", types.StringType, withStorage(diskImage)},
)

func withStorage(get func(disk, object.Storage) ref.Val) func(disk) ref.Val {
	return func(d disk) ref.Val {
		if storage, described := d.View.Storage(d.Machine, d.claim); described {
			return get(d, storage)
		}
		return d.missing(object.Ref{Kind: object.KindPVC, Namespace: d.Machine.Namespace, Name: d.claim})
	}
}

// Harvester expands a PVC to the size in its template.
func diskSize(d disk, storage object.Storage) ref.Val {
	return types.Int(max(storage.Size, d.template.Size))
}

// diskClass looks through the class that Harvester generates for an image, as vm-storage-class does.
func diskClass(d disk, storage object.Storage) ref.Val {
	switch image, generated := d.View.ImageOfClass(storage.Class); {
	case generated:
		return types.String(image.Class)
	case storage.Image != "" && !d.View.Knows(object.KindImage):
		return unknown("the class of image " + storage.Image)
	case storage.DefaultClass:
		return d.defaultClass()
	}
	return types.String(storage.Class)
}

// diskImage trusts the class and the clone's source before the annotation, which decides nothing about the data.
func diskImage(d disk, storage object.Storage) ref.Val {
	if image, generated := d.View.ImageOfClass(storage.Class); generated {
		return types.String(image.Namespace + "/" + image.Name)
	}
	source := d.template.CloneOf
	if _, _, isImage := d.View.Find(object.Ref{Kind: object.KindImage, Namespace: source.Namespace, Name: source.Name}); isImage {
		return types.String(source.Namespace + "/" + source.Name)
	}
	return types.String(storage.Image)
}
