package object

import "github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"

// Instancetype is a namespaced VirtualMachineInstancetype.
type Instancetype struct {
	Meta `json:"metadata"`
	Spec InstancetypeSpec `json:"spec"`
}

// Kind implements Object.
func (*Instancetype) Kind() Kind { return KindInstancetype }

// ClusterInstancetype is a VirtualMachineClusterInstancetype.
type ClusterInstancetype struct {
	Meta `json:"metadata"`
	Spec InstancetypeSpec `json:"spec"`
}

// Kind implements Object.
func (*ClusterInstancetype) Kind() Kind { return KindClusterInstancetype }

// InstancetypeSpec is the hardware that an instancetype gives a VM.
type InstancetypeSpec struct {
	CPU struct {
		Guest                 int64 `json:"guest"`
		MaxSockets            int64 `json:"maxSockets"`
		DedicatedCPUPlacement bool  `json:"dedicatedCPUPlacement"`
		IsolateEmulatorThread bool  `json:"isolateEmulatorThread"`
	} `json:"cpu"`
	Memory struct {
		Memory
		OvercommitPercent int64 `json:"overcommitPercent"`
	} `json:"memory"`
	IOThreads       IOThreads         `json:"ioThreads"`
	IOThreadsPolicy string            `json:"ioThreadsPolicy"`
	LaunchSecurity  LaunchSecurity    `json:"launchSecurity"`
	GPUs            []HostDevice      `json:"gpus"`
	HostDevices     []HostDevice      `json:"hostDevices"`
	NodeSelector    map[string]string `json:"nodeSelector"`
	Annotations     map[string]string `json:"annotations"`
}

// Preference is a namespaced VirtualMachinePreference.
type Preference struct {
	Meta `json:"metadata"`
	Spec PreferenceSpec `json:"spec"`
}

// Kind implements Object.
func (*Preference) Kind() Kind { return KindPreference }

// ClusterPreference is a VirtualMachineClusterPreference.
type ClusterPreference struct {
	Meta `json:"metadata"`
	Spec PreferenceSpec `json:"spec"`
}

// Kind implements Object.
func (*ClusterPreference) Kind() Kind { return KindClusterPreference }

// PreferenceSpec holds values for the fields that a VM leaves unset.
type PreferenceSpec struct {
	CPU struct {
		Topology string `json:"preferredCPUTopology"`
		Spread   struct {
			Across string `json:"across"`
			Ratio  int64  `json:"ratio"`
		} `json:"spreadOptions"`
	} `json:"cpu"`
	SpreadRatio int64 `json:"preferSpreadSocketToCoreRatio"`
	Devices     struct {
		Graphics       *bool  `json:"preferredAutoattachGraphicsDevice"`
		SerialConsole  *bool  `json:"preferredAutoattachSerialConsole"`
		PodInterface   *bool  `json:"preferredAutoattachPodInterface"`
		InterfaceModel string `json:"preferredInterfaceModel"`
		TPM            *TPM   `json:"preferredTPM"`
	} `json:"devices"`
	Firmware struct {
		UseBIOS bool `json:"preferredUseBios"`
		EFI     *EFI `json:"preferredEfi"`
		// KubeVirt has deprecated these two, and still obeys them.
		UseEFI        bool  `json:"preferredUseEfi"`
		UseSecureBoot *bool `json:"preferredUseSecureBoot"`
	} `json:"firmware"`
	Architecture string            `json:"preferredArchitecture"`
	Annotations  map[string]string `json:"annotations"`
}

// Revision is a ControllerRevision. In one, KubeVirt keeps a VM's instancetype or preference as the VM first found it.
type Revision struct {
	Meta `json:"metadata"`
	Data RevisionData `json:"data"`
}

// Kind implements Object.
func (*Revision) Kind() Kind { return KindRevision }

// CopyOf is the name of the instancetype or preference that was copied. A restored revision does not say.
func (r *Revision) CopyOf() string { return r.Labels["instancetype.kubevirt.io/object-name"] }

// RevisionData is empty for the revisions of other objects.
type RevisionData struct {
	Instancetype *InstancetypeSpec `json:"-"`
	Preference   *PreferenceSpec   `json:"-"`
}

// UnmarshalJSON goes by the kind, since any controller may keep any JSON here.
func (d *RevisionData) UnmarshalJSON(data []byte) error {
	var header struct {
		Kind Kind `json:"kind"`
	}
	// What has no such header is not KubeVirt's.
	_ = kubejson.Unmarshal(data, &header)
	switch header.Kind {
	case KindInstancetype, KindClusterInstancetype:
		var copied Instancetype
		d.Instancetype = &copied.Spec
		return kubejson.Unmarshal(data, &copied)
	case KindPreference, KindClusterPreference:
		var copied Preference
		d.Preference = &copied.Spec
		return kubejson.Unmarshal(data, &copied)
	}
	return nil
}
