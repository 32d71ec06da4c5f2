package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func object(kind, name, spec string) *config.Object {
	return config.NewObject(kind, name, must.Value(config.ToJSON([]byte(spec))))
}

func tenant(name, spec string) *config.Object    { return object(config.KindTenant, name, spec) }
func exception(name, spec string) *config.Object { return object(config.KindException, name, spec) }
func ownRule(name, spec string) *config.Object   { return object(config.KindRule, name, spec) }

const small = "{subject: vm, require: vm.cpus <= 4, message: too large}"

func TestFaultyObjects(t *testing.T) {
	cfg := parse(t, "{tenants: [{name: listed, namespaces: [a]}], customRules: [{name: written, subject: vm, require: 'true', message: m}]}").With(ownRule("small", small))
	requiring := func(expression string) *config.Object {
		return ownRule("r", fmt.Sprintf("{subject: vm, require: %q, message: m}", expression))
	}
	loop := "vm.disks.all(x, "
	for want, o := range map[string]*config.Object{
		`spec: unknown key "project"; did you mean "projects"?`:          tenant("t", "{project: [p-1]}"),
		`spec.namespaces: is required unless`:                            tenant("t", "{mode: warn}"),
		`spec.name: the tenant's name is the object's`:                   tenant("t", "{name: u, namespaces: [a]}"),
		`spec.projects[0]: "c-1:p-1" is not a project's ID`:              tenant("t", "{projects: ['c-1:p-1']}"),
		`spec.maxMode: unknown mode "wran"; did you mean "warn"?`:        tenant("t", "{namespaces: [a], maxMode: wran}"),
		`spec.rules: unknown rule "vm-networx"; did you mean "vm-net`:    tenant("t", "{namespaces: [a], rules: {vm-networx: {mode: deny}}}"),
		`spec.rules: unknown rule "smal"; did you mean "small"?`:         tenant("t", "{namespaces: [a], rules: {smal: {mode: deny}}}"),
		`spec.rules.vm-network.networks[0]: "lan" has no namespace`:      tenant("t", "{namespaces: [a], rules: {vm-network: {networks: [lan]}}}"),
		`spec.rules.workload-limits: workload-limits is a CEL policy`:    tenant("t", "{namespaces: [a], rules: {workload-limits: {mode: deny}}}"),
		`config.tenants has a tenant "listed" already`:                   tenant("listed", "{namespaces: [a]}"),
		`spec: unknown key "value"; did you mean "values"?`:              exception("e", "{rule: vm-network, tenant: t, reason: r, value: [a/b]}"),
		`spec.values: must have at least one value`:                      exception("e", "{rule: vm-network, tenant: t, reason: r, values: []}"),
		`spec.values: the findings of small are about no single value`:   exception("e", "{rule: small, tenant: t, reason: r, values: [a]}"),
		`the findings of vm-migratable are about no single value`:        exception("e", "{rule: vm-migratable, tenant: t, reason: r, values: [a]}"),
		`spec.tenant: takes the place of namespace`:                      exception("e", "{rule: small, tenant: t, namespace: a, reason: r}"),
		`spec.rule: promote-cidr is a CEL policy, which runs in the API`: exception("e", "{rule: promote-cidr, namespace: a, reason: r}"),
		`spec.expires: must be a time such as`:                           exception("e", "{rule: small, namespace: a, reason: r, expires: soon}"),
		`metadata.name: "vm-quota" is taken by the add-on`:               ownRule("vm-quota", small),
		`config.customRules has a rule "written" already`:                ownRule("written", small),
		`spec.subject: unknown subject "vms"; did you mean "vm"?`:        ownRule("r", "{subject: vms}"),
		`spec.message: is required unless`:                               ownRule("r", "{subject: vm, require: 'true'}"),
		`spec.remedy: must be one line`:                                  ownRule("r", `{subject: vm, require: 'true', message: m, remedy: "a\nb"}`),
		`spec.excess: must yield int, not string`:                        ownRule("r", "{subject: vm, require: 'true', message: m, excess: vm.name}"),
		`undefined field 'cpu'; did you mean "cpus"?`:                    requiring("vm.cpu <= 4"),
		`undeclared reference to 'image'`:                                requiring("image.name == 'a'"),
		`undefined field 'status'`:                                       requiring("has(object.status)"),
		`undefined field 'finalizers'`:                                   requiring("has(object.metadata.finalizers)"),
		`spec.require: line 1, column 11: found no matching overload`:    requiring("vm.memory <= '4Gi'"),
		`spec.require: must yield bool, not int`:                         requiring("vm.cpus"),
		`invalid matches argument`:                                       requiring("vm.name.matches('(')"),
		`spec.require: has 5000 bytes; the limit is 4096`:                requiring(strings.Repeat("!", 4996) + "true"),
		`the limit is 100000, so use fewer nested loops`:                 requiring(strings.Repeat(loop, 6) + "true" + strings.Repeat(")", 6)),
	} {
		result := cfg.Check(o)
		if err := errors.Join(result.Err, result.Dangling); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhichTenantANamespaceBelongsTo(t *testing.T) {
	const everywhere = "namespaceSelector: {matchExpressions: [{key: a, operator: Exists}]}"
	cfg := parse(t, "tenants: [{name: listed, namespaces: [listed]}]").With(
		tenant("z", "{"+everywhere+"}"), tenant("y", "{"+everywhere+"}"), tenant("urgent", "{projects: [p-1], namespaces: [listed], priority: 1}"),
		tenant("broken", "{"+everywhere+", priority: 9, mode: wran}"), tenant("last", "{namespaceSelector: {}, priority: -1}"))
	for want, got := range map[string]*config.Profile{
		"listed": cfg.For("listed", map[string]string{"a": ""}),
		"urgent": cfg.For("n", map[string]string{"a": "", config.ProjectLabel: "p-1"}),
		"y":      cfg.For("n", map[string]string{"a": "", config.ProjectLabel: "p-2"}),
		"last":   cfg.For("n", nil),
	} {
		if got.Tenant != want {
			t.Errorf("got tenant %q, want %q", got.Tenant, want)
		}
	}
}

func TestDeletingARuleLiftsNoOther(t *testing.T) {
	cfg := config.Default().With(tenant("t", "{namespaces: [a], rules: {vm-sizes: {mode: warn}, vm-network: {mode: deny}}}"))
	if result := cfg.Objects()[0]; result.Err != nil || result.Dangling == nil || cfg.For("a", nil).Rule("vm-network").Mode != rules.Deny {
		t.Errorf("error %v, dangling %v", result.Err, result.Dangling)
	}
}

func TestMaxMode(t *testing.T) {
	for _, c := range []struct{ top, tenant, rule, want string }{
		{"maxMode: audit, rules: {vm-network: {mode: deny}}", "", "vm-network", "audit from config: maxMode"},
		{"maxMode: audit", "rules: {small: {mode: deny}}", "small", "audit from config: maxMode"},
		{"maxMode: warn", "maxMode: deny", "vm-quota", "warn from config: maxMode"},
		{"maxMode: deny", "", "vm-network", "disabled from default"},
		{"", "maxMode: warn, rules: {vm-network: {mode: deny}}", "vm-network", "warn from GuardrailTenant t: maxMode"},
		{"", "maxMode: warn", "vm-migratable", "audit from default"},
		{"", "maxMode: warn", "promote-cidr", "deny from default"},
		{"mode: warn", "", "small", "warn from config: mode"},
	} {
		cfg := parse(t, "{"+c.top+"}").With(ownRule("small", small), tenant("t", "{namespaces: [a], "+c.tenant+"}"))
		got := "nothing"
		for _, rule := range cfg.Effective("a", nil, time.Time{}).Rules {
			if rule.ID == c.rule {
				got = fmt.Sprint(rule.Mode, " from ", rule.ModeSource)
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestExtendLists(t *testing.T) {
	cfg := parse(t, "rules: {vm-network: {networks: [top/a, top/b]}}").With(
		tenant("adds", "{namespaces: [adds], extendLists: true, rules: {vm-network: {networks: [top/b, own/c]}}}"),
		tenant("adds-nothing", "{namespaces: [adds-nothing], extendLists: true, rules: {vm-network: {networks: null}}}"),
		tenant("replaces", "{namespaces: [replaces], rules: {vm-network: {networks: [own/c]}}}"))
	for namespace, want := range map[string]string{"adds": "top/a top/b own/c", "adds-nothing": "top/a top/b", "replaces": "own/c", "other": "top/a top/b"} {
		var settings struct{ Networks []string }
		must.Succeed(t, json.Unmarshal(must.Value(json.Marshal(cfg.For(namespace, nil).Rule("vm-network").Settings)), &settings))
		if got := strings.Join(settings.Networks, " "); got != want {
			t.Errorf("%s: got %s, want %s", namespace, got, want)
		}
	}
}

func TestAProfileNamesNoOtherTenant(t *testing.T) {
	requiring := func(when, require string) string {
		return fmt.Sprintf("{subject: vm, when: %q, require: %q, message: m}", when, require)
	}
	cfg := config.Default().With(
		tenant("shop", "{namespaces: [web, db], rules: {vm-network: {mode: deny, sameTenant: true}}}"), tenant("rival", "{namespaces: [rival-ns]}"),
		exception("theirs", "{rule: vm-quota, tenant: rival, reason: rival}"), exception("ours", "{rule: vm-quota, tenant: shop, reason: r}"),
		exception("lapsed", "{rule: vm-quota, tenant: shop, reason: r, expires: '2020-01-01T00:00:00Z'}"),
		ownRule("for-them", requiring("tenant == 'rival'", "false")), ownRule("for-both", requiring("tenant in ['shop', 'rival']", "vm.cpus < 9")),
		ownRule("by-table", requiring("", "vm.cpus <= {'shop': 4, 'rival': 8}[tenant]")), ownRule("withheld", requiring("", "vm.name != 'rival'")))
	e := cfg.Effective("web", map[string]map[string]string{"web": nil, "db": nil, "rival-ns": nil}, time.Now())
	if text := string(must.Value(json.Marshal(e))); strings.Contains(text, "rival") {
		t.Errorf("the profile names the other tenant: %s", text)
	}
	got := e.TenantNamespaces
	for _, rule := range e.Rules[len(rules.All()):] {
		got = append(got, rule.ID+": "+rule.Definition.When+rule.Definition.Require)
	}
	for _, x := range e.Exceptions {
		got = append(got, x.Source)
	}
	if diff := cmp.Diff([]string{"db", "web", "by-table: vm.cpus <= 4", "for-both: vm.cpus < 9", "withheld: ", "GuardrailException ours"}, got); diff != "" {
		t.Error(diff)
	}
}
