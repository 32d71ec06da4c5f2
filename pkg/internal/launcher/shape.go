// Package launcher predicts the pods that KubeVirt makes for a VM, to the byte.
// docs/rules/vm-quota.md gives the formulas.
package launcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// maxCount caps each count of CPUs or containers, so that products cannot overflow.
const maxCount = 1 << 12

// maxDevices is more than a guest has PCI slots. It bounds the work that each prediction takes.
const maxDevices = 256

// architectures shares the names among shapes.
var architectures = map[string]string{"amd64": "amd64", "arm64": "arm64", "s390x": "s390x"}

// Shape is all that a machine's spec contributes to the size of its pods. One
// is kept for every running machine, so it is small. Zero means absent.
type Shape struct {
	requests, limits     Amounts
	guest, addedOverhead int64
	hugepageSize, arch   string
	// extended are the resources, other than the standard three, that the spec asks for by name or by device.
	extended []extended
	// networks are Multus networks as namespace/name, and bindings are distinct plugins.
	networks, bindings []string

	sockets, perSocket, ioThreads                         int32
	containerDisks, hookSidecars, filesystems, execProbes int16

	dedicated, isolateEmulator, evenParity, threadPool bool
	overcommitOverhead                                 bool
	vfio, encrypted, vsock, reservesLUN, passt         bool
	downwardMetrics                                    bool
	// A virtio card, or one that names no model, needs a device of the node.
	hasNIC, virtioNIC, plainNIC bool
	// otherModel says that a card which names no model is not virtio.
	otherModel bool

	graphics, console, consoleLog, podInterface choice
	tpm, persistentTPM, persistentEFI           choice
}

// choice is a switch that can be left to a preference or to a default.
type choice uint8

const (
	unset choice = iota
	on
	off
)

func choose(flag bool) choice {
	if flag {
		return on
	}
	return off
}

func choiceOf(flag *bool) choice {
	if flag == nil {
		return unset
	}
	return choose(*flag)
}

type extended struct {
	name   string
	amount int64
	// stated marks an amount from the spec's resources, which overrides what its devices add up to.
	stated bool
}

// ShapeOf reads a malformed quantity as absent; the rules report it.
func ShapeOf(m *object.Machine) Shape {
	domain, devices := &m.Spec.Domain, &m.Spec.Domain.Devices
	memory := domain.GuestMemory()
	s := Shape{
		requests:           AmountsOf(domain.Resources.Requests),
		limits:             AmountsOf(domain.Resources.Limits),
		guest:              memory.Guest.OrZero(),
		addedOverhead:      memory.ReservedOverhead.AddedOverhead.OrZero(),
		ioThreads:          count[int32](domain.IOThreads.SupplementalPoolThreadCount),
		threadPool:         domain.IOThreadsPolicy == threadPoolPolicy,
		hugepageSize:       memory.Hugepages.PageSize,
		arch:               architectures[m.Spec.Architecture],
		filesystems:        count[int16](int64(len(devices.Filesystems))),
		dedicated:          domain.CPU.DedicatedCPUPlacement,
		isolateEmulator:    domain.CPU.IsolateEmulatorThread,
		overcommitOverhead: domain.Resources.OvercommitGuestOverhead,
		encrypted:          domain.LaunchSecurity.Encrypted(),
		vsock:              devices.AutoattachVSOCK,
		reservesLUN:        slices.ContainsFunc(devices.Disks, object.DiskDevice.ReservesLUN),
		graphics:           choiceOf(devices.AutoattachGraphicsDevice),
		console:            choiceOf(devices.AutoattachSerialConsole),
		consoleLog:         choiceOf(devices.LogSerialConsole),
		podInterface:       choiceOf(devices.AutoattachPodInterface),
	}
	if cpu := domain.CPU; cpu.Cores > 0 || cpu.Sockets > 0 || cpu.Threads > 0 {
		s.sockets = max(count[int32](cpu.Sockets), 1)
		s.perSocket = max(count[int32](cpu.Cores), 1) * max(count[int32](cpu.Threads), 1)
	}
	s.addState(devices.TPM, domain.Firmware.Bootloader.BIOS != nil, domain.Firmware.Bootloader.EFI)
	s.addStated(domain.Resources.Requirements)
	s.addDevices(devices.GPUs, devices.HostDevices)
	s.addNetworks(m)
	s.addAnnotations(m.PodAnnotations)
	s.addSidecarsAndProbes(m.Spec)
	return s
}

