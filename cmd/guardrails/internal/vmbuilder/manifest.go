package vmbuilder

import "github.com/go-json-experiment/json/jsontext"

// These are the fields that are written. KubeVirt's own types cannot hold a variable in place of a quantity.

// Metadata is an object's.
type Metadata struct {
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Claim is a PVC, or without its type a template for one.
type Claim struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       struct {
		AccessModes []string  `json:"accessModes"`
		VolumeMode  string    `json:"volumeMode"`
		Class       string    `json:"storageClassName"`
		Resources   resources `json:"resources"`
	} `json:"spec"`
}

type resources struct {
	Limits   map[string]string `json:"limits"`
	Requests map[string]string `json:"requests"`
}

type manifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       struct {
		RunStrategy string `json:"runStrategy"`
		Template    struct {
			Metadata Metadata     `json:"metadata"`
			Spec     instanceSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type instanceSpec struct {
	Domain       domain            `json:"domain"`
	Eviction     string            `json:"evictionStrategy"`
	Hostname     string            `json:"hostname"`
	NodeSelector map[string]string `json:"nodeSelector"`
	Networks     []network         `json:"networks"`
	Volumes      []volume          `json:"volumes"`
}

type domain struct {
	CPU struct {
		Cores           jsontext.Value `json:"cores"`
		Sockets         int            `json:"sockets"`
		Threads         int            `json:"threads"`
		Model           string         `json:"model"`
		Dedicated       bool           `json:"dedicatedCpuPlacement"`
		IsolateEmulator bool           `json:"isolateEmulatorThread"`
	} `json:"cpu"`
	Resources resources `json:"resources"`
	Machine   struct {
		Type string `json:"type"`
	} `json:"machine"`
	Firmware struct {
		Bootloader struct {
			EFI struct {
				SecureBoot *bool `json:"secureBoot"`
			} `json:"efi"`
		} `json:"bootloader"`
	} `json:"firmware"`
	Features struct {
		SMM struct {
			Enabled bool `json:"enabled"`
		} `json:"smm"`
	} `json:"features"`
	Devices struct {
		Disks       []drive      `json:"disks"`
		Interfaces  []card       `json:"interfaces"`
		HostDevices []hostDevice `json:"hostDevices"`
		TPM         *struct{}    `json:"tpm"`
	} `json:"devices"`
}

type drive struct {
	Name      string `json:"name"`
	BootOrder uint   `json:"bootOrder"`
	Disk      bus    `json:"disk"`
	CDROM     bus    `json:"cdrom"`
}

type bus struct {
	Bus string `json:"bus"`
}

type card struct {
	Name       string    `json:"name"`
	Model      string    `json:"model"`
	MAC        string    `json:"macAddress"`
	Bridge     *struct{} `json:"bridge"`
	Masquerade *struct{} `json:"masquerade"`
}

type hostDevice struct {
	Name       string `json:"name"`
	DeviceName string `json:"deviceName"`
}

type network struct {
	Name   string    `json:"name"`
	Pod    *struct{} `json:"pod"`
	Multus struct {
		Name string `json:"networkName"`
	} `json:"multus"`
}

type volume struct {
	Name string `json:"name"`
	PVC  struct {
		Claim   string `json:"claimName"`
		Hotplug bool   `json:"hotpluggable"`
	} `json:"persistentVolumeClaim"`
	Container struct {
		Image      string `json:"image"`
		PullPolicy string `json:"imagePullPolicy"`
	} `json:"containerDisk"`
	NoCloud     *userData `json:"cloudInitNoCloud"`
	ConfigDrive *userData `json:"cloudInitConfigDrive"`
}

type userData struct {
	Text   string `json:"userData"`
	Base64 string `json:"userDataBase64"`
}
