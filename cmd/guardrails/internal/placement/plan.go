package placement

import (
	"cmp"
	"maps"
	"slices"
)

// A Move is where one VM could go.
type Move struct {
	*VM
	Targets []*Node
	// To is nil if none of the targets is left with room. Short then names what they lack most often, or is empty
	// if an anti-affinity is in the way.
	To    *Node
	Short string
	// Certain says that the VM finds room in whatever order the VMs move, and whichever nodes the scheduler picks.
	Certain bool
}

// Plan moves some VMs of one node together, the most confined and the largest first. With evictAll, the node's other pods
// compete for the room.
func (c *Cluster) Plan(source *Node, moves []*Move, evictAll bool) {
	free := c.free()
	crowd := crowd{total: Resources{}, largest: Resources{}, pods: Resources{}, size: len(moves)}
	for _, move := range moves {
		crowd.total.add(move.Requests, +1)
		for resource, amount := range move.Requests {
			crowd.largest[resource] = max(crowd.largest[resource], amount)
		}
	}
	var evicted []*pod
	if evictAll {
		evicted = source.evicted
	}
	for _, p := range evicted {
		crowd.pods.add(p.requests, +1)
	}
	rivals := map[*Move]map[*Move][]string{}
	for _, move := range moves {
		rivals[move] = map[*Move][]string{}
		for _, other := range moves {
			if keys := c.repulsion(move.VM, other.VM); keys != nil {
				rivals[move][other] = keys
			}
		}
		move.Certain = crowd.leavesRoom(move, free, rivals[move]) && !slices.ContainsFunc(evicted, func(p *pod) bool { return c.related(move.VM, p) })
	}
	slices.SortStableFunc(moves, func(a, b *Move) int {
		return cmp.Or(cmp.Compare(len(a.Targets), len(b.Targets)), cmp.Compare(b.Requests["memory"], a.Requests["memory"]))
	})
	// Spreading is what the scheduler does. Packing succeeds more often.
	for _, preference := range []int{+1, -1} {
		free = c.free()
		for _, move := range moves {
			move.To, move.Short = nil, ""
		}
		for _, move := range moves {
			move.choose(free, rivals[move], preference)
		}
		if !slices.ContainsFunc(moves, func(m *Move) bool { return m.To == nil }) {
			return
		}
	}
}

func (c *Cluster) free() map[*Node]Resources {
	free := make(map[*Node]Resources, len(c.Nodes))
	for _, n := range c.Nodes {
		free[n] = maps.Clone(n.Allocatable)
		free[n].add(n.Requested, -1)
	}
	return free
}

// choose takes the target with the most free memory for a preference of +1, and with the least for -1.
func (m *Move) choose(free map[*Node]Resources, rivals map[*Move][]string, preference int) {
	lacking, resources := map[string]int{}, slices.Sorted(maps.Keys(m.Requests))
	for _, n := range m.Targets {
		if m.To != nil && cmp.Compare(free[n]["memory"], free[m.To]["memory"]) != preference {
			continue
		}
		fits := true
		for _, resource := range resources {
			if m.Requests[resource] > free[n][resource] {
				lacking[resource]++
				fits = false
			}
		}
		for other, keys := range rivals {
			fits = fits && !meet(n, other.To, keys)
		}
		if fits {
			m.To = n
		}
	}
	if m.To != nil {
		free[m.To].add(m.Requests, -1)
		return
	}
	for _, resource := range resources {
		if lacking[resource] > lacking[m.Short] {
			m.Short = resource
		}
	}
}

// A crowd is all that leaves a node at once: size VMs, and maybe some other pods.
type crowd struct {
	total, largest, pods Resources
	size                 int
}

// leavesRoom reports whether the rest of the crowd cannot fill up all of a VM's targets, even if it tried. The scheduler
// places one pod at a time and never goes back, so it is not enough that some arrangement exists. This errs towards no.
func (c crowd) leavesRoom(m *Move, free map[*Node]Resources, rivals map[*Move][]string) bool {
	open := slices.DeleteFunc(slices.Clone(m.Targets), func(n *Node) bool {
		for resource, amount := range m.Requests {
			if amount > free[n][resource] {
				return true
			}
		}
		return false
	})
	// Each rival can close one domain.
	var closed int
	for _, keys := range rivals {
		widest := 0
		for _, n := range open {
			widest = max(widest, count(open, func(other *Node) bool { return meet(n, other, keys) }))
		}
		closed += widest * len(keys)
	}
	// fewest is how many VMs it takes to fill each node, and byAmount how many nodes the crowd's amounts can fill.
	fewest, byAmount := slices.Repeat([]int64{int64(c.size)}, len(open)), 0
	for resource, amount := range m.Requests {
		others, toFill := c.total[resource]-amount+c.pods[resource], make([]int64, len(open))
		for i, n := range open {
			if toFill[i] = free[n][resource] - amount + 1; toFill[i] <= others {
				left := max(toFill[i]-c.pods[resource], 0)
				fewest[i] = min(fewest[i], (left+c.largest[resource]-1)/c.largest[resource])
			}
		}
		byAmount += affordable(toFill, others)
	}
	return closed+min(byAmount, affordable(fewest, int64(c.size-1))) < len(open)
}

// affordable counts how many of the costs a budget can pay.
func affordable(costs []int64, budget int64) int {
	slices.Sort(costs)
	for i, cost := range costs {
		if budget -= cost; budget < 0 {
			return i
		}
	}
	return len(costs)
}

func count(nodes []*Node, test func(*Node) bool) (n int) {
	for _, node := range nodes {
		if test(node) {
			n++
		}
	}
	return n
}
