package kubevirt

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EndGuest reports that a guest has shut itself down (Succeeded) or crashed (Failed).
func (n *Nodes) EndGuest(ctx context.Context, namespace, name string, phase kubevirtv1.VirtualMachineInstancePhase) error {
	vmi := &kubevirtv1.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return n.virtHandler.Patch(ctx, vmi, mergePatch(`{"status": {"phase": %q}}`, phase))
}

// HoldMigrations keeps a namespace's migrations running, with both their pods, until it is released.
func (n *Nodes) HoldMigrations(namespace string) (release func()) {
	n.held.Store(namespace, true)
	return func() { n.held.Delete(namespace) }
}

// handle does virt-handler's part for an instance that virt-controller has handed over.
func (n *Nodes) handle(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) error {
	if !vmi.IsScheduled() && !vmi.IsRunning() {
		return nil
	}
	var migrations kubevirtv1.VirtualMachineInstanceMigrationList
	if err := n.cache.List(ctx, &migrations, client.InNamespace(vmi.Namespace)); err != nil {
		return err
	}
	state := vmi.Status.MigrationState
	_, held := n.held.Load(vmi.Namespace)
	mayFinish := !held && slices.ContainsFunc(migrations.Items, func(m kubevirtv1.VirtualMachineInstanceMigration) bool {
		return state != nil && m.UID == state.MigrationUID && m.Status.Phase == kubevirtv1.MigrationRunning
	})
	return edit(ctx, n.virtHandler, vmi, "", func() {
		switch {
		case vmi.DeletionTimestamp != nil:
			vmi.Status.Phase = kubevirtv1.Succeeded
		case vmi.IsScheduled():
			boot(vmi)
		case state == nil || state.Completed || state.Failed:
			mountVolumes(vmi)
		case state.TargetNodeAddress == "":
			state.TargetNodeAddress = state.TargetNode
		case state.StartTimestamp == nil:
			state.StartTimestamp = new(metav1.Now())
		case mayFinish:
			finishMigration(vmi)
		}
	})
}

func boot(vmi *kubevirtv1.VirtualMachineInstance) {
	vmi.Status.Phase, vmi.Status.MigrationMethod = kubevirtv1.Running, kubevirtv1.LiveMigration
	// Attachment pods and migration targets are made only once this is known.
	vmi.Status.SelinuxContext = "none"
	// Without this, virt-controller takes the instance's end for a failed start.
	vmi.Status.PhaseTransitionTimestamps = append(vmi.Status.PhaseTransitionTimestamps,
		kubevirtv1.VirtualMachineInstancePhaseTransitionTimestamp{Phase: kubevirtv1.Running, PhaseTransitionTimestamp: metav1.Now()})
	vmi.Status.Conditions = append(vmi.Status.Conditions,
		kubevirtv1.VirtualMachineInstanceCondition{Type: kubevirtv1.VirtualMachineInstanceIsMigratable, Status: corev1.ConditionTrue},
		kubevirtv1.VirtualMachineInstanceCondition{Type: kubevirtv1.VirtualMachineInstanceIsStorageLiveMigratable, Status: corev1.ConditionTrue})
}

func mountVolumes(vmi *kubevirtv1.VirtualMachineInstance) {
	for i := range vmi.Status.VolumeStatus {
		status := &vmi.Status.VolumeStatus[i]
		wanted := slices.ContainsFunc(vmi.Spec.Volumes, func(v kubevirtv1.Volume) bool { return v.Name == status.Name })
		switch {
		case wanted && status.Phase == kubevirtv1.HotplugVolumeAttachedToNode:
			status.Phase, status.Target = kubevirtv1.VolumeReady, fmt.Sprintf("sd%c", 'a'+i)
		case !wanted && status.Phase == kubevirtv1.VolumeReady:
			status.Phase, status.Target = kubevirtv1.HotplugVolumeUnMounted, ""
		}
	}
}

// finishMigration moves the guest, and gives it the CPUs, memory and volumes that the migration was for.
func finishMigration(vmi *kubevirtv1.VirtualMachineInstance) {
	status, state, domain := &vmi.Status, vmi.Status.MigrationState, vmi.Spec.Domain
	state.Completed, state.EndTimestamp = true, new(metav1.Now())
	state.TargetNodeDomainDetected, state.TargetNodeDomainReadyTimestamp = true, state.EndTimestamp
	status.NodeName, vmi.Labels[kubevirtv1.NodeNameLabel] = state.TargetNode, state.TargetNode
	status.CurrentCPUTopology = &kubevirtv1.CPUTopology{Sockets: domain.CPU.Sockets, Cores: domain.CPU.Cores, Threads: domain.CPU.Threads}
	if status.Memory != nil && domain.Memory != nil {
		status.Memory.GuestRequested, status.Memory.GuestCurrent = domain.Memory.Guest, domain.Memory.Guest
	}
	status.MigratedVolumes = nil
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c kubevirtv1.VirtualMachineInstanceCondition) bool {
		return c.Type == kubevirtv1.VirtualMachineInstanceVCPUChange || c.Type == kubevirtv1.VirtualMachineInstanceMemoryChange ||
			c.Type == kubevirtv1.VirtualMachineInstanceVolumesChange
	})
}
