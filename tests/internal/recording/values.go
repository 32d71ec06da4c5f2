package recording

import "github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"

// Values are the chart's while flows are recorded and replayed. Every rule denies, but where a flow breaks one on purpose.
func Values() string {
	values := build.EveryRuleDenying() + `  exceptions:
    - {rule: vm-host-access, namespace: "hook-sidecar*", reason: the flow is about a hook}
    - {rule: vm-migratable, namespace: "stopped-never-ran*", reason: a node selector keeps its VM from running}
`
	for _, flow := range []string{"hook-sidecar", "hotplug-growth", "instancetype-", "offline-", "persistent-tpm", "second-hotplug"} {
		values += `    - {rule: vm-migratable, namespace: "` + flow + `*", reason: its VMs name no network and so get a bridge}` + "\n"
	}
	return values
}
