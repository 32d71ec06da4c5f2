package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// factory makes copies of the example VM, each with its own name, claims and MAC address.
type factory struct {
	example kubevirtv1.VirtualMachine
	text    string
	serial  atomic.Int64
}

func newFactory() (*factory, error) {
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return nil, err
	}
	manifest, err := os.ReadFile(filepath.Join(root, "examples", "vm.yaml"))
	if err != nil {
		return nil, err
	}
	f := &factory{}
	if err := yaml.Unmarshal(manifest, &f.example); err != nil {
		return nil, err
	}
	// No controller runs here that would remove them.
	f.example.Finalizers = nil
	f.text = string(build.JSON(f.example))
	return f, nil
}

func (f *factory) vm(namespace string) *kubevirtv1.VirtualMachine {
	n := f.serial.Add(1)
	text := strings.NewReplacer(
		f.example.Name, fmt.Sprintf("vm-%06d", n),
		`"`+f.example.Namespace+`"`, `"`+namespace+`"`,
		f.example.Namespace+"/", namespace+"/",
		f.example.Spec.Template.Spec.Domain.Devices.Interfaces[0].MacAddress, fmt.Sprintf("52:54:00:%02x:%02x:%02x", byte(n>>16), byte(n>>8), byte(n)),
	).Replace(f.text)
	return decode[*kubevirtv1.VirtualMachine](text)
}

// claimless is halted and has no PVC, so creating it takes no reservation.
func (f *factory) claimless(namespace string) *kubevirtv1.VirtualMachine {
	vm := build.Edit(f.vm(namespace)).Strategy(kubevirtv1.RunStrategyHalted)
	for _, volume := range f.example.Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			vm.Detach(volume.Name)
		}
	}
	delete(vm.Annotations, object.AnnotationClaimTemplates)
	return vm.Obj()
}

func claimsOf(vm *kubevirtv1.VirtualMachine) []*corev1.PersistentVolumeClaim {
	claims := decode[[]*corev1.PersistentVolumeClaim](vm.Annotations[object.AnnotationClaimTemplates])
	for _, claim := range claims {
		claim.APIVersion, claim.Kind, claim.Namespace = "v1", "PersistentVolumeClaim", vm.Namespace
	}
	return claims
}

// instanceOf returns the VMI of a running VM.
func instanceOf(vm *kubevirtv1.VirtualMachine) *kubevirtv1.VirtualMachineInstance {
	vmi := build.Edit(vm).OwnedVMI()
	vmi.Labels = vm.Spec.Template.ObjectMeta.Labels
	vmi.Status = kubevirtv1.VirtualMachineInstanceStatus{Phase: kubevirtv1.Running, NodeName: "node-1"}
	for _, volume := range vmi.Spec.Volumes {
		vmi.Status.VolumeStatus = append(vmi.Status.VolumeStatus, kubevirtv1.VolumeStatus{Name: volume.Name, Target: "vda"})
	}
	return vmi
}

// launcherOf returns a pod with what the rules read of a launcher: its owner, resources and PVCs.
func launcherOf(vmi *kubevirtv1.VirtualMachineInstance) *corev1.Pod {
	pod := build.Pod(vmi.Namespace, "virt-launcher-"+vmi.Name+"-x7k2p", "cpu", "2", "memory", "4500Mi", "ephemeral-storage", "50M",
		"devices.kubevirt.io/kvm", "1", "devices.kubevirt.io/tun", "1", "devices.kubevirt.io/vhost-net", "1")
	pod.Labels = map[string]string{"kubevirt.io": "virt-launcher", "kubevirt.io/created-by": string(vmi.UID), "vm.kubevirt.io/name": vmi.Name}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)}
	pod.Spec.Containers[0].Name, pod.Status.Phase = "compute", corev1.PodRunning
	pod.Spec.Containers = append(pod.Spec.Containers, build.Pod("", "", "cpu", "15m", "memory", "60M").Spec.Containers...)
	for _, volume := range vmi.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			pod.Spec.Volumes = append(pod.Spec.Volumes,
				corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &claim.PersistentVolumeClaimVolumeSource}})
		}
	}
	return pod
}

func appPod(namespace, name string) *corev1.Pod {
	pod := build.Pod(namespace, name, "cpu", "100m", "memory", "128Mi")
	pod.Labels, pod.Status.Phase = map[string]string{"app": "app", "pod-template-hash": "7d9c6b5f48"}, corev1.PodRunning
	return pod
}

func decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// dryRunReview is what an API server sends for a dry-run create.
func dryRunReview(vm *kubevirtv1.VirtualMachine) []byte {
	kind := metav1.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachine"}
	resource := metav1.GroupVersionResource{Group: "kubevirt.io", Version: "v1", Resource: "virtualmachines"}
	vm.UID = uuid.NewUUID()
	return build.JSON(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: uuid.NewUUID(), Kind: kind, RequestKind: &kind, Resource: resource, RequestResource: &resource,
			Name: vm.Name, Namespace: vm.Namespace, Operation: admissionv1.Create, DryRun: new(true),
			UserInfo: authenticationv1.UserInfo{Username: "tenant", Groups: []string{"system:authenticated"}},
			Object:   runtime.RawExtension{Raw: build.JSON(vm)},
			Options:  runtime.RawExtension{Raw: []byte(`{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1","dryRun":["All"]}`)},
		},
	})
}
