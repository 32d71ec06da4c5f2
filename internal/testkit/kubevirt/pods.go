package kubevirt

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// CreateNamespace returns once pods can be created there, for which the default account must exist.
func (p *Platform) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	if err := p.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, func(ctx context.Context) error {
		return p.Client.Get(ctx, client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
}

// LauncherPod returns the pod in which a VM runs or is about to. If there is none yet, the error has the conditions
// of the instance or the VM, which say why.
func (p *Platform) LauncherPod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	var vmi kubevirtv1.VirtualMachineInstance
	if err := p.Client.Get(ctx, key, &vmi); err != nil {
		var vm kubevirtv1.VirtualMachine
		if p.Client.Get(ctx, key, &vm) == nil {
			err = fmt.Errorf("%w; the VM's conditions are %+v", err, vm.Status.Conditions)
		}
		return nil, err
	}
	var pods corev1.PodList
	if err := p.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{kubevirtv1.CreatedByLabel: string(vmi.UID)}); err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if !Finished(&pod) && (vmi.Status.NodeName == "" || vmi.Status.NodeName == pod.Spec.NodeName) {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("%s has no launcher pod; its conditions are %+v", key, vmi.Status.Conditions)
}

// Finished reports whether a pod has ended, so that a quota no longer charges its resources.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
