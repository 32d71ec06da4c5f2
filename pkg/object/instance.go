package object

// KubeVirt's and Multus' annotations on a VMI, which a VM gives in its template.
const (
	AnnotationHookSidecars    = "hooks.kubevirt.io/hookSidecars"
	AnnotationEvenParity      = "alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity"
	AnnotationBridgeMigration = "kubevirt.io/allow-pod-bridge-network-live-migration"
	AnnotationNetworks        = "k8s.v1.cni.cncf.io/networks"
	AnnotationDefaultNetwork  = "v1.multus-cni.io/default-network"
)

// InstanceSpec is the spec of a VMI, or of a VM's template.
type InstanceSpec struct {
	Scheduling
	TerminationGracePeriodSeconds *int64    `json:"terminationGracePeriodSeconds"`
	Architecture                  string    `json:"architecture"`
	Domain                        Domain    `json:"domain"`
	Volumes                       []Volume  `json:"volumes"`
	Networks                      []Network `json:"networks"`
	LivenessProbe                 Probe     `json:"livenessProbe"`
	ReadinessProbe                Probe     `json:"readinessProbe"`
}

// Probe is a liveness or readiness probe.
type Probe struct {
	Exec *struct{} `json:"exec"`
}

// Domain is a guest's virtual hardware.
type Domain struct {
	Resources struct {
		Requirements
		OvercommitGuestOverhead bool `json:"overcommitGuestOverhead"`
	} `json:"resources"`
	CPU struct {
		Cores                 int64 `json:"cores"`
		Sockets               int64 `json:"sockets"`
		Threads               int64 `json:"threads"`
		MaxSockets            int64 `json:"maxSockets"`
		DedicatedCPUPlacement bool  `json:"dedicatedCpuPlacement"`
		IsolateEmulatorThread bool  `json:"isolateEmulatorThread"`
	} `json:"cpu"`
	Memory          *Memory        `json:"memory"`
	IOThreads       IOThreads      `json:"ioThreads"`
	IOThreadsPolicy string         `json:"ioThreadsPolicy"`
	LaunchSecurity  LaunchSecurity `json:"launchSecurity"`
	Features        struct {
		HypervPassthrough *struct {
			Enabled *bool `json:"enabled"`
		} `json:"hypervPassthrough"`
	} `json:"features"`
	Firmware struct {
		KernelBoot struct {
			Container *ContainerImage `json:"container"`
		} `json:"kernelBoot"`
		Bootloader struct {
			BIOS *struct{} `json:"bios"`
			EFI  *EFI      `json:"efi"`
		} `json:"bootloader"`
	} `json:"firmware"`
	Devices Devices `json:"devices"`
}

// ContainerImage names an image in a registry that holds a disk or a kernel.
type ContainerImage struct {
	Image string `json:"image"`
}

// Memory is a guest's memory.
type Memory struct {
	Guest     Quantity `json:"guest"`
	MaxGuest  Quantity `json:"maxGuest"`
	Hugepages struct {
		PageSize string `json:"pageSize"`
	} `json:"hugepages"`
	ReservedOverhead struct {
		AddedOverhead Quantity `json:"addedOverhead"`
	} `json:"reservedOverhead"`
}

// GuestMemory is Memory, or its zero value if there is none.
func (d *Domain) GuestMemory() Memory {
	if d.Memory == nil {
		return Memory{}
	}
	return *d.Memory
}

// IOThreads sizes the pool of supplemental IO threads.
type IOThreads struct {
	SupplementalPoolThreadCount int64 `json:"supplementalPoolThreadCount"`
}

// LaunchSecurity asks for encrypted guest memory.
type LaunchSecurity struct {
	SEV *struct{} `json:"sev"`
	SNP *struct{} `json:"snp"`
}

// Encrypted reports whether any form of SEV is on.
func (s LaunchSecurity) Encrypted() bool { return s.SEV != nil || s.SNP != nil }

