package launcher

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Range is one item of a LimitRange, for containers or for whole pods.
type Range struct {
	name                         string
	perPod                       bool
	min, max                     Amounts
	defaultLimit, defaultRequest Amounts
	// maxRatio is in thousandths.
	maxRatio Amounts
}

// RangesOf fills in the defaults that the API server does, which a manifest lacks.
func RangesOf(limitRange *object.LimitRange) []Range {
	var ranges []Range
	for _, item := range limitRange.Spec.Limits {
		r := Range{name: limitRange.Name, perPod: item.Type == "Pod", min: AmountsOf(item.Min), max: AmountsOf(item.Max)}
		for resource, name := range resourceNames {
			r.maxRatio[resource] = item.MaxRatio[name].MilliOrZero()
		}
		if item.Type == "Container" {
			r.defaultLimit = AmountsOf(item.Default).or(r.max)
			r.defaultRequest = AmountsOf(item.DefaultRequest).or(r.defaultLimit).or(r.min)
		} else if !r.perPod {
			continue
		}
		ranges = append(ranges, r)
	}
	return ranges
}

// fillDefaults does what Kubernetes does to a new pod: a request defaults to the limit, and then both to a LimitRange's.
func (n *Namespace) fillDefaults(pod *Pod) {
	for i := range pod.containers {
		c := &pod.containers[i]
		c.requests = c.requests.or(c.limits)
		for _, r := range n.Ranges {
			c.requests, c.limits = c.requests.or(r.defaultRequest), c.limits.or(r.defaultLimit)
		}
	}
}

// Rule is one of the ways in which Kubernetes refuses the size of a pod.
type Rule int

// The rules.
const (
	BelowMin Rule = iota
	AboveMax
	AboveRatio
	// AboveDefault is a request above the limit that the container got from the LimitRange.
	AboveDefault
	// PartialPage is a request for huge pages that is no multiple of their size, which is the Bound. It needs no LimitRange.
	PartialPage
)

// Breach is a reason for which Kubernetes refuses a pod.
type Breach struct {
	LimitRange string
	Rule       Rule
	// Container is empty for a bound on the whole pod.
	Container      string
	Resource       Resource
	Request, Limit int64
	// Bound is in thousandths for a ratio.
	Bound int64
}

// Breaches lists why Kubernetes refuses a pod's size in a namespace.
func (n *Namespace) Breaches(pod *Pod) []Breach {
	var breaches []Breach
	if pod.pageSize > 0 && pod.hugepages%pod.pageSize != 0 {
		breaches = append(breaches, Breach{Rule: PartialPage, Resource: Memory, Request: pod.hugepages, Bound: pod.pageSize})
	}
	for i := range n.Ranges {
		r := &n.Ranges[i]
		if r.perPod {
			requests, limits := pod.totals()
			breaches = r.check(breaches, &container{requests: requests, limits: limits})
			continue
		}
		for j := range pod.containers {
			breaches = r.check(breaches, &pod.containers[j])
		}
	}
	return breaches
}

func (r *Range) check(breaches []Breach, c *container) []Breach {
	for resource := range Resource(len(resourceNames)) {
		request, limit := c.requests[resource], c.limits[resource]
		breach := Breach{LimitRange: r.name, Container: c.name, Resource: resource, Request: request, Limit: limit}
		switch lowest, highest, ratio := r.min[resource], r.max[resource], r.maxRatio[resource]; {
		case request < lowest || limit > 0 && limit < lowest:
			breach.Rule, breach.Bound = BelowMin, lowest
		case highest > 0 && (limit == 0 || max(request, limit) > highest):
			breach.Rule, breach.Bound = AboveMax, highest
		case limit > 0 && request > limit && limit == r.defaultLimit[resource]:
			breach.Rule, breach.Bound = AboveDefault, limit
		case ratio > 0 && (request == 0 || limit == 0 || float64(limit)/float64(request)*1000 > float64(ratio)):
			breach.Rule, breach.Bound = AboveRatio, ratio
		default:
			continue
		}
		breaches = append(breaches, breach)
	}
	return breaches
}
