package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

func guardrail(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: guardrails.harvesterhci.io/v1beta1\nkind: Guardrail%s\nmetadata: {name: %s}\nspec: %s\n---\n", kind, name, spec)
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must.Succeed(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

const (
	longGrace = "rules: {vm-grace-period: {minSeconds: 300}}"
	tooShort  = "120 seconds is below the minimum of 300"
)

func TestConfigIsMergedAsHelmDoes(t *testing.T) {
	first := file(t, "config: {"+longGrace+", tenants: [{name: a, namespaces: [a]}]}")
	with := func(second string) result {
		return guardrails(t, "check", web, "--config", first, "--config", file(t, second))
	}
	with("rules: {vm-grace-period: {maxSeconds: 600}}").expect(t, 1, tooShort)
	with("config: {maxMode: warn}").expect(t, 0, "warn: ", tooShort)
	with("tenants: [{name: b, namespaces: [b]}]").expect(t, 1, ":1: tenants takes the place of an earlier file's list")
	with("mode: warn\nrules:\n  vm-grace-period: {maxSeconds: 1}").expect(t, 2, ":3: rules.vm-grace-period.maxSeconds: 1 is below minSeconds, 300")
}

func TestConfigTakesObjectsAndFolders(t *testing.T) {
	dir := folder(t, map[string]string{
		"tenants/shop.yaml": guardrail("Tenant", "store", "{namespaces: [shop], "+longGrace+"}"),
		"rules.yaml":        guardrail("Rule", "never", "{subject: vm, when: tenant == 'store', require: 'false', message: no VMs}"),
		"values.yaml":       "config: {mode: disabled}",
		"other/fleet.yaml":  "helm: {chart: nginx, values: {anything: 1}}",
	})
	guardrails(t, "check", web, "--config", dir).expect(t, 1, tooShort, "[never] spec: no VMs", "values.yaml was left out")
	guardrails(t, "rules", "never", "--config", dir).expect(t, 0, "Mode:    deny")
	lifted := file(t, guardrail("Exception", "a", "{rule: never, tenant: store, reason: why}")+guardrail("Tenant", "store", "{namespaces: [shop]}"))
	guardrails(t, "check", web, "--config", dir, "--config", lifted).expect(t, 0, "(exception: why)", "GuardrailTenant store takes the place of the one at")
	guardrails(t, "audit", web, lifted).expect(t, 0, "has a GuardrailException, which counts only if --config names the file")

	for want, path := range map[string]string{
		`input.yaml:4: GuardrailTenant t: spec: unknown key "project"; did you mean "projects"?`: file(t, guardrail("Tenant", "t", "{project: [p]}")),
		`unknown kind "GuardrailTennant"; did you mean "GuardrailTenant"?`:                       file(t, guardrail("Tennant", "t", "{}")),
		`is not guardrails.harvesterhci.io/v1beta1`:                                              file(t, edit(t, guardrail("Tenant", "t", "{}"), "v1beta1", "v1")),
		`holds no GuardrailRule`: folder(t, map[string]string{"vm.yaml": read(t, web)}),
	} {
		guardrails(t, "check", web, "--config", path).expect(t, 2, want)
	}
}

func TestConfigTakesFleet(t *testing.T) {
	const head = "helm:\n  chart: harvester-guardrails\n"
	dir := folder(t, map[string]string{
		"fleet.yaml":  head + "  valuesFiles: [strict.yaml]\n  values: {config: {maxMode: warn}}\ntargetCustomizations: [{name: a}]",
		"strict.yaml": "config: {" + longGrace + "}",
	})
	for _, path := range []string{dir, filepath.Join(dir, "fleet.yaml")} {
		guardrails(t, "check", web, "--config", path).expect(t, 0, "warn: ", tooShort, "targetCustomizations were left out").lacks(t, "strict.yaml was left out")
	}
	piped(t, head+"  values:\n    config:\n      mode: wran", "check", web, "--config", "-").expect(t, 2, `<stdin>:5: mode: unknown mode "wran"`)
	piped(t, head+"  valuesFrom: [{secretKeyRef: {name: a}}]", "check", web, "--config", "-").expect(t, 2, "these values are in a cluster")
}

func TestOwnRuleCases(t *testing.T) {
	const examples = "../../../examples/own-rules"
	guardrails(t, "test", examples).expect(t, 0, "20 passed, 0 failed")
	rule, cases := read(t, examples+"/owner-label/rule.yaml"), read(t, examples+"/owner-label/cases.yaml")
	with := func(oldNew ...string) result {
		return guardrails(t, "test", folder(t, map[string]string{"rule.yaml": edit(t, rule, oldNew...), "cases.yaml": cases}))
	}
	with("!= ''", "!= 'x'").expect(t, 1, "FAIL ", "got:  allow")
	with("vm.labels", "vm.lables").expect(t, 2, `rule.yaml:8: GuardrailRule owner-label: spec.require`, `did you mean "labels"?`)
	guardrails(t, "test", folder(t, map[string]string{
		"cases.yaml":  edit(t, cases, "files: [rule.yaml]", "values: values.yaml"),
		"values.yaml": "config: {customRules: [{name: owner-label, subject: vm, require: 'true', message: m}]}",
	})).expect(t, 1, "2 passed, 2 failed")
}

func TestExplainADump(t *testing.T) {
	dump := file(t, "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: q}, spec: {hard: {limits.cpu: 9}}}")
	cfg := file(t, guardrail("Tenant", "store", "{projects: [p-1]}"))
	guardrails(t, "explain", "-n", "shop", dump, "--config", cfg, "--fit", "2/4Gi").expect(t, 0,
		"belongs to no tenant", "There is room for 4 more VMs of 2 CPUs and 4Gi", `not evaluated: Namespace "shop" is unknown`, "so more may be used")
	guardrails(t, "explain", "-n", "shop", dump, "--fit", "9/4Gi").expect(t, 0, "room for 0 more VMs", "would be denied: [vm-quota]")
	guardrails(t, "explain", "-n", "other", dump, "--complete").expect(t, 2, `namespace "other" was not found`)
	for _, size := range []string{"", "4", "0/4Gi", "4/lots", "4/16", "99999999999/1Gi"} {
		guardrails(t, "explain", dump, "--fit", size).expect(t, 2, "such as 4/16Gi")
	}
}
