package holder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/vmbuilder"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// driverConfig has the flags of Rancher's node driver for Harvester. Numbers are text there, and the lists are JSON in text.
type driverConfig struct {
	Namespace       string          `json:"vmNamespace"`
	CPUs            object.Quantity `json:"cpuCount"`
	CPUModel        string          `json:"cpuModel"`
	MemoryGi        object.Quantity `json:"memorySize"`
	ReservedMi      object.Quantity `json:"reservedMemorySize"`
	Disks           string          `json:"diskInfo"`
	Networks        string          `json:"networkInfo"`
	GPUs            string          `json:"vgpuInfo"`
	Pinning         bool            `json:"cpuPinning"`
	IsolateEmulator bool            `json:"isolateEmulatorThread"`
	EFI             bool            `json:"enableEfi"`
	SecureBoot      bool            `json:"enableSecureBoot"`
	TPM             bool            `json:"enableTpm"`
	// These count where there is no list.
	Image   string          `json:"imageName"`
	DiskGi  object.Quantity `json:"diskSize"`
	Network string          `json:"networkName"`
}

type driverLists struct {
	Disks []struct {
		ImageName, StorageClassName, Bus, Type string
		Size                                   object.Quantity
		BootOrder                              uint
		HotPlugAble                            bool
	}
	Interfaces   []struct{ NetworkName, MACAddress, Model, Type string }
	VGPURequests []struct{ DeviceName string }
}

func (h *holder) nodeDriverConfig() {
	if h.fields["spec"] != nil {
		h.Problems = append(h.Problems, h.Problem("spec", "%s has a spec, which Rancher does not read; its fields belong at the top level", h))
		return
	}
	var config driverConfig
	h.addDriverVM(&config, object.Unmarshal(h.JSON, &config), "")
}

func (h *holder) nodeTemplate() {
	var template struct {
		Config *driverConfig `json:"harvesterConfig"`
	}
	if err := object.Unmarshal(h.JSON, &template); err != nil || template.Config != nil {
		h.addDriverVM(template.Config, err, "harvesterConfig.")
	}
}

// driverFields lead from a part of a finding's field to the flag that sets it.
var driverFields = [][2]string{
	{"reservedMemory", "reservedMemorySize"}, {"memory", "memorySize"}, {"cpu", "cpuCount"}, {"olume", "diskInfo"},
	{"networks", "networkInfo"}, {"interfaces", "networkInfo"}, {"hostDevices", "vgpuInfo"},
}

func (h *holder) addDriverVM(c *driverConfig, err error, prefix string) {
	var data []byte
	if err == nil {
		data, err = c.manifest(cmp.Or(h.Name, h.GenerateName) + "-xxxxx")
	}
	if err != nil && strings.Contains(string(h.JSON), "${") {
		h.skip("", "it has a variable that is not substituted, and %v", err)
		return
	}
	h.addJSON(data, err, manifest.Origin{Template: true}, func(field string) string {
		for _, pair := range driverFields {
			if strings.Contains(field, pair[0]) {
				return prefix + pair[1]
			}
		}
		return ""
	})
}

func (c *driverConfig) manifest(name string) ([]byte, error) {
	var lists driverLists
	for _, list := range [][2]string{{"diskInfo", c.Disks}, {"networkInfo", c.Networks}, {"vgpuInfo", c.GPUs}} {
		// The driver reads these with this decoder, which ignores letter case.
		if err := json.Unmarshal([]byte(cmp.Or(list[1], "{}")), &lists); err != nil {
			return nil, fmt.Errorf("%s is not the JSON that the node driver reads: %w", list[0], err)
		}
	}
	cpus := string(cmp.Or(c.CPUs, "2"))
	if count, err := strconv.Atoi(cpus); err == nil {
		cpus = strconv.Itoa(count)
	} else {
		cpus = strconv.Quote(cpus)
	}
	vm := vmbuilder.VM{
		Creator: "docker-machine-driver-harvester", Namespace: cmp.Or(c.Namespace, "default"), Name: name, RunStrategy: "RerunOnFailure",
		CPUs: []byte(cpus), CPUModel: c.CPUModel, Memory: string(cmp.Or(c.MemoryGi, "4")) + "Gi", Pinned: c.Pinning, IsolateEmulator: c.IsolateEmulator,
		EFI: c.EFI, SecureBoot: c.EFI && c.SecureBoot, TPM: c.TPM, CloudInit: &vmbuilder.CloudInit{},
	}
	if c.ReservedMi != "" && c.ReservedMi != "0" && !strings.HasPrefix(string(c.ReservedMi), "-") {
		vm.ReservedMemory = string(c.ReservedMi) + "Mi"
	}
	for i, d := range lists.Disks {
		disk := vmbuilder.Disk{
			Name: fmt.Sprint("disk-", i), Bus: cmp.Or(d.Bus, "virtio"), CDROM: d.Type == "cd-rom", Hotplug: d.HotPlugAble, BootOrder: d.BootOrder,
			Size: string(cmp.Or(d.Size, "0")) + "Gi", Image: d.ImageName,
		}
		if d.ImageName == "" {
			disk.Class = d.StorageClassName
		}
		vm.Disks = append(vm.Disks, disk)
	}
	if c.Disks == "" {
		vm.Disks = []vmbuilder.Disk{{Name: "disk-1", BootOrder: 1, Size: string(cmp.Or(c.DiskGi, "0")) + "Gi", Image: c.Image}}
	}
	for i, nic := range lists.Interfaces {
		vm.Interfaces = append(vm.Interfaces, vmbuilder.Interface{
			Name: fmt.Sprint("nic-", i), Model: cmp.Or(nic.Model, "virtio"), MAC: nic.MACAddress, Type: cmp.Or(nic.Type, "bridge"), Network: nic.NetworkName,
		})
	}
	if c.Networks == "" {
		vm.Interfaces = []vmbuilder.Interface{{Name: "nic-0", Model: "virtio", Type: "bridge", Network: c.Network}}
	}
	for _, gpu := range lists.VGPURequests {
		vm.Devices = append(vm.Devices, gpu.DeviceName)
	}
	return vm.JSON()
}
