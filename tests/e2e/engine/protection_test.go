package engine_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func refusal(err error, text string) error {
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), text) {
		return nil
	}
	return fmt.Errorf("want a denial with %q, got: %w", text, err)
}

func (e *env) testProtectedData(t *testing.T) {
	ctx := t.Context()
	e.configure(t, "")
	must.Succeed(t, e.Apply(ctx, string(must.Value(os.ReadFile("testdata/namespace-with-protected-vm.yaml")))))
	namespace, vm, disk := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "keep"}}, build.VM("keep", "db").Obj(), build.PVC("keep", "db-root", "", "10Gi")

	_, documented, _ := strings.Cut(string(must.Value(os.ReadFile("../../../docs/rules/deletion-protection.md"))), "the answer is:\n\n    ")
	documented, _, _ = strings.Cut(strings.Replace(documented, `"shop"`, `"keep"`, 1), "\n")
	must.Succeed(t, e.addon.AwaitEach(ctx, func(ctx context.Context) error {
		return refusal(e.Client.Delete(ctx, namespace, client.DryRunAll), "denied the request: "+documented)
	}))
	must.Succeed(t, refusal(e.Client.Delete(ctx, namespace), `[deletion-protection] metadata.name: namespace "keep" holds VM "db"`))
	must.Succeed(t, refusal(e.Client.DeleteAllOf(ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace("keep")), `PVC "db-root" is a disk of VM "db"`))

	// KubeVirt deletes a PVC only to replace it.
	must.Succeed(t, must.Value(sandbox.NewClient(e.As(sandbox.KubeVirtController))).Delete(ctx, disk, client.DryRunAll))

	// Harvester's UI names the disks and then deletes the VM. It stops at the first refusal, with nothing changed.
	harvester := must.Value(sandbox.NewClient(e.As(sandbox.Harvester)))
	mark := mergePatch(`{"metadata":{"annotations":{%q:"db-root"}}}`, object.AnnotationRemovedPVCs)
	must.Succeed(t, refusal(harvester.Patch(ctx, vm, mark), `PVC "db-root" would be deleted with VM "db"`))

	// The label's removal counts at once, even at replicas whose caches have yet to see it.
	must.Succeed(t, e.Client.Patch(ctx, vm, mergePatch(`{"metadata":{"labels":null}}`)))
	must.Succeed(t, e.Client.Delete(ctx, namespace, client.DryRunAll))
	must.Succeed(t, harvester.Patch(ctx, vm, mark))
	must.Succeed(t, harvester.Delete(ctx, vm))
	must.Succeed(t, harvester.Delete(ctx, disk))
	must.Succeed(t, e.Client.Delete(ctx, namespace))
}
