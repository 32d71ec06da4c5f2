package terraform

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/vmbuilder"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const imageType = "harvester_image"

// converters make the manifest that the provider sends for a resource's values.
var converters = map[string]func(jsontext.Value) ([]byte, error){
	"harvester_virtualmachine": convert((*vmValues).manifest),
	"harvester_volume":         convert((*volumeValues).manifest),
	imageType:                  convert((*imageValues).manifest),
}

func convert[T any](manifest func(*T) ([]byte, error)) func(jsontext.Value) ([]byte, error) {
	return func(data jsontext.Value) ([]byte, error) {
		var values T
		if err := json.Unmarshal(data, &values); err != nil {
			return nil, err
		}
		return manifest(&values)
	}
}

type common struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Description string            `json:"description"`
	Tags        map[string]string `json:"tags"`
	Labels      map[string]string `json:"labels"`
}

func (c *common) metadata() vmbuilder.Metadata {
	const tagPrefix = "tag.harvesterhci.io/"
	m := vmbuilder.Metadata{Namespace: cmp.Or(c.Namespace, "default"), Name: c.Name, Labels: map[string]string{}, Annotations: map[string]string{}}
	for key, value := range c.Labels {
		if !strings.HasPrefix(key, tagPrefix) && !strings.HasPrefix(key, "harvesterhci.io/") {
			m.Labels[key] = value
		}
	}
	for key, value := range c.Tags {
		m.Labels[tagPrefix+key] = value
	}
	if c.Description != "" {
		m.Annotations["field.cattle.io/description"] = c.Description
	}
	return m
}

type storage struct {
	Size       string `json:"size"`
	Image      string `json:"image"`
	Class      string `json:"storage_class_name"`
	VolumeMode string `json:"volume_mode"`
	AccessMode string `json:"access_mode"`
}

func (s storage) disk(claim string) vmbuilder.Disk {
	return vmbuilder.Disk{Claim: claim, Size: s.Size, Image: s.Image, Class: s.Class, VolumeMode: s.VolumeMode, AccessMode: s.AccessMode}
}

type vmValues struct {
	common
	CPU            jsontext.Value      `json:"cpu"`
	CPUModel       string              `json:"cpu_model"`
	Memory         string              `json:"memory"`
	ReservedMemory string              `json:"reserved_memory"`
	Requests       []map[string]string `json:"requests"`
	RunStrategy    string              `json:"run_strategy"`
	Start          bool                `json:"start"`
	MachineType    string              `json:"machine_type"`
	Hostname       string              `json:"hostname"`
	EFI            bool                `json:"efi"`
	SecureBoot     bool                `json:"secure_boot"`
	Pinning        bool                `json:"cpu_pinning"`
	Isolate        bool                `json:"isolate_emulator_thread"`
	NodeSelector   map[string]string   `json:"node_selector"`
	TPM            []struct{}          `json:"tpm"`
	Devices        []struct {
		Name string `json:"device_name"`
	} `json:"host_device"`
	Disks []struct {
		storage
		Name      string `json:"name"`
		Type      string `json:"type"`
		Bus       string `json:"bus"`
		BootOrder uint   `json:"boot_order"`
		Hotplug   bool   `json:"hot_plug"`
		Existing  string `json:"existing_volume_name"`
		Container string `json:"container_image_name"`
		Claim     string `json:"volume_name"`
	} `json:"disk"`
	Interfaces []struct {
		Name    string `json:"name"`
		Model   string `json:"model"`
		MAC     string `json:"mac_address"`
		Type    string `json:"type"`
		Network string `json:"network_name"`
	} `json:"network_interface"`
	CloudInit []struct {
		Type     string `json:"type"`
		UserData string `json:"user_data"`
		Base64   string `json:"user_data_base64"`
	} `json:"cloudinit"`
}