// Devices are a guest's devices.
type Devices struct {
	Disks       []DiskDevice `json:"disks"`
	Filesystems []struct {
		Name string `json:"name"`
	} `json:"filesystems"`
	Interfaces               []Interface  `json:"interfaces"`
	GPUs                     []HostDevice `json:"gpus"`
	HostDevices              []HostDevice `json:"hostDevices"`
	TPM                      *TPM         `json:"tpm"`
	AutoattachPodInterface   *bool        `json:"autoattachPodInterface"`
	AutoattachVSOCK          bool         `json:"autoattachVSOCK"`
	AutoattachGraphicsDevice *bool        `json:"autoattachGraphicsDevice"`
	AutoattachSerialConsole  *bool        `json:"autoattachSerialConsole"`
	LogSerialConsole         *bool        `json:"logSerialConsole"`
	DownwardMetrics          *struct{}    `json:"downwardMetrics"`
}

// Interface is a network card, on the Network of the same name.
type Interface struct {
	Name    string    `json:"name"`
	Model   string    `json:"model"`
	Bridge  *struct{} `json:"bridge"`
	SRIOV   *struct{} `json:"sriov"`
	Passt   *struct{} `json:"passtBinding"`
	Binding struct {
		Name string `json:"name"`
	} `json:"binding"`
	MACAddress string `json:"macAddress"`
	// State is "absent" for a card that has been unplugged.
	State string `json:"state"`
}

// TPM is a virtual trusted platform module.
type TPM struct {
	Enabled    *bool `json:"enabled"`
	Persistent bool  `json:"persistent"`
}

// EFI is a guest's UEFI firmware.
type EFI struct {
	SecureBoot *bool `json:"secureBoot"`
	Persistent bool  `json:"persistent"`
}

// HostDevice is a GPU or another device of the node.
type HostDevice struct {
	DeviceName string `json:"deviceName"`
}

// DiskDevice presents the volume of the same name to the guest.
type DiskDevice struct {
	Name      string      `json:"name"`
	Disk      *DiskTarget `json:"disk"`
	LUN       *DiskTarget `json:"lun"`
	CDROM     *DiskTarget `json:"cdrom"`
	Shareable bool        `json:"shareable"`
	// ErrorPolicy is what the hypervisor does when a read or a write fails.
	ErrorPolicy string `json:"errorPolicy"`
}

// DiskTarget is a disk, a LUN or a CD-ROM drive.
type DiskTarget struct {
	ReadOnly *bool `json:"readonly"`
	// Reservation lets the guest take a SCSI reservation on a LUN.
	Reservation bool `json:"reservation"`
}

// ReservesLUN reports whether the guest may take a SCSI reservation on the disk.
func (d DiskDevice) ReservesLUN() bool { return d.LUN != nil && d.LUN.Reservation }

// Volume is a source of data for a disk or a filesystem.
type Volume struct {
	VolumeSource
	Name      string `json:"name"`
	Ephemeral struct {
		PersistentVolumeClaim *ClaimSource `json:"persistentVolumeClaim"`
	} `json:"ephemeral"`
	MemoryDump *ClaimSource `json:"memoryDump"`
	HostDisk   *struct {
		Path     string   `json:"path"`
		Shared   bool     `json:"shared"`
		Capacity Quantity `json:"capacity"`
	} `json:"hostDisk"`
	EmptyDisk *struct {
		Capacity Quantity `json:"capacity"`
	} `json:"emptyDisk"`
	ContainerDisk        *ContainerImage `json:"containerDisk"`
	DownwardMetrics      *struct{}       `json:"downwardMetrics"`
	CloudInitNoCloud     *CloudInit      `json:"cloudInitNoCloud"`
	CloudInitConfigDrive *CloudInit      `json:"cloudInitConfigDrive"`
}

// VolumeSource holds the sources that can also be hotplugged.
type VolumeSource struct {
	PersistentVolumeClaim *ClaimSource `json:"persistentVolumeClaim"`
	DataVolume            *struct {
		Name         string `json:"name"`
		Hotpluggable bool   `json:"hotpluggable"`
	} `json:"dataVolume"`
}

// ClaimSource names a PVC.
type ClaimSource struct {
	ClaimName    string `json:"claimName"`
	ReadOnly     bool   `json:"readOnly"`
	Hotpluggable bool   `json:"hotpluggable"`
}

// CloudInit is inline cloud-init data.
type CloudInit struct {
	UserData       string `json:"userData"`
	UserDataBase64 string `json:"userDataBase64"`
}

// Network connects an interface to a Multus network, or else to the pod network.
type Network struct {
	Name   string `json:"name"`
	Multus *struct {
		NetworkName string `json:"networkName"`
		Default     bool   `json:"default"`
	} `json:"multus"`
}
