package state

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

type limitRange struct {
	pods   []launcher.Range
	claims []ClaimRange
}

// ClaimRange is a LimitRange's bounds on the size of each claim. Zero means none.
type ClaimRange struct {
	LimitRange string
	Min, Max   int64
}

func summarizeLimitRange(obj *object.LimitRange) *limitRange {
	summary := &limitRange{pods: launcher.RangesOf(obj)}
	for _, item := range obj.Spec.Limits {
		if item.Type == string(object.KindPVC) {
			summary.claims = append(summary.claims, ClaimRange{obj.Name, item.Min["storage"].OrZero(), item.Max["storage"].OrZero()})
		}
	}
	return summary
}

// ClaimRanges lists the namespace's bounds on each claim. Do not modify it.
func (v *View) ClaimRanges() []ClaimRange { return v.ns.claimRanges }

// StateToCreate returns the size of the claim that KubeVirt has yet to make for a machine's TPM and EFI state, or 0.
func (v *View) StateToCreate(m *object.Machine) int64 {
	if shape := v.ns.resolve(launcher.ShapeOf(m), sizingOf(m)); m.Runs && shape.KeepsState() && len(v.ns.stateClaims[m.Name]) == 0 {
		return stateSize
	}
	return 0
}

// Unstated is a container that lacks a request or a limit which a quota demands of every container.
type Unstated struct {
	Quota, Resource, Container string
}

// PodRefusals lists why Kubernetes would refuse a machine's pods, however much room the quotas have.
func (v *View) PodRefusals(m *object.Machine) (breaches []launcher.Breach, unstated []Unstated) {
	ns := v.ns
	if !m.Runs || len(ns.accounts)+len(ns.launcher.Ranges) == 0 {
		return nil, nil
	}
	check := func(pod launcher.Pod, scope Scope) {
		breaches = append(breaches, ns.launcher.Breaches(&pod)...)
		for _, account := range ns.accounts {
			for _, resource := range account.demands {
				if container, found := pod.Unstated(resource); found && account.selects(ns.scopeOf(scope)) {
					unstated = append(unstated, Unstated{account.name, resource, container})
				}
			}
		}
	}
	r := runningOf(m)
	for _, pod := range ns.launcherPods(m.Kind, m.Name, ns.resolve(r.shape, r.sizing)) {
		check(pod, r.scope)
	}
	if len(r.plugged) > 0 {
		check(ns.cluster.launcher.Attachment(&ns.launcher), Scope{})
	}
	return breaches, unstated
}

// SelectsByPriority reports whether any of the namespace's quotas is for some priority classes only.
func (v *View) SelectsByPriority() bool {
	for _, account := range v.ns.accounts {
		for _, scope := range account.scopes {
			if scope.ScopeName == "PriorityClass" {
				return true
			}
		}
	}
	return false
}

// HotplugCosts reports whether a machine's charge includes an instance that outgrows its VM, and a second attachment pod.
func (v *View) HotplugCosts(m *object.Machine) (grows, replaces bool) {
	r := runningOf(m)
	if r == nil {
		return false, false
	}
	return len(v.ns.launcherPods(m.Kind, m.Name, v.ns.resolve(r.shape, r.sizing))) > 1, len(v.ns.predictAttachments(m.Name, r)) > 1
}
