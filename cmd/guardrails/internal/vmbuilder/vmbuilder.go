// Package vmbuilder makes the VM that Harvester's Terraform provider and Rancher's node driver send. Both use one library of Harvester's.
package vmbuilder

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// VM is what both let their users choose. Any text may be a variable.
type VM struct {
	Creator, Namespace, Name string
	Labels, Annotations      map[string]string
	// CPUs is a number, or a string with a variable.
	CPUs                             jsontext.Value
	CPUModel, Memory, ReservedMemory string
	Requests                         map[string]string
	RunStrategy                      string
	MachineType, Hostname            string
	EFI, SecureBoot, TPM             bool
	Pinned, IsolateEmulator          bool
	NodeSelector                     map[string]string
	Disks                            []Disk
	Interfaces                       []Interface
	Devices                          []string
	CloudInit                        *CloudInit
}

// Disk is an existing PVC, a container disk, an empty drive, or else a new PVC.
type Disk struct {
	Name, Bus                string
	CDROM, Hotplug           bool
	BootOrder                uint
	Existing, ContainerImage string

	Claim, Size, Image, Class, VolumeMode, AccessMode string
}

// Interface is on the pod network if it has no Network.
type Interface struct{ Name, Model, MAC, Type, Network string }

// CloudInit is the inline part of the cloud-init volume.
type CloudInit struct {
	ConfigDrive              bool
	UserData, UserDataBase64 string
}

// classOfImage stands for the storage class that Harvester has made for an image, which only the cluster knows.
func classOfImage(image string) string {
	if strings.Contains(image, "${") {
		return image
	}
	return "${class of image " + image + "}"
}

var imageClass = regexp.MustCompile(`\$\{class of image ([a-z0-9./-]+)\}`)

// FillImageClasses puts the classes, by namespace/name, of the images that are known in the place of their variables.
func FillImageClasses(data []byte, classes map[string]string) []byte {
	return imageClass.ReplaceAllFunc(data, func(variable []byte) []byte {
		if class := classes[string(imageClass.FindSubmatch(variable)[1])]; class != "" {
			return []byte(class)
		}
		return variable
	})
}

// Qualify gives an image's name the namespace that it lacks.
func Qualify(namespace, name string) string {
	if name == "" || strings.Contains(name, "/") || strings.HasPrefix(name, "${") {
		return name
	}
	return namespace + "/" + name
}

// JSON returns the manifest.
func (v *VM) JSON() ([]byte, error) {
	m := manifest{APIVersion: "kubevirt.io/v1", Kind: string(object.KindVM), Metadata: Metadata{
		Namespace: v.Namespace, Name: v.Name, Annotations: map[string]string{},
		Labels: map[string]string{"harvesterhci.io/creator": v.Creator, "harvesterhci.io/vmName": v.Name},
	}}
	maps.Copy(m.Metadata.Labels, v.Labels)
	maps.Copy(m.Metadata.Annotations, v.Annotations)
	if v.ReservedMemory != "" {
		m.Metadata.Annotations[object.AnnotationReservedMemory] = v.ReservedMemory
	}
	m.Spec.RunStrategy, m.Spec.Template.Metadata.Labels = v.RunStrategy, m.Metadata.Labels
	spec := &m.Spec.Template.Spec
	spec.Eviction, spec.Hostname, spec.NodeSelector = "LiveMigrateIfPossible", v.Hostname, v.NodeSelector
	v.addHardware(&spec.Domain)
	v.addInterfaces(spec)
	if claims := v.addDisks(spec); len(claims) > 0 {
		templates, err := json.Marshal(claims, compact)
		if err != nil {
			return nil, err
		}
		m.Metadata.Annotations[object.AnnotationClaimTemplates] = string(templates)
	}
	return json.Marshal(m, compact)
}

var compact = json.JoinOptions(json.OmitZeroStructFields(true), json.Deterministic(true))

