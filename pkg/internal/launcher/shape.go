// Package launcher predicts the pods that KubeVirt makes for a VM, to the byte.
// docs/rules/vm-quota.md gives the formulas.
package launcher

import (
	"cmp"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// maxCount caps each CPU count, so that products cannot overflow.
const maxCount = 1 << 12

// maxDevices is more than a guest has PCI slots. It bounds the work that each prediction takes.
const maxDevices = 256

// architectures shares the names among shapes.
var architectures = map[string]string{"amd64": "amd64", "arm64": "arm64", "s390x": "s390x"}

// Shape is all that a machine's spec contributes to the size of its pods. One
// is kept for every running machine, so it is small. Zero means absent.
type Shape struct {
	requests, limits     amounts
	guest, addedOverhead int64
	vCPUs, ioThreads     int64
	hugepageSize, arch   string
	devices              []string

	containerDisks, hookSidecars, filesystems, execProbes int32

	dedicated, isolateEmulator, evenParity bool
	overcommitOverhead                     bool
	noGraphics, vfio, encrypted, tpm       bool
	downwardMetrics, hotplug               bool
	consoleLog                             *bool
}

// amounts holds millicores and bytes.
type amounts struct{ cpu, memory, ephemeral int64 }

func amountsOf(list map[string]object.Quantity) amounts {
	return amounts{list["cpu"].MilliOrZero(), list["memory"].OrZero(), list["ephemeral-storage"].OrZero()}
}

// ShapeOf reads a malformed quantity as absent; the rules report it.
func ShapeOf(m *object.Machine) Shape {
	domain, devices := &m.Spec.Domain, &m.Spec.Domain.Devices
	memory := domain.GuestMemory()
	s := Shape{
		requests:           amountsOf(domain.Resources.Requests),
		limits:             amountsOf(domain.Resources.Limits),
		guest:              memory.Guest.OrZero(),
		addedOverhead:      memory.ReservedOverhead.AddedOverhead.OrZero(),
		ioThreads:          count(domain.IOThreads.SupplementalPoolThreadCount),
		hugepageSize:       memory.Hugepages.PageSize,
		arch:               architectures[m.Spec.Architecture],
		filesystems:        int32(len(devices.Filesystems)),
		dedicated:          domain.CPU.DedicatedCPUPlacement,
		isolateEmulator:    domain.CPU.IsolateEmulatorThread,
		overcommitOverhead: domain.Resources.OvercommitGuestOverhead,
		noGraphics:         isFalse(devices.AutoattachGraphicsDevice),
		encrypted:          domain.LaunchSecurity.Encrypted(),
		tpm:                devices.TPM != nil && !isFalse(devices.TPM.Enabled),
		hotplug:            slices.ContainsFunc(m.Disks, func(d object.Disk) bool { return d.Hotplug }),
		consoleLog:         devices.LogSerialConsole,
	}
	if cpu := domain.CPU; cpu.Cores > 0 || cpu.Sockets > 0 || cpu.Threads > 0 {
		s.vCPUs = min(max(count(cpu.Cores), 1)*max(count(cpu.Sockets), 1)*max(count(cpu.Threads), 1), maxCount*maxCount)
	}
	if isFalse(devices.AutoattachSerialConsole) {
		s.consoleLog = devices.AutoattachSerialConsole
	}
	s.addDevices(devices.GPUs, devices.HostDevices)
	s.addAnnotations(m.PodAnnotations)
	s.addSidecarsAndProbes(m.Spec)
	return s
}

func (s *Shape) addSidecarsAndProbes(spec *object.InstanceSpec) {
	for _, nic := range spec.Domain.Devices.Interfaces {
		s.vfio = s.vfio || nic.SRIOV != nil
	}
	for i := range spec.Volumes {
		s.downwardMetrics = s.downwardMetrics || spec.Volumes[i].DownwardMetrics != nil
		if spec.Volumes[i].ContainerDisk != nil {
			s.containerDisks++
		}
	}
	if spec.Domain.Firmware.KernelBoot.Container != nil {
		s.containerDisks++
	}
	for _, probe := range []object.Probe{spec.LivenessProbe, spec.ReadinessProbe} {
		if probe.Exec != nil {
			s.execProbes++
		}
	}
}

func (s *Shape) addDevices(gpus, hostDevices []object.HostDevice) {
	for _, device := range slices.Concat(gpus, hostDevices) {
		s.vfio = true
		if device.DeviceName != "" && len(s.devices) < maxDevices {
			s.devices = append(s.devices, device.DeviceName)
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
			s.hookSidecars = int32(len(sidecars))
		}
	}
}

// ShapeOfInstancetype is the part of a shape that an instancetype gives.
func ShapeOfInstancetype(instancetype *object.InstancetypeSpec) Shape {
	s := Shape{
		vCPUs:           count(instancetype.CPU.Guest),
		dedicated:       instancetype.CPU.DedicatedCPUPlacement,
		isolateEmulator: instancetype.CPU.IsolateEmulatorThread,
		ioThreads:       count(instancetype.IOThreads.SupplementalPoolThreadCount),
		encrypted:       instancetype.LaunchSecurity.Encrypted(),
		guest:           instancetype.Memory.Guest.OrZero(),
		hugepageSize:    instancetype.Memory.Hugepages.PageSize,
	}
	if percent := instancetype.Memory.OvercommitPercent; percent > 0 && percent <= 100 {
		// KubeVirt works this out in single precision.
		share := 1 - float32(percent)/100
		s.requests.memory = int64(float32(s.guest) * share)
	}
	s.addDevices(instancetype.GPUs, instancetype.HostDevices)
	s.addAnnotations(instancetype.Annotations)
	return s
}

// With returns the shape after KubeVirt has applied an instancetype's.
func (s Shape) With(instancetype Shape) Shape {
	s.vCPUs, s.guest = instancetype.vCPUs, instancetype.guest
	s.requests.memory = cmp.Or(instancetype.requests.memory, s.requests.memory)
	s.hugepageSize = cmp.Or(instancetype.hugepageSize, s.hugepageSize)
	s.ioThreads = max(s.ioThreads, instancetype.ioThreads)
	s.hookSidecars = max(s.hookSidecars, instancetype.hookSidecars)
	s.devices = slices.Concat(s.devices, instancetype.devices)
	s.dedicated = s.dedicated || instancetype.dedicated
	s.isolateEmulator = s.isolateEmulator || instancetype.isolateEmulator
	s.evenParity = s.evenParity || instancetype.evenParity
	s.encrypted = s.encrypted || instancetype.encrypted
	s.vfio = s.vfio || instancetype.vfio
	return s
}

func count(n int64) int64 { return min(max(n, 0), maxCount) }

func isFalse(flag *bool) bool { return flag != nil && !*flag }
