package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A drainItem is a VM or an evicted pod, in terms that owe nothing to the code under test.
type drainItem struct {
	requests Resources
	targets  []*Node
	// It carries the label app, and stays out of the topology domain of those whose app it shuns.
	app, shuns, topology string
	// move is nil for a pod.
	move *Move
	at   *Node
}

type drainItems []*drainItem

// drainPlan makes a small random drain, and plans it.
func drainPlan(seed uint64) (items drainItems) {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	amounts := func(least, spread int64) Resources {
		return Resources{"cpu": least + r.Int64N(spread), "memory": least + r.Int64N(spread), "pods": 1}
	}
	c, source := New(), &Node{}
	for i := range 1 + r.IntN(4) {
		name := fmt.Sprint("node-", i)
		n := &Node{Allocatable: amounts(6, 14), Requested: amounts(0, 4), Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"host": name, "zone": pick("a", "b", "c")}},
		}}
		n.Allocatable["pods"] = 2 + r.Int64N(6)
		c.Nodes = append(c.Nodes, n)
	}
	var moves []*Move
	for range 1 + r.IntN(4) {
		item := &drainItem{requests: amounts(1, 7), app: pick("db", "web", "mail"), shuns: pick("db", "", "", ""), topology: pick("host", "zone")}
		item.targets = slices.DeleteFunc(slices.Clone(c.Nodes), func(*Node) bool { return r.IntN(5) == 0 })
		vm := &VM{Requests: item.requests, pod: &pod{Meta: &object.Meta{Labels: map[string]string{"app": item.app}}}}
		if item.shuns != "" {
			vm.apart = termsOf([]corev1.PodAffinityTerm{{TopologyKey: item.topology, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": item.shuns}}}}, "")
		}
		item.move = &Move{VM: vm, Targets: item.targets}
		items, moves = append(items, item), append(moves, item.move)
	}
	evictAll := r.IntN(2) == 0
	for range r.IntN(3) {
		item := &drainItem{requests: amounts(1, 4), app: pick("db", "web", "web"), targets: c.Nodes}
		source.evicted = append(source.evicted, &pod{Meta: &object.Meta{Labels: map[string]string{"app": item.app}}, requests: item.requests})
		if evictAll {
			items = append(items, item)
		}
	}
	c.Plan(source, moves, evictAll)
	return items
}

// admits reports whether a node can take an item beside those that have moved.
func (items drainItems) admits(n *Node, item *drainItem) bool {
	for resource, amount := range item.requests {
		for _, other := range items {
			if other.at == n {
				amount += other.requests[resource]
			}
		}
		if n.Requested[resource]+amount > n.Allocatable[resource] {
			return false
		}
	}
	return slices.Contains(item.targets, n) && !slices.ContainsFunc(items, func(other *drainItem) bool {
		repels := func(a, b *drainItem) bool {
			return a.shuns == b.app && n.Labels[a.topology] == other.at.Labels[a.topology]
		}
		return other.at != nil && (repels(item, other) || repels(other, item))
	})
}

// strands reports whether some moves of the others leave the victim no node. Each set of moves is tried in one order,
// since one that is allowed is so in all.
func (items drainItems) strands(victim *drainItem, from int) bool {
	if !slices.ContainsFunc(victim.targets, func(n *Node) bool { return items.admits(n, victim) }) {
		return true
	}
	for i := from; i < len(items); i++ {
		for _, n := range items[i].targets {
			if items[i] == victim || !items.admits(n, items[i]) {
				continue
			}
			items[i].at = n
			stranded := items.strands(victim, i+1)
			if items[i].at = nil; stranded {
				return true
			}
		}
	}
	return false
}

const drainSeeds = 3000

func TestPlanNeverOverfillsANodeOrJoinsRivals(t *testing.T) {
	var placed, left int
	for seed := range uint64(drainSeeds) {
		items := slices.DeleteFunc(drainPlan(seed), func(item *drainItem) bool { return item.move == nil })
		for i, item := range items {
			if to := item.move.To; to != nil && !items.admits(to, item) {
				t.Fatalf("seed %d: VM %d is sent to %s, which cannot take it", seed, i, to.Name)
			}
			item.at = item.move.To
		}
		for i, item := range items {
			if item.at != nil {
				placed++
			} else if left++; slices.ContainsFunc(item.targets, func(n *Node) bool { return items.admits(n, item) }) {
				t.Fatalf("seed %d: VM %d has no node, although one is left with room", seed, i)
			}
		}
	}
	if placed < drainSeeds || left < drainSeeds/10 {
		t.Errorf("%d VMs were placed and %d left, which is too few to prove much", placed, left)
	}
}

func TestACertainMoveFindsRoomInEveryOrder(t *testing.T) {
	var certain, safe int
	for seed := range uint64(drainSeeds) {
		items := drainPlan(seed)
		for i, item := range items {
			if item.move == nil {
				continue
			}
			stranded := items.strands(item, 0)
			if item.move.Certain && (stranded || item.move.To == nil) {
				t.Fatalf("seed %d: VM %d is said to be certain of room, and can be left without", seed, i)
			}
			if item.move.Certain {
				certain++
			}
			if !stranded {
				safe++
			}
		}
	}
	// Plan errs towards no, but never to be certain would pass the rest of this test.
	if t.Logf("%d of %d safe moves are certain", certain, safe); certain == 0 || certain < safe/2 {
		t.Error("too few safe moves are said to be certain")
	}
}
