package snapshot

import (
	"cmp"
	"fmt"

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

// writeDefaults copies the decoded object's spec over the manifest's, so that policies see the defaults too.
func writeDefaults(u *unstructured.Unstructured, obj object.Object) error {
	switch obj := obj.(type) {
	case *object.Image:
		overlay(u.Object, map[string]any{"spec": map[string]any{"backend": obj.Backend()}})
	case *object.VM:
		var spec map[string]any
		data, err := json.Marshal(obj.Spec, json.OmitZeroStructFields(true))
		if err == nil {
			err = utiljson.Unmarshal(data, &spec)
		}
		overlay(u.Object, map[string]any{"spec": spec})
		canonicalQuantities(u.Object["spec"], false)
		return err
	case *object.VMI:
		canonicalQuantities(u.Object["spec"], false)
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

// canonicalQuantities writes quantities as KubeVirt's mutator does, which rewrites the whole spec: 2 is "2", and "0.5" is "500m".
func canonicalQuantities(node any, isResourceList bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			canonicalQuantities(item, false)
		}
	case map[string]any:
		for key, value := range node {
			if !isResourceList && key != "guest" && key != "maxGuest" && key != "capacity" {
				canonicalQuantities(value, key == "requests" || key == "limits")
			} else if _, err := object.Quantity(fmt.Sprint(value)).Value(); err == nil {
				// Our parser went first, since Kubernetes' takes minutes over a huge exponent.
				if parsed, err := resource.ParseQuantity(fmt.Sprint(value)); err == nil {
					node[key] = parsed.String()
				}
			}
		}
	}
}
