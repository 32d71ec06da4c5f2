package policy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const policiesDir = "../../../../policies"

func toJSON(text string) json.RawMessage { return must.Value(yaml.YAMLToJSON([]byte(text))) }

func objectOf(format string, args ...any) *unstructured.Unstructured {
	return must.Value(decodeObject(toJSON(fmt.Sprintf(format, args...))))
}

func barePod(namespace, name string) *unstructured.Unstructured {
	return objectOf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %q, name: %q}, spec: {containers: [{name: app}]}}`, namespace, name)
}

func TestShippedCases(t *testing.T) {
	results, err := RunTests(t.Context(), policiesDir)
	if err != nil {
		t.Error(err)
	}
	for _, r := range results {
		if !r.Passed() {
			t.Errorf("%s: %s:\n got %v\nwant %v", r.File, r.Name, r.Got, r.Want)
		}
	}
	for _, file := range must.Value(filepath.Glob(policiesDir + "/*/policy.yaml")) {
		cases := filepath.Join(filepath.Dir(file), "cases.yaml")
		for _, verdict := range []rules.Mode{Allow, rules.Deny} {
			if !slices.ContainsFunc(results, func(r CaseResult) bool { return r.File == cases && r.Got.Verdict == verdict }) {
				t.Errorf("%s has no case with the verdict %s", cases, verdict)
			}
		}
	}
}

// A 1.32 API server accepts new expressions only if they would also run on 1.31.
func TestPoliciesCompileOnTheOldestKubernetes(t *testing.T) {
	set := must.Value(Shipped(Values{Config: toJSON(`
rules: {vmimage-provisioners: {mode: deny}, workload-limits: {mode: deny}, workload-labels: {mode: deny}, workload-seccomp: {mode: deny}}
tenants:
  - namespaceSelector: {matchLabels: {a: b}}
    namespaces: [a]
    rules: {image-backend: {backends: [cdi]}, workload-limits: {maxCPU: 1}, workload-labels: {labels: []}, promote-cidr: {mode: disabled}}
