// Package explain says what is in force in one namespace, and how much room its quotas have.
package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// An Explanation is the output of `guardrails explain -o json`.
type Explanation struct {
	Namespace string `json:"namespace"`
	config.Effective
	Quotas []Headroom `json:"quotas"`
	Fit    *Fit       `json:"fit,omitempty"`
	// NotEvaluated says what could not be read, and so may make the rest inexact.
	NotEvaluated []string `json:"notEvaluated"`
}

// Headroom is one bound of a ResourceQuota. Used includes VMs whose pods and claims do not exist yet.
type Headroom struct {
	Quota    string `json:"quota"`
	Resource string `json:"resource"`
	Used     string `json:"used"`
	Hard     string `json:"hard"`
	Free     string `json:"free"`
}

// Fit says how many more running VMs of a size, without disks, the quotas have room for.
type Fit struct {
	Size
	// Count is nil if no quota is known to bound them.
	Count *int64 `json:"count"`
	// Quota and Resource name the bound that is reached first.
	Quota    string `json:"quota,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Denials are what the rules have against the first such VM.
	Denials []string `json:"denials"`
}

// Size is a VM's size as Harvester's UI takes it.
type Size struct {
	CPUs   int64           `json:"cpus"`
	Memory object.Quantity `json:"memory"`
}

// ParseSize reads a size such as 4/16Gi.
func ParseSize(text string) (*Size, error) {
	count, memory, _ := strings.Cut(text, "/")
	cpus, err := strconv.ParseInt(count, 10, 16)
	size := &Size{cpus, object.Quantity(memory)}
	if err != nil || cpus < 1 || size.Memory.OrZero() < object.Mi || size.Memory.OrZero() >= object.MaxAmount {
		return nil, fmt.Errorf("%.64q is not a number of CPUs and an amount of memory, such as 4/16Gi", text)
	}
	return size, nil
}

// Probe returns a running VM of a size, or of any if that is nil. A snapshot must hold what a verdict on it needs.
func Probe(namespace string, size *Size) manifest.Set {
	if size == nil {
		size = &Size{1, "1Gi"}
	}
	return manifest.Parse("--fit", fmt.Appendf(nil, `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine",
"metadata": {"namespace": %q, "generateName": "vm-"}, "spec": {"runStrategy": "RerunOnFailure", "template": {"spec": {
"domain": {"cpu": {"cores": %d, "sockets": 1, "threads": 1}, "resources": {"limits": {"cpu": "%[2]d", "memory": %q}}, "devices": {}}}}}}`,
		namespace, size.CPUs, size.Memory))
}

// Namespace explains one namespace, whose configuration must be known. size may be nil.
func Namespace(s *snapshot.Snapshot, namespace string, size *Size, now time.Time) (*Explanation, error) {
	e := &Explanation{Namespace: namespace, Quotas: []Headroom{}, NotEvaluated: []string{}}
	var fromProfile, missing bool
	if e.Effective, fromProfile = s.Config.Described[namespace]; !fromProfile {
		labels := s.Store.Namespaces()
		if _, found := labels[namespace]; !found {
			labels[namespace] = nil
		}
		e.Effective = s.Config.Effective(namespace, labels, now)
	}
	s.Store.Read(namespace, func(view *state.View) {
		_, _, found := view.Namespace()
		missing = !found && view.Knows(object.KindNamespace)
		if why := s.TenantUnknown(view, namespace); why != "" {
			e.NotEvaluated = append(e.NotEvaluated, why)
		}
		e.addQuotas(view)
	})
	if missing {
		return nil, fmt.Errorf("namespace %q was not found", namespace)
	} else if size == nil {
		return e, nil
	}
	probes, problems := s.Decode(Probe(namespace, size))
	if len(problems) > 0 {
		return nil, problems[0]
	}
	s.Prepare(probes[0], nil)
	s.Store.Read(namespace, func(view *state.View) {
		e.addFit(s.Config.Config, view, *size, engine.NewRequest(probes[0].Typed, nil), now)
	})
	return e, nil
}

func (e *Explanation) addQuotas(view *state.View) {
	lines := view.Usage()
	for _, line := range lines {
		e.Quotas = append(e.Quotas, Headroom{line.Quota, line.Resource, line.Format(line.Used), line.Format(line.Hard), line.Format(max(line.Hard-line.Used, 0))})
	}
	if !view.Knows(object.KindQuota) {
		e.NotEvaluated = append(e.NotEvaluated, "the namespace's quotas are unknown")
	} else if len(lines) > 0 && (!view.Knows(object.KindPod) || !view.Knows(object.KindPVC) || !view.Knows(object.KindVM)) {
		e.NotEvaluated = append(e.NotEvaluated, "the namespace's pods, PVCs or VMs are unknown, so more may be used")
	}
}

func (e *Explanation) addFit(cfg *config.Config, view *state.View, size Size, request *engine.Request, now time.Time) {
	e.Fit = &Fit{Size: size, Denials: []string{}}
	for _, line := range view.Budget(request.Machine()) {
		if line.Requested <= 0 {
			continue
		}
		if count := max(line.Hard-line.Used, 0) / line.Requested; e.Fit.Count == nil || count < *e.Fit.Count {
			e.Fit.Count, e.Fit.Quota, e.Fit.Resource = &count, line.Quota, line.Resource
		}
	}
	if e.Fit.Count != nil && !view.Knows(object.KindKubeVirt) {
		e.NotEvaluated = append(e.NotEvaluated, "the cluster's overcommit and memory overhead are unknown, so the count goes by Harvester's defaults")
	}
	verdict := engine.Judge(cfg, view, request, now)
	e.Fit.Denials = append(e.Fit.Denials, verdict.Lines(rules.Deny)...)
	for _, skipped := range verdict.Unevaluated {
		if !slices.Contains(e.NotEvaluated, skipped.Problem) {
			e.NotEvaluated = append(e.NotEvaluated, skipped.Problem)
		}
	}
}
