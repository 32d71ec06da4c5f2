package preflight

import (
	"cmp"
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// checkRoom drains each node by itself, from the cluster as it is now. It describes the hardest of those drains.
func (p *Preflight) checkRoom(byNode map[string][]*placement.Move) {
	var worstTrouble, worstMemory int64
	if p.node != nil {
		p.report.Drained = p.node.Name
	}
	for _, n := range p.placement.Nodes {
		moves := byNode[n.Name]
		if len(moves) == 0 {
			continue
		}
		// An upgrade moves the VMs before the other pods. Maintenance mode evicts all at once.
		p.placement.Plan(n, moves, !p.upgrade() || p.cluster.PlainKubeVirt)
		var trouble, memory int64
		for _, move := range moves {
			if memory += move.Requests["memory"]; move.To == nil {
				trouble++
				p.blockVM(move.VM, "no-room", noRoom(move), p.effectOfNoTarget(false), "stop or shrink VMs, or add a node")
			}
		}
		for _, move := range moves {
			if trouble == 0 && !move.Certain {
				p.blockVM(move.VM, "tight", "the node's VMs fit elsewhere only in some arrangements, and the scheduler may leave no room for this one",
					p.effectOfNoTarget(false), fmt.Sprintf("migrate it to node %q by hand first, or free more room", move.To.Name))
			}
		}
		if p.report.Drained == "" || cmp.Or(cmp.Compare(trouble, worstTrouble), cmp.Compare(memory, worstMemory)) > 0 {
			p.report.Drained, worstTrouble, worstMemory = n.Name, trouble, memory
		}
	}
	growth := placement.Growth{}
	for _, move := range byNode[p.report.Drained] {
		if move.To != nil {
			growth.Add(move.Live.Node, move.Present, -1)
			growth.Add(move.To.Name, move.Requests, +1)
			p.report.Moves = append(p.report.Moves, Move{p.snapshot.Tenant(move.Namespace), move.Namespace, move.Name, move.To.Name})
		}
	}
	p.report.Nodes = p.placement.Rooms(growth)
}

func noRoom(move *placement.Move) string {
	if move.Short == "" {
		return "no arrangement of the node's VMs was found that their anti-affinities allow"
	}
	return fmt.Sprintf("no arrangement of the node's VMs was found that leaves it the %s of %s that it requests",
		state.Line{Resource: move.Short}.Brief(move.Requests[move.Short]), move.Short)
}
