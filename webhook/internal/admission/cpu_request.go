package admission

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/internal/platform"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// originalRequests holds a JSON object from container name to the CPU request that it had.
const originalRequests = "guardrails.harvesterhci.io/original-cpu-requests"

func (s *Server) lowerCPURequests(r *http.Request, req *request[*object.Pod]) response {
	pod := req.Object
	launcher := req.UserInfo.Username == s.kubevirtController() || pod.Labels["kubevirt.io"] == "virt-launcher"
	// Requests set for the pod as a whole take the place of the containers'.
	podLevel := len(pod.Spec.Resources.Requests)+len(pod.Spec.Resources.Limits) > 0
	if req.Operation != "CREATE" || launcher || podLevel || guaranteed(pod) || s.isSystemNamespace(req.Namespace) {
		return response{Allowed: true}
	}
	var ceiling int64
	s.readNamespace(r, req.Namespace, func(view *state.View) {
		ceiling = engine.Profile(s.Config(), view, req.Namespace).CPURequestOverride
	})
	if ceiling == 0 {
		return response{Allowed: true}
	}

	// An earlier pass over the same pod may have recorded some containers.
	originals := map[string]object.Quantity{}
	if json.Unmarshal([]byte(pod.Annotations[originalRequests]), &originals) != nil || originals == nil {
		originals = map[string]object.Quantity{}
	}
	var operations []operation[jsontext.Value]
	lower := func(list string, containers []object.Container) {
		for i, container := range containers {
			if requested := container.Resources.Requests["cpu"]; requested.MilliOrZero() > ceiling {
				originals[container.Name] = requested
				operations = append(operations, add(fmt.Sprintf("/spec/%s/%d/resources/requests/cpu", list, i), jsonOf(object.FormatMilli(ceiling))))
			}
		}
	}
	lower("initContainers", pod.Spec.InitContainers)
	lower("containers", pod.Spec.Containers)
	if len(operations) == 0 {
		return response{Allowed: true}
	}
	if len(pod.Annotations) == 0 {
		operations = append(operations, add("/metadata/annotations", jsontext.Value("{}")))
	}
	path := "/metadata/annotations/" + strings.ReplaceAll(originalRequests, "/", "~1")
	return patch(append(operations, add(path, jsonOf(string(jsonOf(originals)))))...)
}

// jsonOf is for text that came out of a decoder, which therefore encodes.
func jsonOf[T string | map[string]object.Quantity](value T) jsontext.Value {
	encoded, _ := json.Marshal(value, json.Deterministic(true))
	return encoded
}

func guaranteed(pod *object.Pod) bool {
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c object.Container) bool {
		requests, limits := c.Resources.Requests, c.Resources.Limits
		return limits["cpu"].MilliOrZero() == 0 || limits["memory"].OrZero() == 0 ||
			requests["cpu"].MilliOrZero() != limits["cpu"].MilliOrZero() || requests["memory"].OrZero() != limits["memory"].OrZero()
	})
}

func (s *Server) isSystemNamespace(name string) bool {
	return name == s.Namespace || name == s.KubeVirtNamespace || slices.Contains(platform.Namespaces, name) ||
		name == "cdi" && s.KubeVirtNamespace == "kubevirt" ||
		strings.HasPrefix(name, "kube-") || strings.HasPrefix(name, "cattle-") || strings.HasPrefix(name, "fleet-")
}
