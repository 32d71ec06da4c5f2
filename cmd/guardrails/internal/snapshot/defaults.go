package snapshot

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Prepare turns a manifest into what validating admission would see. old is nil on a create.
func (s *Snapshot) Prepare(o *Object, old object.Object) {
	if o.Typed == nil {
		return
	}
	// The API server sets this, whatever a manifest says.
	o.Typed.Metadata().DeletionTimestamp = ""
	if old != nil {
		o.Typed.Metadata().DeletionTimestamp = old.Metadata().DeletionTimestamp
	}
	before, _ := old.(*object.VM)
	if vm, ok := o.Typed.(*object.VM); ok && (before == nil || !o.hasStatus()) {
		vm.Status = cmp.Or(before, &object.VM{}).Status
	}
	s.applyDefaults(o, old)
}

func (o *Object) hasStatus() bool {
	var fields struct {
		Status map[string]jsontext.Value `json:"status"`
	}
	return json.Unmarshal(o.JSON, &fields) == nil && len(fields.Status) > 0
}

func (s *Snapshot) applyDefaults(o *Object, old object.Object) {
	s.Store.Read(o.Namespace, func(view *state.View) {
		engine.KeepDerived(view, o.Typed, old)
		engine.ApplyDefaults(s.Config.Config, view, o.Typed, old)
	})
}

// canonical writes a quantity as KubeVirt's mutator does, which rewrites the whole spec: 2 is "2", and "0.5" is "500m".
var canonical = json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, q object.Quantity) error {
	// Our parser goes first, since Kubernetes' takes minutes over a huge exponent.
	if _, err := q.Value(); err == nil {
		if parsed, err := resource.ParseQuantity(string(q)); err == nil {
			q = object.Quantity(parsed.String())
		}
	}
	return encoder.WriteToken(jsontext.String(string(q)))
}))

// writeDefaults copies the decoded object's spec over the manifest's, so that policies see the defaults too.
func writeDefaults(u *unstructured.Unstructured, obj object.Object) error {
	switch obj := obj.(type) {
	case *object.Image:
		overlay(u.Object, map[string]any{"spec": map[string]any{"backend": obj.Backend()}})
	case *object.VM:
		var spec map[string]any
		data, err := json.Marshal(obj.Spec, json.OmitZeroStructFields(true), canonical)
		if err == nil {
			err = utiljson.Unmarshal(data, &spec)
		}
		overlay(u.Object, map[string]any{"spec": spec})
		return err
	}
	return nil
}

// overlay leaves lists alone: no default is in one, and the decoded items lack most fields.
func overlay(onto, values map[string]any) {
	for key, value := range values {
		inner, isMap := value.(map[string]any)
		if existing, ok := onto[key].(map[string]any); ok && isMap {
			overlay(existing, inner)
		} else if _, isList := value.([]any); !isList {
			onto[key] = value
		}
	}
}