const threadPoolPolicy = "supplementalPool"

// KeepsState reports whether KubeVirt makes a claim for the machine's TPM or EFI variables.
func (s *Shape) KeepsState() bool {
	return s.tpm == on && s.persistentTPM == on || s.persistentEFI == on
}

// PerSocket is the number of vCPUs in one socket.
func (s *Shape) PerSocket() int64 { return int64(max(s.perSocket, 1)) }

func (s *Shape) vCPUs() int64 { return min(int64(s.sockets)*int64(s.perSocket), maxCount*maxCount) }

func (s *Shape) addState(tpm *object.TPM, bios bool, efi *object.EFI) {
	if tpm != nil {
		s.tpm, s.persistentTPM = cmp.Or(choiceOf(tpm.Enabled), on), choose(tpm.Persistent)
	}
	if bios || efi != nil {
		s.persistentEFI = choose(!bios && efi.Persistent)
	}
}

func (s *Shape) addStated(resources object.Requirements) {
	// A request defaults to the limit, so requests come last.
	for _, list := range [...]map[string]object.Quantity{resources.Limits, resources.Requests} {
		for name, quantity := range list {
			if (strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-")) && len(s.extended) < maxDevices {
				s.extended = append(s.extended, extended{name, quantity.OrZero(), true})
			}
		}
	}
}

func (s *Shape) addDevices(gpus, hostDevices []object.HostDevice) {
	for _, device := range slices.Concat(gpus, hostDevices) {
		s.vfio = true
		if device.DeviceName != "" && len(s.extended) < maxDevices {
			s.extended = append(s.extended, extended{name: device.DeviceName, amount: 1})
		}
	}
}

func (s *Shape) addNetworks(m *object.Machine) {
	for _, nic := range m.Spec.Domain.Devices.Interfaces {
		s.hasNIC = true
		s.virtioNIC, s.plainNIC = s.virtioNIC || nic.Model == "virtio", s.plainNIC || nic.Model == ""
		s.vfio, s.passt = s.vfio || nic.SRIOV != nil, s.passt || nic.Passt != nil
		if plugin := nic.Binding.Name; plugin != "" && len(s.bindings) < maxDevices && !slices.Contains(s.bindings, plugin) {
			s.bindings = append(s.bindings, plugin)
		}
	}
	for _, network := range m.Spec.Networks {
		if network.Multus != nil && len(s.networks) < maxDevices {
			name := network.Multus.NetworkName
			if !strings.Contains(name, "/") {
				name = m.Namespace + "/" + name
			}
			s.networks = append(s.networks, name)
		}
	}
}

func (s *Shape) addSidecarsAndProbes(spec *object.InstanceSpec) {
	var containerDisks int64
	for i := range spec.Volumes {
		s.downwardMetrics = s.downwardMetrics || spec.Volumes[i].DownwardMetrics != nil
		containerDisks += when(spec.Volumes[i].ContainerDisk != nil, 1)
	}
	s.containerDisks = count[int16](containerDisks + when(spec.Domain.Firmware.KernelBoot.Container != nil, 1))
	for _, probe := range []object.Probe{spec.LivenessProbe, spec.ReadinessProbe} {
		if probe.Exec != nil {
			s.execProbes++
		}
	}
}

func (s *Shape) addAnnotations(annotations map[string]string) {
	if _, ok := annotations[object.AnnotationEvenParity]; ok {
		s.evenParity = true
	}
	if list := annotations[object.AnnotationHookSidecars]; list != "" {
		var sidecars []struct{}
		// KubeVirt makes no pod at all from a list that it cannot read.
		if kubejson.Unmarshal([]byte(list), &sidecars) == nil {
			s.hookSidecars = count[int16](int64(len(sidecars)))
		}
	}
}

func count[T int16 | int32](n int64) T { return T(min(max(n, 0), maxCount)) }
