package launcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Instancetype is the part of a shape that an instancetype gives.
type Instancetype struct{ shape Shape }

// NewInstancetype reads a spec once, for all the VMs that use it.
func NewInstancetype(spec *object.InstancetypeSpec) *Instancetype {
	s := Shape{
		sockets:         count[int32](spec.CPU.Guest),
		dedicated:       spec.CPU.DedicatedCPUPlacement,
		isolateEmulator: spec.CPU.IsolateEmulatorThread,
		ioThreads:       count[int32](spec.IOThreads.SupplementalPoolThreadCount),
		threadPool:      spec.IOThreadsPolicy == threadPoolPolicy,
		encrypted:       spec.LaunchSecurity.Encrypted(),
		guest:           spec.Memory.Guest.OrZero(),
		hugepageSize:    spec.Memory.Hugepages.PageSize,
	}
	if percent := spec.Memory.OvercommitPercent; percent > 0 && percent <= 100 {
		// KubeVirt works this out in single precision.
		share := 1 - float32(percent)/100
		s.requests[Memory] = int64(float32(s.guest) * share)
	}
	s.addDevices(spec.GPUs, spec.HostDevices)
	s.addAnnotations(spec.Annotations)
	return &Instancetype{s}
}

// Preference is the part of a shape that a preference fills in.
type Preference struct {
	shape Shape
	// perSocket is how many of an instancetype's vCPUs make a socket; 0 means all of them.
	perSocket int32
}

// NewPreference reads a spec once, for all the VMs that use it.
func NewPreference(spec *object.PreferenceSpec) *Preference {
	devices := &spec.Devices
	p := &Preference{perSocket: 1, shape: Shape{
		graphics: choiceOf(devices.Graphics), console: choiceOf(devices.SerialConsole), podInterface: choiceOf(devices.PodInterface),
		otherModel: devices.InterfaceModel != "" && devices.InterfaceModel != "virtio",
		arch:       architectures[spec.Architecture],
	}}
	p.shape.addState(devices.TPM, spec.Firmware.UseBIOS, spec.Firmware.EFI)
	p.shape.addAnnotations(spec.Annotations)

	ratio := cmp.Or(count[int32](spec.CPU.Spread.Ratio), count[int32](spec.SpreadRatio), 2)
	// The older spellings are preferCores and so on.
	switch topology, across := strings.ToLower(strings.TrimPrefix(spec.CPU.Topology, "prefer")), spec.CPU.Spread.Across; {
	case topology == "cores", topology == "threads", topology == "spread" && across == "CoresThreads":
		p.perSocket = 0
	case topology == "spread" && across == "SocketsCoresThreads":
		p.perSocket = 2 * ratio
	case topology == "spread":
		p.perSocket = ratio
	}
	return p
}

// With returns the shape after KubeVirt has applied an instancetype and a preference. Either may be nil.
func (s Shape) With(instancetype *Instancetype, preference *Preference) Shape {
	if instancetype != nil {
		s.size(&instancetype.shape)
		if preference != nil && s.sockets > 1 {
			s.perSocket = cmp.Or(preference.perSocket, s.sockets)
			s.sockets = max(s.sockets/s.perSocket, 1)
		}
	}
	if preference != nil {
		s.prefer(&preference.shape)
	}
	return s
}

func (s *Shape) size(by *Shape) {
	s.sockets, s.perSocket, s.guest = by.sockets, 1, by.guest
	s.requests[Memory] = cmp.Or(by.requests[Memory], s.requests[Memory])
	s.hugepageSize = cmp.Or(by.hugepageSize, s.hugepageSize)
	s.ioThreads = max(s.ioThreads, by.ioThreads)
	s.hookSidecars = max(s.hookSidecars, by.hookSidecars)
	s.extended = slices.Concat(s.extended, by.extended)
	s.threadPool = s.threadPool || by.threadPool
	s.dedicated = s.dedicated || by.dedicated
	s.isolateEmulator = s.isolateEmulator || by.isolateEmulator
	s.evenParity = s.evenParity || by.evenParity
	s.encrypted = s.encrypted || by.encrypted
	s.vfio = s.vfio || by.vfio
}

func (s *Shape) prefer(p *Shape) {
	s.graphics, s.console, s.podInterface = cmp.Or(s.graphics, p.graphics), cmp.Or(s.console, p.console), cmp.Or(s.podInterface, p.podInterface)
	s.tpm, s.persistentTPM = cmp.Or(s.tpm, p.tpm), cmp.Or(s.persistentTPM, p.persistentTPM)
	s.persistentEFI = cmp.Or(s.persistentEFI, p.persistentEFI)
	s.arch, s.hookSidecars = cmp.Or(s.arch, p.arch), cmp.Or(s.hookSidecars, p.hookSidecars)
	s.otherModel, s.evenParity = p.otherModel, s.evenParity || p.evenParity
}
