package cli

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	shop       = "testdata/shop.yaml"
	web        = "testdata/vm.yaml"
	sharedDisk = `[pvc-single-writer] spec.template.spec.volumes[0]: PVC "data" is already attached for writing to VM "db"; detach it there or use another volume`
)

func quota(hard string) string {
	return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: budget, namespace: shop}, spec: {hard: {" + hard + "}}}\n"
}

func TestCheckNeedsNoCluster(t *testing.T) {
	guardrails(t, "check", shop).expect(t, 1,
		"testdata/shop.yaml:36: deny: VirtualMachine shop/report: "+sharedDisk,
		"testdata/shop.yaml:29: warn: VirtualMachine shop/report: [vm-grace-period]",
		"[vm-quota] not evaluated: the namespace's quotas are unknown (2 objects)",
		"2 objects checked: 1 denied, 0 warned", "no rule applies to 1 more")
	guardrails(t, "check", web, "--complete").expect(t, 0, "1 object checked: 0 denied, 0 warned\n").lacks(t, "not evaluated")
}

func TestBrokenDocumentCostsOnlyItself(t *testing.T) {
	broken := edit(t, read(t, shop), "kind: ConfigMap", "kind: ConfigMap: x")
	piped(t, broken, "check", "-").expect(t, 2, "error: <stdin>:19: invalid YAML", "<stdin>:36: deny", "1 error in the input")
}

func TestUnusableInput(t *testing.T) {
	vm := read(t, web)
	tenants := bytes.NewBufferString("tenants:\n")
	for i := range 1001 {
		fmt.Fprintf(tenants, "- {name: t%d, namespaces: [t%[1]d]}\n", i)
	}
	for name, c := range map[string]struct {
		stdin, want string
		args        []string
	}{
		"no path":          {"", "name a file, a folder", []string{"check"}},
		"empty pipe":       {"", "no Kubernetes objects in standard input", []string{"check", "-"}},
		"stdin twice":      {vm, `"-" is given twice`, []string{"check", "-", "--state", "-"}},
		"absent file":      {"", "absent.yaml: no such file", []string{"check", "absent.yaml"}},
		"absent state":     {"", "absent.yaml: no such file", []string{"check", web, "--state", "absent.yaml"}},
		"format":           {"", "must be one of text, json, sarif, junit", []string{"check", web, "-o", "yaml"}},
		"no kubeconfig":    {"", "no cluster is configured", []string{"check", web, "--cluster"}},
		"two sources":      {"", "give one or the other", []string{"check", web, "--cluster", "--state", web}},
		"no policy":        {"", "no ValidatingAdmissionPolicy or binding", []string{"check", web, "--policy", shop}},
		"misspelled kind":  {edit(t, vm, "kind: VirtualMachine", "kind: Virtualmachine"), "did you mean kind VirtualMachine in kubevirt.io/v1", []string{"check", "-"}},
		"wrong type":       {edit(t, vm, "reservedMemory: 256Mi", "reservedMemory: 256"), "<stdin>:9: metadata.annotations[harvesterhci.io/reservedMemory]: must be a string", []string{"check", "-"}},
		"misspelled key":   {"config:\n  rules:\n    vm-qouta: {}\n", `unknown rule "vm-qouta"; did you mean "vm-quota"?`, []string{"check", web, "--config", "-"}},
		"misplaced key":    {"replicas: 2\nmode: warn\n", "<stdin>:2: mode: in a values file this belongs under config", []string{"check", web, "--config", "-"}},
		"repeated key":     {"config:\n  mode: warn\n  mode: deny\n", `<stdin>:3: "mode" was already given on line 2`, []string{"check", web, "--config", "-"}},
		"too many tenants": {tenants.String(), "1001 tenants are above the limit of 1000", []string{"check", web, "--config", "-"}},
		"manifest, config": {"", "holds neither a configuration", []string{"check", web, "--config", shop}},
		"broken policy":    {edit(t, read(t, "testdata/team-policy.yaml"), "<= 0", "<="), `"guest-size"`, []string{"check", web, "--policy", "-"}},
		"unknown rule":     {"", `the nearest is "vm-quota"`, []string{"rules", "quota"}},
		"no cases":         {"", "holds no cases.yaml", []string{"test", "testdata"}},
		"no namespace":     {"", `namespace "absent" was not found`, []string{"audit", "testdata/dump.yaml", "-n", "absent"}},
	} {
		t.Run(name, func(t *testing.T) { piped(t, c.stdin, c.args...).expect(t, 2, c.want) })
	}
}

