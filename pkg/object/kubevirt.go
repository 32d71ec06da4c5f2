package object

import (
	"encoding/json"
	"fmt"
)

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

// KubeVirtConfiguration holds the options that change a VM's pods, or whether it can migrate.
type KubeVirtConfiguration struct {
	OverheadRatio        string   `json:"additionalGuestMemoryOverheadRatio"`
	CPURequest           Quantity `json:"cpuRequest"`
	AutoCPULimitSelector *struct {
		MatchLabels      map[string]string `json:"matchLabels"`
		MatchExpressions []NodeRequirement `json:"matchExpressions"`
	} `json:"autoCPULimitNamespaceLabelSelector"`
	DefaultRuntimeClass string `json:"defaultRuntimeClass"`
	StateStorageClass   string `json:"vmStateStorageClass"`
	RolloutStrategy     string `json:"vmRolloutStrategy"`
	Network             struct {
		DefaultInterface string                   `json:"defaultNetworkInterface"`
		Bindings         map[string]BindingPlugin `json:"binding"`
	} `json:"network"`
	Developer struct {
		UseEmulation       bool     `json:"useEmulation"`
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

// BindingPlugin connects interfaces in a way that KubeVirt has not built in.
type BindingPlugin struct {
	SidecarImage    string       `json:"sidecarImage"`
	ComputeOverhead Requirements `json:"computeResourceOverhead"`
	// Migration is set if the plugin supports live migration.
	Migration *struct{} `json:"migration"`
}

// NetworkDefinition is a Multus NetworkAttachmentDefinition.
type NetworkDefinition struct {
	Meta `json:"metadata"`
	Spec struct {
		Config string `json:"config"`
	} `json:"spec"`
}

// Kind implements Object.
func (*NetworkDefinition) Kind() Kind { return KindNetwork }

// Resource names the device, such as an SR-IOV function, that each attachment takes. Most networks have none.
func (n *NetworkDefinition) Resource() string {
	return n.Annotations["k8s.v1.cni.cncf.io/resourceName"]
}

// Segment is the same for definitions that put a card on one VLAN of one bridge, as Harvester's VLAN networks in
// several namespaces can. It is empty for any other type of network.
func (n *NetworkDefinition) Segment() string {
	var config struct {
		Type, Bridge string
		VLAN         int
		VLANTrunk    []struct{}
	}
	// CNI plugins read their configuration with this decoder.
	if json.Unmarshal([]byte(n.Spec.Config), &config) != nil || config.Type != "bridge" || config.Bridge == "" || len(config.VLANTrunk) > 0 {
		return ""
	}
	return fmt.Sprintf("%s/%d", config.Bridge, config.VLAN)
}
