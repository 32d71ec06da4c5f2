// Package holder finds the VMs inside other objects. What it cannot turn into a VM's manifest, it reports.
package holder

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// Contents are the VMs of one object.
type Contents struct {
	manifest.Set
	// Skipped say which VMs were not evaluated, and why.
	Skipped []manifest.Problem
	// IsPlainRelease says that the object installs a chart, and gives no sign of a VM.
	IsPlainRelease bool
}

// A holder is an object that is being opened. Its fields are untyped, because a VM has to pass through whole.
type holder struct {
	*manifest.Document
	fields map[string]any
	Contents
}

func opener(kind schema.GroupKind) func(*holder) {
	switch kind.Group + "/" + kind.Kind {
	case "pool.kubevirt.io/VirtualMachinePool":
		return (*holder).pool
	case "kubevirt.io/VirtualMachineInstanceReplicaSet":
		return (*holder).replicaSet
	case "harvesterhci.io/VirtualMachineTemplateVersion":
		return func(h *holder) { h.template("spec", "vm") }
	case "infrastructure.cluster.x-k8s.io/KubevirtMachineTemplate":
		return func(h *holder) { h.template("spec", "template", "spec", "virtualMachineTemplate") }
	case "infrastructure.cluster.x-k8s.io/KubevirtMachine":
		return func(h *holder) { h.template("spec", "virtualMachineTemplate") }
	case "infrastructure.cluster.x-k8s.io/HarvesterMachineTemplate", "infrastructure.cluster.x-k8s.io/HarvesterMachine":
		return func(h *holder) {
			h.skip("", "its provider builds the VMs itself, and how it does that is not modelled")
		}
	case "template.openshift.io/Template", "/Template":
		return (*holder).openShiftTemplate
	case "rke-machine-config.cattle.io/HarvesterConfig":
		return (*holder).nodeDriverConfig
	case "management.cattle.io/NodeTemplate":
		return (*holder).nodeTemplate
	case "helm.toolkit.fluxcd.io/HelmRelease":
		return (*holder).helmRelease
	case "argoproj.io/Application", "argoproj.io/ApplicationSet", "helm.cattle.io/HelmChart", "fleet.cattle.io/HelmOp", "management.cattle.io/ManagedChart":
		return (*holder).application
	case "fleet.cattle.io/Bundle":
		return (*holder).bundle
	}
	return nil
}

// signs spare most objects a search.
var signs = []string{string(object.KindVM), `"domain"`, " chart: "}

// Open returns nothing for an object that holds no VM.
func Open(d *manifest.Document) Contents {
	open := opener(d.GroupVersionKind().GroupKind())
	if open == nil {
		_, known := rules.TypeFor(d.APIVersion, d.Kind)
		if known || d.Kind == "CustomResourceDefinition" || !slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(d.JSON, []byte(sign)) }) {
			return Contents{}
		}
		open = (*holder).other
	}
	h := &holder{Document: d}
	if err := utiljson.Unmarshal(d.JSON, &h.fields); err != nil {
		return Contents{Set: manifest.Set{Problems: []manifest.Problem{d.Problem("", "%v", err)}}}
	}
	open(h)
	d.Origin.Holder = len(h.Documents)+len(h.Skipped) > 0
	return h.Contents
}

func (h *holder) String() string { return h.Kind + " " + cmp.Or(h.Name, h.GenerateName+"*") }

func (h *holder) skip(path, format string, args ...any) {
	h.Skipped = append(h.Skipped, h.Problem(path, "%s: %s", h, fmt.Sprintf(format, args...)))
}

// add takes a manifest that stands at a path in the holder.
func (h *holder) add(vm *unstructured.Unstructured, path string, origin manifest.Origin) {
	if vm.GetNamespace() == "" {
		vm.SetNamespace(h.Namespace)
	}
	data, err := utiljson.Marshal(vm.Object)
	h.addJSON(data, err, origin, func(field string) string { return path + "." + field })
}

func (h *holder) addJSON(data []byte, err error, origin manifest.Origin, field func(string) string) {
	if err != nil {
		h.Problems = append(h.Problems, h.Problem(field(""), "%v", err))
		return
	}
	origin.Via = h.String()
	h.Set = manifest.Merge(h.Set, h.Derive(data, origin, field))
}

// written finds in text a manifest of a VM or of an object that describes one, and Ansible's module.
var written = regexp.MustCompile(`(?m)\bkubevirt_vm:|\bkubevirt\.io/v1\s+kind: *\{\{|\bkind["']?\s*[:=]\s*["']?` +
	`(VirtualMachine(Instance|Pool|InstanceReplicaSet|TemplateVersion)?|(Kubevirt|Harvester)MachineTemplate|HarvesterConfig)["']?\s*(,|\}|#|$)`)

// Mentions reports whether some text, in whatever format, seems to hold a VM.
func Mentions(text []byte) bool { return written.Match(text) }

// Count says how many it seems to hold.
func Count(text []byte) int { return len(written.FindAllIndex(text, -1)) }

var hasDomain = regexp.MustCompile(`\bdomain["']?:`)

// Describes is Mentions for text that may also merely refer to a VM.
func Describes(text []byte) bool { return Mentions(text) && hasDomain.Match(text) }

// other reports a VM in an object whose meaning is not known: it may be a pattern, a patch or a record of a VM.
func (h *holder) other() {
	h.search(h.fields, "", func(path string, _ map[string]any) {
		h.skip(path, "it holds a VM at %s, and how this kind uses that is not known", path)
	})
}

// search calls found for each VM below a node, with its fields if it is a whole manifest.
func (h *holder) search(node any, path string, found func(path string, vm map[string]any)) {
	switch node := node.(type) {
	case string:
		if Describes([]byte(node)) || namesChart.MatchString(node) && vmWords.MatchString(node) {
			found(path, nil)
		}
	case []any:
		for i, item := range node {
			h.search(item, object.Indexed(path, i), found)
		}
	case map[string]any:
		_, hasDevices, _ := unstructured.NestedFieldNoCopy(node, "domain", "devices")
		if isWholeVM(node) {
			found(path, node)
			return
		} else if hasDevices {
			found(path, nil)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			// The copy in kubectl's annotation would repeat the object.
			if path == "" && key != "metadata" {
				h.search(node[key], key, found)
			} else if path != "" {
				h.search(node[key], path+"."+key, found)
			}
		}
	}
}

func isWholeVM(fields map[string]any) bool {
	u := unstructured.Unstructured{Object: fields}
	path := map[string][]string{string(object.KindVM): {"spec", "template", "spec", "domain"}, string(object.KindVMI): {"spec", "domain"}}[u.GetKind()]
	_, hasSpec, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return path != nil && hasSpec && u.GroupVersionKind().Group == "kubevirt.io"
}
