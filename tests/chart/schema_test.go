package chart_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func TestTheSchemaNamesATypo(t *testing.T) {
	for values, want := range map[string]string{
		"replica: 3":                                          "'replica'",
		"webhook: {timeoutSeconds: 31}":                       "/webhook/timeoutSeconds",
		"resources: {limit: {memory: 2Gi}}":                   "'limit'",
		"monitoring: {alerts: maybe}":                         "/monitoring/alerts",
		"config: {mode: wran}":                                "/config/mode",
		"config: {rules: {vm-qouta: {}}}":                     "'vm-qouta'",
		"config: {rules: {vm-grace-period: {max: 1}}}":        "'max'",
		"config: {rules: {vm-reserved-memory: {min: 256MB}}}": "/config/rules/vm-reserved-memory/min",
		"config: {tenants: [{name: a, namespaces: [a-*]}]}":   "/config/tenants/0/namespaces/0",
		"config: {tenants: [{name: a, namespaces: [a], rules: {vm-grace-period: {minSeconds: x}}}]}": "/config/tenants/0/rules/vm-grace-period/minSeconds",
		"config: {exceptions: [{rule: vm-quota, namespace: a}]}":                                     "'reason'",
		"config: {exceptions: [{rule: quota, namespace: a, reason: r}]}":                             "/config/exceptions/0/rule",
		"config: {exceptions: [{rule: vm-quota, namespace: a, reason: r, expires: 2027-01-31}]}":     "/config/exceptions/0/expires",
	} {
		for _, helm3 := range []bool{false, true} {
			_, err := sandbox.Release{Values: values, Helm3: helm3}.Render(t.Context())
			if err == nil || !strings.Contains(err.Error(), "schema") || !strings.Contains(err.Error(), want) {
				t.Errorf("%s (Helm 3: %t): error = %v, want the schema to name %s", values, helm3, err, want)
			}
		}
	}
}

func TestTheSchemaAcceptsWhatTheServerDoes(t *testing.T) {
	defaults := map[string]rules.Settings{}
	for _, rule := range rules.All() {
		defaults[rule.ID] = rule.NewSettings()
	}
	everySetting, err := json.Marshal(defaults)
	must.Succeed(t, err)
	for _, document := range []string{
		"null",
		"{rules: " + string(everySetting) + "}",
		`{mode: "", rules: null, tenants: null, exceptions: null}`,
		"{mode: null, rules: {vm-quota: null, vm-network: {mode: null}, vm-reserved-memory: {min: 268435456, minPercent: 2.5}}}",
		`{tenants: [{name: a, namespaces: [a, "0"], cpuRequestOverride: 0.01, namespaceSelector: null},
		  {name: b, mode: warn, namespaceSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}}]}`,
		`{exceptions: [{rule: vm-quota, namespace: "*", reason: r, expires: 2027-01-31T00:00:00.5+01:00},
		  {rule: promote-cidr, namespace: a, name: null, reason: r, expires: null}]}`,
	} {
		document = strings.ReplaceAll(document, "\t", "")
		_, err := config.Parse([]byte(document))
		must.Succeed(t, err)
		for _, helm3 := range []bool{false, true} {
			const injected = "global: {cattle: {clusterId: local}, systemDefaultRegistry: '', fleet: {clusterLabels: {a: b}}}\n"
			if _, err := (sandbox.Release{Values: injected + "config: " + document, Helm3: helm3}).Render(t.Context()); err != nil {
				t.Errorf("%s: %v", document, err)
			}
		}
	}
}