func TestConfigurationForms(t *testing.T) {
	const values = "config:\n  rules:\n    vm-grace-period: {minSeconds: 300}\n"
	for name, text := range map[string]string{
		"bare":         "rules:\n  vm-grace-period: {minSeconds: 300}\n",
		"values":       "replicas: 3\n" + values,
		"every value":  edit(t, read(t, "../../../chart/values.yaml"), "\nconfig: {}\n", "\n"+values),
		"Addon":        edit(t, read(t, "../../../chart/addon.yaml"), "# rules:", "rules:", "#   vm-grace-period: {maxSeconds: 3600}", "  vm-grace-period: {minSeconds: 300}"),
		"rendered":     must.Value(sandbox.Release{Values: values}.Render(t.Context())),
		"from Windows": utf16(t, values),
	} {
		t.Run(name, func(t *testing.T) {
			guardrails(t, "check", web, "--config", file(t, text)).expect(t, 1, "120 seconds is below the minimum of 300")
		})
	}
}

func TestTenantByLabelNeedsTheNamespace(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: data}}}"
	guardrails(t, "check", web, "--config", "testdata/stricter.yaml").expect(t, 0, `[tenants] not evaluated: Namespace "shop" is unknown`)
	piped(t, namespace, "check", web, "-", "--config", "testdata/stricter.yaml").expect(t, 1, "below the minimum of 300").lacks(t, "[tenants]")
}

func TestStateAndUpdates(t *testing.T) {
	vm := read(t, web)
	guardrails(t, "check", web, "--state", file(t, quota("limits.cpu: 2"))).expect(t, 1, `exceeds limits.cpu of quota "budget"`)
	guardrails(t, "check", web, "--state", file(t, quota("limits.cpu: 3"))).expect(t, 0)

	full := file(t, quota("requests.cpu: 100m, requests.memory: 1Gi"))
	piped(t, edit(t, vm, "os: openSUSE", "os: SLES"), "check", "-", "--old", web, "--state", full).expect(t, 0)
	piped(t, edit(t, vm, "memory: 4Gi", "memory: 8Gi"), "check", "-", "--old", web, "--state", full).expect(t, 1, "exceeds requests.memory")

	guardrails(t, "check", shop, "--old", shop).expect(t, 0)
	guardrails(t, "check", shop, "--state", shop).expect(t, 0)
}

func TestDeniedManifestHoldsNothing(t *testing.T) {
	first := edit(t, read(t, web), "name: web\n  namespace", "name: first\n  namespace")
	piped(t, first, "check", "-", web).expect(t, 1, `already attached for writing to VM "first"`)
	piped(t, edit(t, first, "Seconds: 120", "Seconds: -1"), "check", "-", web).expect(t, 1, "1 denied").lacks(t, "already attached")
}

func TestNamesThatAreLeftOut(t *testing.T) {
	anywhere := edit(t, read(t, shop), ", namespace: shop", "")
	piped(t, anywhere, "check", "-").expect(t, 1, "VirtualMachine default/report")
	piped(t, anywhere, "check", "-", "-n", "other").expect(t, 1, "VirtualMachine other/report")
	piped(t, edit(t, anywhere, "{name: db}", "{generateName: vm-}", "{name: report}", "{generateName: vm-}"), "check", "-").
		expect(t, 1, "VirtualMachine default/vm-*: [pvc-single-writer]")
}

