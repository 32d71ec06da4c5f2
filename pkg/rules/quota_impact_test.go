package rules_test

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
)

// A Setting bears on every case's namespace, so the overhead ratio is tested in tests/e2e/engine and tests/e2e/cli.
func (Cases) QuotaImpact() []Case {
	// Its pod has limits of 2015m and 4575.2Mi.
	running := objects{up(vm("a"))}
	quota := func(hard ...string) client.Object { return build.Quota(own, "q", hard...) }
	cpu := func(hard string) client.Object { return quota("limits.cpu", hard) }
	ranchers := func(q client.Object) client.Object {
		return set(q, "true", "metadata", "labels", "resourcequota.management.cattle.io/default-resource-quota")
	}
	noRestart := warn(`would use 2015m of limits.cpu, where quota "q" allows 2, so not all of its VMs could restart or migrate`)
	cases := []Case{
		{Name: "below what runs", Given: running, Old: cpu("8"), New: cpu("2"), Want: warn("[quota-impact] spec.hard[limits.cpu]: namespace")},
		{Name: "a warning by default", DefaultMode: true, Given: running, Old: cpu("8"), New: cpu("2"), Want: noRestart},
		{Name: "room for a migration", Given: running, Old: cpu("8"), New: cpu("4030m"), Want: allow},
		{Name: "no room for a migration", Given: running, Old: cpu("8"), New: cpu("4"),
			Want: warn("so its largest VM would lack the 2015m that it needs to migrate; allow at least 4030m, or stop some VMs")},
		{Name: "Harvester lends that room", Given: running, Old: ranchers(cpu("8")), New: ranchers(cpu("2015m")), Want: allow},
		{Name: "Rancher's quota below what runs", Given: running, Old: ranchers(cpu("8")), New: ranchers(cpu("2")), Want: noRestart},
		{Name: "a new bound", Given: running, Old: cpu("8"), New: quota("limits.cpu", "8", "limits.memory", "4Gi"), Want: warn("allow at least 9151Mi")},
		{Name: "only stopped VMs", Given: objects{vm("a")}, Old: cpu("8"), New: cpu("1"), Want: allow},
		{Name: "lowered further", Given: running, Old: cpu("2"), New: cpu("1"), Want: warn("allows 1, so not all")},
		{Name: "raised, though not enough", Given: running, Old: cpu("1"), New: cpu("2"), Want: allow},
		{Name: "storage", Given: objects{fresh(up(vm("a")), pvc("d", longhorn))}, Old: quota("requests.storage", "20Gi"), New: quota("requests.storage", "1Gi"), Want: allow},
		{Name: "Harvester takes back a loan", Given: running, Old: cpu("8"), New: cpu("2"), User: Harvester, ServerOnly: true, Want: allow},
	}
	for i := range cases {
		if cases[i].User == "" {
			cases[i].User = Administrator
		}
	}
	return cases
}
