package policy

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// custom is a policy on pods and its binding, each with further spec fields.
func custom(policy, binding string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: p}
spec: {matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods]}]}, %s}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: b}
spec: {policyName: p, validationActions: [Deny], %s}
`, policy, binding)
}

const (
	refuse    = `validations: [{expression: "false", message: refused}]`
	withParam = `paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "false", messageExpression: "string(params.metadata.name)"}]`
	configMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {use: here}}}\n"
	namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {tier: %s}}}\n"
)

func evaluate(t *testing.T, manifests string, complete bool, request Request) (Outcome, error) {
	set := Set{Complete: complete}
	if err := set.AddYAML("f", []byte(manifests)); err != nil {
		return Outcome{}, err
	}
	evaluator, err := NewEvaluator(set)
	if err != nil {
		return Outcome{}, err
	}
	results, err := evaluator.Evaluate(t.Context(), request)
	return OutcomeOf(results), err
}

func TestEvaluate(t *testing.T) {
	byTier := custom(refuse, `matchResources: {namespaceSelector: {matchLabels: {tier: gold}}}`)
	readsTier := custom(`validations: [{expression: "namespaceObject.metadata.labels.tier != 'gold'", message: refused}]`, "")
	byName := custom(withParam, `paramRef: {name: x, parameterNotFoundAction: Deny}`)
	bySelector := custom(withParam, `paramRef: {namespace: admin, selector: {matchLabels: {use: here}}, parameterNotFoundAction: Allow}`)
	allowed, refused := Outcome{Verdict: Allow}, Outcome{rules.Deny, "refused"}
	unknownNamespace := Outcome{finding.NotEvaluated, `it depends on Namespace "a", which is not given`}

	for name, c := range map[string]struct {
		manifests string
		complete  bool
		want      Outcome
	}{
		"a plain denial":        {custom(refuse, ""), false, refused},
		"every validation":      {custom(`validations: [{expression: "false", message: a}, {expression: "1 > 2"}]`, ""), false, Outcome{rules.Deny, "a\nfailed expression: 1 > 2"}},
		"a match condition":     {custom(refuse+`, matchConditions: [{name: other, expression: "request.name != 'p'"}]`, ""), false, allowed},
		"an object selector":    {custom(refuse, `matchResources: {objectSelector: {matchLabels: {a: b}}}`), false, allowed},
		"an excluded name":      {custom(refuse, `matchResources: {excludeResourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], resourceNames: [p]}]}`), false, allowed},
		"a runtime error":       {custom(`validations: [{expression: "object.x == 1"}]`, ""), false, Outcome{rules.Deny, "expression 'object.x == 1' resulted in error: no such key: x"}},
		"an ignored error":      {custom(`failurePolicy: Ignore, validations: [{expression: "object.x == 1"}]`, ""), false, allowed},
		"the authorizer":        {custom(`validations: [{expression: "authorizer.path('/').check('get').allowed()"}]`, ""), true, Outcome{finding.NotEvaluated, "it asks the cluster's authorizer"}},
		"an unasked authorizer": {custom(`validations: [{expression: "request.name == 'p' || authorizer.path('/').check('get').allowed()"}]`, ""), false, allowed},
		"no binding":            {strings.Split(custom(refuse, ""), "---")[0], false, Outcome{finding.NotEvaluated, "the policy has no binding"}},
		"another version":       {strings.Replace(custom(refuse, ""), "[v1]", "[v2]", 1), false, Outcome{finding.NotEvaluated, "it is written for another version than v1"}},

		"a selected namespace":       {byTier + fmt.Sprintf(namespace, "gold"), false, refused},
		"an unselected namespace":    {byTier + fmt.Sprintf(namespace, "tin"), false, allowed},
		"an unknown namespace":       {byTier, false, unknownNamespace},
		"an unlabelled namespace":    {byTier, true, allowed},
		"a namespace known by name":  {custom(refuse, `matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}}`), false, allowed},
		"namespaceObject is given":   {readsTier + fmt.Sprintf(namespace, "gold"), false, refused},
		"namespaceObject is unknown": {readsTier, false, unknownNamespace},
		"namespaceObject is quoted":  {custom(`validations: [{expression: "request.name != 'namespaceObject'"}]`, ""), false, allowed},

		"a parameter by name":    {byName + fmt.Sprintf(configMap, "a", "x") + fmt.Sprintf(configMap, "a", "z"), false, Outcome{rules.Deny, "x"}},
		"a parameter elsewhere":  {byName + fmt.Sprintf(configMap, "b", "x"), false, Outcome{finding.NotEvaluated, `its parameter, ConfigMap "x", is not given`}},
		"a missing parameter":    {byName, true, Outcome{rules.Deny, "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction"}},
		"parameters by selector": {bySelector + fmt.Sprintf(configMap, "admin", "x") + fmt.Sprintf(configMap, "admin", "z"), false, Outcome{rules.Deny, "x\nz"}},
		"an optional parameter":  {bySelector, true, allowed},
	} {
		got, err := evaluate(t, c.manifests, c.complete, Request{Object: barePod("a", "p")})
		if err != nil || got != c.want {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
}

func TestUnusablePolicies(t *testing.T) {
	valid := custom(refuse, "")
	for manifests, want := range map[string]string{
		custom(`validation: []`, ""):                                `f:2: ValidatingAdmissionPolicy "p": strict decoding error: unknown field "spec.validation"`,
		custom(`validations: [{expression: "1 +"}]`, ""):            `policy "p" does not compile: validations: compilation failed`,
		custom(refuse, `paramRef: {}`):                              `binding "b": spec.paramRef needs either name or selector`,
		valid + "---" + valid:                                       `policy "p": is given twice`,
		strings.Replace(valid, "policyName: p", "policyName: q", 1): `binding "b": its policy "q" is not given`,
		strings.Replace(valid, "[Deny]", "[deny]", 1):               `binding "b": spec.validationActions: unknown action "deny"`,
		strings.Replace(valid, `apiGroups: [""], `, "", 1):          `policy "p": each resource rule needs apiGroups`,
		"- a": "f:1: a manifest must be a map",
	} {
		if _, err := evaluate(t, manifests, false, Request{Object: barePod("a", "p")}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUnusableObjects(t *testing.T) {
	for spec, want := range map[string]string{
		`{containers: 3}`: "spec.containers",
		`{containers: [{resources: {limits: {cpu: lots}}}]}`:           "not a valid Pod: quantities must match",
		`{containers: [{resources: {limits: {cpu: "1e-999999999"}}}]}`: `the quantity "1e-999999999" has an exponent`,
	} {
		pod := objectOf(`{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: p, labels: {target: "1e99999"}}, spec: %s}`, spec)
		if _, err := evaluate(t, custom(refuse, ""), false, Request{Object: pod}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func virtualMachine() *unstructured.Unstructured {
	return objectOf(`{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {namespace: a, name: vm}}`)
}

func TestAPolicyIsCompiledOnlyWhenItMatches(t *testing.T) {
	got, err := evaluate(t, custom(`validations: [{expression: "1 +"}]`, ""), false, Request{Object: virtualMachine()})
	if err != nil || got.Verdict != Allow {
		t.Errorf("got %v, %v", got, err)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	config := toJSON(`rules: {vmimage-provisioners: {mode: deny}, workload-limits: {mode: deny}, workload-labels: {mode: deny}, workload-seccomp: {mode: deny}}`)
	evaluator := must.Value(NewEvaluator(must.Value(Shipped(Values{Config: config}))))
	if err := evaluator.Compile(); err != nil {
		b.Fatal(err)
	}
	for _, object := range []*unstructured.Unstructured{virtualMachine(), barePod("a", "p")} {
		b.Run(object.GetKind(), func(b *testing.B) {
			for b.Loop() {
				must.Value(evaluator.Evaluate(b.Context(), Request{Object: object}))
			}
		})
	}
}
