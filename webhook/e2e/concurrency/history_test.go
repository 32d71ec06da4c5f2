package concurrency

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// holding is what one stored object takes. It is worked out here from KubeVirt's
// own types, so that the check shares no code with what it checks.
type holding struct {
	name     string
	claims   []string
	milliCPU int64
}

// history is what a replay of etcd's revisions showed for one namespace.
type history struct {
	revisions  int
	peakCPU    int64
	twoWriters []string
}

type etcdEvent struct {
	Type string `json:"type"`
	KV   struct {
		Key      []byte `json:"key"`
		Value    []byte `json:"value"`
		Revision string `json:"mod_revision"`
	} `json:"kv"`
}

// history replays every version of every VM and VMI that etcd ever stored, in its order.
func (h *harness) history(t *testing.T, namespace string) history {
	t.Helper()
	end := build.VM(h.namespace(t), "end-of-history").Obj()
	// A replica may still be recovering from a fault.
	sandbox.Await(t, func(ctx context.Context) error { return h.Client.Create(ctx, end) })
	type watch struct {
		Key      []byte `json:"key"`
		RangeEnd []byte `json:"range_end"`
		Start    int    `json:"start_revision"`
	}
	body := build.JSON(map[string]watch{"create_request": {[]byte("/registry/kubevirt.io/virtual"), []byte("/registry/kubevirt.io/w"), 1}})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.EtcdURL()+"/v3/watch", bytes.NewReader(body))
	must.Succeed(t, err)
	response, err := http.DefaultClient.Do(request)
	must.Succeed(t, err)
	defer response.Body.Close()

	var replayed history
	stored := map[string]holding{}
	for decoder := json.NewDecoder(response.Body); ; {
		var message struct {
			Result *struct {
				Events []etcdEvent `json:"events"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil || message.Result == nil {
			t.Fatalf("etcd's watch ended early: %v", err)
		}
		for _, event := range message.Result.Events {
			if event.KV.Revision == end.ResourceVersion {
				return replayed
			}
			key := string(event.KV.Key)
			if !strings.Contains(key, "/"+namespace+"/") {
				continue
			}
			if delete(stored, key); event.Type != "DELETE" {
				stored[key] = holdingOf(t, key, event.KV.Value)
			}
			replayed.check(event.KV.Revision, stored[key], stored)
		}
	}
}

func (h *history) check(revision string, changed holding, stored map[string]holding) {
	h.revisions++
	cpu := map[string]int64{}
	for _, other := range stored {
		cpu[other.name] = max(cpu[other.name], other.milliCPU)
		for _, claim := range changed.claims {
			if other.name != changed.name && slices.Contains(other.claims, claim) {
				h.twoWriters = append(h.twoWriters, fmt.Sprintf("revision %s: %s and %s both have %s", revision, other.name, changed.name, claim))
			}
		}
	}
	var total int64
	for _, milli := range cpu {
		total += milli
	}
	h.peakCPU = max(h.peakCPU, total)
}

func holdingOf(t *testing.T, key string, value []byte) holding {
	if strings.Contains(key, "/virtualmachineinstances/") {
		var vmi kubevirtv1.VirtualMachineInstance
		must.Succeed(t, json.Unmarshal(value, &vmi))
		return holdingOfSpec(vmi.Name, &vmi.Spec, true)
	}
	var vm kubevirtv1.VirtualMachine
	must.Succeed(t, json.Unmarshal(value, &vm))
	spec := &vm.Spec.Template.Spec
	for _, request := range vm.Status.VolumeRequests {
		spec.Volumes = append(spec.Volumes, kubevirtv1.Volume{
			VolumeSource: kubevirtv1.VolumeSource{PersistentVolumeClaim: request.AddVolumeOptions.VolumeSource.PersistentVolumeClaim},
		})
	}
	return holdingOfSpec(vm.Name, spec, *vm.Spec.RunStrategy == kubevirtv1.RunStrategyAlways || len(vm.Status.StateChangeRequests) > 0)
}

func holdingOfSpec(name string, spec *kubevirtv1.VirtualMachineInstanceSpec, runs bool) holding {
	const consoleLog, attachmentPod = 15, 100
	held := holding{name: name}
	var attachment int64
	for _, volume := range spec.Volumes {
		held.claims = append(held.claims, volume.PersistentVolumeClaim.ClaimName)
		if volume.PersistentVolumeClaim.Hotpluggable {
			attachment = attachmentPod
		}
	}
	if runs {
		held.milliCPU = spec.Domain.Resources.Limits.Cpu().MilliValue() + consoleLog + attachment
	}
	return held
}
