// Package flows_test replays what Harvester, KubeVirt and CDI write in the course of ordinary work, write by write
// and under their own accounts. Every write must pass, in a quota with no room to spare, and on VMs that break the rules.
package flows_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A flow is a series of writes that must all be admitted.
type flow struct {
	name string
	// room is the quota: exactly what the flow needs at its start or at its end.
	room room
	// given makes what exists before the add-on is installed.
	given  func(*scene)
	replay func(*scene)
	// faults says whether the flow is replayed a second time, with given making objects that break the rules.
	faults faults
}

type room struct{ launchers, attachments, disks int64 }

type faults int

const (
	// noFaults is for a flow that makes new objects, which may not copy an old one's faults.
	noFaults faults = iota
	// ownFaults is for a flow that needs more of the quota than it held.
	ownFaults
	// ownFaultsAndOverQuota also has the namespace hold more than its quota.
	ownFaultsAndOverQuota
)

var flows = slices.Concat(lifecycleFlows, volumeFlows, copyFlows, imageFlows,
	whileProtected("restore in place", "insert and eject a CD-ROM", "storage migration", "storage migration, cancelled"))

// whileProtected repeats flows with the VM "a" protected from deletion. Each ends with its disk still protected.
func whileProtected(names ...string) (repeated []flow) {
	for _, f := range slices.Concat(volumeFlows, copyFlows) {
		if !slices.Contains(names, f.name) {
			continue
		}
		repeated = append(repeated, flow{name: f.name + ", protected", room: f.room,
			given: func(s *scene) {
				f.given(s)
				s.updateVM(tenant, "a", func(vm build.VMBuilder) { vm.Label(object.LabelProtected, "true") })
			},
			replay: func(s *scene) {
				f.replay(s)
				root := s.disk(s.stored("a").Instance().Volumes[0].PersistentVolumeClaim.ClaimName)
				sandbox.Await(s.t, func(ctx context.Context) error {
					return deniedBy(s.clients[tenant].Delete(ctx, root, client.DryRunAll), "deletion-protection")
				})
			},
		})
	}
	if len(repeated) != len(names) {
		panic(fmt.Sprintf("not all of %q are flows", names))
	}
	return repeated
}

func TestLegitimateFlowsPass(t *testing.T) {
	w := newWorld(t)
	byDefault, strict := w.prepare(t, "default"), w.prepare(t, "strict")
	addon := sandbox.NewAddon(t, w.cluster, sandbox.AddonOptions{})
	defaultRules := []string{"vm-grace-period", "vm-reserved-memory", "pvc-single-writer"}
	t.Run("default configuration", func(t *testing.T) { replayAll(t, byDefault, defaultRules) })

	must.Succeed(t, addon.Upgrade(t.Context(), build.EveryRuleDenying()))
	optIn := []string{"vm-storage-class", "vm-network", "vm-host-access", "vm-migratable", "vm-cloud-init-password", "vm-size", "image-source", "vm-hardening"}
	must.Succeed(t, addon.AwaitEach(t.Context(), func(ctx context.Context) error {
		return deniedBy(w.dryRun(ctx, withFaults(build.VM("default", "probe")).Obj()), "vm-host-access")
	}))
	w.awaitPolicies(t)
	t.Run("every rule denying", func(t *testing.T) { replayAll(t, strict, append(defaultRules, optIn...)) })
}

func (w *world) prepare(t *testing.T, configuration string) []*scene {
	var scenes []*scene
	for _, f := range flows {
		for _, faulty := range []bool{false, true} {
			if !faulty || f.faults != noFaults {
				scenes = append(scenes, w.newScene(t, fmt.Sprintf("%s-%d", configuration, len(scenes)), f, faulty))
			}
		}
	}
	for _, s := range scenes {
		if s.flow.given != nil {
			s.flow.given(s)
		}
		if s.faulty {
			s.addNeighbour()
		}
		s.addQuota()
	}
	return scenes
}

func replayAll(t *testing.T, scenes []*scene, broken []string) {
	for _, s := range scenes {
		name := s.flow.name
		if s.faulty {
			name += ", already in violation"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.t = t
			s.awaitQuota()
			if s.faulty {
				s.requireFaults(broken)
			}
			wasFull := s.quotaIsFull()
			s.flow.replay(s)
			if !wasFull {
				sandbox.Await(t, func(context.Context) error {
					return deniedBy(s.dryRun(t.Context(), s.smallestVM()), "vm-quota")
				})

			}
		})
	}
}

func deniedBy(err error, ruleIDs ...string) error {
	for _, id := range ruleIDs {
		if err == nil || !strings.Contains(err.Error(), id+"]") {
			return fmt.Errorf("want a denial by %s, got: %w", id, err)
		}
	}
	return nil
}
