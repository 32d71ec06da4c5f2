package launcher

import (
	"cmp"
	"math"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const mega = 1_000_000

// Launcher predicts the pod in which a machine runs.
func (c *Cluster) Launcher(s Shape, namespace *Namespace) Pod {
	c.fillDefaults(&s)
	compute := container{name: Compute, requests: s.requests, limits: s.limits, copies: 1}
	compute.requests[Memory] = c.memoryRequest(&s)
	c.sizeCPU(&compute, &s, c.derivesLimits && namespace.LimitsCPU || c.autoCPULimit.Matches(labels.Set(namespace.Labels)))
	hugepages := sizeMemory(&compute, &s, c.overhead(&s, c.Ratio))
	if compute.limits[Memory] == 0 && c.derivesLimits && namespace.LimitsMemory {
		compute.limits[Memory] = int64(min(float64(compute.requests[Memory])*namespace.memoryLimitFactor(), float64(object.MaxAmount)))
	}
	compute.requests[Ephemeral] += 50 * mega
	compute.limits[Ephemeral] += when(compute.limits[Ephemeral] > 0, 50*mega)

	pod := Pod{containers: append(make([]container, 0, 2), compute), overhead: c.RuntimeOverhead, extended: c.devices(&s)}
	if hugepages > 0 {
		pod.hugepages, pod.pageSize = hugepages, object.Quantity(s.hugepageSize).OrZero()
		pod.extended = append(pod.extended, extended{name: "hugepages-" + s.hugepageSize, amount: hugepages})
	}
	c.addSupport(&pod, &s)
	namespace.fillDefaults(&pod)
	return pod
}

// Attachment predicts the pod that serves a machine's hotplugged volumes.
func (c *Cluster) Attachment(namespace *Namespace) Pod {
	pod := Pod{containers: []container{c.support(Attachment, Amounts{10, 2 * mega}, Amounts{100, 80 * mega})}}
	namespace.fillDefaults(&pod)
	return pod
}

func (c *Cluster) sizeCPU(compute *container, s *Shape, deriveLimit bool) {
	threads := int64(s.ioThreads)
	cpus := s.vCPUs() + threads
	if s.dedicated {
		if s.isolateEmulator {
			// KubeVirt counts a pool's threads twice when it looks for an even number.
			cpus += 1 + when((s.evenParity || c.evenParity) && (cpus+when(s.threadPool, threads))%2 == 0, 1)
		}
		compute.requests[CPU], compute.limits[CPU] = cpus*1000, cpus*1000
		return
	}
	share := ceilDiv(cpus*1000, c.cpuAllocationRatio)
	if cpus < c.cpuAllocationRatio {
		// KubeVirt works out less than one CPU in floating point, whose last digit is then rounded up.
		share = int64(math.Ceil(float64(cpus) / float64(c.cpuAllocationRatio) * 1000))
	}
	compute.requests[CPU] = cmp.Or(compute.requests[CPU], share)
	compute.limits[CPU] = cmp.Or(compute.limits[CPU], when(deriveLimit, cpus*1000))
}

// sizeMemory returns the part of the guest's memory that is charged as huge pages.
func sizeMemory(compute *container, s *Shape, overhead int64) (hugepages int64) {
	request, limit := compute.requests[Memory], compute.limits[Memory]
	if s.dedicated {
		limit = request
	}
	limited := limit > 0
	if s.hugepageSize != "" {
		hugepages = min(request, s.guest)
		request, limit = request-hugepages, max(limit-s.guest, 0)
	}
	compute.requests[Memory] = request + when(!s.overcommitOverhead || hugepages > 0, overhead)
	compute.limits[Memory] = limit + when(limited, overhead)
	return hugepages
}

// devices lists what the pod takes from the node's device plugins.
func (c *Cluster) devices(s *Shape) []extended {
	all := append(make([]extended, 0, len(s.extended)+4), s.extended...)
	take := func(needed bool, name string) {
		if needed {
			all = append(all, extended{name: name, amount: 1})
		}
	}
	const builtIn = "devices.kubevirt.io/"
	take(!c.emulation, builtIn+"kvm")
	take(s.hasNIC, builtIn+"tun")
	take(!c.emulation && (s.virtioNIC || s.plainNIC && !s.otherModel), builtIn+"vhost-net")
	take(s.vsock, builtIn+"vhost-vsock")
	take(s.encrypted, builtIn+"sev")
	take(s.reservesLUN, builtIn+"pr-helper")
	for _, network := range s.networks {
		take(c.NetworkResources[network] != "", c.NetworkResources[network])
	}
	return all
}

// support returns one of the containers that KubeVirt puts beside a guest, given its built-in size.
func (c *Cluster) support(name string, requests, limits Amounts) container {
	configured := c.supportSizes[name]
	return container{name: name, copies: 1, requests: configured.requests.or(requests), limits: configured.limits.or(limits)}
}

func (c *Cluster) addSupport(pod *Pod, s *Shape) {
	guaranteed := s.guaranteed()
	add := func(support container, copies int16) {
		if guaranteed {
			support.requests[CPU], support.requests[Memory] = support.limits[CPU], support.limits[Memory]
		}
		if support.copies = copies; copies > 0 {
			pod.containers = append(pod.containers, support)
		}
	}
	if s.console != off && cmp.Or(s.consoleLog, choose(c.consoleLog)) == on {
		log := c.support(ConsoleLog, Amounts{5, 35 * mega}, Amounts{15, 60 * mega})
		log.sidecar = c.Since(6, 0)
		add(log, 1)
	}
	if s.containerDisks > 0 {
		disk := c.support(ContainerDisk, Amounts{1, mega, 50 * mega}, Amounts{10, 40 * mega})
		if !c.imageVolumes {
			add(disk, s.containerDisks)
			// This one copies the program that the disks' containers run.
			copier := c.support(ContainerDisk, Amounts{10, mega}, Amounts{10 + when(!guaranteed, 90), 40 * mega})
			copier.init = true
			add(copier, 1)
		}
		if disk.init = true; !c.imageVolumes || c.Since(7, 0) {
			add(disk, 1)
		}
	}
	if s.filesystems > 0 {
		add(c.support(Virtiofs, Amounts{10, mega}, Amounts{100, 80 * mega}), s.filesystems)
	}
	sidecars := s.hookSidecars
	for _, name := range s.bindings {
		sidecars += int16(when(c.bindings[name].SidecarImage != "", 1))
	}
	if sidecars > 0 {
		add(c.support(HookSidecar, Amounts{}, Amounts{when(guaranteed, 200), when(guaranteed, 64*mega)}), sidecars)
	}
}
