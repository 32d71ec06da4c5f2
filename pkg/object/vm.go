package object

// VM is a KubeVirt VirtualMachine.
type VM struct {
	Meta `json:"metadata"`
	Spec struct {
		Running             *bool                `json:"running"`
		RunStrategy         string               `json:"runStrategy"`
		Instancetype        *Matcher             `json:"instancetype"`
		Preference          *Matcher             `json:"preference"`
		Template            *InstanceTemplate    `json:"template"`
		DataVolumeTemplates []DataVolumeTemplate `json:"dataVolumeTemplates"`
	} `json:"spec"`
	Status struct {
		Created             bool   `json:"created"`
		PrintableStatus     string `json:"printableStatus"`
		RunStrategy         string `json:"runStrategy"`
		StateChangeRequests []struct {
			Action string `json:"action"`
		} `json:"stateChangeRequests"`
		VolumeRequests    []VolumeRequest `json:"volumeRequests"`
		MemoryDumpRequest *struct {
			ClaimName string `json:"claimName"`
			Remove    bool   `json:"remove"`
		} `json:"memoryDumpRequest"`
	} `json:"status"`
}

// Kind implements Object.
func (*VM) Kind() Kind { return KindVM }

// Matcher names an instancetype or a preference.
type Matcher struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// InstanceTemplate is what a VM's instances are made from.
type InstanceTemplate struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec *InstanceSpec `json:"spec"`
}

// DataVolumeTemplate makes CDI create a claim of the same name.
type DataVolumeTemplate struct {
	Meta `json:"metadata"`
	Spec struct {
		PVC     *ClaimSpec `json:"pvc"`
		Storage *ClaimSpec `json:"storage"`
		Source  struct {
			PVC *struct {
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
			} `json:"pvc"`
		} `json:"source"`
	} `json:"spec"`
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
		Phase        string `json:"phase"`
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
