package kubevirt

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cdiv1 "kubevirt.io/containerized-data-importer-api/pkg/apis/core/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	dataVolumeKind     = cdiv1.SchemeGroupVersion.WithKind("DataVolume")
	volumeSnapshotKind = schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}
)

func objectOf(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

// provision binds claims, fills DataVolumes and takes snapshots, all at once.
func (n *Nodes) provision(ctx context.Context, in client.InNamespace) error {
	var claims corev1.PersistentVolumeClaimList
	var dataVolumes, snapshots unstructured.UnstructuredList
	dataVolumes.SetGroupVersionKind(dataVolumeKind)
	snapshots.SetGroupVersionKind(volumeSnapshotKind)
	errs := []error{n.cache.List(ctx, &claims, in), n.cache.List(ctx, &dataVolumes, in), n.cache.List(ctx, &snapshots, in)}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName == "" {
			errs = append(errs, edit(ctx, n.csi, &claim, "", func() { claim.Spec.VolumeName = "pvc-" + string(claim.UID) }))
			continue
		}
		errs = append(errs, edit(ctx, n.csi, &claim, "status", func() {
			claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
		}))
	}
	for _, dataVolume := range dataVolumes.Items {
		errs = append(errs, n.populate(ctx, &dataVolume))
	}
	for _, snapshot := range snapshots.Items {
		if _, taken := snapshot.Object["status"]; !taken {
			errs = append(errs, n.csi.Patch(ctx, &snapshot, mergePatch(`{"status": {"readyToUse": true, "creationTime": %q}}`, time.Now().Format(time.RFC3339))))
		}
	}
	return errors.Join(errs...)
}

func (n *Nodes) populate(ctx context.Context, object *unstructured.Unstructured) error {
	var dv cdiv1.DataVolume
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &dv); err != nil || dv.Status.Phase == cdiv1.Succeeded {
		return err
	}
	if dv.Spec.PVC == nil {
		return errors.New("only a DataVolume with spec.pvc is filled")
	}
	claim := &corev1.PersistentVolumeClaim{Spec: *dv.Spec.PVC, ObjectMeta: metav1.ObjectMeta{
		Namespace: dv.Namespace, Name: dv.Name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&dv, dataVolumeKind)},
	}}
	// A quota would charge an attempt to create the claim again.
	err := n.cdi.Get(ctx, client.ObjectKeyFromObject(claim), &corev1.PersistentVolumeClaim{})
	if err != nil {
		err = n.cdi.Create(ctx, claim)
	}
	if err != nil {
		return err
	}
	return n.cdi.Status().Patch(ctx, object, mergePatch(`{"status": {"phase": %q, "claimName": %q}}`, cdiv1.Succeeded, dv.Name))
}
