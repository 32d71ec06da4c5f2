package cli

import "testing"

// Each folder has an input that Kubernetes, KubeVirt or Harvester is known to treat in this way.
const platformInputs = "testdata/platform/"

func TestWhatKubernetesWouldDoToTheVM(t *testing.T) {
	for _, c := range []struct {
		folder string
		code   int
		says   string
		// relaxed edits the state so that the same VM passes.
		relaxed []string
	}{
		{"finished-pod-counts", 1, `exceeds count/pods of quota "q": requested 1, used 1, limit 1`, []string{"count/pods", "pods"}},
		{"limitrange-max", 1, `above the maximum of 8Gi in LimitRange "caps"`, []string{"8Gi", "17Gi"}},
		{"import-peak", 0, "CDI needs about 40Gi more of requests.storage for scratch space", []string{"30Gi", "60Gi"}},
	} {
		t.Run(c.folder, func(t *testing.T) {
			state := platformInputs + c.folder + "/state.yaml"
			check := func(state string) result {
				return guardrails(t, "check", platformInputs+c.folder+"/input.yaml", "--state", state, "--complete")
			}
			check(state).expect(t, c.code, "[vm-quota]", c.says)
			check(file(t, edit(t, read(t, state), c.relaxed...))).expect(t, 0).lacks(t, "[vm-quota]")
		})
	}
}

func TestWhatHarvesterWouldRefuseAnUpgradeFor(t *testing.T) {
	const onVMNetwork = "  networks: [{name: lan, multus: {networkName: lan}}]\n  terminationGracePeriodSeconds: 120\n  domain:"
	for _, c := range []struct {
		folder, says string
		mended       []string
	}{
		{"upgrade-not-migratable", `for reason "DisksNotLiveMigratable"`, []string{"status: 'False'", "status: 'True'"}},
		{"upgrade-single-replica", `PVC "root" has one replica`,
			[]string{"numberOfReplicas: '1'", "numberOfReplicas: '3'", "  terminationGracePeriodSeconds: 120\n  domain:", onVMNetwork}},
	} {
		t.Run(c.folder, func(t *testing.T) {
			state := platformInputs + c.folder + "/state.yaml"
			guardrails(t, "audit", state, "--complete").expect(t, 0, "Upgrade: 1 of 1 running VM cannot migrate", c.says)
			guardrails(t, "audit", file(t, edit(t, read(t, state), c.mended...)), "--complete").expect(t, 0, "Upgrade: none of 1 running VM")
		})
	}
}
