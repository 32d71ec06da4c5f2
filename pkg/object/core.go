package object

import (
	"slices"
	"strings"
)

// Namespace is a Kubernetes Namespace.
type Namespace struct {
	Meta `json:"metadata"`
}

// Kind implements Object.
func (*Namespace) Kind() Kind { return KindNamespace }

// Requirements are the requests and limits of a container, a VM or a claim.
type Requirements struct {
	Requests map[string]Quantity `json:"requests"`
	Limits   map[string]Quantity `json:"limits"`
}

// Pod is a Kubernetes Pod.
type Pod struct {
	Meta `json:"metadata"`
	Spec struct {
		Scheduling
		ActiveDeadlineSeconds *int64              `json:"activeDeadlineSeconds"`
		Containers            []Container         `json:"containers"`
		InitContainers        []Container         `json:"initContainers"`
		Resources             Requirements        `json:"resources"`
		Overhead              map[string]Quantity `json:"overhead"`
		Volumes               []struct {
			PersistentVolumeClaim *ClaimSource `json:"persistentVolumeClaim"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// Kind implements Object.
func (*Pod) Kind() Kind { return KindPod }

// Finished reports whether the pod has ended for good.
func (p *Pod) Finished() bool { return finalPhase(p.Status.Phase) }

func finalPhase(phase string) bool { return phase == "Succeeded" || phase == "Failed" }

// Container is one container of a Pod.
type Container struct {
	Name          string       `json:"name"`
	Resources     Requirements `json:"resources"`
	RestartPolicy string       `json:"restartPolicy"`
}

// PVC is a PersistentVolumeClaim.
type PVC struct {
	Meta `json:"metadata"`
	Spec ClaimSpec `json:"spec"`
}

// Kind implements Object.
func (*PVC) Kind() Kind { return KindPVC }

// ClaimSpec is what a PVC, or a template for one, asks for.
type ClaimSpec struct {
	AccessModes      []string     `json:"accessModes"`
	VolumeMode       string       `json:"volumeMode"`
	StorageClassName *string      `json:"storageClassName"`
	Resources        Requirements `json:"resources"`
}

// Storage describes a claim, whether it exists or is only planned.
type Storage struct {
	Claim string `json:"claim"`
	Class string `json:"class,omitempty"`
	// DefaultClass is set when no class was given, which differs from the empty class.
	DefaultClass bool   `json:"defaultClass,omitzero"`
	Size         int64  `json:"size,omitzero"`
	RWX          bool   `json:"rwx,omitzero"`
	RWO          bool   `json:"rwo,omitzero"`
	Block        bool   `json:"block,omitzero"`
	Provisioner  string `json:"provisioner,omitempty"`
	// Image is the "namespace/name" of the image that the claim says it was made from.
	Image string `json:"image,omitempty"`
}

// Storage describes the claim.
func (p *PVC) Storage() Storage {
	storage := p.Spec.storage(p.Name)
	storage.Image = p.Annotations[AnnotationImageID]
	storage.Provisioner = p.Annotations["volume.beta.kubernetes.io/storage-provisioner"]
	if storage.Provisioner == "" {
		storage.Provisioner = p.Annotations["volume.kubernetes.io/storage-provisioner"]
	}
	// Kubernetes still prefers this annotation to the field.
	if class, ok := p.Annotations["volume.beta.kubernetes.io/storage-class"]; ok {
		storage.Class, storage.DefaultClass = class, false
	}
	return storage
}

// StateOf names the machine whose TPM and EFI state KubeVirt keeps in this claim, if there is one.
func (p *PVC) StateOf() string {
	const mark = "persistent-state-for"
	// Early releases set no label, and gave the claim no suffix.
	machine, named := strings.CutPrefix(p.Name, mark+"-")
	if labelled := p.Labels[mark]; labelled != "" || !named {
		return labelled
	}
	return machine
}

func (s *ClaimSpec) storage(claim string) Storage {
	storage := Storage{
		Claim:        claim,
		DefaultClass: s.StorageClassName == nil,
		Size:         s.Resources.Requests["storage"].OrZero(),
		RWX:          slices.Contains(s.AccessModes, "ReadWriteMany"),
		Block:        s.VolumeMode == "Block",
	}
	storage.RWO = len(s.AccessModes) > 0 && !storage.RWX
	if s.StorageClassName != nil {
		storage.Class = *s.StorageClassName
	}
	return storage
}

// Quota is a Kubernetes ResourceQuota, plain or Rancher's.
type Quota struct {
	Meta `json:"metadata"`
	Spec struct {
		Hard          map[string]Quantity `json:"hard"`
		Scopes        []string            `json:"scopes"`
		ScopeSelector struct {
			MatchExpressions []ScopeRequirement `json:"matchExpressions"`
		} `json:"scopeSelector"`
	} `json:"spec"`
}

// Kind implements Object.
func (*Quota) Kind() Kind { return KindQuota }

// ScopeRequirement narrows a Quota to some pods.
type ScopeRequirement struct {
	ScopeName string   `json:"scopeName"`
	Operator  string   `json:"operator"`
	Values    []string `json:"values"`
}

// StorageClass is a Kubernetes StorageClass.
type StorageClass struct {
	Meta        `json:"metadata"`
	Provisioner string            `json:"provisioner"`
	Parameters  map[string]string `json:"parameters"`
}

// Kind implements Object.
func (*StorageClass) Kind() Kind { return KindStorageClass }

// StorageProfile is what CDI knows about the storage class of the same name.
type StorageProfile struct {
	Meta   `json:"metadata"`
	Spec   ClaimProperties `json:"spec"`
	Status ClaimProperties `json:"status"`
}

// Kind implements Object.
func (*StorageProfile) Kind() Kind { return KindStorageProfile }

// ClaimProperties are the access and volume modes that a StorageProfile offers.
type ClaimProperties struct {
	ClaimPropertySets []struct {
		AccessModes []string `json:"accessModes"`
		VolumeMode  string   `json:"volumeMode"`
	} `json:"claimPropertySets"`
}
