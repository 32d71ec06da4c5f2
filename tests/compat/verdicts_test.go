package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// Every combination of the four modes is tried on a rule of each default, and with a tenant's settings and exceptions.
func TestAConfigurationOfTheReleaseGivesItsVerdicts(t *testing.T) {
	modes := []string{"", "deny", "warn", "audit", "disabled"}
	ids := []string{"vm-grace-period", "vm-migratable", "vm-network", "workload-labels"}
	sections := func(mode, grace, networks string) string {
		return fmt.Sprintf(`{vm-grace-period: {mode: %[1]q, %[2]s}, vm-migratable: {mode: %[1]q}, vm-network: {mode: %[1]q, %[3]s}, workload-labels: {mode: %[1]q}}`, mode, grace, networks)
	}
	var tenants []string
	var manifests strings.Builder
	for i := range len(modes)*len(modes) + 1 {
		name := fmt.Sprint("ns-", i)
		if members := []string{"namespaces: [%s]", "namespaceSelector: {matchLabels: {is: %s}}"}[i%2]; i < len(modes)*len(modes) {
			tenants = append(tenants, fmt.Sprintf("{name: t%d, "+members+", mode: %q, rules: %s}", i, name, modes[i/len(modes)],
				sections(modes[i%len(modes)], []string{"", "minSeconds: 1", "maxSeconds: null"}[i%3], []string{"", "networks: [b/lan]", "networks: null", ""}[i%4])))
		}
		fmt.Fprintf(&manifests, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %[1]q, "labels": {"is": %[1]q}}}`, name)
		vm := build.VM(name, "vm").Grace(700)
		must.Succeed(t, json.Unmarshal([]byte(`[{"multus": {"networkName": "a/lan"}}, {"multus": {"networkName": "b/lan"}}, {"multus": {"networkName": "c/lan"}}]`), &vm.Instance().Networks))
		vm.Instance().NodeSelector = map[string]string{"kubernetes.io/hostname": "a"}
		manifests.Write(append(build.JSON(vm.Obj()), build.JSON(build.Pod(name, "p"))...))
	}
	input := filepath.Join(t.TempDir(), "input.json")
	must.Succeed(t, os.WriteFile(input, []byte(manifests.String()), 0o600))

	seen := map[string]bool{}
	verdicts := func(root tree, document string) (lines []string) {
		cmd := exec.CommandContext(t.Context(), root.build(t, "guardrails"), "check", input, "--complete", "--config", "-", "-o", "json")
		cmd.Stdin = strings.NewReader(document)
		output, _ := cmd.Output()
		var report struct {
			Results []struct {
				Namespace, Tenant string
				Findings          []struct{ Rule, Level, Field string }
			}
		}
		must.Succeed(t, json.Unmarshal(output, &report))
		for _, result := range report.Results {
			for _, f := range result.Findings {
				if slices.Contains(ids, f.Rule) {
					lines, seen[f.Rule], seen[f.Level] = append(lines, fmt.Sprint(result.Namespace, " ", result.Tenant, f)), true, true
				}
			}
		}
		return lines
	}
	before, now := release(t), candidate(t)
	for _, blanket := range modes {
		for _, named := range modes {
			document := fmt.Sprintf(`{mode: %q, rules: %s, tenants: [%s], exceptions: [{rule: vm-network, namespace: "ns-1*", name: "v*", reason: r},
  {rule: workload-labels, namespace: ns-6, reason: r}, {rule: vm-grace-period, namespace: "*", reason: r, expires: "2020-01-01T00:00:00Z"}]}`,
				blanket, sections(named, "maxSeconds: 600", "networks: [a/lan]"), strings.Join(tenants, ", "))
			if diff := cmp.Diff(verdicts(before, "---\n"+document), verdicts(now, "---\n"+document)); diff != "" {
				t.Fatalf("mode %q, and %q by name (-release +now):\n%s", blanket, named, diff)
			}
		}
	}
	if len(seen) != len(ids)+4 {
		t.Errorf("saw only %v, want each rule, and deny, warn, audit and excepted", seen)
	}
}
