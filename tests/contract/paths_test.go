package contract

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	harvesterv1 "github.com/harvester/harvester/pkg/apis/harvesterhci.io/v1beta1"
	networkv1 "github.com/k8snetworkplumbingwg/network-attachment-definition-client/pkg/apis/k8s.cni.cncf.io/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	instancetypev1 "kubevirt.io/api/instancetype/v1beta1"
	cdiv1 "kubevirt.io/containerized-data-importer-api/pkg/apis/core/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var realTypes = map[object.Kind]reflect.Type{
	object.KindVM:                  reflect.TypeFor[kubevirtv1.VirtualMachine](),
	object.KindVMI:                 reflect.TypeFor[kubevirtv1.VirtualMachineInstance](),
	object.KindKubeVirt:            reflect.TypeFor[kubevirtv1.KubeVirt](),
	object.KindInstancetype:        reflect.TypeFor[instancetypev1.VirtualMachineInstancetype](),
	object.KindClusterInstancetype: reflect.TypeFor[instancetypev1.VirtualMachineClusterInstancetype](),
	object.KindImage:               reflect.TypeFor[harvesterv1.VirtualMachineImage](),
	object.KindSetting:             reflect.TypeFor[harvesterv1.Setting](),
	object.KindStorageProfile:      reflect.TypeFor[cdiv1.StorageProfile](),
	object.KindNamespace:           reflect.TypeFor[corev1.Namespace](),
	object.KindPod:                 reflect.TypeFor[corev1.Pod](),
	object.KindPVC:                 reflect.TypeFor[corev1.PersistentVolumeClaim](),
	object.KindQuota:               reflect.TypeFor[corev1.ResourceQuota](),
	object.KindStorageClass:        reflect.TypeFor[storagev1.StorageClass](),
	object.KindPreference:          reflect.TypeFor[instancetypev1.VirtualMachinePreference](),
	object.KindClusterPreference:   reflect.TypeFor[instancetypev1.VirtualMachineClusterPreference](),
	object.KindRevision:            reflect.TypeFor[appsv1.ControllerRevision](),
	object.KindLimitRange:          reflect.TypeFor[corev1.LimitRange](),
	object.KindPriorityClass:       reflect.TypeFor[schedulingv1.PriorityClass](),
	object.KindRuntimeClass:        reflect.TypeFor[nodev1.RuntimeClass](),
	object.KindNetwork:             reflect.TypeFor[networkv1.NetworkAttachmentDefinition](),
}

// newer are fields of KubeVirt 1.7 that neither the Go module nor our stand-in CRDs have.
var newer = []string{".spec.preferredArchitecture string"}

// spare are paths that come only of using one Go type in several places. They always stay empty.
var spare = map[object.Kind][]string{
	object.KindInstancetype:        spareInInstancetype,
	object.KindClusterInstancetype: spareInInstancetype,
	object.KindPod:                 {".spec.volumes[].persistentVolumeClaim.hotpluggable boolean"},
	object.KindVM: {
		".spec.template.spec.volumes[].ephemeral.persistentVolumeClaim.hotpluggable boolean",
		".spec.template.spec.domain.devices.disks[].disk.reservation boolean",
		".spec.template.spec.domain.devices.disks[].cdrom.reservation boolean",
		".status.volumeRequests[].addVolumeOptions.disk.disk.reservation boolean",
		".status.volumeRequests[].addVolumeOptions.disk.cdrom.reservation boolean",
	},
	object.KindVMI: {
		".spec.volumes[].ephemeral.persistentVolumeClaim.hotpluggable boolean",
		".spec.domain.devices.disks[].disk.reservation boolean",
		".spec.domain.devices.disks[].cdrom.reservation boolean",
		".status.volumeStatus[].persistentVolumeClaimInfo.readOnly boolean",
		".status.volumeStatus[].persistentVolumeClaimInfo.hotpluggable boolean",
		".status.migratedVolumes[].sourcePVCInfo.readOnly boolean",
		".status.migratedVolumes[].sourcePVCInfo.hotpluggable boolean",
	},
}

var spareInInstancetype = []string{".spec.memory.reservedOverhead object", ".spec.memory.reservedOverhead.addedOverhead quantity"}