func TestShippedPolicies(t *testing.T) {
	chart := func(cidr string) string {
		return "apiVersion: management.cattle.io/v3\nkind: ManagedChart\nmetadata: {name: harvester, namespace: fleet-local}\n" +
			"spec:\n  values:\n    promote:\n      clusterPodCIDR: " + cidr + "\n"
	}
	old := file(t, chart("10.52.0.0/16"))
	piped(t, chart("10.60.0.0/16"), "check", "-", "--old", old).expect(t, 1, "<stdin>:7: deny: ManagedChart fleet-local/harvester: [promote-cidr]")
	piped(t, chart("10.52.0.0/16"), "check", "-", "--old", old).expect(t, 0, "1 object checked")
	piped(t, chart("10.60.0.0/16"), "check", "-").expect(t, 0, "[promote-cidr] not evaluated: it judges a change")
}

func TestOwnPolicySeesTheDefaults(t *testing.T) {
	param := func(size string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: guest-size, namespace: policies}, data: {max: " + size + "}}"
	}
	const own = "testdata/team-policy.yaml"
	piped(t, param("2Gi"), "check", web, "--policy", own, "--policy", "-").expect(t, 1, "[guest-size] spec.template.spec.domain.memory.guest: 3840Mi is above 2Gi")
	piped(t, param("2Gi"), "check", web, "--policy", own, "--state", "-").expect(t, 1, "3840Mi is above 2Gi")
	piped(t, param("3840Mi"), "check", web, "--policy", own, "--state", "-").expect(t, 0).lacks(t, "guest-size")
	guardrails(t, "check", web, "--policy", own).expect(t, 0, `[guest-size] not evaluated: its parameter, ConfigMap "guest-size", is not given`)
}

func TestMachineFormats(t *testing.T) {
	inputs := []string{"check", shop, file(t, "kind: Pod"), "-o"}
	report := decoded[checkReport](t, guardrails(t, append(inputs, "json")...).expect(t, 2))
	if diff := cmp.Diff(checkSummary{Checked: 2, Denied: 1, NotEvaluated: 2, Unrelated: 1}, report.Summary); diff != "" {
		t.Error(diff)
	}
	want := checkFinding{Rule: "pvc-single-writer", Level: "deny", Field: "spec.template.spec.volumes[0]", Line: 36, Message: sharedDisk}
	if got := report.Results[1].Findings[1]; got != want || len(report.Problems) != 1 {
		t.Errorf("got %+v and %+v", got, report.Problems)
	}

	type location struct {
		PhysicalLocation struct {
			ArtifactLocation struct{ URI string }
			Region           struct{ StartLine int }
		}
	}
	sarif := decoded[struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID, Level string
				Locations     []location
			}
		}
	}](t, guardrails(t, append(inputs, "sarif")...).expect(t, 2))
	var errors []string
	for _, r := range sarif.Runs[0].Results {
		if at := r.Locations[0].PhysicalLocation; r.Level == "error" {
			errors = append(errors, fmt.Sprintf("%s %s:%d", r.RuleID, at.ArtifactLocation.URI, at.Region.StartLine))
		}
	}
	if diff := cmp.Diff([]string{"pvc-single-writer testdata/shop.yaml:36", "unusable-input file://" + inputs[2] + ":1"}, errors); diff != "" || sarif.Version != "2.1.0" {
		t.Error(sarif.Version, diff)
	}

	var junit struct {
		Tests    int      `xml:"tests,attr"`
		Failures []string `xml:"testsuite>testcase>failure"`
		Errors   []string `xml:"testsuite>testcase>error"`
		Skipped  []string `xml:"testsuite>testcase>skipped"`
	}
	must.Succeed(t, xml.Unmarshal([]byte(guardrails(t, append(inputs, "junit")...).expect(t, 2).stdout), &junit))
	if junit.Tests != 5 || len(junit.Failures) != 1 || !strings.Contains(junit.Failures[0], sharedDisk) || len(junit.Errors) != 1 || len(junit.Skipped) != 2 {
		t.Errorf("%+v", junit)
	}
}

