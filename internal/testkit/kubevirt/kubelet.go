package kubevirt

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// launchedFor returns the instance of a launcher pod, and nil for any other pod.
func launchedFor(pod *corev1.Pod, instances []kubevirtv1.VirtualMachineInstance) *kubevirtv1.VirtualMachineInstance {
	for i := range instances {
		if metav1.IsControlledBy(pod, &instances[i]) {
			return &instances[i]
		}
	}
	return nil
}

func (n *Nodes) runPod(ctx context.Context, pod *corev1.Pod, vmi *kubevirtv1.VirtualMachineInstance) error {
	setPhase := func(phase corev1.PodPhase) error {
		return edit(ctx, n.kubelet, pod, "status", func() { reportPhase(pod, phase) })
	}
	switch {
	case pod.DeletionTimestamp != nil:
		if vmi != nil && vmi.DeletionTimestamp != nil && vmi.IsRunning() {
			return nil // the guest shuts down first
		}
		return client.IgnoreNotFound(n.kubelet.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	case pod.Spec.NodeName == "":
		return n.schedule(ctx, pod, vmi)
	case pod.Status.Phase == corev1.PodPending:
		return setPhase(corev1.PodRunning)
	case vmi == nil || Finished(pod):
		return nil
	case vmi.Status.Phase == kubevirtv1.Failed:
		return setPhase(corev1.PodFailed)
	case vmi.Status.Phase == kubevirtv1.Succeeded, migratedFrom(vmi, pod):
		return setPhase(corev1.PodSucceeded)
	}
	return nil
}

func migratedFrom(vmi *kubevirtv1.VirtualMachineInstance, pod *corev1.Pod) bool {
	migration := vmi.Status.MigrationState
	return migration != nil && migration.Completed && migration.SourcePod == pod.Name
}

func (n *Nodes) schedule(ctx context.Context, pod *corev1.Pod, vmi *kubevirtv1.VirtualMachineInstance) error {
	for _, node := range nodeNames {
		// The target of a migration keeps away from its source.
		if fits(pod, node) && (vmi == nil || vmi.Status.NodeName != node) {
			binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
			return client.IgnoreNotFound(n.kubelet.SubResource("binding").Create(ctx, pod, binding))
		}
	}
	return edit(ctx, n.kubelet, pod, "status", func() {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	})
}

// fits takes a node to have every feature that KubeVirt asks for, and no label of a user's.
func fits(pod *corev1.Pod, node string) bool {
	for key, value := range pod.Spec.NodeSelector {
		if key == corev1.LabelHostname && value != node || !strings.Contains(key, "kubevirt.io/") && !strings.HasPrefix(key, "kubernetes.io/") {
			return false
		}
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			named := requirement.Key == corev1.LabelHostname || requirement.Key == metav1.ObjectNameField
			if named && requirement.Operator == corev1.NodeSelectorOpIn && !slices.Contains(requirement.Values, node) {
				return false
			}
		}
	}
	return true
}

func reportPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	ready, state := corev1.ConditionFalse, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	if phase == corev1.PodRunning {
		ready, state = corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	}
	pod.Status.Phase, pod.Status.ContainerStatuses = phase, nil
	pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: ready})
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: phase == corev1.PodRunning, State: state})
	}
}