// The CRDs are newer than the Go module, so they vouch for the fields that it lacks.
func TestEveryPathThatWeReadExistsWithItsType(t *testing.T) {
	for _, ours := range object.Types() {
		t.Run(string(ours.Kind), func(t *testing.T) {
			upstream, ok := realTypes[ours.Kind]
			if !ok {
				t.Fatal("add the kind to realTypes")
			}
			known := pathsOfType("", upstream)
			if strings.HasSuffix(ours.Resource.Group, "kubevirt.io") {
				known = append(known, readCRD(t, ours).schema(t, ours).paths("")...)
			}
			if unknown := without(pathsOfType("", reflect.TypeOf(ours.New())), slices.Concat(known, newer, spare[ours.Kind])); len(unknown) > 0 {
				t.Errorf("%s has no\n%s", upstream, strings.Join(unknown, "\n"))
			}
		})
	}
}

func TestAWrongNameOrTypeIsFound(t *testing.T) {
	type wrong struct {
		Spec struct {
			Backend    string `json:"backend"`
			SourceType string `json:"sourcetype"`
			Retry      string `json:"retry"`
		} `json:"spec"`
	}
	got := without(pathsOfType("", reflect.TypeFor[wrong]()), pathsOfType("", realTypes[object.KindImage]))
	if diff := cmp.Diff([]string{".spec.sourcetype string", ".spec.retry string"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCustomResourcesAreWhereWeLookForThem(t *testing.T) {
	for _, ours := range object.Types() {
		if strings.HasSuffix(ours.Resource.Group, "kubevirt.io") || ours.Resource.Group == harvesterv1.SchemeGroupVersion.Group {
			crd := readCRD(t, ours)
			crd.schema(t, ours)
			if crd.Spec.Names.Kind != string(ours.Kind) || (crd.Spec.Scope == "Namespaced") != ours.Namespaced {
				t.Errorf("%s: the CRD has kind %s and scope %s", ours.Kind, crd.Spec.Names.Kind, crd.Spec.Scope)
			}
		}
	}
}

func without(paths, known []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(known, path) })
}

// pathsOfType returns lines such as ".spec.volumes[].name string".
func pathsOfType(path string, t reflect.Type) []string {
	switch t {
	case reflect.TypeFor[object.Quantity](), reflect.TypeFor[resource.Quantity]():
		return []string{path + " quantity"}
	case reflect.TypeFor[metav1.Time]():
		return []string{path + " string"}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return pathsOfType(path, t.Elem())
	case kind == reflect.Slice:
		return pathsOfType(path+"[]", t.Elem())
	case kind == reflect.Map:
		return pathsOfType(path+".*", t.Elem())
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return []string{path + " integer"}
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	paths := []string{path + " object"}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			paths = append(paths, pathsOfType(path, field.Type)...)
		case name != "-" && field.IsExported():
			paths = append(paths, pathsOfType(path+"."+name, field.Type)...)
		}
	}
	return paths
}

type crd struct {
	Spec struct {
		Scope    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Schema struct{ OpenAPIV3Schema schema }
		}
	}
}

type schema struct {
	Type        string
	IntOrString bool `json:"x-kubernetes-int-or-string"`
	Properties  map[string]schema
	Items       *schema
}

func readCRD(t *testing.T, of object.Type) (decoded crd) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../crds", of.Resource.Group+"_"+of.Resource.Resource+".yaml"))
	must.Succeed(t, err)
	must.Succeed(t, yaml.Unmarshal(data, &decoded))
	return decoded
}

func (c crd) schema(t *testing.T, of object.Type) schema {
	t.Helper()
	for _, version := range c.Spec.Versions {
		if version.Name == of.Resource.Version {
			return version.Schema.OpenAPIV3Schema
		}
	}
	t.Fatalf("%s has no version %s", of.Kind, of.Resource.Version)
	return schema{}
}

func (s schema) paths(path string) []string {
	switch {
	case s.IntOrString:
		return []string{path + " quantity"}
	case s.Items != nil:
		return s.Items.paths(path + "[]")
	}
	paths := []string{path + " " + s.Type}
	for name, property := range s.Properties {
		paths = append(paths, property.paths(path+"."+name)...)
	}
	return paths
}
