package objects_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

func (s *site) testMistakes(t *testing.T) {
	for _, c := range []struct{ kind, spec, wrong, right, want string }{
		{config.KindTenant, "{%s: [p-1]}", "project", "projects", `spec: unknown key "project"; did you mean "projects"?`},
		{config.KindTenant, "{projects: [p-1], maxMode: %s}", "wran", "warn", `spec.maxMode: unknown mode "wran"; did you mean "warn"?`},
		{config.KindTenant, "{projects: [p-1], rules: {vm-network: {%s: true}}}", "sametenant", "sameTenant", `spec.rules.vm-network: unknown key "sametenant"; did you mean "sameTenant"?`},
		{config.KindTenant, "{projects: [p-1], rules: {%s: {mode: warn}}}", "at-most-61-cpus", "at-most-16-cpus", `did you mean "at-most-16-cpus"?`},
		{config.KindTenant, "{projects: [p-1], rules: {%s: {mode: warn}}}", "promote-cidr", "vm-quota", "promote-cidr is a CEL policy, which runs in the API server and follows the chart's config alone"},
		{config.KindTenant, "{projects: [p-1], rules: {vm-grace-period: {maxSeconds: %s}}}", "1h", "null", "spec.rules.vm-grace-period.maxSeconds"},
		{config.KindException, "{rule: vm-network, tenant: shop, reason: r, %s: [a/b]}", "value", "values", `spec: unknown key "value"; did you mean "values"?`},
		{config.KindException, "{rule: vm-network, tenant: shop, reason: r, expires: %q}", "2099-01-31", "2099-01-31T00:00:00Z", "spec.expires"},
		{config.KindRule, "{subject: vm, require: %s > 1, message: m}", "vm.cpu", "vm.cpus", `spec.require: line 1, column 3: undefined field 'cpu'; did you mean "cpus"?`},
	} {
		with := func(text string) client.Object {
			return must.Value(sandbox.Decode("---\n" + manifest(c.kind, "trial", fmt.Sprintf(c.spec, text))))[0]
		}
		s.await(t, with(c.wrong), "refused: ", c.want)
		s.await(t, with(c.right), "admitted")
	}
	s.await(t, must.Value(sandbox.Decode("---\n" + manifest(config.KindException, "e", "{rule: vm-quota, tenant: shpo, reason: r}")))[0],
		`warned: tenant "shpo" does not exist, so nothing is lifted; did you mean "shop"?`)
}

func (s *site) testRights(t *testing.T) {
	must.Succeed(t, s.Apply(t.Context(), `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: owner}, subjects: [{kind: User, name: owner}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}`))
	can := func(user, verb, kind string) bool {
		return must.Value(s.Can(t.Context(), user, authorizationv1.ResourceAttributes{Verb: verb, Group: config.Group, Resource: api.Resource(kind).Resource}))
	}
	sandbox.Await(t, func(context.Context) error { return holds(fmt.Sprint(can("owner", "get", api.KindProfile)), "true") })
	server := sandbox.Account{Namespace: sandbox.Namespace, Name: sandbox.Name}.Username()
	for _, verb := range []string{"create", "update", "patch", "delete"} {
		for _, kind := range config.Kinds() {
			if can("owner", verb, kind) || can("owner", "list", kind) || can(server, verb, kind) {
				t.Errorf("the role admin or the server may %s a %s", verb, kind)
			}
		}
		if can("owner", verb, api.KindProfile) {
			t.Errorf("the role admin may %s a profile", verb)
		}
	}
}

