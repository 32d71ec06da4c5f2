package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// checkVMs finds the VMs that cannot move at all, and then looks for room for the rest.
func (p *Preflight) checkVMs() {
	workers := len(p.report.Nodes)
	moves := map[string][]*placement.Move{}
	for _, vm := range p.placement.VMs {
		if !p.upgrade() && vm.Live.Node != p.report.Node {
			continue
		}
		if p.report.Running++; p.upgrade() && workers == 1 {
			p.blockVM(vm, "single-node", "there is no other node", PowerOff, "stop it yourself first, at a time that suits its owner")
			continue
		}
		p.snapshot.Store.Read(vm.Namespace, func(view *state.View) {
			if move := p.checkVM(view, vm); move != nil {
				moves[vm.Live.Node] = append(moves[vm.Live.Node], move)
			}
		})
	}
	if p.upgrade() && workers != 1 && !p.cluster.PlainKubeVirt && !p.cluster.UpgradeStopsVMs && p.since(8, 2) {
		p.checkHotplugs()
	}
	p.checkRoom(moves)
}

func (p *Preflight) blockVM(vm *placement.VM, check, reason string, effect Effect, remedy string) {
	kind := object.KindVM
	if vm.Kind == object.KindVMI && vm.OwnerOfKind(object.KindVM) == "" {
		kind = object.KindVMI
	}
	p.block(Blocker{Check: check, Kind: string(kind), Namespace: vm.Namespace, Name: vm.Name, Node: vm.Live.Node, Reason: reason, Effect: effect, Remedy: remedy})
}

// checkVM returns nil unless room is all that is left to look for.
func (p *Preflight) checkVM(view *state.View, vm *placement.VM) *placement.Move {
	if !p.checkMigratable(view, vm) {
		return nil
	}
	placed := p.placement.Node(vm.Live.Node) != nil
	move := &placement.Move{VM: vm}
	var others map[placement.Mismatch]int
	if placed {
		move.Targets, others = p.placement.Targets(vm)
	}
	// Harvester itself looks only at the node's state, and at the selector and affinity that the VM states.
	foreseen := placed && len(move.Targets)+others[placement.OtherCPU]+others[placement.Tainted]+others[placement.FarFromDisk]+others[placement.PodAffinity] == 0
	strategy := vm.Labels[object.LabelMaintenanceStrategy]
	switch {
	case !foreseen && !p.upgrade() && !p.cluster.PlainKubeVirt && strings.HasPrefix(strategy, "Shutdown"):
		p.note("VM %s/%s will be powered off, as its maintenance strategy %s asks", vm.Namespace, vm.Name, strategy)
		return nil
	case !foreseen && (vm.Eviction == "None" || vm.Eviction == "External"):
		effect := Wait
		if !p.upgrade() && vm.Eviction == "None" {
			effect = PowerOff
		}
		p.blockVM(vm, "eviction-strategy", "its eviction strategy is "+vm.Eviction+", so nothing migrates it", effect, "migrate or stop it by hand")
		return nil
	case placed && len(move.Targets) == 0:
		p.blockVM(vm, "no-matching-node", "no other node can take it"+describe(others), p.effectOfNoTarget(foreseen), "make another node match, or stop the VM")
		return nil
	}
	var full, needed []string
	for _, line := range view.MigrationShortfalls(vm.Machine) {
		full = append(full, fmt.Sprintf("%s of quota %q is at %s of %s", line.Resource, line.Quota, line.Brief(line.Used), line.Brief(line.Hard)))
		needed = append(needed, fmt.Sprintf("%s by %s", line.Resource, line.Format(roundUp(line, line.Used+line.Requested-line.Hard))))
	}
	if len(full) > 0 {
		p.blockVM(vm, "quota", "there is no room for the pod that it would migrate to: "+strings.Join(full, ", and "), Wait,
			"raise "+strings.Join(needed, " and ")+", or stop VMs in the namespace")
	}
	switch what := vm.Unmodelled(); {
	case what != "":
		p.lack(fmt.Sprintf("where VM %s/%s can go", vm.Namespace, vm.Name), "it has "+what)
	case placed || len(p.placement.Nodes) == 0:
	case vm.Live.Node != "":
		p.lack(fmt.Sprintf("where the VMs of node %s can go", vm.Live.Node), "that Node is unknown")
	default:
		p.skip(fmt.Sprintf("where VM %s/%s can go", vm.Namespace, vm.Name), "it is on no node yet")
	}
	if !placed {
		return nil
	}
	return move
}

