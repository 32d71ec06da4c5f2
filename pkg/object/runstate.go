package object

import "slices"

const strategyHalted = "Halted"

// idleStatuses are those that KubeVirt can show for a VM without an instance.
var idleStatuses = []string{"Stopped", "CrashLoopBackOff", "Provisioning", "DataVolumeError"}

func (vm *VM) strategy() string {
	switch {
	case vm.Spec.Running != nil && *vm.Spec.Running:
		return "Always"
	case vm.Spec.Running != nil || vm.Spec.RunStrategy == "":
		return strategyHalted
	}
	return vm.Spec.RunStrategy
}

func (vm *VM) startQueued() bool {
	for _, request := range vm.Status.StateChangeRequests {
		if request.Action == "Start" {
			return true
		}
	}
	return false
}

// runs is read from the VM alone. KubeVirt clears a start request in the write
// that reports the instance, so there is no moment at which a VM counts nowhere.
func (vm *VM) runs() bool {
	if vm.Terminating() {
		return false
	}
	// A VM that is down for maintenance keeps its share, so that it can always return.
	if vm.startQueued() || vm.restartsAfterMaintenance() {
		return true
	}
	stopped := vm.Status.PrintableStatus == "Stopped"
	switch strategy := vm.strategy(); strategy {
	case strategyHalted:
		return false
	case "Manual":
		return vm.Status.Created && !stopped
	case "RerunOnFailure":
		// A crashed instance keeps its share until KubeVirt has queued the one Start that brings it back. Without an
		// instance or a request, it starts by itself only until the status has caught up with the strategy.
		idle := slices.Contains(idleStatuses, vm.Status.PrintableStatus)
		return vm.Status.Created || !idle || vm.Status.RunStrategy != strategy
	default:
		// This includes a finished Once, which starts again, unasked, when its instance is deleted.
		return true
	}
}

// Halted reports whether the VM's spec says that it is not to run.
func (vm *VM) Halted() bool { return vm.strategy() == strategyHalted }

// AsksToRun reports whether an update is somebody's request to run the VM, as
// opposed to KubeVirt's report that it does run.
func (vm *VM) AsksToRun(old *VM) bool {
	return vm.strategy() != old.strategy() ||
		vm.startQueued() && !old.startQueued() ||
		vm.restartsAfterMaintenance() && !old.restartsAfterMaintenance()
}
