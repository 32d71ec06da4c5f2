package engine

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// GracePeriodToFill returns the value that our mutator gives a VM, if it gives one:
// Harvester's setting, brought into the tenant's range. old is nil on a create.
func GracePeriodToFill(cfg *config.Config, view *state.View, vm, old *object.VM) (seconds int64, fill bool) {
	spec := templateSpec(vm)
	if spec == nil || spec.TerminationGracePeriodSeconds != nil || vm.Spec.Preference != nil || vm.Terminating() {
		return 0, false
	}
	// Filling in an older VM's template would mark it as needing a restart.
	if before := templateSpec(old); before != nil && before.TerminationGracePeriodSeconds == nil {
		return 0, false
	}
	rule := Profile(cfg, view, vm.Namespace).Rule(rules.VMGracePeriodID)
	return rule.Settings.(*rules.GracePeriodSettings).Clamp(view.Cluster().GracePeriod), rule.Mode != rules.Disabled
}

// ApplyDefaults changes a manifest as Harvester's mutator and then ours would,
// as far as the rules can tell. It is for judging offline. old is nil on a create.
func ApplyDefaults(cfg *config.Config, view *state.View, obj, old object.Object) {
	vm, _ := obj.(*object.VM)
	before, _ := old.(*object.VM)
	spec := templateSpec(vm)
	if spec == nil || vm.Terminating() {
		return
	}
	if cluster := view.Cluster(); !cluster.PlainKubeVirt {
		mutate(cluster, vm, before)
	}
	if seconds, fill := GracePeriodToFill(cfg, view, vm, before); fill {
		spec.TerminationGracePeriodSeconds = &seconds
	}
}

// KeepDerived copies to a VM's manifest what the platform wrote into the stored VM and the manifest leaves out, as
// applying it does. Without that, an unchanged manifest would seem to raise the VM's requests. Call it before ApplyDefaults.
func KeepDerived(view *state.View, obj, old object.Object) {
	vm, _ := obj.(*object.VM)
	before, _ := old.(*object.VM)
	if vm == nil || before == nil {
		return
	}
	keepRevision(vm.Spec.Instancetype, before.Spec.Instancetype)
	keepRevision(vm.Spec.Preference, before.Spec.Preference)
	if spec, stored := templateSpec(vm), templateSpec(before); spec != nil && stored != nil && !view.Cluster().PlainKubeVirt {
		keepSizing(&spec.Domain, &stored.Domain)
	}
}

// keepRevision keeps what KubeVirt before 1.5 wrote into the stored spec.
func keepRevision(matcher, before *object.Matcher) {
	if matcher != nil && before != nil && matcher.Name == before.Name {
		matcher.RevisionName = cmp.Or(matcher.RevisionName, before.RevisionName)
	}
}

func templateSpec(vm *object.VM) *object.InstanceSpec {
	if vm == nil || vm.Spec.Template == nil {
		return nil
	}
	return vm.Spec.Template.Spec
}