func (s *site) testWarnings(t *testing.T) {
	s.save(t, config.KindTenant, "sloppy", `{namespaces: [shop-db, absent], projects: [p-empty], namespaceSelector: {matchLabels: {a: b}},
  rules: {vm-storage-class: {storageClasses: [nfs, gold]}, vm-network: {networks: [default/gone]}}}`)
	defer s.remove(t, config.KindTenant, "sloppy")
	warnings := []string{
		`namespace "absent" does not exist`, `project "p-empty" has no namespace`, "spec.namespaceSelector: matches no namespace",
		`storage class "gold" does not exist`, `network "default/gone" does not exist`, `namespace "shop-db" belongs to tenant "shop", which comes first`,
	}
	s.awaitStatus(t, config.KindTenant, "sloppy", warnings...)
	s.awaitStatus(t, config.KindTenant, "rival", "has the label of project \"p-other\" but not Rancher's annotation")
	s.awaitCLI(t, s.Config, []string{"doctor"}, warnings...)

	table := must.Value(s.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", config.APIVersion, "guardrailtenants/shop").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context()))
	must.Succeed(t, holds(string(table), `"cells":["shop","[\"p-x7k2p\"]",null,null,null,"Active",2,`))
	must.Succeed(t, sandbox.Eventually(t.Context(), func(ctx context.Context) error {
		schema, _ := s.Clientset.Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", config.APIVersion).DoRaw(ctx)
		return holds(string(schema), "Also allow the networks of the tenant's other namespaces.")
	}))
}

func (s *site) testCPURequestOverride(t *testing.T) {
	s.save(t, config.KindTenant, "dense", "{namespaces: [trap], cpuRequestOverride: 10m}")
	for namespace, want := range map[string]string{"trap": "10m", "default": "1"} {
		sandbox.Await(t, func(ctx context.Context) error {
			pod := build.Pod(namespace, "p", "cpu", "1")
			if err := s.Client.Create(ctx, pod, client.DryRunAll); err != nil {
				return err
			}
			return holds("<"+pod.Spec.Containers[0].Resources.Requests.Cpu().String()+">", "<"+want+">")
		})
	}
}

func (s *site) testAddon(t *testing.T) {
	ctx := t.Context()
	objects := must.Value(sandbox.Decode(read(t, "chart/addon.yaml")))
	addon, other := objects[1], objects[1].DeepCopy()
	other.SetName("another")
	for _, obj := range []client.Object{addon, other} {
		must.Succeed(t, s.Client.Create(ctx, obj))
		must.Succeed(t, s.patch(ctx, obj, `{"spec": {"enabled": true}}`))
	}
	edit := func(obj client.Object, values, more string) error {
		return s.patch(ctx, obj, fmt.Sprintf(`{"spec": {"valuesContent": %q %s}}`, values, more), client.DryRunAll)
	}
	for values, want := range map[string]string{
		"config: {mode: wran}": `spec.valuesContent is invalid, and would leave the add-on stuck: config.mode: unknown mode "wran"; did you mean "warn"?`,
		"replica: 3":           `unknown keys ["replica"]`,
		"replicas: 0":          "no VM could be created",
		"config: {customRules: [{name: a, subject: vm, require: vm.cpu > 1, message: m}]}": "config.customRules[0].require: ",
	} {
		refused(t, edit(addon, values, ""), want)
		must.Succeed(t, edit(addon, values, `, "enabled": false`))
		must.Succeed(t, edit(addon, values, `, "version": "9.0.0"`))
		must.Succeed(t, edit(other, values, ""))
	}
	must.Succeed(t, edit(addon, "{replicas: 3, config: {maxMode: warn}}", ""))

	status := func(status string) {
		must.Succeed(t, s.Client.Status().Patch(ctx, addon, client.RawPatch(client.Merge.Type(), []byte(`{"status": `+status+"}"))))
	}
	status(`{"status": "AddonDeploySuccessful"}`)
	s.awaitCLI(t, s.Config, []string{"doctor"}, "is deployed, and its values are valid", "exit 0")
	status(`{"status": "AddonUpdating"}`)
	s.awaitCLI(t, s.Config, []string{"doctor"}, `the Addon is in state "AddonUpdating"`, "exit 0")
	status(`{"conditions": [{"type": "OperationFailed", "status": "True", "message": "job failed"}]}`)
	s.awaitCLI(t, s.Config, []string{"doctor"}, "the Addon's Helm job failed", "exit 1")
}

func (s *site) testUpgrade(t *testing.T) {
	const lenient = "  maxMode: warn\n  customRules: [{name: tiny, subject: vm, require: %s < 2, message: too large}]\n"
	before := must.Value(s.Clientset.CoreV1().ConfigMaps(sandbox.Namespace).Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	for _, helm3 := range []bool{true, false} {
		refused(t, s.HelmInstall(t.Context(), sandbox.Release{Helm3: helm3, Values: values + fmt.Sprintf(lenient, "vm.cpu")}),
			"config is invalid, so nothing was changed: customRules[0].require: ")
	}
	var after corev1.ConfigMap
	must.Succeed(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(before), &after))
	policies := must.Value(s.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(t.Context(), metav1.ListOptions{}))
	if after.ResourceVersion != before.ResourceVersion || strings.Contains(string(build.JSON(policies)), "-warn") {
		t.Error("the refused upgrade changed the ConfigMap or a policy")
	}

	must.Succeed(t, s.addon.Upgrade(t.Context(), values+fmt.Sprintf(lenient, "vm.cpus")))
	s.await(t, build.VM("shop-db", "vm").Size(17, "4Gi").Obj(), "warned: ", "[tiny] ", "[at-most-16-cpus] ")
	s.await(t, build.Pod("listed", "p"), "warned: ", "[workload-labels] ")
	must.Succeed(t, s.addon.Upgrade(t.Context(), values))
}

func (s *site) testNoReplica(t *testing.T) {
	for _, r := range s.addon.Replicas {
		r.Kill()
	}
	s.save(t, config.KindException, "outage", "{rule: at-most-16-cpus, namespace: shop-db, reason: r}")
	s.save(t, config.KindException, "mistyped", "{rule: vm-network, tenant: rival, value: [a/b], reason: r}")
	must.Succeed(t, s.patch(t.Context(), build.VM("default", "owned").Obj(), `{"metadata": {"labels": {"c": "d"}}}`))
	addon := must.Value(sandbox.Decode(read(t, "chart/addon.yaml")))[1]
	must.Succeed(t, s.patch(t.Context(), addon, `{"spec": {"valuesContent": "replica: 3"}}`))

	must.Succeed(t, s.addon.Start(t.Context()))
	s.awaitStatus(t, config.KindException, "mistyped", `Invalid: ignored: spec: unknown key "value"; did you mean "values"?`)
	s.await(t, onNetworks("rival-ns", "shop-db/lan"), "refused: ", "[vm-network]")
	s.await(t, build.VM("shop-db", "vm").Size(17, "4Gi").Obj(), "admitted")
	s.awaitMetrics(t, `guardrails_policy_objects{kind="GuardrailException",state="invalid"} 1`)
	s.awaitCLI(t, s.Config, []string{"doctor"}, "GuardrailException mistyped is ignored: spec: unknown key", "the Addon's values are invalid", "exit 1")
}

func (s *site) testDisabling(t *testing.T) {
	large := build.VM("shop-web", "vm").Size(17, "4Gi").Obj()
	for _, helm3 := range []bool{true, false} {
		must.Succeed(t, s.addon.Uninstall(t.Context()))
		s.addon.Close()
		sandbox.Await(t, func(ctx context.Context) error { return holds(s.verdictOn(ctx, large), "admitted") })
		must.Succeed(t, holds(s.run(t, s.AsUser("tenant-shop-web"), nil, "explain", "-n", "shop-web"), "is not evaluated", "exit 2"))

		s.addon = sandbox.NewAddon(t, s.Cluster, sandbox.AddonOptions{Release: sandbox.Release{Values: values, Helm3: helm3}, Replicas: 1})
		s.await(t, large, "refused: ", "[at-most-16-cpus] ")
		s.await(t, onNetworks("shop-db", "default/vlan20"), "admitted")
		s.awaitCLI(t, s.AsUser("tenant-shop-web"), []string{"explain", "-n", "shop-web"}, "belongs to tenant shop")
	}
}
