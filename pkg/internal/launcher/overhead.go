package launcher

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const mi = object.Mi

// Overhead is the memory that KubeVirt adds to a guest's, at a given ratio.
func (c *Cluster) Overhead(s Shape, ratio float64) int64 {
	c.fillDefaults(&s)
	return c.overhead(&s, ratio)
}

func (c *Cluster) overhead(s *Shape, ratio float64) int64 {
	processes := 210*mi + when(c.Since(4, 1), 5*mi) + when(c.Since(5, 0), 5*mi)
	video := 16*mi + when(c.Since(6, 0), 16*mi)
	pageTables := ceilDiv(s.requests[Memory], 1000) * 1000 / 512
	pinning := when(s.guaranteed(), 100*mi)

	base := pageTables + processes + 8*mi*s.vCPUs() + 8*mi +
		when(s.graphics != off, video) +
		when(s.arch == "arm64", 128*mi) +
		when(s.vfio, object.Gi) +
		when(s.encrypted, 256*mi) +
		when(s.tpm == on, 53*mi) +
		when(s.downwardMetrics, mi) +
		when(s.execProbes > 0, 100*mi+10*mi*int64(s.execProbes)) +
		when(c.Since(5, 3), pinning) +
		when(c.Since(8, 0), s.addedOverhead)
	total := object.Sum(base, int64(float64(ceilDiv(base, 1000))*(ratio-1))*1000, when(!c.Since(5, 3), pinning), when(s.passt, 250*mi))
	for _, name := range s.bindings {
		total = object.Sum(total, c.bindings[name].ComputeOverhead.Requests["memory"].OrZero())
	}
	return total
}

// fillDefaults fills what KubeVirt fills when it admits a VMI. A VMI's own shape stays as it is.
func (c *Cluster) fillDefaults(s *Shape) {
	s.arch = cmp.Or(s.arch, c.arch)
	s.requests[CPU] = cmp.Or(s.requests[CPU], s.limits[CPU], when(!s.dedicated, c.defaultCPURequest))
	if s.vCPUs() == 0 {
		s.sockets, s.perSocket = max(count[int32](ceilDiv(cmp.Or(s.limits[CPU], s.requests[CPU]), 1000)), 1), 1
	}
	pageSize := object.Quantity(s.hugepageSize).OrZero()
	// From 1.6.4 on, only the pod gets a memory request, after the overhead has been worked out without one.
	if c.overcommitsEveryPod() {
		s.requests[Memory] = cmp.Or(s.requests[Memory], s.limits[Memory], s.guest, pageSize)
	} else if !c.Since(6, 4) {
		s.requests[Memory] = cmp.Or(s.requests[Memory], s.limits[Memory], cmp.Or(s.guest, pageSize)*100/c.memoryOvercommit)
	}
	s.guest = cmp.Or(s.guest, s.requests[Memory], s.limits[Memory], pageSize)
	if !s.hasNIC && s.podInterface != off {
		s.hasNIC, s.plainNIC = true, true
	}
}

// overcommitsEveryPod is true of the one release that also lowers a memory request that a VM states.
func (c *Cluster) overcommitsEveryPod() bool { return c.Since(6, 2) && !c.Since(6, 3) }

func (c *Cluster) memoryRequest(s *Shape) int64 {
	if c.overcommitsEveryPod() {
		return s.requests[Memory] * 100 / c.memoryOvercommit
	}
	return cmp.Or(s.requests[Memory], s.limits[Memory], s.guest*100/c.memoryOvercommit)
}

func (s *Shape) guaranteed() bool {
	return s.dedicated || s.limits[CPU] > 0 && s.requests[CPU] == s.limits[CPU] &&
		s.limits[Memory] > 0 && cmp.Or(s.requests[Memory], s.limits[Memory]) == s.limits[Memory]
}

func when(condition bool, amount int64) int64 {
	if condition {
		return amount
	}
	return 0
}

func ceilDiv(n, divisor int64) int64 { return (n + divisor - 1) / divisor }