func TestNameCannotDriveTheTerminal(t *testing.T) {
	piped(t, edit(t, read(t, shop), "name: report", `name: "a\e[2J\n::error::b"`), "check", "-").expect(t, 1, `shop/a\x1b[2J\n::error::b`).lacks(t, "\x1b")
}

func TestRules(t *testing.T) {
	guardrails(t, "rules").expect(t, 0, "pvc-single-writer", "workload-seccomp")
	const catchAll = "{rules: {vm-grace-period: {mode: warn, maxSeconds: 3600}}, tenants: [{name: rest, namespaceSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}, mode: audit}]}"
	piped(t, catchAll, "rules", "vm-grace-period", "--config", "-").expect(t, 0, "Default: deny", "Mode:    warn", "maxSeconds   3600", "Longest grace period")
}

func TestPolicyCases(t *testing.T) {
	guardrails(t, "test", "../../../policies").expect(t, 0, " passed, 0 failed")
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS("../../../policies/promote-cidr")))
	path := filepath.Join(dir, "policy.yaml")
	must.Succeed(t, os.WriteFile(path, []byte(edit(t, read(t, path), "[promote-cidr]", "[other]")), 0o600))
	guardrails(t, "test", dir).expect(t, 1, "FAIL ", "want: deny [promote-cidr]", "got:  deny [other]")
}

func TestTenantChecksAgainstWhatItMayRead(t *testing.T) {
	s := sharedSite(t)
	tenant := kubeconfigOf(t, must.Value(s.Tenant(t.Context(), "shop", nil)))
	db, report, _ := strings.Cut(read(t, shop), "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: db, namespace: shop}\n")
	must.Succeed(t, s.Apply(t.Context(), db))
	sandbox.Await(t, func(ctx context.Context) error {
		_, err := s.Dynamic.Resource(api.Resource(api.KindProfile)).Namespace("shop").Get(ctx, api.ProfileName, metav1.GetOptions{})
		return err
	})
	piped(t, report, "check", "-", "--cluster", "--kubeconfig", tenant).expect(t, 1, sharedDisk, "storageclasses.storage.k8s.io is forbidden")
	piped(t, db, "check", "-", "--cluster", "--kubeconfig", tenant).expect(t, 0)

	const image = "{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {name: i, namespace: shop}, spec: {targetStorageClassName: nfs}}"
	piped(t, image, "check", "-", "--cluster", "--kubeconfig", tenant).expect(t, 0, "[image-backend] not evaluated")
	s.run(t, "check", file(t, image), "--cluster").expect(t, 1, "deny: VirtualMachineImage shop/i: [image-backend]")
}

func TestGeneratedNameIsAlwaysACreate(t *testing.T) {
	const vm = `{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {generateName: %s}, spec: {runStrategy: Always, template: {spec: {
  domain: {devices: {disks: [{name: d}]}}, volumes: [{name: d, persistentVolumeClaim: {claimName: %s}}]}}}}
---
`
	old := file(t, fmt.Sprintf(vm+vm, "a-", "first", "b-", "second"))
	piped(t, fmt.Sprintf(vm, "c-", "first"), "check", "-", "--old", old).expect(t, 1, `already attached for writing to VM "a-00001"`)
	piped(t, fmt.Sprintf(vm, "c-", "third"), "check", "-", "--old", old, "-o", "json").expect(t, 0, `"operation": "create"`)
	guardrails(t, "audit", old).expect(t, 0, "Audited 2 VMs")

	limits := file(t, limitsRequired)
	for metadata, code := range map[string]int{"generateName: a-": 1, "name: a": 0} {
		job := file(t, workload("batch/v1", "Job", metadata))
		guardrails(t, "check", job, "--old", job, "--config", limits).expect(t, code, fmt.Sprintf("%d denied", code))
	}
}

