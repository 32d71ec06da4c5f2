package launcher

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const mi = object.Mi

// Overhead is the memory that KubeVirt adds to a guest's, at a given ratio.
func (c *Cluster) Overhead(s Shape, ratio float64) int64 {
	s = c.withDefaults(s)
	processes, video := 220*mi, 32*mi
	if c.minor < 5 {
		processes = 210 * mi
	}
	if c.minor < 6 {
		video = 16 * mi
	}
	pageTables := ceilDiv(s.requests.memory, 1000) * 1000 / 512
	pinning := when(s.guaranteed(), 100*mi)

	base := pageTables + processes + 8*mi*s.vCPUs + 8*mi +
		when(!s.noGraphics, video) +
		when(cmp.Or(s.arch, c.arch) == "arm64", 128*mi) +
		when(s.vfio, object.Gi) +
		when(s.encrypted, 256*mi) +
		when(s.tpm, 53*mi) +
		when(s.downwardMetrics, mi) +
		when(s.execProbes > 0, 100*mi+10*mi*int64(s.execProbes)) +
		when(c.minor >= 6, pinning) +
		when(c.minor >= 8, s.addedOverhead)
	extra := int64(float64(ceilDiv(base, 1000))*(ratio-1)) * 1000
	return base + extra + when(c.minor < 6, pinning)
}

// withDefaults fills what KubeVirt fills when it admits a VMI.
func (c *Cluster) withDefaults(s Shape) Shape {
	s.requests.cpu = cmp.Or(s.requests.cpu, s.limits.cpu, when(!s.dedicated, c.defaultCPURequest))
	s.vCPUs = cmp.Or(s.vCPUs, min(ceilDiv(cmp.Or(s.limits.cpu, s.requests.cpu), 1000), maxCount), 1)
	// Later versions fill this in the pod only, after working out the overhead.
	if c.minor < 7 {
		s.requests.memory = c.memoryRequest(s)
	}
	return s
}

func (c *Cluster) memoryRequest(s Shape) int64 {
	guest := cmp.Or(s.guest, object.Quantity(s.hugepageSize).OrZero())
	return cmp.Or(s.requests.memory, s.limits.memory, guest*100/c.memoryOvercommit)
}

func (s Shape) guaranteed() bool {
	return s.dedicated || s.limits.cpu > 0 && s.requests.cpu == s.limits.cpu &&
		s.limits.memory > 0 && cmp.Or(s.requests.memory, s.limits.memory) == s.limits.memory
}

func when(condition bool, amount int64) int64 {
	if condition {
		return amount
	}
	return 0
}

func ceilDiv(n, divisor int64) int64 { return (n + divisor - 1) / divisor }