func (v *vmValues) manifest() ([]byte, error) {
	meta := v.metadata()
	vm := vmbuilder.VM{
		Creator: "terraform-provider-harvester", Namespace: meta.Namespace, Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations,
		CPUs: or(v.CPU, "1"), CPUModel: v.CPUModel, Memory: v.Memory, ReservedMemory: v.ReservedMemory, RunStrategy: cmp.Or(v.RunStrategy, "Halted"),
		MachineType: v.MachineType, Hostname: v.Hostname, EFI: v.EFI, SecureBoot: v.SecureBoot, TPM: len(v.TPM) > 0,
		Pinned: v.Pinning, IsolateEmulator: v.Isolate,
	}
	// The provider overlooks start = false.
	if v.Start {
		vm.RunStrategy = "RerunOnFailure"
	}
	if len(v.NodeSelector) > 0 {
		vm.NodeSelector = v.NodeSelector
	}
	for _, requests := range v.Requests {
		for resource, amount := range requests {
			if vm.Requests == nil && amount != "" {
				vm.Requests = map[string]string{}
			}
			if amount != "" {
				vm.Requests[resource] = amount
			}
		}
	}
	for _, d := range v.Disks {
		// The provider reads back the disk that it added itself.
		if d.Name == "cloudinitdisk" && len(v.CloudInit) > 0 {
			continue
		}
		disk := d.disk(d.Claim)
		disk.Name, disk.Bus, disk.CDROM, disk.Hotplug, disk.BootOrder = d.Name, d.Bus, d.Type == "cd-rom", d.Hotplug, d.BootOrder
		disk.Existing, disk.ContainerImage = d.Existing, d.Container
		vm.Disks = append(vm.Disks, disk)
	}
	for _, nic := range v.Interfaces {
		vm.Interfaces = append(vm.Interfaces, vmbuilder.Interface(nic))
	}
	for _, device := range v.Devices {
		vm.Devices = append(vm.Devices, device.Name)
	}
	for _, init := range v.CloudInit {
		vm.CloudInit = &vmbuilder.CloudInit{ConfigDrive: init.Type == "configDrive", UserData: init.UserData, UserDataBase64: init.Base64}
	}
	return vm.JSON()
}

type volumeValues struct {
	common
	storage
}

func (v *volumeValues) manifest() ([]byte, error) {
	meta := v.metadata()
	disk := v.disk(meta.Name)
	if disk.Image = vmbuilder.Qualify(meta.Namespace, v.Image); disk.Image != "" {
		// For a volume the provider does not ask the image, as it does for a VM's disk.
		meta.Annotations[object.AnnotationImageID] = disk.Image
		disk.Class = cmp.Or(disk.Class, "longhorn-"+disk.Image[strings.LastIndex(disk.Image, "/")+1:])
	}
	claim := disk.PVC()
	claim.APIVersion, claim.Kind, claim.Metadata = "v1", string(object.KindPVC), meta
	return json.Marshal(claim, json.OmitZeroStructFields(true), json.Deterministic(true))
}

type imageValues struct {
	common
	Backend     string `json:"backend"`
	DisplayName string `json:"display_name"`
	SourceType  string `json:"source_type"`
	URL         string `json:"url"`
	Checksum    string `json:"checksum"`
	Class       string `json:"storage_class_name"`
}

func (v *imageValues) manifest() ([]byte, error) {
	type spec struct {
		Backend     string `json:"backend"`
		DisplayName string `json:"displayName"`
		SourceType  string `json:"sourceType"`
		URL         string `json:"url"`
		Checksum    string `json:"checksum"`
	}
	meta := v.metadata()
	if v.Class != "" {
		meta.Annotations[object.AnnotationImageClass] = v.Class
	}
	return json.Marshal(struct {
		APIVersion string             `json:"apiVersion"`
		Kind       object.Kind        `json:"kind"`
		Metadata   vmbuilder.Metadata `json:"metadata"`
		Spec       spec               `json:"spec"`
	}{"harvesterhci.io/v1beta1", object.KindImage, meta, spec{v.Backend, v.DisplayName, v.SourceType, v.URL, v.Checksum}}, json.OmitZeroStructFields(true), json.Deterministic(true))
}
