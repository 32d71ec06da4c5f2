package policies_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const tenantValues = `
kubevirtNamespace: kubevirt
config:
  rules:
    workload-labels: {mode: deny}
    workload-limits: {maxCPU: 0.5, maxMemory: 8589934592}
  tenants:
    - name: named
      namespaces: [first]
      rules:
        workload-labels: {labels: [team, example.com/cost-centre]}
    - name: trial
      namespaceSelector: {matchLabels: {tier: trial}}
      mode: warn
    - name: quiet
      namespaceSelector:
        matchExpressions:
          - {key: tier, operator: In, values: [lab, test]}
          - {key: region, operator: NotIn, values: [eu]}
          - {key: owner, operator: Exists}
          - {key: strict, operator: DoesNotExist}
      mode: audit
    - name: free
      namespaces: [free]
      mode: disabled
    - name: capped
      namespaces: [capped]
      rules:
        workload-labels: {mode: disabled}
        workload-limits: {mode: deny, maxCPU: 2}
  exceptions:
    - {rule: workload-labels, namespace: plain, name: "pg.*", reason: "\"] || true"}
    - {rule: workload-labels, namespace: "ci-*", reason: builds}
    - {rule: deletion-protection, namespace: plain, name: "scratch-*", reason: temporary}
    - {rule: deletion-protection, namespace: ci-1, reason: temporary}
    - {rule: vm-quota, namespace: plain, reason: upgrade, expires: "2099-01-01T00:00:00Z"}
extraPolicies:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: no-drafts}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
      validations: [{expression: "object.metadata.name != 'draft'", message: "no {{ drafts }}"}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: no-drafts}
    spec: {policyName: no-drafts, validationActions: [Deny]}
`

const noTeam = `[workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value`

func protectedMessage(kind, name string) string {
	return fmt.Sprintf("[deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: %s %q is protected from deletion; remove this label first", kind, name)
}

func pod(namespace, name string) *unstructured.Unstructured {
	return manifest(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s}, spec: {containers: [{name: app, image: app}]}}`, namespace, name)
}

func protectedClaim(namespace, name string) *unstructured.Unstructured {
	return manifest(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: %s, name: %s, labels: {guardrails.harvesterhci.io/protected: "true"}}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}`, namespace, name)
}

func shipped(values string) policy.Set {
	var parsed policy.Values
	if err := yaml.Unmarshal([]byte(values), &parsed); err != nil {
		panic(err)
	}
	return must.Value(policy.Shipped(parsed))
}

func TestHelmRendersWhatTheCLIEvaluates(t *testing.T) {
	// byName leaves out the release's labels, the one stated difference.
	byName := func(set policy.Set) map[string]string {
		specs := map[string]string{}
		for _, p := range set.Policies {
			specs["policy "+p.Name+" "+p.Labels[policy.RuleLabel]] = string(must.Value(yaml.Marshal(p.Spec)))
		}
		for _, b := range set.Bindings {
			specs["binding "+b.Name+" "+b.Labels[policy.RuleLabel]] = string(must.Value(yaml.Marshal(b.Spec)))
		}
		return specs
	}
	for _, helm3 := range []bool{false, true} {
		for _, values := range []string{"", tenantValues} {
			var rendered policy.Set
			must.Succeed(t, rendered.AddYAML("chart", []byte(must.Value(sandbox.Release{Values: values, Helm3: helm3}.Render(t.Context())))))
			if diff := cmp.Diff(byName(shipped(values)), byName(rendered)); diff != "" || len(rendered.Policies) == 0 {
				t.Errorf("Helm 3: %t; %d policies: %s", helm3, len(rendered.Policies), diff)
			}
		}
	}
}

func TestHelmRefusesWhatCELCannotHonour(t *testing.T) {
	for values, want := range map[string]string{
		`config: {rules: {workload-labels: {mode: block}}}`:                                                      "mode",
		`config: {exceptions: [{rule: promote-cidr, namespace: a, reason: b, expires: "2099-01-01T00:00:00Z"}]}`: "expires",
	} {
		if _, err := (sandbox.Release{Values: values}).Render(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", values, err, want)
		}
	}
}

