package object

// KubeVirt is the custom resource that configures KubeVirt.
type KubeVirt struct {
	Meta `json:"metadata"`
	Spec struct {
		Configuration KubeVirtConfiguration `json:"configuration"`
	} `json:"spec"`
	Status struct {
		ObservedVersion     string `json:"observedKubeVirtVersion"`
		TargetVersion       string `json:"targetKubeVirtVersion"`
		DefaultArchitecture string `json:"defaultArchitecture"`
	} `json:"status"`
}

// Kind implements Object.
func (*KubeVirt) Kind() Kind { return KindKubeVirt }

// KubeVirtConfiguration holds the options that change a launcher pod's size.
type KubeVirtConfiguration struct {
	OverheadRatio        string   `json:"additionalGuestMemoryOverheadRatio"`
	CPURequest           Quantity `json:"cpuRequest"`
	AutoCPULimitSelector *struct {
		MatchLabels      map[string]string `json:"matchLabels"`
		MatchExpressions []NodeRequirement `json:"matchExpressions"`
	} `json:"autoCPULimitNamespaceLabelSelector"`
	Developer struct {
		CPUAllocationRatio int64    `json:"cpuAllocationRatio"`
		MemoryOvercommit   int64    `json:"memoryOvercommit"`
		FeatureGates       []string `json:"featureGates"`
	} `json:"developerConfiguration"`
	SupportContainers []struct {
		Type      string       `json:"type"`
		Resources Requirements `json:"resources"`
	} `json:"supportContainerResources"`
	VirtualMachineOptions struct {
		DisableSerialConsoleLog *struct{} `json:"disableSerialConsoleLog"`
	} `json:"virtualMachineOptions"`
	Migrations struct {
		Network string `json:"network"`
	} `json:"migrations"`
}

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
		DedicatedCPUPlacement bool  `json:"dedicatedCPUPlacement"`
		IsolateEmulatorThread bool  `json:"isolateEmulatorThread"`
	} `json:"cpu"`
	Memory struct {
		Memory
		OvercommitPercent int64 `json:"overcommitPercent"`
	} `json:"memory"`
	IOThreads      IOThreads         `json:"ioThreads"`
	LaunchSecurity LaunchSecurity    `json:"launchSecurity"`
	GPUs           []HostDevice      `json:"gpus"`
	HostDevices    []HostDevice      `json:"hostDevices"`
	NodeSelector   map[string]string `json:"nodeSelector"`
	Annotations    map[string]string `json:"annotations"`
}
