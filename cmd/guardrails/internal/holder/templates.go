package holder

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// maxReplicas bounds the VMs that one object is turned into.
const maxReplicas = 1000

// stamp makes a machine of the template at a path, or returns nil if there is none.
func (h *holder) stamp(kind object.Kind, name string, path ...string) *unstructured.Unstructured {
	template, found, _ := unstructured.NestedMap(h.fields, path...)
	if !found || template["spec"] == nil {
		h.Problems = append(h.Problems, h.Problem(strings.Join(path, "."), "%s has no %s.spec", h, strings.Join(path, ".")))
		return nil
	}
	if template["metadata"] == nil {
		delete(template, "metadata")
	}
	vm := &unstructured.Unstructured{Object: template}
	vm.SetAPIVersion("kubevirt.io/v1")
	vm.SetKind(string(kind))
	vm.SetName(name)
	return vm
}

// replicate adds as many machines as the holder asks for. With none asked for, one is judged as a template.
func (h *holder) replicate(add func(index int, origin manifest.Origin) bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(h.fields, "spec", "replicas")
	replicas, isNumber := value.(int64)
	switch {
	case value == nil:
		replicas = 1
	case !isNumber:
		h.skip("spec.replicas", "only one replica was judged, because their number is %.64q", fmt.Sprint(value))
		replicas = 1
	case replicas > maxReplicas:
		h.skip("spec.replicas", "only the first %d of %d replicas were judged", maxReplicas, replicas)
	}
	for i := range max(min(replicas, maxReplicas), 1) {
		if !add(int(i), manifest.Origin{Template: replicas < 1}) {
			return
		}
	}
}

func (h *holder) pool() {
	h.replicate(func(i int, origin manifest.Origin) bool {
		vm := h.stamp(object.KindVM, fmt.Sprintf("%s-%d", cmp.Or(h.Name, h.GenerateName), i), "spec", "virtualMachineTemplate")
		if vm != nil {
			// KubeVirt numbers the DataVolumes, and gives every replica the same other claims.
			renameDataVolumes(vm, fmt.Sprint("-", i))
			vm.SetNamespace(h.Namespace)
			h.add(vm, "spec.virtualMachineTemplate", origin)
		}
		return vm != nil
	})
}

func (h *holder) replicaSet() {
	h.replicate(func(i int, origin manifest.Origin) bool {
		vmi := h.stamp(object.KindVMI, fmt.Sprintf("%s-%d", cmp.Or(h.Name, h.GenerateName), i), "spec", "template")
		if origin.ReplicaSet, origin.Replica = h.Name, i; vmi != nil {
			vmi.SetNamespace(h.Namespace)
			h.add(vmi, "spec.template", origin)
		}
		return vmi != nil
	})
}

// template judges one VM of those that will be made from it. Each gets new disks for the ones that it has templates for.
func (h *holder) template(path ...string) {
	if vm := h.stamp(object.KindVM, cmp.Or(h.Name, h.GenerateName)+"-xxxxx", path...); vm != nil {
		renameDataVolumes(vm, "-xxxxx")
		renameClaimTemplates(vm, "-xxxxx")
		h.add(vm, strings.Join(path, "."), manifest.Origin{Template: true})
	}
}

func listAt(fields map[string]any, path ...string) (items []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, fields)
		}
	}
	return items
}

func renameDataVolumes(vm *unstructured.Unstructured, suffix string) {
	rename(vm, listAt(vm.Object, "spec", "dataVolumeTemplates"), suffix)
}

func renameClaimTemplates(vm *unstructured.Unstructured, suffix string) {
	annotations := vm.GetAnnotations()
	var templates []map[string]any
	// The rules report a malformed annotation.
	if utiljson.Unmarshal([]byte(annotations[object.AnnotationClaimTemplates]), &templates) != nil {
		return
	}
	rename(vm, templates, suffix)
	if data, err := utiljson.Marshal(templates); err == nil {
		annotations[object.AnnotationClaimTemplates] = string(data)
		vm.SetAnnotations(annotations)
	}
}

// rename adds a suffix to the names of some templates, and to the volumes that use them.
func rename(vm *unstructured.Unstructured, templates []map[string]any, suffix string) {
	renamed := map[string]bool{}
	for _, template := range templates {
		if claim := (unstructured.Unstructured{Object: template}); claim.GetName() != "" {
			renamed[claim.GetName()] = true
			claim.SetName(claim.GetName() + suffix)
		}
	}
	for _, volume := range listAt(vm.Object, "spec", "template", "spec", "volumes") {
		for source, key := range map[string]string{"dataVolume": "name", "persistentVolumeClaim": "claimName"} {
			fields, _ := volume[source].(map[string]any)
			if name, _ := fields[key].(string); renamed[name] {
				fields[key] = name + suffix
			}
		}
	}
}
