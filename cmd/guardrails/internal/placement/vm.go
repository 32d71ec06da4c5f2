package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// VM is a running machine, with the pod that a migration would make for it.
type VM struct {
	*object.Machine
	// Eviction is the instance's eviction strategy, if it states one.
	Eviction string
	// Requests are those of the next pod, and Present those of the one that it runs in.
	Requests, Present Resources

	constraints
	volumes     []*corev1.NodeSelector
	pod         *pod
	with, apart []podTerm
}

func (c *Cluster) newVM(view *state.View, m *object.Machine, launchers []*pod) *VM {
	spec := cmp.Or(c.instances[name{m.Namespace, m.Name}], &instanceSpec{})
	vm := &VM{Machine: m, Eviction: spec.Eviction, Requests: Predict(view, m), constraints: spec.constraints}
	node := c.nodes[m.Live.Node]
	if node == nil {
		return vm
	}
	// What its own node does not offer, the VM evidently does not need.
	maps.DeleteFunc(vm.Requests, func(resource string, _ int64) bool { return node.Allocatable[resource] == 0 })
	if i := slices.IndexFunc(launchers, func(p *pod) bool { return p.node == node.Name }); i >= 0 {
		vm.pod, vm.constraints = launchers[i], *launchers[i].constraints
		// A mutating webhook may have added to the pod, and would again.
		for resource, amount := range vm.pod.requests {
			vm.Requests[resource] = max(vm.Requests[resource], amount)
		}
	} else {
		vm.pod = &pod{Meta: m.Meta, node: node.Name, requests: vm.Requests, apart: termsOf(spec.Affinity.Apart.Required, m.Namespace)}
		c.place(vm.pod)
	}
	vm.Present, vm.NodeSelector = vm.pod.requests, targetSelector(vm.NodeSelector, spec.Domain.CPU.Model, m, node)
	vm.with, vm.apart = termsOf(vm.Affinity.With.Required, m.Namespace), vm.pod.apart
	for _, disk := range m.Disks {
		if affinity := c.volumes[name{m.Namespace, disk.Claim}]; affinity != nil {
			vm.volumes = append(vm.volumes, affinity)
		}
	}
	return vm
}

// Predict returns the requests of the pods that KubeVirt would make for a machine now.
func Predict(view *state.View, m *object.Machine) Resources {
	requests := Resources{}
	for _, charge := range view.Pods(m) {
		requests.add(requestsOf(charge.Resources), +1)
	}
	return requests
}

const (
	hostModelLabel     = "host-model-cpu.node.kubevirt.io/"
	hostFeatureLabel   = "host-model-required-features.node.kubevirt.io/"
	targetModelLabel   = "cpu-model-migration.node.kubevirt.io/"
	targetFeatureLabel = "cpu-feature.node.kubevirt.io/"
)

// targetSelector adds what KubeVirt asks of a migration's target: above all a CPU that can stand in for the one that
// the guest has seen.
func targetSelector(own map[string]string, cpuModel string, m *object.Machine, source *Node) map[string]string {
	selector, migratedBefore := map[string]string{}, false
	for key, value := range own {
		selector[key] = value
		migratedBefore = migratedBefore || strings.HasPrefix(key, targetModelLabel) || strings.HasPrefix(key, targetFeatureLabel)
	}
	hostModel := (cpuModel == "" || cpuModel == "host-model") && !migratedBefore
	for key, value := range source.Labels {
		if model, ok := strings.CutPrefix(key, hostModelLabel); ok && hostModel {
			selector[targetModelLabel+model] = value
		} else if feature, ok := strings.CutPrefix(key, hostFeatureLabel); ok && hostModel {
			selector[targetFeatureLabel+feature] = value
		} else if key == "kubevirt.io/schedulable" || key == "cpumanager" && m.Spec.Domain.CPU.DedicatedCPUPlacement {
			selector[key] = "true"
		} else if key == corev1.LabelArchStable || key == "cpu-model.node.kubevirt.io/"+cpuModel {
			selector[key] = value
		}
	}
	return selector
}

// Unmodelled names a constraint of the VM that placement cannot follow, or returns "".
func (vm *VM) Unmodelled() string {
	switch {
	case slices.ContainsFunc(vm.Spread, func(s corev1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == corev1.DoNotSchedule }):
		return "a topology spread constraint"
	case len(vm.Claims) > 0:
		return "a resource claim"
	case vm.Scheduler != "" && vm.Scheduler != corev1.DefaultSchedulerName:
		return "a scheduler of its own"
	}
	return ""
}
