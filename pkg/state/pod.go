package state

import (
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// pod is a stored Pod that quotas still charge for.
type pod struct {
	// workload is the name of the machine that the pod serves, or a name that no machine can have.
	workload string
	role     string
	scope    Scope
	// amounts is a slice because a map costs three times as much, for every pod of the cluster.
	amounts      []amount
	chargedUntil time.Time
}

type amount struct {
	resource string
	value    int64
}

func summarizePod(obj *object.Pod) *pod {
	p := &pod{workload: "pod/" + obj.Name, role: roleLauncher, scope: scopeOf(&obj.Spec.Scheduling)}
	if vmi := obj.OwnerOfKind(object.KindVMI); vmi != "" {
		p.workload = vmi
	} else if vmi, ok := machineOfLauncher(obj.OwnerOfKind(object.KindPod)); ok {
		p.workload, p.role = vmi, roleAttachment
	}
	resources := podResources(obj)
	p.scope.Terminating = obj.Spec.ActiveDeadlineSeconds != nil
	p.scope.BestEffort = resources["requests.cpu"]+resources["requests.memory"]+resources["limits.cpu"]+resources["limits.memory"] == 0
	p.amounts = make([]amount, 0, len(resources))
	for resource, value := range resources {
		p.amounts = append(p.amounts, amount{shared(resource), value})
	}
	if deleted, err := time.Parse(time.RFC3339, obj.DeletionTimestamp); err == nil {
		p.chargedUntil = deleted.Add(time.Duration(obj.DeletionGracePeriodSeconds) * time.Second)
	}
	return p
}

// machineOfLauncher undoes "virt-launcher-<machine>-<suffix>".
func machineOfLauncher(podName string) (string, bool) {
	rest, ok := strings.CutPrefix(podName, "virt-launcher-")
	if end := strings.LastIndexByte(rest, '-'); ok && end > 0 {
		return rest[:end], true
	}
	return "", false
}

func (p *pod) overdue(now time.Time) bool {
	return !p.chargedUntil.IsZero() && now.After(p.chargedUntil)
}

func (p *pod) charge() Charge {
	resources := make(map[string]int64, len(p.amounts))
	for _, a := range p.amounts {
		resources[a.resource] = a.value
	}
	return Charge{Role: p.role, Scope: p.scope, Resources: resources}
}

// podResources is Kubernetes' sum: the containers and sidecars, or the
// hungriest init container, plus the runtime's overhead.
func podResources(obj *object.Pod) map[string]int64 {
	total, peak := map[string]int64{"pods": 1}, map[string]int64{}
	for _, container := range obj.Spec.InitContainers {
		for resource, value := range resourcesOf(container.Resources) {
			peak[resource] = max(peak[resource], total[resource]+value)
			if container.RestartPolicy == "Always" {
				total[resource] += value
			}
		}
	}
	for _, container := range obj.Spec.Containers {
		for resource, value := range resourcesOf(container.Resources) {
			total[resource] += value
		}
	}
	for resource, value := range peak {
		total[resource] = max(total[resource], value)
	}
	for resource, value := range resourcesOf(obj.Spec.Resources) {
		total[resource] = value
	}
	for resource, value := range resourcesOf(object.Requirements{Requests: obj.Spec.Overhead, Limits: obj.Spec.Overhead}) {
		if strings.HasPrefix(resource, "requests.") || total[resource] > 0 {
			total[resource] += value
		}
	}
	return total
}

func resourcesOf(requirements object.Requirements) map[string]int64 {
	resources := map[string]int64{}
	for name, quantity := range requirements.Limits {
		// A request defaults to the limit. Only a pod read from a file still lacks it.
		resources["requests."+name] = valueOf(name, quantity)
		if name == "cpu" || name == "memory" || name == "ephemeral-storage" {
			resources["limits."+name] = valueOf(name, quantity)
		}
	}
	for name, quantity := range requirements.Requests {
		resources["requests."+name] = valueOf(name, quantity)
	}
	return resources
}