const limitsRequired = "rules: {workload-limits: {mode: deny}}"

// workload breaks workload-limits.
func workload(apiVersion, kind, metadata string) string {
	spec := "{containers: [{name: c, image: i}]}"
	if kind != "Pod" {
		spec = "{template: {spec: " + spec + "}}"
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, spec: %s}\n", apiVersion, kind, metadata, spec)
}

func TestObjectGivenTwice(t *testing.T) {
	first, second := file(t, "kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\n"), "\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: a, namespace: default}\n"
	piped(t, second, "check", first, "-").expect(t, 0, `note: <stdin>:2: ConfigMap "a" was already given at `+first+":1")
	piped(t, edit(t, second, "default", "other"), "check", first, "-").expect(t, 0).lacks(t, "already given")
	piped(t, strings.Repeat(workload("batch/v1", "Job", "generateName: a-"), 2), "check", "-").expect(t, 0).lacks(t, "already given")
}

func TestConfigMapNeedsItsKey(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: harvester-guardrails}, data: {%s: ''}}"
	piped(t, fmt.Sprintf(configMap, "config.yml"), "check", web, "--config", "-").expect(t, 2, "<stdin>:1: ConfigMap harvester-guardrails has no key config.yaml")
	piped(t, fmt.Sprintf(configMap, "config.yaml"), "check", web, "--config", "-").expect(t, 0, "0 denied")
}

func TestExemptNamespacesFollowTheRelease(t *testing.T) {
	const values = "{kubevirtNamespace: virt, config: {" + limitsRequired + "}}"
	for name, text := range map[string]string{
		"rendered": must.Value(sandbox.Release{Namespace: "guard", Values: values}.Render(t.Context())),
		"Addon":    "{apiVersion: harvesterhci.io/v1beta1, kind: Addon, metadata: {name: harvester-guardrails, namespace: guard}, spec: {valuesContent: '" + values + "'}}",
	} {
		t.Run(name, func(t *testing.T) {
			for namespace, code := range map[string]int{"virt": 0, "guard": 0, "shop": 1} {
				piped(t, workload("v1", "Pod", "name: p"), "check", "-", "-n", namespace, "--config", file(t, text)).expect(t, code, fmt.Sprintf("%d denied", code))
			}
		})
	}
}

func TestInstalledConfigMap(t *testing.T) {
	s := sharedSite(t)
	configMaps := s.Clientset.CoreV1().ConfigMaps(sandbox.Namespace)
	original := must.Value(configMaps.Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	install := func(data map[string]string) {
		changed := original.DeepCopy()
		changed.ResourceVersion, changed.Data = "", data
		must.Value(configMaps.Update(t.Context(), changed, metav1.UpdateOptions{}))
	}
	defer s.restart(t)
	defer install(original.Data)

	pod := file(t, workload("v1", "Pod", "name: p"))
	install(map[string]string{"kubevirtNamespace": "kube-virt", "config.yaml": limitsRequired})
	for _, namespace := range []string{"kube-virt", "not-virt"} {
		must.Value(s.Tenant(t.Context(), namespace, nil))
	}
	for _, args := range [][]string{{"check", pod, "--cluster"}, {"check", pod, "--cluster", "--config", file(t, limitsRequired)}} {
		s.run(t, append(args, "-n", "kube-virt")...).expect(t, 0, "0 denied")
		s.run(t, append(args, "-n", "not-virt")...).expect(t, 1, "has no cpu limit")
	}

	install(map[string]string{"config.yml": limitsRequired})
	s.run(t, "audit").expect(t, 2, "ConfigMap harvester-guardrails/harvester-guardrails has no key config.yaml")
}
