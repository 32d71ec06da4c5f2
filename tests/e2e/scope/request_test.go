package scope_test

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// A request is an update, or without an old object a create.
type request struct {
	old, object json.RawMessage
	subresource string
	user        string
}

func create[T any](obj T) request { return request{object: build.JSON(obj)} }

func update[O, N any](old O, obj N) request {
	return request{old: build.JSON(old), object: build.JSON(obj)}
}

// edit is the update that a merge patch makes.
func edit[T any](old T, changes ...string) request { return update(old, patch(old, changes...)) }

func (r request) ofStatus() request {
	r.subresource = "status"
	return r
}

func (r request) by(account sandbox.Account) request {
	r.user = account.Username()
	return r
}

// patch applies merge patches written in YAML.
func patch[T any](obj T, changes ...string) json.RawMessage {
	encoded := build.JSON(obj)
	for _, change := range changes {
		encoded = must.Value(jsonpatch.MergePatch(encoded, must.Value(yaml.YAMLToJSON([]byte(change)))))
	}
	return encoded
}

func decode(encoded json.RawMessage) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(encoded); err != nil {
		panic(err)
	}
	return obj
}

func vm() build.VMBuilder { return build.VM("default", "subject") }

func image() json.RawMessage {
	return json.RawMessage(`{"apiVersion": "harvesterhci.io/v1beta1", "kind": "VirtualMachineImage",
		"metadata": {"namespace": "default", "name": "subject"},
		"spec": {"displayName": "subject", "sourceType": "download", "backend": "backingimage"}}`)
}

// These return merge patches.

func inSpec(fields string) string     { return "spec: {" + fields + "}" }
func inTemplate(fields string) string { return inSpec("template: {" + fields + "}") }
func inInstance(fields string) string { return inTemplate("spec: {" + fields + "}") }
func inDomain(fields string) string   { return inInstance("domain: {" + fields + "}") }
func inStatus(fields string) string   { return "status: {" + fields + "}" }
func labelled(fields string) string   { return "metadata: {labels: {" + fields + "}}" }
func annotated(fields string) string  { return "metadata: {annotations: {" + fields + "}}" }

var (
	noGrace     = inInstance("terminationGracePeriodSeconds: null")
	parkedNode  = annotated("harvesterhci.io/maintain-mode-strategy-node-name: node-1")
	parkedLabel = labelled("harvesterhci.io/maintain-mode-strategy: ShutdownAndRestartAfterEnable")
)
