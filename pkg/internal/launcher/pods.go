package launcher

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const mega = 1_000_000

// KubeVirt's names for the containers that it puts beside a guest.
const (
	consoleLog    = "guest-console-log"
	containerDisk = "container-disk"
	hookSidecar   = "sidecar"
	virtiofs      = "virtiofs"
	attachment    = "hotplug-disk"
	// pinnedSidecar is a hook sidecar of a guaranteed pod, which gets limits.
	pinnedSidecar = "sidecar, guaranteed"
)

type container struct{ requests, limits amounts }

func supportContainers(config *object.KubeVirtConfiguration) map[string]container {
	all := map[string]container{
		consoleLog:    {amounts{cpu: 5, memory: 35 * mega}, amounts{cpu: 15, memory: 60 * mega}},
		containerDisk: {amounts{cpu: 1, memory: mega}, amounts{cpu: 10, memory: 40 * mega}},
		virtiofs:      {amounts{cpu: 10, memory: mega}, amounts{cpu: 100, memory: 80 * mega}},
		attachment:    {amounts{cpu: 10, memory: 2 * mega}, amounts{cpu: 100, memory: 80 * mega}},
	}
	for _, override := range config.SupportContainers {
		c := all[override.Type]
		all[override.Type] = container{
			requests: amountsOf(override.Resources.Requests).or(c.requests),
			limits:   amountsOf(override.Resources.Limits).or(c.limits),
		}
	}
	all[pinnedSidecar] = container{limits: all[hookSidecar].limits.or(amounts{cpu: 200, memory: 64 * mega})}
	return all
}

func (a amounts) or(fallback amounts) amounts {
	return amounts{cpu: cmp.Or(a.cpu, fallback.cpu), memory: cmp.Or(a.memory, fallback.memory)}
}

func (a *amounts) add(other amounts, times int32) {
	times = min(times, maxCount)
	a.cpu += other.cpu * int64(times)
	a.memory += other.memory * int64(times)
}

// Pods is what a running machine is charged, by the names that quotas use. CPU
// is in millicores.
type Pods struct {
	Launcher map[string]int64
	// Attachment is the pod that serves hotplugged volumes, or nil.
	Attachment map[string]int64
}

// Pods predicts a machine's pods.
func (c *Cluster) Pods(s Shape, namespace Namespace) Pods {
	overhead := c.Overhead(s, c.Ratio)
	s = c.withDefaults(s)
	derives := c.minor >= 5
	pod := container{s.requests, s.limits}
	pod.requests.memory = c.memoryRequest(s)
	c.sizeCPU(&pod, s, derives && namespace.LimitsCPU || c.autoCPULimit.Matches(labels.Set(namespace.Labels)))
	hugepages := sizeMemory(&pod, s, overhead)
	if pod.limits.memory == 0 && derives && namespace.LimitsMemory {
		pod.limits.memory = int64(min(float64(pod.requests.memory)*namespace.memoryLimitFactor(), float64(object.MaxAmount)))
	}
	pod.requests.ephemeral += 50 * mega
	pod.limits.ephemeral += when(pod.limits.ephemeral > 0, 50*mega)
	c.addSidecars(&pod, s)

	pods := Pods{Launcher: pod.charge()}
	if hugepages > 0 {
		pods.Launcher["requests.hugepages-"+s.hugepageSize] = hugepages
	}
	for _, device := range s.devices {
		pods.Launcher["requests."+device]++
	}
	if s.hotplug {
		pods.Attachment = c.support[attachment].charge()
	}
	return pods
}

func (c *Cluster) sizeCPU(pod *container, s Shape, deriveLimit bool) {
	cpus := s.vCPUs + s.ioThreads
	if s.dedicated {
		if s.isolateEmulator {
			cpus += 1 + when(s.evenParity && (cpus+s.ioThreads)%2 == 0, 1)
		}
		pod.requests.cpu, pod.limits.cpu = cpus*1000, cpus*1000
		return
	}
	pod.requests.cpu = cmp.Or(pod.requests.cpu, ceilDiv(cpus*1000, c.cpuAllocationRatio))
	pod.limits.cpu = cmp.Or(pod.limits.cpu, when(deriveLimit, cpus*1000))
}

// sizeMemory returns the part of the guest's memory that is charged as huge pages.
func sizeMemory(pod *container, s Shape, overhead int64) (hugepages int64) {
	if s.dedicated {
		pod.limits.memory = pod.requests.memory
	}
	limited := pod.limits.memory > 0
	if s.hugepageSize != "" {
		hugepages = min(pod.requests.memory, cmp.Or(s.guest, pod.requests.memory))
		pod.requests.memory -= hugepages
		pod.limits.memory = when(s.guest > 0, max(pod.limits.memory-s.guest, 0))
	}
	pod.requests.memory += when(!s.overcommitOverhead || hugepages > 0, overhead)
	pod.limits.memory += when(limited, overhead)
	return hugepages
}

func (c *Cluster) addSidecars(pod *container, s Shape) {
	add := func(name string, times int32) {
		sidecar := c.support[name]
		if s.guaranteed() {
			sidecar.requests = sidecar.limits
		}
		// Kubernetes defaults a missing request to the limit.
		pod.requests.add(sidecar.requests.or(sidecar.limits), times)
		pod.limits.add(sidecar.limits, times)
	}
	if s.consoleLog == nil && c.consoleLog || s.consoleLog != nil && *s.consoleLog {
		add(consoleLog, 1)
	}
	if !c.imageVolumes {
		add(containerDisk, s.containerDisks)
	}
	add(virtiofs, s.filesystems)
	if s.guaranteed() {
		add(pinnedSidecar, s.hookSidecars)
	} else {
		add(hookSidecar, s.hookSidecars)
	}
}

func (c container) charge() map[string]int64 {
	return map[string]int64{
		"pods":                       1,
		"requests.cpu":               min(c.requests.cpu, object.MaxAmount),
		"requests.memory":            min(c.requests.memory, object.MaxAmount),
		"requests.ephemeral-storage": c.requests.ephemeral,
		"limits.cpu":                 min(c.limits.cpu, object.MaxAmount),
		"limits.memory":              min(c.limits.memory, object.MaxAmount),
		"limits.ephemeral-storage":   c.limits.ephemeral,
	}
}
