package state

import (
	"slices"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// pod is a stored Pod. One is kept for every pod of the cluster, so it is small.
type pod struct {
	scope Scope
	// common has the amounts of commonResources, and other the rest. Both are empty once the pod has ended.
	common [len(commonResources)]int64
	other  []amount
	// chargedUntil is the Unix time at which the grace period of a deleted pod ends, or 0.
	chargedUntil int64
	// serves is nil unless KubeVirt runs this pod for a machine.
	serves *service
}

var commonResources = [...]string{"pods", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory", "requests.ephemeral-storage"}

type amount struct {
	resource string
	value    int64
}

// service is what a launcher or an attachment pod does for a machine.
type service struct {
	// workload is the machine's name. An attachment pod has none: its owner's name may be cut short, so it does not tell.
	workload string
	// launcher is the name of this pod, or of the one that owns it.
	launcher string
	// claims are those that an attachment pod mounts, sorted.
	claims []string
}

func (s *service) lacksAny(claims []string) bool {
	return len(s.claims) > 0 && slices.ContainsFunc(claims, func(claim string) bool {
		_, mounted := slices.BinarySearch(s.claims, claim)
		return !mounted
	})
}

func summarizePod(obj *object.Pod) *pod {
	p := &pod{scope: scopeOf(&obj.Spec.Scheduling), serves: serviceOf(obj)}
	resources := PodResources(obj)
	p.scope.Terminating = obj.Spec.ActiveDeadlineSeconds != nil
	p.scope.BestEffort = resources["requests.cpu"]+resources["requests.memory"]+resources["limits.cpu"]+resources["limits.memory"] == 0
	for i, resource := range commonResources {
		p.common[i] = resources[resource]
		delete(resources, resource)
	}
	p.other = slices.Grow(p.other, len(resources))
	for resource, value := range resources {
		p.other = append(p.other, amount{shared(resource), value})
	}
	if deleted, err := time.Parse(time.RFC3339, obj.DeletionTimestamp); err == nil {
		p.chargedUntil = deleted.Unix() + obj.DeletionGracePeriodSeconds
	}
	if obj.Finished() || p.overdue(time.Now()) {
		return p.ended()
	}
	return p
}

func serviceOf(obj *object.Pod) *service {
	if vmi := obj.OwnerOfKind(object.KindVMI); vmi != "" {
		return &service{workload: vmi, launcher: obj.Name}
	}
	owner := obj.OwnerOfKind(object.KindPod)
	if !strings.HasPrefix(owner, "virt-launcher-") {
		return nil
	}
	attachment := &service{launcher: owner}
	for _, volume := range obj.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			attachment.claims = append(attachment.claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	slices.Sort(attachment.claims)
	return attachment
}

func (p *pod) overdue(now time.Time) bool {
	return p.chargedUntil != 0 && now.After(time.Unix(p.chargedUntil, 0))
}

// ended returns the pod as quotas see it once it has finished or is past its grace period.
func (p *pod) ended() *pod { return &pod{scope: p.scope} }

// under is the cost of a pod that counts by itself.
func (p *pod) under(q *quota, b *bound) int64 {
	if !q.selects(p.scope) {
		return 0
	}
	// Unlike "pods", this counts objects, whether or not they have ended.
	if b.written == "count/pods" {
		return 1
	}
	if i := slices.Index(commonResources[:], b.resource); i >= 0 {
		return p.common[i]
	}
	if i := slices.IndexFunc(p.other, func(a amount) bool { return a.resource == b.resource }); i >= 0 {
		return p.other[i].value
	}
	return 0
}

func (p *pod) charge(role string) Charge {
	resources := make(map[string]int64, len(p.common)+len(p.other))
	for i, value := range p.common {
		resources[commonResources[i]] = value
	}
	for _, a := range p.other {
		resources[a.resource] = a.value
	}
	return Charge{Role: role, Scope: p.scope, Resources: resources}
}

// PodResources is Kubernetes' sum: the containers and sidecars, or the
// hungriest init container, plus the runtime's overhead. Its keys and units are those of a Charge.
func PodResources(obj *object.Pod) map[string]int64 {
	total, peak := map[string]int64{"pods": 1}, map[string]int64{}
	for _, container := range obj.Spec.InitContainers {
		for resource, value := range resourcesOf(container.Resources) {
			peak[resource] = max(peak[resource], object.Sum(total[resource], value))
			if container.RestartPolicy == "Always" {
				total[resource] = object.Sum(total[resource], value)
			}
		}
	}
	for _, container := range obj.Spec.Containers {
		for resource, value := range resourcesOf(container.Resources) {
			total[resource] = object.Sum(total[resource], value)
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
			total[resource] = object.Sum(total[resource], value)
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