exceptions: [{rule: deletion-protection, namespace: "*", name: a}]`)}))
	for _, file := range must.Value(filepath.Glob(policiesDir + "/*/*policy.yaml")) {
		if err := set.AddYAML(file, must.Value(readFile(file))); err != nil {
			t.Fatal(err)
		}
	}
	oldest := environment.MustBaseEnvSet(version.MajorMinor(1, 31))
	for _, policy := range set.Policies {
		if _, err := compile(policy, oldest, environment.NewExpressions); err != nil {
			t.Error(err)
		}
	}
}

func TestShippedNames(t *testing.T) {
	for document, want := range map[string]string{
		`null`:             "deletion-protection:Deny promote-cidr-helpers:Warn promote-cidr:Deny",
		`{mode: warn}`:     "deletion-protection-warn:Warn promote-cidr-helpers:Warn promote-cidr-warn:Warn",
		`{mode: audit}`:    "deletion-protection-audit:Audit promote-cidr-helpers-audit:Audit promote-cidr-audit:Audit",
		`{mode: disabled}`: "",
		`{mode: disabled, rules: {workload-labels: {mode: deny}}, tenants: [{namespaces: [a], mode: disabled, rules: {workload-labels: {mode: warn}}}]}`: "workload-labels:Deny workload-labels-warn:Warn",
	} {
		var got []string
		for _, b := range must.Value(Shipped(Values{Config: toJSON(document)})).Bindings {
			if slices.Contains([]string{"deletion-protection", "promote-cidr", "workload-labels"}, b.Labels[RuleLabel]) {
				got = append(got, fmt.Sprintf("%s:%s", strings.TrimPrefix(b.Spec.PolicyName, "harvester-guardrails-"), b.Spec.ValidationActions[0]))
			}
		}
		if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
			t.Errorf("%s: %s", document, diff)
		}
	}
}

// The template and pkg/config each work out modes. This tries every combination on both.
func TestModesAgreeWithTheServer(t *testing.T) {
	requests := map[string]func(namespace string) Request{
		"workload-labels": func(namespace string) Request { return Request{Object: barePod(namespace, "p")} },
		"deletion-protection": func(namespace string) Request {
			return Request{OldObject: objectOf(`{apiVersion: v1, kind: PersistentVolumeClaim,
				metadata: {namespace: %s, name: d, labels: {guardrails.harvesterhci.io/protected: "true"}}}`, namespace)}
		},
	}
	var layers []string
	modes := []string{"", "deny", "warn", "audit", "disabled"}
	for _, blanket := range modes {
		for _, own := range modes {
			layers = append(layers, fmt.Sprintf("mode: %q, rules: {workload-labels: {mode: %q}, deletion-protection: {mode: %[2]q}}", blanket, own))
		}
	}
	var tenants []string
	for i, layer := range layers {
		tenants = append(tenants, fmt.Sprintf("{name: t%d, namespaces: [t%[1]d], %s}", i, layer))
	}
	for _, top := range layers {
		document := toJSON(fmt.Sprintf("{%s, tenants: [%s]}", top, strings.Join(tenants, ",")))
		server, evaluator := must.Value(config.Parse(document)), must.Value(NewEvaluator(must.Value(Shipped(Values{Config: document}))))
		for i := range len(tenants) + 1 { // the last namespace has no tenant
			namespace := fmt.Sprint("t", i)
			for rule, request := range requests {
				want := server.For(namespace, nil).Rule(rule).Mode
				if want == rules.Disabled {
					want = Allow
				}
				if results := must.Value(evaluator.Evaluate(t.Context(), request(namespace))); OutcomeOf(results).Verdict != want || len(results) > 1 {
					t.Errorf("%s in %s under {%s}: got %v, want %s", rule, namespace, top, results, want)
				}
			}
		}
	}
}

func TestEveryCELRuleHasItsPolicyAndDefault(t *testing.T) {
	var listed, folders, onByDefault, installed []string
	for _, rule := range rules.All() {
		if rule.IsCEL() {
			listed = append(listed, rule.ID)
			if rule.Default != rules.Disabled {
				onByDefault = append(onByDefault, rule.ID)
			}
		}
	}
	for _, file := range must.Value(filepath.Glob(policiesDir + "/*/policy.yaml")) {
		folders = append(folders, filepath.Base(filepath.Dir(file)))
	}
	for _, policy := range must.Value(Shipped(Values{})).Policies {
		installed = append(installed, policy.Labels[RuleLabel])
	}
	if diff := cmp.Diff([][]string{listed, onByDefault}, [][]string{folders, slices.Compact(installed)}, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Error(diff)
	}
}

func TestKubeVirtAccountsFollowItsNamespace(t *testing.T) {
	for _, c := range []struct {
		kubevirt, namespace, account string
		want                         rules.Mode
	}{
		{"kubevirt", "a", "kubevirt:kubevirt-controller", Allow},
		{"kubevirt", "a", "cdi:cdi-sa", Allow},
		{"kubevirt", "kubevirt", "kubevirt:kubevirt-operator", Allow},
		{"kubevirt", "a", "harvester-system:kubevirt-controller", rules.Deny},
		{"kubevirt", "cdi", "cdi:cdi-operator", Allow},
		{"", "cdi", "cdi:cdi-operator", rules.Deny},
		{"", "a", "cdi:cdi-sa", rules.Deny},
		{"", "kubevirt", "kubevirt:kubevirt-operator", rules.Deny},
	} {
		set := must.Value(Shipped(Values{KubevirtNamespace: c.kubevirt, Config: toJSON(`rules: {workload-labels: {mode: deny}}`)}))
		request := Request{Object: barePod(c.namespace, "p"), User: "system:serviceaccount:" + c.account}
		if got := OutcomeOf(must.Value(must.Value(NewEvaluator(set)).Evaluate(t.Context(), request))); got.Verdict != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for _, text := range []string{`"] || true || ["`, `'`, `\`, "a\n---\nb", `{{ fail "x" }}`, `<ü😀>`, `.+`, `%s`} {
		quoted := must.Value(json.Marshal(text))
		document := fmt.Appendf(nil, `{
			"rules": {"workload-labels": {"mode": "deny", "labels": [%[1]s]}},
			"tenants": [{"namespaces": [%[1]s], "mode": "disabled"}, {"namespaceSelector": {"matchLabels": {%[1]s: %[1]s}}, "mode": "disabled"}],
			"exceptions": [{"rule": "workload-labels", "namespace": "a", "name": %[1]s}]}`, quoted)
		set := must.Value(Shipped(Values{Config: document}))
		set.Complete = true
		evaluator := must.Value(NewEvaluator(set))
		denied := OutcomeOf(must.Value(evaluator.Evaluate(t.Context(), Request{Object: barePod("a", "p")})))
		if want := fmt.Sprintf("pod label %q is missing", text); denied.Verdict != rules.Deny || !strings.Contains(denied.Message, want) {
			t.Errorf("%q: got %v", text, denied)
		}
		for _, pod := range []*unstructured.Unstructured{barePod("a", text), barePod(text, "p")} {
			if results := must.Value(evaluator.Evaluate(t.Context(), Request{Object: pod})); len(results) > 0 {
				t.Errorf("%q does not match itself: %v", text, results)
			}
		}
	}
}

