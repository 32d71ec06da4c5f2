package operations_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// deletionsOfProtectedData returns dry runs, once every replica refuses them.
func (s site) deletionsOfProtectedData(t *testing.T) map[string]func(context.Context) error {
	namespace, disk := s.newNamespace(t, "guarded"), build.PVC("guarded", "root", "", "10Gi")
	vm := build.VM("guarded", "db").Disk(disk.Name).Templates(disk).Label(object.LabelProtected, "true")
	must.Succeed(t, s.Client.Create(t.Context(), vm.Obj()))
	must.Succeed(t, s.Client.Create(t.Context(), disk))
	deletions := map[string]func(context.Context) error{
		"delete a protected VM's namespace": func(ctx context.Context) error { return s.Client.Delete(ctx, namespace, client.DryRunAll) },
		"delete a protected VM's disk":      func(ctx context.Context) error { return s.Client.Delete(ctx, disk, client.DryRunAll) },
	}
	for _, deletion := range deletions {
		must.Succeed(t, s.addon.AwaitEach(t.Context(), func(ctx context.Context) error { return refusedWith(deletion(ctx), "[deletion-protection]") }))
	}
	return deletions
}

// writeAndDeleteOtherKinds makes, while no replica runs, each kind of write that has a webhook and does not grow a VM.
func (s site) writeAndDeleteOtherKinds(t *testing.T) {
	ctx := t.Context()
	patch := func(obj client.Object, change string) {
		t.Helper()
		must.Succeed(t, s.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(change))))
	}
	namespace, disk, quota := s.newNamespace(t, "others"), build.PVC("others", "disk", "", "10Gi"), build.Quota("others", "q", "limits.cpu", "8")
	disk.Spec.VolumeName, disk.Annotations = "disk", map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	volume := manifest(`{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, metadata: {namespace: others, name: os}, spec: {source: {blank: {}}, storage: {}}}`)
	restore := manifest(`{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineRestore, metadata: {namespace: others, name: back}, spec: {target: {name: a}}}`)
	for _, obj := range []client.Object{disk, quota, volume, restore} {
		must.Succeed(t, s.Client.Create(ctx, obj))
	}
	patch(namespace, `{"metadata":{"labels":{"team":"shop"}}}`)
	patch(quota, `{"spec":{"hard":{"limits.cpu":"1"}}}`)
	must.Succeed(t, s.Client.Status().Patch(ctx, disk, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`))))
	patch(disk, `{"spec":{"resources":{"requests":{"storage":"20Gi"}}}}`)

	ratio := func() client.Object {
		return manifest(`{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: ` + object.SettingOverheadRatio + `}, default: "1.5"}`)
	}
	patch(ratio(), `{"value":"2"}`)
	for _, obj := range []client.Object{ratio(), restore, volume, quota, disk, namespace} {
		must.Succeed(t, s.Client.Delete(ctx, obj))
	}
	must.Succeed(t, s.Client.Create(ctx, ratio()))

	platform := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.SystemNamespace}}
	must.Succeed(t, refusedWith(s.Client.Delete(ctx, platform, client.DryRunAll), "[platform-namespaces]"))
}
