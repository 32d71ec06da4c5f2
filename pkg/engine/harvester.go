package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// mutate does what Harvester's mutator does to the fields that are read, in its order. old is nil on a create.
func mutate(cluster *state.Cluster, vm, old *object.VM) {
	spec, creating := templateSpec(vm), templateSpec(old) == nil
	if creating || sizingChanged(vm, old) {
		overcommit(cluster, vm.Annotations, &spec.Domain)
	}
	if creating && !cluster.HarvesterBefore(8) {
		limitForkliftImport(vm)
	}
	if cpu := &spec.Domain.CPU; !cluster.HarvesterBefore(7) {
		cpu.Cores, cpu.Sockets, cpu.Threads = cmp.Or(cpu.Cores, 1), cmp.Or(cpu.Sockets, 1), cmp.Or(cpu.Threads, 1)
	}
	// Harvester rewrites the node affinity, and keeps no term that has only matchFields.
	required := &spec.Affinity.NodeAffinity.Required
	required.Terms = slices.DeleteFunc(required.Terms, func(term object.NodeTerm) bool { return len(term.MatchExpressions) == 0 })
	// Whatever strategy a halted VM is given, it gets the one that it last ran with.
	if old != nil && old.Halted() && !vm.Halted() && vm.Spec.Running == nil {
		vm.Spec.RunStrategy = cmp.Or(vm.Annotations["harvesterhci.io/vmRunStrategy"], "RerunOnFailure")
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = new(cluster.GracePeriod)
	}
}

// limitForkliftImport gives limits to a VM that Forklift made without any. No requests are derived from them.
func limitForkliftImport(vm *object.VM) {
	domain := &templateSpec(vm).Domain
	if !vm.FromForklift() || len(domain.Resources.Limits) > 0 {
		return
	}
	domain.Resources.Limits = map[string]object.Quantity{"memory": domain.GuestMemory().Guest}
	if cpu := domain.CPU; cpu.Cores > 0 || cpu.Sockets > 0 || cpu.Threads > 0 {
		domain.Resources.Limits["cpu"] = object.Quantity(strconv.FormatInt(max(cpu.Cores, 1)*max(cpu.Sockets, 1)*max(cpu.Threads, 1), 10))
	}
}

// sizingChanged reports whether Harvester's mutator derives the requests and the guest memory anew.
func sizingChanged(vm, old *object.VM) bool {
	now, before := &templateSpec(vm).Domain, &templateSpec(old).Domain
	cpu, memory := now.Resources.Limits["cpu"].MilliOrZero(), now.Resources.Limits["memory"].OrZero()
	return cpu > 0 && cpu != before.Resources.Limits["cpu"].MilliOrZero() ||
		memory > 0 && memory != before.Resources.Limits["memory"].OrZero() ||
		vm.Annotations[object.AnnotationReservedMemory] != old.Annotations[object.AnnotationReservedMemory] ||
		now.CPU.DedicatedCPUPlacement != before.CPU.DedicatedCPUPlacement ||
		len(now.Devices.GPUs) != len(before.Devices.GPUs) || len(now.Devices.HostDevices) != len(before.Devices.HostDevices) ||
		resizedOnAnyUpdate(now)
}

// resizedOnAnyUpdate is how Harvester brings a VM with devices from an earlier release up to its present arithmetic.
func resizedOnAnyUpdate(domain *object.Domain) bool {
	guest := domain.GuestMemory().Guest
	return deviceCount(domain) > 0 && guest != "" && domain.Resources.Requests["memory"].OrZero() != guest.OrZero()
}

// forcedResize returns a stored VM as Harvester's mutator leaves it after any update, a stop included. That is not
// the request's doing. It returns no object if the mutator leaves the VM alone.
func forcedResize(cluster *state.Cluster, stored *object.Machine) rules.Subject {
	if stored == nil || stored.Kind != object.KindVM || cluster.PlainKubeVirt || !resizedOnAnyUpdate(&stored.Spec.Domain) {
		return rules.Subject{}
	}
	resized, spec := *stored, *stored.Spec
	resized.Spec = &spec
	overcommit(cluster, stored.Annotations, &spec.Domain)
	return rules.Subject{Machine: &resized}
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
		requests["cpu"] = object.Quantity(strconv.FormatInt(cpu, 10) + "m")
	}

	limit := domain.Resources.Limits["memory"].OrZero()
	annotation := object.Quantity(annotations[object.AnnotationReservedMemory])
	reserved, err := annotation.Value()
	if annotation == "" && !cluster.RatioSet {
		reserved = 100 * object.Mi
	}
	memory, size := domain.GuestMemory(), limit
	hotplug := strings.EqualFold(annotations[object.AnnotationHotplug], "true") && !cluster.HarvesterBefore(6)
	if hotplug && memory.Guest != "" {
		size = memory.Guest.OrZero()
	}
	if err != nil || reserved >= min(size, limit) {
		return
	}
	if domain.Memory == nil || !hotplug {
		memory.Guest = quantity(size - reserved)
		domain.Memory = &memory
	}
	// Unless the VM asks for hotplug, Harvester leaves no room for more sockets. Before 1.9 it always writes 1.
	if !hotplug && !cluster.HarvesterBefore(6) {
		if domain.CPU.MaxSockets = 1; !cluster.HarvesterBefore(9) {
			domain.CPU.MaxSockets = max(domain.CPU.Sockets, 1)
		}
	}
	switch {
	case dedicated:
		requests["memory"] = quantity(limit)
	case deviceCount(domain) > 0:
		requests["memory"] = quantity(size - reserved)
	default:
		requests["memory"] = quantity(limit * 100 / cluster.MemoryOvercommit / object.Mi * object.Mi)
	}
}

// keepSizing keeps the requests and the guest memory that overcommit derived when the VM was stored.
func keepSizing(domain, before *object.Domain) {
	for _, name := range []string{"cpu", "memory"} {
		request := before.Resources.Requests[name]
		if request != "" && domain.Resources.Limits[name] != "" && domain.Resources.Requests[name] == "" {
			if domain.Resources.Requests == nil {
				domain.Resources.Requests = map[string]object.Quantity{}
			}
			domain.Resources.Requests[name] = request
		}
	}
	if memory := domain.GuestMemory(); memory.Guest == "" && domain.Resources.Limits["memory"] != "" && before.Memory != nil {
		memory.Guest = before.Memory.Guest
		domain.Memory = &memory
	}
}

func quantity(bytes int64) object.Quantity {
	return object.Quantity(resource.NewQuantity(bytes, resource.BinarySI).String())
}
