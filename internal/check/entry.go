package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// An entry is a document that has been given its namespace and, if the Go rules know its kind, decoded.
type entry struct {
	*manifest.Document
	// object is nil for other kinds.
	object object.Object
	// serial sets apart an object that has no name yet: it is never the same as another.
	serial int
}

type key struct {
	kind            schema.GroupKind
	namespace, name string
	serial          int
}

func (e *entry) key() key {
	return key{e.GroupVersionKind().GroupKind(), e.Namespace, e.Name, e.serial}
}

// storedName stands in for the name that the API server would generate, if there is none.
func (e *entry) storedName() string {
	if e.Name != "" {
		return e.Name
	}
	return fmt.Sprintf("%s%05d", e.GenerateName, e.serial)
}

// judged reports whether the Go rules have a verdict on the kind. The others they only consult.
func (e *entry) judged() bool {
	return e.object != nil && slices.Contains([]object.Kind{object.KindVM, object.KindVMI, object.KindImage}, e.object.Kind())
}

// decode returns the usable documents, and problems for the rest.
func decode(documents []*manifest.Document, namespace string) (entries []*entry, problems []manifest.Problem) {
	type outcome struct {
		entry   *entry
		problem *manifest.Problem
	}
	for _, o := range parallel.Map(documents, func(d *manifest.Document) outcome {
		e, problem := decodeOne(d, namespace)
		return outcome{e, problem}
	}) {
		if o.problem != nil {
			problems = append(problems, *o.problem)
		} else {
			entries = append(entries, o.entry)
		}
	}
	return entries, problems
}

func decodeOne(d *manifest.Document, namespace string) (*entry, *manifest.Problem) {
	t, known := object.TypeFor(d.APIVersion, d.Kind)
	if known && t.Namespaced || !known && !clusterScoped(d.Kind) {
		d.Namespace = cmp.Or(d.Namespace, namespace)
	} else {
		d.Namespace = ""
	}
	if !known {
		return &entry{Document: d}, misspelled(d)
	}
	if d.Name == "" && d.GenerateName == "" {
		return nil, new(d.Problem("metadata", "metadata.name is missing from this %s", d.Kind))
	}
	decoded, err := t.Decode(d.JSON)
	if mismatch, ok := errors.AsType[*object.FieldError](err); ok {
		return nil, new(d.Problem(mismatch.Field, "%v", err))
	} else if err != nil {
		return nil, new(d.Problem("", "%v", err))
	}
	decoded.Metadata().Namespace = d.Namespace
	return &entry{Document: d, object: decoded}, nil
}

// misspelled keeps a VM with a slip in its type from passing as an unrelated kind. Other projects have a kind
// VirtualMachine too, so a group that looks nothing like the right one is left alone.
func misspelled(d *manifest.Document) *manifest.Problem {
	gvk := d.GroupVersionKind()
	for _, kind := range []object.Kind{object.KindVM, object.KindVMI, object.KindImage} {
		want := kind.Type().Resource.GroupVersion()
		stem, _, _ := strings.Cut(want.Group, ".")
		if strings.EqualFold(strings.TrimSuffix(gvk.Kind, "s"), string(kind)) && (gvk.Group == "" || strings.HasPrefix(strings.ToLower(gvk.Group), stem)) {
			return new(d.Problem("", "no cluster serves kind %q in %q; did you mean kind %s in %s?", d.Kind, d.APIVersion, kind, want))
		}
	}
	return nil
}

// clusterScoped has to guess, there being no cluster to ask. It matters only to administrators' own policies.
func clusterScoped(kind string) bool {
	return strings.HasPrefix(kind, "Cluster") && kind != "Cluster" || strings.HasSuffix(kind, "WebhookConfiguration") ||
		strings.Contains(kind, "AdmissionPolicy") || slices.Contains([]string{
		"APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "CustomResourceDefinition", "DeviceClass",
		"FlowSchema", "GatewayClass", "IngressClass", "Node", "PersistentVolume", "PriorityClass",
		"PriorityLevelConfiguration", "RuntimeClass", "VolumeAttachment", "VolumeSnapshotClass", "VolumeSnapshotContent",
	}, kind)
}

// unstructured is the form in which policies see an object. It is nil for a nil entry.
func (e *entry) unstructured() (*unstructured.Unstructured, error) {
	if e == nil {
		return nil, nil
	}
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(e.JSON, &u.Object); err != nil {
		return nil, err
	}
	u.SetNamespace(e.Namespace)
	writeDefaults(u, e.object)
	return u, nil
}
