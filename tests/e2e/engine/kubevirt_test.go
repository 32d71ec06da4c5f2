package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func TestOnPlainKubeVirt(t *testing.T) {
	missing := slices.Concat(sandbox.HarvesterGroups, sandbox.CDIGroups)
	e := newEnv(t, sandbox.Options{Without: slices.Concat(missing, sandbox.MonitoringGroups)})
	pids := e.pids()

	t.Run("the rules that remain work", func(t *testing.T) {
		e.namespace(t, "plain", nil)
		must.Succeed(t, e.client.Create(t.Context(), build.Quota("plain", "quota", "limits.cpu", "3")))
		must.Succeed(t, e.client.Create(t.Context(), build.VM("plain", "a").Running().Disk("data").Obj()))
		e.await(t, build.VM("plain", "b").Running().Obj(), denied(`exceeds limits.cpu of quota "quota": requested 2015m (with sidecars), used 2015m, limit 3`))
		e.expect(t, build.VM("plain", "b").Disk("data").Obj(), denied(`PVC "data" is already attached for writing to VM "a"`))
		e.expect(t, withGrace("plain", "b", -1), denied(negative))
		e.expect(t, build.VM("plain", "b").Disk("other").Obj(), admitted)
		e.awaitGrace(t, "plain", "120")
	})

	t.Run("CRDs that arrive later are picked up", func(t *testing.T) {
		must.Succeed(t, e.InstallCRDs(t.Context(), missing...))
		sandbox.Await(t, func(ctx context.Context) error {
			return e.Apply(ctx, `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: unknown-to-cdi}
provisioner: csi.example.com
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: unknown-to-cdi}
spec: {}
`)
		})

		e.setGraceSetting(t, "45")
		e.awaitGrace(t, "plain", "45")
		e.await(t, cdiImage(t, "unknown-to-cdi"), denied(`CDI knows no access mode and volume mode for storage class "unknown-to-cdi"`))
		e.expect(t, cdiImage(t, sandbox.LVMClass), admitted)
		if !slices.Equal(pids, e.pids()) {
			t.Error("a replica was restarted")
		}
	})
}

func cdiImage(t *testing.T, class string) client.Object {
	objects, err := sandbox.Decode(fmt.Sprintf(`
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata: {namespace: plain, name: leap}
spec: {backend: cdi, displayName: leap, sourceType: upload, targetStorageClassName: %s}`, class))
	must.Succeed(t, err)
	return objects[0]
}