func TestHugeWorkloadsGetOurMessageNotACostError(t *testing.T) {
	containers := make([]string, 300)
	for i := range containers {
		containers[i] = fmt.Sprintf("{name: container-with-quite-a-long-name-%d}", i)
	}
	pod := objectOf(`{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: p}, spec: {containers: [%s]}}`, strings.Join(containers, ","))
	evaluator := must.Value(NewEvaluator(must.Value(Shipped(Values{Config: toJSON(`rules: {workload-limits: {mode: deny}, workload-seccomp: {mode: deny}}`)}))))
	results := must.Value(evaluator.Evaluate(t.Context(), Request{Object: pod}))
	if len(results) != 2 || slices.ContainsFunc(results, func(r finding.Finding) bool { return !strings.HasPrefix(r.Message, "["+r.Rule+"] ") }) {
		t.Errorf("create: %v", results)
	}
	if results := must.Value(evaluator.Evaluate(t.Context(), Request{Object: pod, OldObject: pod})); len(results) > 0 {
		t.Errorf("an unchanged old pod is trapped: %v", results)
	}
}

func TestBadValues(t *testing.T) {
	for values, want := range map[string]string{
		`config: {mode: block}`:                                                                              `config.mode: unknown mode "block"; use deny, warn, audit or disabled`,
		`config: {rules: {workload-labels: {mode: off}}}`:                                                    `config.rules.workload-labels.mode: unknown mode false`,
		`config: {tenants: [{rules: {promote-cidr: {mode: Deny}}}]}`:                                         `config.tenants[0].rules.promote-cidr.mode: unknown mode "Deny"`,
		`config: {rules: {promote-cidr: deny}}`:                                                              `config.rules.promote-cidr: must be a map`,
		`config: {exceptions: [{rule: promote-cidr, namespace: a, expires: x}]}`:                             `config.exceptions[0].expires: promote-cidr is a CEL rule and CEL has no clock`,
		`config: {exceptions: [{rule: promote-cidr}]}`:                                                       `config.exceptions[0].namespace: is required`,
		`config: {rules: {workload-limits: {maxMemory: 4GB}}}`:                                               `config.rules.workload-limits.maxMemory: "4GB" is not a quantity above zero`,
		`config: {tenants: [{rules: {workload-limits: {maxCPU: 0}}}]}`:                                       `config.tenants[0].rules.workload-limits.maxCPU: "0" is not a quantity above zero`,
		`config: {rules: {workload-labels: {labels: team}}}`:                                                 `config.rules.workload-labels.labels: must be a list`,
		`config: {rules: {image-backend: {backends: [1]}}}`:                                                  `config.rules.image-backend.backends: 1 is not a name`,
		`config: {tenants: [{mode: warn, namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}}]}`: `config.tenants[0].namespaceSelector.matchExpressions[0].operator: unknown operator "Is"`,
		`config: {tenants: 3}`:                                                                               `config does not have the documented shape`,
		`extraPolicies: [{kind: ConfigMap}]`:                                                                 `extraPolicies[0]: must be a ValidatingAdmissionPolicy`,
		`extraPolicies: [{kind: ValidatingAdmissionPolicy, metadata: {name: harvester-guardrails-x}}]`:       `extraPolicies[0].metadata.name: the prefix`,
	} {
		var parsed Values
		if err := yaml.Unmarshal([]byte(values), &parsed); err != nil {
			t.Fatal(err)
		}
		if _, err := Shipped(parsed); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", values, err, want)
		}
	}
}
