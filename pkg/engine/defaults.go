package engine

import (
	"maps"
	"strconv"
	"strings"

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
	rule := Profile(cfg, view, vm.Namespace).Rule("vm-grace-period")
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
		if spec.TerminationGracePeriodSeconds == nil {
			spec.TerminationGracePeriodSeconds = new(cluster.GracePeriod)
		}
		if templateSpec(before) == nil || sizingChanged(vm, before) {
			overcommit(cluster, vm.Annotations, &spec.Domain)
		}
	}
	if seconds, fill := GracePeriodToFill(cfg, view, vm, before); fill {
		spec.TerminationGracePeriodSeconds = &seconds
	}
}

func templateSpec(vm *object.VM) *object.InstanceSpec {
	if vm == nil || vm.Spec.Template == nil {
		return nil
	}
	return vm.Spec.Template.Spec
}

func sizingChanged(vm, old *object.VM) bool {
	now, before := &templateSpec(vm).Domain, &templateSpec(old).Domain
	return now.Resources.Limits["cpu"].MilliOrZero() != before.Resources.Limits["cpu"].MilliOrZero() ||
		now.Resources.Limits["memory"].OrZero() != before.Resources.Limits["memory"].OrZero() ||
		vm.Annotations[object.AnnotationReservedMemory] != old.Annotations[object.AnnotationReservedMemory] ||
		now.CPU.DedicatedCPUPlacement != before.CPU.DedicatedCPUPlacement ||
		deviceCount(now) != deviceCount(before) ||
		deviceCount(now) > 0 && now.Resources.Requests["memory"].OrZero() != now.GuestMemory().Guest.OrZero()
}

func deviceCount(domain *object.Domain) int {
	return len(domain.Devices.GPUs) + len(domain.Devices.HostDevices)
}

// overcommit derives requests and guest memory from the limits. It leaves a
// malformed or impossible value in place for the rules to report.
func overcommit(cluster *state.Cluster, annotations map[string]string, domain *object.Domain) {
	requests := map[string]object.Quantity{}
	maps.Copy(requests, domain.Resources.Requests)
	domain.Resources.Requests = requests
	dedicated := domain.CPU.DedicatedCPUPlacement
	if cpu := domain.Resources.Limits["cpu"].MilliOrZero(); cpu > 0 {
		if !dedicated {
			cpu = cpu * 100 / cluster.CPUOvercommit
		}
		requests["cpu"] = quantity(cpu) + "m"
	}

	limit := domain.Resources.Limits["memory"].OrZero()
	annotation := object.Quantity(annotations[object.AnnotationReservedMemory])
	reserved, err := annotation.Value()
	if annotation == "" && !cluster.RatioSet {
		reserved = 100 * object.Mi
	}
	if err != nil || reserved >= limit {
		return
	}
	if domain.Memory == nil || !strings.EqualFold(annotations[object.AnnotationHotplug], "true") {
		memory := domain.GuestMemory()
		memory.Guest = quantity(limit - reserved)
		domain.Memory = &memory
	}
	switch {
	case dedicated:
		requests["memory"] = quantity(limit)
	case deviceCount(domain) > 0:
		requests["memory"] = domain.Memory.Guest
	default:
		requests["memory"] = quantity(limit * 100 / cluster.MemoryOvercommit / object.Mi * object.Mi)
	}
}

func quantity(value int64) object.Quantity { return object.Quantity(strconv.FormatInt(value, 10)) }
