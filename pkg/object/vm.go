package object

// VM is a KubeVirt VirtualMachine.
type VM struct {
	Meta `json:"metadata"`
	Spec struct {
		Running               *bool                `json:"running"`
		RunStrategy           string               `json:"runStrategy"`
		UpdateVolumesStrategy string               `json:"updateVolumesStrategy"`
		Instancetype          *Matcher             `json:"instancetype"`
		Preference            *Matcher             `json:"preference"`
		Template              *InstanceTemplate    `json:"template"`
		DataVolumeTemplates   []DataVolumeTemplate `json:"dataVolumeTemplates"`
	} `json:"spec"`
	Status struct {
		Created             bool          `json:"created"`
		PrintableStatus     string        `json:"printableStatus"`
		RunStrategy         string        `json:"runStrategy"`
		RestoreInProgress   string        `json:"restoreInProgress"`
		Instancetype        MatcherStatus `json:"instancetypeRef"`
		Preference          MatcherStatus `json:"preferenceRef"`
		StateChangeRequests []struct {
			Action string `json:"action"`
		} `json:"stateChangeRequests"`
		VolumeRequests    []VolumeRequest `json:"volumeRequests"`
		MemoryDumpRequest *struct {
			ClaimName string `json:"claimName"`
			Remove    bool   `json:"remove"`
			Phase     string `json:"phase"`
		} `json:"memoryDumpRequest"`
	} `json:"status"`
}

// Kind implements Object.
func (*VM) Kind() Kind { return KindVM }

// Matcher names an instancetype or a preference.
type Matcher struct {
	Name         string `json:"name"`
	Kind         string `json:"kind"`
	RevisionName string `json:"revisionName"`
}

// MatcherStatus names the revision that KubeVirt made for a Matcher. Before 1.5 it wrote that into the Matcher.
type MatcherStatus struct {
	Revision struct {
		Name string `json:"name"`
	} `json:"controllerRevisionRef"`
}

// Condition is one of the status conditions of a VM or a VMI.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// InstanceTemplate is what a VM's instances are made from.
type InstanceTemplate struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec *InstanceSpec `json:"spec"`
}

// VolumeRequest is a queued hotplug or hot-unplug.
type VolumeRequest struct {
	Add *struct {
		Name         string       `json:"name"`
		Disk         DiskDevice   `json:"disk"`
		VolumeSource VolumeSource `json:"volumeSource"`
	} `json:"addVolumeOptions"`
	Remove *struct {
		Name string `json:"name"`
	} `json:"removeVolumeOptions"`
}

// VMI is a KubeVirt VirtualMachineInstance.
type VMI struct {
	Meta   `json:"metadata"`
	Spec   *InstanceSpec `json:"spec"`
	Status struct {
		Phase      string      `json:"phase"`
		NodeName   string      `json:"nodeName"`
		Conditions []Condition `json:"conditions"`
		Memory     struct {
			GuestAtBoot  Quantity `json:"guestAtBoot"`
			GuestCurrent Quantity `json:"guestCurrent"`
		} `json:"memory"`
		Interfaces []struct {
			Name string `json:"name"`
			MAC  string `json:"mac"`
		} `json:"interfaces"`
		VolumeStatus []struct {
			Claim         ClaimSource `json:"persistentVolumeClaimInfo"`
			HotplugVolume *struct{}   `json:"hotplugVolume"`
		} `json:"volumeStatus"`
		MigratedVolumes []struct {
			Source ClaimSource `json:"sourcePVCInfo"`
		} `json:"migratedVolumes"`
	} `json:"status"`
}

// Kind implements Object.
func (*VMI) Kind() Kind { return KindVMI }
