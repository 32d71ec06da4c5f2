// Package launchers holds VMs together with the pods that the real virt-controller made for them, and compares
// vm-quota's prediction with those. tests/platform makes the records, and this package's test replays them.
package launchers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A Record is one VM as it was stored, all that bears on its pods, and those pods.
type Record struct {
	Name          string            `json:"name"`
	KubeVirt      string            `json:"kubevirtVersion"`
	Configuration json.RawMessage   `json:"kubevirtConfiguration"`
	Objects       []json.RawMessage `json:"extraObjects"`
	VM            json.RawMessage   `json:"vm"`
	Pods          []Pod             `json:"pods"`
	// Charge is what a quota counts for the pods. CPU is in millicores.
	Charge map[string]int64 `json:"charge"`
	// Refusal is why Kubernetes made no pod.
	Refusal string `json:"refusal,omitempty"`
}

// A Pod is the part of a real pod that a quota reads.
type Pod struct {
	Role           string              `json:"role"`
	Containers     []corev1.Container  `json:"containers"`
	InitContainers []corev1.Container  `json:"initContainers"`
	Overhead       corev1.ResourceList `json:"overhead"`
}

// PodOf cuts a launcher pod down to that part.
func PodOf(pod *corev1.Pod) Pod {
	sizes := func(containers []corev1.Container) (cut []corev1.Container) {
		for _, c := range containers {
			cut = append(cut, corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return cut
	}
	return Pod{Role: "launcher", Containers: sizes(pod.Spec.Containers), InitContainers: sizes(pod.Spec.InitContainers), Overhead: pod.Spec.Overhead}
}

// Predict returns the charge that vm-quota foresees for the record's VM, and whether it expects Kubernetes to refuse the pod.
func (r *Record) Predict() (charge map[string]int64, refused bool) {
	store := state.New()
	for _, t := range object.Types() {
		store.Declare(t.Kind)
	}
	kubevirt := fmt.Appendf(nil, `{"apiVersion": "kubevirt.io/v1", "kind": "KubeVirt", "metadata": {"namespace": "kubevirt", "name": "kubevirt"},
		"spec": {"configuration": %s}, "status": {"observedKubeVirtVersion": %q}}`, r.Configuration, r.KubeVirt)
	for _, obj := range append(slices.Clip(r.Objects), kubevirt) {
		store.Put(state.Summarize(build.Slim(obj)))
	}
	machine := object.NewMachine(build.Slim(r.VM))
	charge = map[string]int64{}
	store.Read(machine.Namespace, func(view *state.View) {
		for _, pod := range view.Claims(machine).Pods {
			// The other charge is that of a PVC.
			if pod.Resources["pods"] == 0 {
				continue
			}
			for resource, amount := range pod.Resources {
				charge[resource] += amount
			}
		}
		breaches, unstated := view.PodRefusals(machine)
		refused = len(breaches)+len(unstated) > 0
	})
	maps.DeleteFunc(charge, func(_ string, amount int64) bool { return amount == 0 })
	return charge, refused
}

// Check says how the prediction differs from the real pods. A record without pods is of a VM whose pod Kubernetes refused.
func (r *Record) Check() error {
	switch charge, refused := r.Predict(); {
	case refused != (len(r.Pods) == 0):
		return fmt.Errorf("%s on KubeVirt %s: %d pods were made, but a refusal is predicted: %t\n%s", r.Name, r.KubeVirt, len(r.Pods), refused, r.Refusal)
	case !refused && !maps.Equal(r.Charge, charge):
		return fmt.Errorf("%s on KubeVirt %s (-real +predicted):\n%s", r.Name, r.KubeVirt, cmp.Diff(r.Charge, charge))
	}
	return nil
}

// Read reads a file that Write wrote.
func Read(path string) ([]Record, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	var records []Record
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var record Record
		if err := lines.Decode(&record); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		records = append(records, record)
	}
	return records, nil
}

// Write writes compressed JSON, a record to a line.
func Write(path string, records []Record) (err error) {
	var content bytes.Buffer
	zipped := gzip.NewWriter(&content)
	for _, record := range records {
		err = errors.Join(err, json.NewEncoder(zipped).Encode(record))
	}
	if err := errors.Join(err, zipped.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