func (v *VM) addHardware(d *domain) {
	d.CPU.Cores, d.CPU.Sockets, d.CPU.Threads, d.CPU.Model = v.CPUs, 1, 1, v.CPUModel
	d.CPU.Dedicated, d.CPU.IsolateEmulator, d.Machine.Type = v.Pinned, v.IsolateEmulator, v.MachineType
	d.Resources.Limits, d.Resources.Requests = map[string]string{"cpu": strings.Trim(string(v.CPUs), `"`), "memory": v.Memory}, v.Requests
	if v.EFI {
		d.Firmware.Bootloader.EFI.SecureBoot = &v.SecureBoot
	}
	d.Features.SMM.Enabled = v.SecureBoot
	if v.TPM {
		d.Devices.TPM = &struct{}{}
	}
	for i, name := range v.Devices {
		d.Devices.HostDevices = append(d.Devices.HostDevices, hostDevice{fmt.Sprint("device-", i), name})
	}
}

func (v *VM) addInterfaces(spec *instanceSpec) {
	for _, nic := range v.Interfaces {
		card, net := card{Name: nic.Name, Model: nic.Model, MAC: nic.MAC}, network{Name: nic.Name}
		if net.Multus.Name = nic.Network; nic.Network == "" {
			net.Pod = &struct{}{}
		}
		if nic.Type == "bridge" || nic.Type == "" && nic.Network != "" {
			card.Bridge = &struct{}{}
		} else {
			card.Masquerade = &struct{}{}
		}
		spec.Domain.Devices.Interfaces, spec.Networks = append(spec.Domain.Devices.Interfaces, card), append(spec.Networks, net)
	}
}

func (v *VM) addDisks(spec *instanceSpec) (claims []Claim) {
	attach := func(d Disk) {
		device := drive{Name: d.Name, BootOrder: d.BootOrder}
		switch {
		case d.CDROM:
			device.CDROM.Bus = cmp.Or(d.Bus, "sata")
		case d.Hotplug:
			device.Disk.Bus = cmp.Or(d.Bus, "scsi")
		default:
			device.Disk.Bus = cmp.Or(d.Bus, "virtio")
		}
		spec.Domain.Devices.Disks = append(spec.Domain.Devices.Disks, device)
	}
	for _, d := range v.Disks {
		attach(d)
		vol := volume{Name: d.Name}
		switch {
		case d.Existing != "":
			vol.PVC.Claim, vol.PVC.Hotplug = d.Existing, d.Hotplug
		case d.ContainerImage != "":
			vol.Container.Image, vol.Container.PullPolicy = d.ContainerImage, "IfNotPresent"
		case d.CDROM && d.Image == "":
			continue
		default:
			// The real name ends in five random characters.
			d.Claim = cmp.Or(d.Claim, v.Name+"-"+d.Name+"-xxxxx")
			if d.Image = Qualify(v.Namespace, d.Image); d.Image != "" {
				d.Class = cmp.Or(d.Class, classOfImage(d.Image))
			}
			vol.PVC.Claim, vol.PVC.Hotplug, claims = d.Claim, d.Hotplug, append(claims, d.PVC())
		}
		spec.Volumes = append(spec.Volumes, vol)
	}
	if init := v.CloudInit; init != nil {
		attach(Disk{Name: "cloudinitdisk", CDROM: init.ConfigDrive})
		vol, data := volume{Name: "cloudinitdisk"}, &userData{init.UserData, init.UserDataBase64}
		if init.ConfigDrive {
			vol.ConfigDrive = data
		} else {
			vol.NoCloud = data
		}
		spec.Volumes = append(spec.Volumes, vol)
	}
	return claims
}

// PVC returns the claim for a new disk. One without a class gets the cluster's default.
func (d Disk) PVC() (c Claim) {
	if c.Metadata.Name = d.Claim; d.Image != "" {
		c.Metadata.Annotations = map[string]string{object.AnnotationImageID: d.Image}
	}
	c.Spec.AccessModes, c.Spec.VolumeMode, c.Spec.Class = []string{cmp.Or(d.AccessMode, "ReadWriteMany")}, cmp.Or(d.VolumeMode, "Block"), d.Class
	c.Spec.Resources.Requests = map[string]string{"storage": cmp.Or(d.Size, "10Gi")}
	return c
}
