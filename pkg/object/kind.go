// Package object holds the few fields of Kubernetes, KubeVirt and Harvester
// objects that the guardrails read, and the conventions that give them meaning.
//
// The types are deliberately partial. They decode quickly and tolerate newer
// clusters, and they must never be written back.
package object

import "k8s.io/apimachinery/pkg/runtime/schema"

// Kind is a kind of object that the guardrails judge or consult.
type Kind string

// The kinds, spelled as in manifests.
const (
	KindVM                  Kind = "VirtualMachine"
	KindVMI                 Kind = "VirtualMachineInstance"
	KindImage               Kind = "VirtualMachineImage"
	KindNamespace           Kind = "Namespace"
	KindPod                 Kind = "Pod"
	KindPVC                 Kind = "PersistentVolumeClaim"
	KindQuota               Kind = "ResourceQuota"
	KindStorageClass        Kind = "StorageClass"
	KindStorageProfile      Kind = "StorageProfile"
	KindSetting             Kind = "Setting"
	KindKubeVirt            Kind = "KubeVirt"
	KindInstancetype        Kind = "VirtualMachineInstancetype"
	KindClusterInstancetype Kind = "VirtualMachineClusterInstancetype"
	KindPreference          Kind = "VirtualMachinePreference"
	KindClusterPreference   Kind = "VirtualMachineClusterPreference"
	KindRevision            Kind = "ControllerRevision"
	KindLimitRange          Kind = "LimitRange"
	KindPriorityClass       Kind = "PriorityClass"
	KindRuntimeClass        Kind = "RuntimeClass"
	KindNetwork             Kind = "NetworkAttachmentDefinition"
)

// Object is a decoded object of one of the kinds.
type Object interface {
	Kind() Kind
	Metadata() *Meta
}

// Ref names an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// Type says where the API server keeps a kind.
type Type struct {
	Kind       Kind
	Resource   schema.GroupVersionResource
	Namespaced bool
	New        func() Object
}

const (
	clusterScoped = false
	namespaced    = true
)

var types = []Type{
	NewType[Namespace]("", "v1", "namespaces", clusterScoped),
	NewType[Setting]("harvesterhci.io", "v1beta1", "settings", clusterScoped),
	NewType[KubeVirt]("kubevirt.io", "v1", "kubevirts", namespaced),
	NewType[StorageClass]("storage.k8s.io", "v1", "storageclasses", clusterScoped),
	NewType[StorageProfile]("cdi.kubevirt.io", "v1beta1", "storageprofiles", clusterScoped),
	NewType[ClusterInstancetype]("instancetype.kubevirt.io", "v1beta1", "virtualmachineclusterinstancetypes", clusterScoped),
	NewType[Instancetype]("instancetype.kubevirt.io", "v1beta1", "virtualmachineinstancetypes", namespaced),
	NewType[ClusterPreference]("instancetype.kubevirt.io", "v1beta1", "virtualmachineclusterpreferences", clusterScoped),
	NewType[Preference]("instancetype.kubevirt.io", "v1beta1", "virtualmachinepreferences", namespaced),
	NewType[Revision]("apps", "v1", "controllerrevisions", namespaced),
	NewType[PriorityClass]("scheduling.k8s.io", "v1", "priorityclasses", clusterScoped),
	NewType[RuntimeClass]("node.k8s.io", "v1", "runtimeclasses", clusterScoped),
	NewType[NetworkDefinition]("k8s.cni.cncf.io", "v1", "network-attachment-definitions", namespaced),
	NewType[LimitRange]("", "v1", "limitranges", namespaced),
	NewType[Image]("harvesterhci.io", "v1beta1", "virtualmachineimages", namespaced),
	NewType[Quota]("", "v1", "resourcequotas", namespaced),
	NewType[PVC]("", "v1", "persistentvolumeclaims", namespaced),
	NewType[Pod]("", "v1", "pods", namespaced),
	NewType[VM]("kubevirt.io", "v1", "virtualmachines", namespaced),
	NewType[VMI]("kubevirt.io", "v1", "virtualmachineinstances", namespaced),
}

// NewType describes the kind that T decodes. A rule uses it for a kind that it judges and that the store need not keep.
func NewType[T any, P interface {
	*T
	Object
}](group, version, resource string, inNamespace bool) Type {
	return Type{
		Kind:       P(nil).Kind(),
		Resource:   schema.GroupVersionResource{Group: group, Version: version, Resource: resource},
		Namespaced: inNamespace,
		New:        func() Object { return P(new(T)) },
	}
}

// Types lists every kind that the store keeps, those that others depend on first. Do not modify it.
func Types() []Type { return types }

// Type returns the zero Type for a kind that is not one of the constants.
func (k Kind) Type() Type {
	for _, t := range types {
		if t.Kind == k {
			return t
		}
	}
	return Type{}
}

// TypeFor finds a manifest's type. The group matters: Harvester has a
// ResourceQuota of its own, and Longhorn a Setting.
func TypeFor(apiVersion, kind string) (Type, bool) {
	version, err := schema.ParseGroupVersion(apiVersion)
	t := Kind(kind).Type()
	return t, err == nil && t.New != nil && t.Resource.Group == version.Group
}
