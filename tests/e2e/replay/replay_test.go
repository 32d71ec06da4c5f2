// Package replay_test repeats, without KubeVirt, the writes that tests/platform recorded beside the real one. The
// add-on must give each the same verdict, and count what the real quota was charged.
package replay_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

func recordings(t *testing.T) (all []*recording.Recording) {
	for _, file := range must.Value(filepath.Glob(filepath.Join("testdata", "*.json.gz"))) {
		r, err := recording.Read(file)
		must.Succeed(t, err)
		all = append(all, r)
	}
	return all
}

func TestEveryManifestHasARecordedFlow(t *testing.T) {
	files := must.Value(filepath.Glob(filepath.Join("..", "..", "platform", "testdata", "*.yaml")))
	if len(files) == 0 {
		t.Fatal("found no manifests")
	}
	var recorded []string
	for _, r := range recordings(t) {
		for _, flow := range r.Flows {
			recorded = append(recorded, flow.Name)
		}
	}
	for _, file := range files {
		if name := strings.TrimSuffix(filepath.Base(file), ".yaml"); !slices.Contains(recorded, name) {
			t.Errorf("no recording has the flow %s; see docs/platform-tests.md", name)
		}
	}
}

func TestRecordedFlows(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{KeepOrphans: true})
	addon := sandbox.NewAddon(t, cluster, sandbox.AddonOptions{Release: sandbox.Release{Values: recording.Values()}, Args: []string{"--shutdown-delay=100ms"}})
	for _, r := range recordings(t) {
		t.Run(r.KubeVirt, func(t *testing.T) {
			must.Succeed(t, becomeRelease(t.Context(), cluster, addon, r))
			for _, flow := range r.Flows {
				t.Run(flow.Name, func(t *testing.T) {
					t.Parallel()
					p := newPlayer(t, cluster, flow.Name, flow.Name+"-"+strings.ReplaceAll(r.KubeVirt, ".", "-"))
					for i, step := range flow.Steps {
						if err := p.play(t.Context(), step); err != nil {
							t.Fatalf("step %d of %d: %v", i+1, len(flow.Steps), err)
						}
					}
				})
			}
		})
	}
}

const kubeVirt = `
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata: {namespace: harvester-system, name: kubevirt}
spec:
  workloadUpdateStrategy: {workloadUpdateMethods: [LiveMigrate]}
  configuration: %[1]s
status: {phase: Deployed, observedKubeVirtVersion: %[2]s, targetKubeVirtVersion: %[2]s}
`

// becomeRelease restarts the replicas, after which they are sure to know the release.
func becomeRelease(ctx context.Context, cluster *sandbox.Cluster, addon *sandbox.Addon, r *recording.Recording) error {
	if err := cluster.Apply(ctx, fmt.Sprintf(kubeVirt, r.Configuration, r.KubeVirt)); err != nil {
		return err
	}
	return addon.RollingRestart(ctx)
}
