package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// An Object is a document that has been given its namespace and, if the Go rules know its kind, decoded.
type Object struct {
	*manifest.Document
	// Typed is nil for other kinds.
	Typed object.Object
	// serial sets apart an object that has no name yet: it is never the same as another.
	serial int
	// resource is the plural name, if a cluster has said it.
	resource string
}

// A Key identifies an object in a cluster.
type Key struct {
	kind            schema.GroupKind
	namespace, name string
	serial          int
}

// Key is the same for every version of an object.
func (o *Object) Key() Key {
	return Key{o.GroupVersionKind().GroupKind(), o.Namespace, o.Name, o.serial}
}

// storedName stands in for the name that the API server would generate, if there is none.
func (o *Object) storedName() string {
	if o.Name != "" {
		return o.Name
	}
	return fmt.Sprintf("%s%05d", o.GenerateName, o.serial)
}

// Judged reports whether the Go rules have a verdict on any object of the kind. The others they consult, and at most
// judge a change to.
func (o *Object) Judged() bool { return o.Typed != nil && rules.Judged(o.Typed.Kind(), rules.Create) }

// SetsOverheadRatio reports whether this is the Setting that changes the size of every VM's pod.
func (o *Object) SetsOverheadRatio() bool {
	return o.Typed != nil && o.Typed.Kind() == object.KindSetting && o.Name == object.SettingOverheadRatio
}

// decode returns the usable documents, and problems for the rest.
func (s *Snapshot) decode(documents []*manifest.Document) (objects []*Object, problems []manifest.Problem) {
	type outcome struct {
		object  *Object
		problem *manifest.Problem
	}
	for _, decoded := range parallel.Map(documents, func(d *manifest.Document) outcome {
		o, problem := decodeOne(d, s.namespace, s.mappings[d.GroupVersionKind()])
		return outcome{o, problem}
	}) {
		if decoded.problem != nil {
			problems = append(problems, *decoded.problem)
		} else {
			objects = append(objects, decoded.object)
		}
	}
	return objects, problems
}

// decodeOne takes a nil mapping if there is no cluster to ask.
func decodeOne(d *manifest.Document, namespace string, mapping *meta.RESTMapping) (*Object, *manifest.Problem) {
	t, known := rules.TypeFor(d.APIVersion, d.Kind)
	namespaced, resource := d.Namespaced(), t.Resource.Resource
	if mapping != nil {
		namespaced, resource = mapping.Scope.Name() == meta.RESTScopeNameNamespace, mapping.Resource.Resource
	}
	if namespaced {
		d.Namespace = cmp.Or(d.Namespace, namespace)
	} else {
		d.Namespace = ""
	}
	if !known {
		return &Object{Document: d, resource: resource}, misspelled(d)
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
	return &Object{Document: d, Typed: decoded}, nil
}

// misspelled keeps a VM with a slip in its type from passing as an unrelated kind. Other projects have a kind
// VirtualMachine too, so a group that looks nothing like the right one is left alone.
func misspelled(d *manifest.Document) *manifest.Problem {
	gvk := d.GroupVersionKind()
	for _, target := range rules.Targets() {
		kind, want := target.Kind, target.Resource.GroupVersion()
		stem, _, _ := strings.Cut(want.Group, ".")
		if strings.EqualFold(strings.TrimSuffix(gvk.Kind, "s"), string(kind)) && (gvk.Group == "" || stem != "" && strings.HasPrefix(strings.ToLower(gvk.Group), stem)) {
			return new(d.Problem("", "no cluster serves kind %q in %q; did you mean kind %s in %s?", d.Kind, d.APIVersion, kind, want))
		}
	}
	return nil
}

// unstructured is the form in which policies see an object. It is nil for a nil object.
func (o *Object) unstructured() (*unstructured.Unstructured, error) {
	if o == nil {
		return nil, nil
	}
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(o.JSON, &u.Object); err != nil {
		return nil, err
	}
	u.SetNamespace(o.Namespace)
	return u, writeDefaults(u, o.Typed)
}

// rawSpec is the spec that own rules see. It has the defaults that were applied before it is first asked for.
func (o *Object) rawSpec() (map[string]any, error) {
	u, err := o.unstructured()
	if err != nil {
		return nil, err
	}
	spec, _ := u.Object["spec"].(map[string]any)
	return spec, nil
}
