package launcher

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Resource is one of the three that every container can request and limit.
type Resource int

// The resources.
const (
	CPU Resource = iota
	Memory
	Ephemeral
)

var (
	resourceNames = [...]string{"cpu", "memory", "ephemeral-storage"}
	requestNames  = [...]string{"requests.cpu", "requests.memory", "requests.ephemeral-storage"}
	limitNames    = [...]string{"limits.cpu", "limits.memory", "limits.ephemeral-storage"}
)

func (r Resource) String() string { return resourceNames[r] }

// Format writes an amount of the resource in its unit.
func (r Resource) Format(amount int64) string {
	if r == CPU {
		return object.FormatMilli(amount)
	}
	return object.FormatBytes(amount)
}

// Amounts holds millicores and bytes, by Resource. Zero means not stated.
type Amounts [len(resourceNames)]int64

// AmountsOf reads a malformed quantity as not stated.
func AmountsOf(list map[string]object.Quantity) Amounts {
	return Amounts{list["cpu"].MilliOrZero(), list["memory"].OrZero(), list["ephemeral-storage"].OrZero()}
}

func (a Amounts) or(fallback Amounts) Amounts {
	for r := range a {
		a[r] = cmp.Or(a[r], fallback[r])
	}
	return a
}

// KubeVirt's names for its containers, and in its configuration for their kinds.
const (
	Compute       = "compute"
	ConsoleLog    = "guest-console-log"
	ContainerDisk = "container-disk"
	HookSidecar   = "sidecar"
	Virtiofs      = "virtiofs"
	Attachment    = "hotplug-disk"
)

// container stands for one or more alike.
type container struct {
	name             string
	requests, limits Amounts
	copies           int16
	// init containers run one at a time, before the others. A sidecar starts before them and runs throughout.
	init, sidecar bool
}

// Pod is a pod as Kubernetes' admission leaves it.
type Pod struct {
	containers []container
	overhead   Amounts
	extended   []extended
	// hugepages is the memory that is taken in pages of pageSize bytes.
	hugepages, pageSize int64
}

// sum is Kubernetes': the containers that run together, or the hungriest init container beside the sidecars.
func (p *Pod) sum(of func(*container) Amounts) Amounts {
	var together, sidecars, hungriest Amounts
	for i := range p.containers {
		c := &p.containers[i]
		for r, amount := range of(c) {
			if c.init {
				hungriest[r] = max(hungriest[r], amount)
				continue
			}
			together[r] = object.Sum(together[r], min(amount, object.MaxAmount)*int64(c.copies))
			sidecars[r] += when(c.sidecar, amount)
		}
	}
	for r := range together {
		together[r] = max(together[r], object.Sum(sidecars[r], hungriest[r]))
	}
	return together
}

func (p *Pod) totals() (requests, limits Amounts) {
	return p.sum(func(c *container) Amounts { return c.requests }), p.sum(func(c *container) Amounts { return c.limits })
}

// Charge is what the pod counts for, by the names that quotas use. CPU is in millicores.
func (p *Pod) Charge() map[string]int64 {
	charge := make(map[string]int64, 7+len(p.extended))
	charge["pods"] = 1
	requests, limits := p.totals()
	for r := range requests {
		if request := object.Sum(requests[r], p.overhead[r]); request > 0 {
			charge[requestNames[r]] = request
		}
		if limits[r] > 0 {
			charge[limitNames[r]] = object.Sum(limits[r], p.overhead[r])
		}
	}
	for _, e := range p.extended {
		if !e.stated {
			charge["requests."+e.name] += e.amount
		}
	}
	for _, e := range p.extended {
		if e.stated {
			charge["requests."+e.name] = e.amount
		}
	}
	return charge
}

// Unstated names a container that has no amount under a quota's resource, such as limits.cpu. Kubernetes refuses
// the pod for that if the resource is CPU or memory.
func (p *Pod) Unstated(resource string) (name string, found bool) {
	for _, c := range p.containers {
		for _, r := range [...]Resource{CPU, Memory} {
			if resource == requestNames[r] && c.requests[r] == 0 || resource == limitNames[r] && c.limits[r] == 0 {
				return c.name, true
			}
		}
	}
	return "", false
}
