package build

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// PVC is a ReadWriteMany block claim, as Harvester's disks are. An empty class means the default.
func PVC(namespace, name, class, size string) *corev1.PersistentVolumeClaim {
	pvc := &corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
			VolumeMode:  new(corev1.PersistentVolumeBlock),
			Resources:   corev1.VolumeResourceRequirements{Requests: Resources("storage", size)},
		},
	}
	if class != "" {
		pvc.Spec.StorageClassName = &class
	}
	return pvc
}

// Quota takes names and amounts in turn.
func Quota(namespace, name string, hard ...string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ResourceQuotaSpec{Hard: Resources(hard...)},
	}
}

// Pod has one container, whose requests and limits are these names and amounts in turn.
func Pod(namespace, name string, resources ...string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "app",
			Resources: corev1.ResourceRequirements{Requests: Resources(resources...), Limits: Resources(resources...)},
		}}},
	}
}

// Resources takes names and amounts in turn.
func Resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

// Slim returns an object as the guardrails see it. It must have its apiVersion and kind.
func Slim[T any](full T) object.Object {
	encoded := JSON(full)
	var typeMeta metav1.TypeMeta
	if err := json.Unmarshal(encoded, &typeMeta); err != nil {
		panic(err)
	}
	t, known := rules.TypeFor(typeMeta.APIVersion, typeMeta.Kind)
	if !known {
		panic("unknown kind " + typeMeta.String())
	}
	decoded, err := t.Decode(encoded)
	if err != nil {
		panic(err)
	}
	return decoded
}