func roundUp(line state.Line, amount int64) int64 {
	if line.IsMemory() {
		return (amount + object.Mi - 1) / object.Mi * object.Mi
	}
	return amount
}

func describe(others map[placement.Mismatch]int) (text string) {
	for i, cause := range slices.Sorted(maps.Keys(others)) {
		text += fmt.Sprintf("%s %d %s", []string{":", ","}[min(i, 1)], others[cause], cause)
	}
	return text
}

// beforeUpgrade is what happens to a VM that fails Harvester's own check before an upgrade.
func (p *Preflight) beforeUpgrade() Effect {
	if p.cluster.UpgradeStopsVMs {
		return PowerOff
	}
	return Refuse
}

func (p *Preflight) effectOfNoTarget(foreseen bool) Effect {
	switch {
	case p.cluster.PlainKubeVirt:
		return Wait
	case p.upgrade() && foreseen:
		return p.beforeUpgrade()
	case p.upgrade() && p.since(6, 0):
		// An upgrade to 1.7 or later stops a VM whose migration has failed.
		return PowerOff
	case foreseen:
		return Refuse
	}
	return Wait
}

// checkMigratable reports whether the VM could migrate, given a node.
func (p *Preflight) checkMigratable(view *state.View, vm *placement.VM) bool {
	harvester := !p.cluster.PlainKubeVirt
	checked := p.upgrade() && harvester
	rule := rules.Find(rules.VMMigratableID)
	var reasons, remedies []string
	// Harvester's check before an upgrade knows only some of the causes.
	caught := checked && len(vm.Spec.Domain.Devices.HostDevices) > 0
	add := func(reason, remedy string) {
		if reasons = append(reasons, reason); !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	findings := rule.Check(rules.Input{View: view}, rules.Subject{Machine: vm.Machine}, rule.NewSettings())
	for _, f := range findings {
		switch harvestersOwn := f.Key == "cd-rom" || f.Key == "container disk"; {
		case f.Severity == rules.Unevaluated:
			p.lack("whether each VM can migrate", when(f.Key == "binding", "KubeVirt's binding plugins are unknown")+when(f.Key != "binding", "the PersistentVolumeClaims are unknown"))
		case f.Key == "pinned" && p.placement.Node(vm.Live.Node) != nil && (!checked || len(vm.Spec.NodeSelector) == 0):
			// The search for another node says the same, and more.
		default:
			add(strings.TrimSuffix(f.Problem, rules.StallsMaintenance), f.Remedy)
			caught = caught || checked && (harvestersOwn || f.Key == "pinned")
		}
	}
	if checked && len(vm.Spec.NodeSelector) > 0 && !slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Key == "pinned" }) {
		add("it has a node selector, and Harvester takes any for a reason why a VM cannot migrate", "use a node affinity instead")
		caught = true
	}
	if len(reasons) == 0 {
		return true
	}
	effect := Wait
	switch {
	case caught:
		effect = p.beforeUpgrade()
	case harvester && !p.upgrade():
		effect = Refuse
	case !harvester && vm.Eviction != "LiveMigrate" && vm.Eviction != "External":
		effect = PowerOff
	}
	p.blockVM(vm, "not-migratable", strings.Join(reasons, "; "), effect, "stop the VM, or: "+strings.Join(remedies, "; "))
	return false
}

// checkHotplugs finds what the hotplug of earlier releases left behind.
func (p *Preflight) checkHotplugs() {
	instances := map[object.Ref]*placement.VM{}
	for _, vm := range p.placement.VMs {
		instances[object.Ref{Namespace: vm.Namespace, Name: vm.Name}] = vm
	}
	for _, obj := range p.snapshot.Existing(object.KindVM) {
		vm := obj.(*object.VM)
		b := Blocker{Check: "stale-hotplug", Kind: string(object.KindVM), Namespace: vm.Namespace, Name: vm.Name, Effect: Refuse, Remedy: "stop the VM and start it again"}
		if len(vm.Status.VolumeRequests) > 0 {
			b.Reason = "a hotplug is still queued in its status"
		} else if running := instances[object.Ref{Namespace: vm.Namespace, Name: vm.Name}]; running != nil && len(running.Plugged) > 0 {
			stated := object.NewMachine(vm).ClaimsByVolume()
			for volume, claim := range running.ClaimsByVolume() {
				if stated[volume] == "" && slices.Contains(running.Plugged, claim) {
					b.Reason = cmp.Or(b.Reason, "a volume is plugged into its instance, and is missing from the VM's spec")
				}
			}
		}
		if b.Reason != "" {
			p.block(b)
		}
	}
}
