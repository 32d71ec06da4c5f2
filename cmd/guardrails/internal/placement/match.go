package placement

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A Mismatch is why a node cannot take a VM, however much room it has.
type Mismatch string

// The mismatches. Each completes the phrase "2 nodes ...".
const (
	Unavailable Mismatch = "cordoned or not ready"
	NotSelected Mismatch = "not matched by its node selector or affinity"
	OtherCPU    Mismatch = "without the CPU or the labels that KubeVirt asks for"
	Tainted     Mismatch = "tainted"
	FarFromDisk Mismatch = "out of reach of its volumes"
	PodAffinity Mismatch = "ruled out by a pod affinity or anti-affinity"
)

// Targets lists the nodes that could take a VM if they had room, and counts the others by cause.
func (c *Cluster) Targets(vm *VM) (targets []*Node, others map[Mismatch]int) {
	others = map[Mismatch]int{}
	var affinity *nodeaffinity.LazyErrorNodeSelector
	if required := vm.Affinity.Node.Required; required != nil {
		affinity = nodeaffinity.NewLazyErrorNodeSelector(required)
	}
	own, added := labels.ValidatedSetSelector(vm.Spec.NodeSelector), labels.ValidatedSetSelector(vm.NodeSelector)
	neighbourly := c.podRules(vm)
	for _, n := range c.Nodes {
		switch {
		case n.Name == vm.Live.Node, n.Witness():
		case n.Spec.Unschedulable || !n.Ready():
			others[Unavailable]++
		case !own.Matches(labels.Set(n.Labels)), affinity != nil && !matches(affinity, n):
			others[NotSelected]++
		case !added.Matches(labels.Set(n.Labels)):
			others[OtherCPU]++
		case slices.ContainsFunc(n.Spec.Taints, vm.repelledBy):
			others[Tainted]++
		case slices.ContainsFunc(vm.volumes, func(s *corev1.NodeSelector) bool { return !matches(nodeaffinity.NewLazyErrorNodeSelector(s), n) }):
			others[FarFromDisk]++
		case !neighbourly(n):
			others[PodAffinity]++
		default:
			targets = append(targets, n)
		}
	}
	return targets, others
}

// A term that cannot be parsed matches no node, as in the scheduler.
func matches(selector *nodeaffinity.LazyErrorNodeSelector, n *Node) bool {
	matched, _ := selector.Match(n.Node)
	return matched
}

func (vm *VM) repelledBy(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !scheduling.TolerationsTolerateTaint(logr.Discard(), vm.Tolerations, &taint, false)
}

// podTerm is a term of a pod affinity or anti-affinity, parsed.
type podTerm struct {
	topology         string
	pods, namespaces labels.Selector
	named            []string
}

func termsOf(written []corev1.PodAffinityTerm, namespace string) (terms []podTerm) {
	parse := func(selector *metav1.LabelSelector) labels.Selector {
		if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
			return parsed
		}
		return labels.Nothing()
	}
	for _, w := range written {
		term := podTerm{topology: w.TopologyKey, pods: parse(w.LabelSelector), namespaces: parse(w.NamespaceSelector), named: w.Namespaces}
		if len(w.Namespaces) == 0 && w.NamespaceSelector == nil {
			term.named = []string{namespace}
		}
		terms = append(terms, term)
	}
	return terms
}

func (c *Cluster) selects(t podTerm, p *pod) bool {
	return (slices.Contains(t.named, p.Namespace) || t.namespaces.Matches(labels.Set(c.namespaces[p.Namespace]))) && t.pods.Matches(labels.Set(p.Labels))
}

// candidates narrows the search to the pods with a label that the term requires.
func (c *Cluster) candidates(t podTerm) []*pod {
	requirements, _ := t.pods.Requirements()
	for _, r := range requirements {
		if slices.Contains([]selection.Operator{selection.In, selection.Equals, selection.Exists}, r.Operator()) {
			return c.byLabel[r.Key()]
		}
	}
	return slices.Collect(maps.Values(c.pods))
}

// A domain is the nodes that have one value of a topology label.
type domain struct{ key, value string }

func domainOf(n *Node, key string) (d domain, ok bool) {
	if n != nil {
		d.key = key
		d.value, ok = n.Labels[key]
	}
	return d, ok
}

// podRules returns the test of a node against the pods that run now. The VM's own pod is one of them, since it stays
// until the migration is over.
func (c *Cluster) podRules(vm *VM) func(*Node) bool {
	shunned, wanted := map[domain]bool{}, map[domain]bool{}
	mark := func(domains map[domain]bool, t podTerm, p *pod) {
		if d, ok := domainOf(c.nodes[p.node], t.topology); ok {
			domains[d] = true
		}
	}
	for _, t := range vm.apart {
		for _, p := range c.candidates(t) {
			if c.selects(t, p) {
				mark(shunned, t, p)
			}
		}
	}
	for _, p := range c.wary {
		for _, t := range p.apart {
			if c.selects(t, vm.pod) {
				mark(shunned, t, p)
			}
		}
	}
	for _, t := range vm.with {
		for _, p := range c.candidates(t) {
			// One pod has to satisfy every term.
			if !slices.ContainsFunc(vm.with, func(other podTerm) bool { return !c.selects(other, p) }) {
				mark(wanted, t, p)
			}
		}
	}
	return func(n *Node) bool {
		for d := range shunned {
			if at, ok := domainOf(n, d.key); ok && at == d {
				return false
			}
		}
		return !slices.ContainsFunc(vm.with, func(t podTerm) bool {
			d, ok := domainOf(n, t.topology)
			return !ok || !wanted[d]
		})
	}
}

// repulsion lists, once each, the topology labels within whose domains two VMs must not meet.
func (c *Cluster) repulsion(a, b *VM) (keys []string) {
	for _, pair := range [][2]*VM{{a, b}, {b, a}} {
		for _, t := range pair[0].apart {
			if a != b && !slices.Contains(keys, t.topology) && c.selects(t, pair[1].pod) {
				keys = append(keys, t.topology)
			}
		}
	}
	return keys
}

// related reports whether it matters to a VM where a pod goes.
func (c *Cluster) related(vm *VM, p *pod) bool {
	return slices.ContainsFunc(slices.Concat(vm.with, vm.apart), func(t podTerm) bool { return c.selects(t, p) }) ||
		slices.ContainsFunc(p.apart, func(t podTerm) bool { return c.selects(t, vm.pod) })
}

func meet(a, b *Node, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		x, hasX := domainOf(a, key)
		y, hasY := domainOf(b, key)
		return hasX && hasY && x == y
	})
}