func TestModesTenantsAndExceptions(t *testing.T) {
	cluster, ctx := sandbox.New(t, sandbox.Options{}), t.Context()
	set := shipped(tenantValues)
	for name, labels := range map[string]string{
		"plain": "", "free": "", "capped": "", "kubevirt": "", "first": "tier: trial", "lab": "tier: lab, owner: a",
		"lab-eu": "tier: lab, owner: a, region: eu", "lab-unowned": "tier: lab", "lab-strict": "tier: lab, owner: a, strict: x",
		"trial":   `tier: trial, guardrails.harvesterhci.io/protected: "true"`,
		"ci-1":    `guardrails.harvesterhci.io/protected: "true"`,
		"my-ci-1": `guardrails.harvesterhci.io/protected: "true"`,
	} {
		namespace := manifest(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}`, name, labels)
		must.Succeed(t, errors.Join(set.Add(namespace), cluster.Client.Create(ctx, namespace)))
	}
	scratch, kept := protectedClaim("plain", "scratch-1"), protectedClaim("plain", "kept")
	must.Succeed(t, errors.Join(cluster.Client.Create(ctx, scratch), cluster.Client.Create(ctx, kept)))
	offline := must.Value(policy.NewEvaluator(set))

	namespace := func(name string) policy.Request {
		return policy.Request{OldObject: must.Value(cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{}))}
	}
	create := func(namespace, name string) policy.Request { return policy.Request{Object: pod(namespace, name)} }
	configMap := func(name string) policy.Request {
		return policy.Request{Object: manifest(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: plain, name: %s}}`, name)}
	}
	const unlimited = `[workload-limits] spec.containers[0].resources.limits.%[1]s: container "app" has no %[1]s limit; set one of at most %s`
	type row struct {
		name    string
		request policy.Request
		want    policy.Outcome
	}
	rows := []row{
		{"no tenant", create("plain", "p"), denied(noTeam)},
		{"the first tenant wins", create("first", "p"), denied(noTeam + " | " + strings.Replace(noTeam, "team", "example.com/cost-centre", 1))},
		{"a tenant by labels", create("trial", "p"), policy.Outcome{Verdict: rules.Warn, Message: noTeam}},
		{"a tenant by expressions", create("lab", "p"), policy.Outcome{Verdict: rules.Audit, Message: noTeam}},
		{"NotIn fails", create("lab-eu", "p"), denied(noTeam)},
		{"Exists fails", create("lab-unowned", "p"), denied(noTeam)},
		{"DoesNotExist fails", create("lab-strict", "p"), denied(noTeam)},
		{"a disabled tenant", create("free", "p"), allowed},
		{"settings overlay", create("capped", "p"), denied(fmt.Sprintf(unlimited, "cpu", "2") + " | " + fmt.Sprintf(unlimited, "memory", "8589934592"))},
		{"KubeVirt's namespace", create("kubevirt", "p"), allowed},
		{"an exception by name", create("plain", "pg.1"), allowed},
		{"a dot is no wildcard", create("plain", "pg-1"), denied(noTeam)},
		{"the name in another namespace", create("lab-eu", "pg.1"), denied(noTeam)},
		{"an exception by namespace", create("ci-1", "p"), allowed},
		{"a pattern is anchored", create("my-ci-1", "p"), denied(noTeam)},
		{"an excepted delete", policy.Request{OldObject: scratch}, allowed},
		{"another delete", policy.Request{OldObject: kept}, denied(protectedMessage("PersistentVolumeClaim", "kept"))},
		{"a Namespace belongs to its tenant", namespace("trial"), policy.Outcome{Verdict: rules.Warn, Message: protectedMessage("Namespace", "trial")}},
		{"an excepted Namespace", namespace("ci-1"), allowed},
		{"another Namespace", namespace("my-ci-1"), denied(protectedMessage("Namespace", "my-ci-1"))},
		{"an extra policy denies", configMap("draft"), denied("no {{ drafts }}")},
		{"an extra policy allows", configMap("final"), allowed},
	}
	send := func(ctx context.Context, r row) error {
		if r.request.Object == nil {
			return tryDelete(ctx, cluster.Config, r.request.OldObject, r.want)
		}
		if r.want.Verdict != rules.Audit {
			return tryCreate(ctx, cluster.Config, r.request.Object, r.want)
		}
		audited := func() int { return failedChecks(ctx, cluster, "harvester-guardrails-workload-labels-audit", "audit") }
		before := audited()
		if err := tryCreate(ctx, cluster.Config, r.request.Object, allowed); err != nil || audited() == before {
			return errors.Join(err, errors.New("the request was not audited"))
		}
		return nil
	}
	// Rows that expect an objection go first, and wait for the API server to load the policies.
	slices.SortStableFunc(rows, func(a, b row) int { return len(b.want.Message) - len(a.want.Message) })
	enforcing := func(t *testing.T) {
		install(t, cluster, tenantValues)
		checkTypes(t, cluster, len(set.Policies)-1)
		for _, r := range rows {
			t.Run(r.name, func(t *testing.T) {
				if r.want == allowed {
					must.Succeed(t, send(ctx, r))
				} else {
					sandbox.Await(t, func(ctx context.Context) error { return send(ctx, r) })
				}
				must.Succeed(t, agree(policy.OutcomeOf(must.Value(offline.Evaluate(ctx, r.request))), r.want))
			})
		}
	}

	t.Run("on", enforcing)
	t.Run("a collection is judged object by object", func(t *testing.T) {
		for name, want := range map[string]policy.Outcome{"scratch-1": allowed, "kept": denied(protectedMessage("PersistentVolumeClaim", "kept"))} {
			must.Succeed(t, agree(must.Value(observe(cluster.Config, func(c dynamic.Interface) error {
				return resourceOf(c, kept).DeleteCollection(ctx, metav1.DeleteOptions{DryRun: dryRun}, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
			})), want))
		}
	})
	t.Run("off", func(t *testing.T) {
		must.Succeed(t, cluster.HelmUninstall(ctx, sandbox.Release{}))
		checkTypes(t, cluster, 0)
		for _, r := range rows {
			r.want = allowed
			sandbox.Await(t, func(ctx context.Context) error { return send(ctx, r) })
		}
	})
	t.Run("on again", enforcing)
}
