package rules_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// The API server reports one policy's denial only, so each pod below breaks one rule.
const celTenant = `{name: cel, namespaces: [shop], rules: {workload-limits: {mode: deny, maxCPU: "2"}, workload-labels: {mode: deny},
  workload-seccomp: {mode: deny}, vmimage-provisioners: {mode: deny}, image-backend: {backends: [backingimage]}}}`

const (
	protectedClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data, labels: {guardrails.harvesterhci.io/protected: "true"}},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`
	managedChart = `{apiVersion: management.cattle.io/v3, kind: ManagedChart, metadata: {namespace: fleet-local, name: harvester},
  spec: {values: {promote: {clusterPodCIDR: 10.52.0.0/16}}}}`
	compliantPod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web, labels: {team: shop}},
  spec: {securityContext: {seccompProfile: {type: RuntimeDefault}}, containers: [{name: app, image: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}`
	cdiImage = `{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {namespace: shop, name: leap},
  spec: {displayName: leap, sourceType: upload, backend: cdi}}`

	celObjects = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + protectedClaim + "\n---\n" + managedChart
)

// addCELDenials is for the wording alone; cmd/guardrails/internal/policy/e2e has the CEL rules' cases.
func addCELDenials(t *testing.T, cluster *sandbox.Cluster, golden *golden) {
	for _, c := range []struct{ rule, name, verb, user, manifest string }{
		{"promote-cidr", "another pod CIDR", http.MethodPut, Harvester, strings.Replace(managedChart, "10.52", "10.99", 1)},
		{"deletion-protection", "a protected claim", http.MethodDelete, Tenant, protectedClaim},
		{"platform-namespaces", "Longhorn's namespace", http.MethodDelete, Harvester, "{apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system}}"},
		{"vmimage-provisioners", "an unlisted backend", http.MethodPost, Tenant, cdiImage},
		{"workload-limits", "too much CPU and no memory limit", http.MethodPost, Tenant, strings.Replace(compliantPod, "cpu: 1, memory: 1Gi", "cpu: 4", 1)},
		{"workload-labels", "no team", http.MethodPost, Tenant, strings.Replace(compliantPod, "team:", "app:", 1)},
		{"workload-seccomp", "unconfined", http.MethodPost, Tenant, strings.Replace(compliantPod, "RuntimeDefault", "Unconfined", 1)},
	} {
		// The API server loads policies in its own time.
		sandbox.Await(t, func(ctx context.Context) error {
			got, err := request{verb: c.verb, user: c.user, object: must.Value(sandbox.Decode("---\n" + c.manifest))[0], dryRun: true}.send(ctx, cluster)
			if err != nil {
				return err
			}
			if got.status.Code != http.StatusUnprocessableEntity || !strings.Contains(got.status.Message, "["+c.rule+"] ") {
				return fmt.Errorf("%s: got %+v", c.rule, got.status)
			}
			golden.add(c.rule, c.name, got.status.Message)
			return nil
		})

	}
}
