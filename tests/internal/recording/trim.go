package recording

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// difference returns the merge patch from one version of an object to the next.
func difference(before, after []byte, subresource string) ([]byte, error) {
	before, err := trim(before, subresource)
	if err != nil {
		return nil, err
	}
	if after, err = trim(after, subresource); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

// trim drops what the API server writes itself, and what only matters to a process that really runs.
func trim(document []byte, subresource string) ([]byte, error) {
	var o unstructured.Unstructured
	if err := o.UnmarshalJSON(document); err != nil {
		return nil, err
	}
	for _, field := range []string{"namespace", "uid", "resourceVersion", "generation", "managedFields", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	drop(o.Object, "creationTimestamp", "lastProbeTime", "lastTransitionTime", "phaseTransitionTimestamps")
	switch o.GetKind() {
	case "Pod":
		drop(o.Object["spec"], "nodeName", "command", "args", "env", "volumeMounts", "volumeDevices", "securityContext")
		phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
		o.Object["status"] = map[string]any{"phase": phase}
	case "PersistentVolumeClaim":
		o.SetFinalizers(nil)
	}
	switch {
	case subresource == "status":
		return json.Marshal(map[string]any{"status": o.Object["status"]})
	case o.GetKind() != "VirtualMachineInstance": // the one kind whose status is no subresource
		delete(o.Object, "status")
	}
	return json.Marshal(o.Object)
}

// drop removes fields at any depth.
func drop(value any, fields ...string) {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range fields {
			delete(value, field)
		}
		for _, child := range value {
			drop(child, fields...)
		}
	case []any:
		for _, child := range value {
			drop(child, fields...)
		}
	}
}
