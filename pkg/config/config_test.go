package config_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func parse(t *testing.T, document string) *config.Config {
	t.Helper()
	parsed, err := config.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

const inTenant = "tenants: [{name: t, namespaces: [a], %s}]"

var faulty = map[string]string{
	"mod: deny":                        `the configuration: unknown key "mod"; did you mean "mode"?`,
	"mode: Deny":                       `mode: unknown mode "Deny"; did you mean "deny"?`,
	"mode: enforce":                    `of: disabled, audit, warn, deny`,
	"mode: off":                        `mode: must be deny, warn, audit or disabled`,
	"- mode: deny":                     `the configuration: must be an object`,
	"mode: deny\nmode: warn":           `"mode" already set`,
	"mode: [":                          `the configuration is not valid YAML`,
	"mode: deny\n---\nmode: warn":      `must be one YAML document; another starts at line 2`,
	"a: &a [*a]":                       `aliases expand to more than`,
	"rules: {vm-qouta: {}}":            `rules: unknown rule "vm-qouta"; did you mean "vm-quota"?`,
	"rules: {vm-quota: deny}":          `rules.vm-quota: must be an object`,
	"rules: {vm-quota: {mdoe: deny}}":  `rules.vm-quota: unknown key "mdoe"; did you mean "mode"?`,
	"rules: {vm-quota: {mode: audti}}": `rules.vm-quota.mode: unknown mode "audti"; did you mean "audit"?`,

	"rules: {vm-grace-period: {maxseconds: 1}}":                `rules.vm-grace-period: unknown key "maxseconds"; did you mean "maxSeconds"?`,
	"rules: {vm-grace-period: {maxSeconds: 1h}}":               `rules.vm-grace-period.maxSeconds: must be a whole number`,
	"rules: {vm-grace-period: {minSeconds: 9, maxSeconds: 1}}": `rules.vm-grace-period.maxSeconds: 1 is below minSeconds, 9`,
	"rules: {vm-reserved-memory: {min: [1]}}":                  `rules.vm-reserved-memory.min: must be a quantity`,
	"rules: {vm-reserved-memory: {min: 1GB}}":                  `rules.vm-reserved-memory.min: "1GB" is not a quantity`,
	"rules: {image-backend: {backends: cdi}}":                  `rules.image-backend.backends: must be a list`,
	"rules: {image-backend: {storageClasses: [a, 1]}}":         `rules.image-backend.storageClasses[1]: must be a string (quote it)`,

	"tenants: [{namespaces: [a]}]":                                      `tenants[0].name: is required`,
	"tenants: [{name: t}]":                                              `tenants[0].namespaces: is required unless there is a namespaceSelector`,
	"tenants: [{name: t, namespace: [a]}]":                              `tenants[0]: unknown key "namespace"; did you mean "namespaces"?`,
	`tenants: [{name: t, namespaces: ["a-*"]}]`:                         `tenants[0].namespaces[0]: "a-*" is not a namespace name`,
	"tenants: [{name: t, namespaces: [a]}, {name: t, namespaces: [b]}]": `tenants[1].name: "t" is used twice`,

	fmt.Sprintf(inTenant, "mode: wran"):                              `tenants[0].mode: unknown mode "wran"; did you mean "warn"?`,
	fmt.Sprintf(inTenant, "rules: {vm_network: {}}"):                 `tenants[0].rules: unknown rule "vm_network"; did you mean "vm-network"?`,
	fmt.Sprintf(inTenant, "namespaceSelector: {matchLabel: {a: b}}"): `tenants[0].namespaceSelector: unknown key "matchLabel"; did you mean "matchLabels"?`,
	fmt.Sprintf(inTenant, "cpuRequestOverride: 0"):                   `tenants[0].cpuRequestOverride: "0" is not a positive quantity`,

	fmt.Sprintf(inTenant, "namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}"):                            `tenants[0].namespaceSelector: "Is" is not a valid`,
	"rules: {vm-grace-period: {maxSeconds: 9}}\n" + fmt.Sprintf(inTenant, "rules: {vm-grace-period: {minSeconds: 10}}"): `tenants[0].rules.vm-grace-period.maxSeconds: 9 is below minSeconds, 10`,

	"exceptions: [{rule: quota, namespace: a, reason: r}]":                                       `exceptions[0].rule: unknown rule "quota"; did you mean "vm-quota"?`,
	"exceptions: [{rule: vm-quota, reason: r}]":                                                  `exceptions[0].namespace: is required`,
	`exceptions: [{rule: vm-quota, namespace: a, reason: " "}]`:                                  `exceptions[0].reason: is required`,
	"exceptions: [{rule: vm-quota, namespace: a, reason: r, expires: 2027-01-31}]":               `exceptions[0].expires: must be a time such as`,
	"exceptions: [{rule: promote-cidr, namespace: a, reason: r, expires: 2027-01-31T00:00:00Z}]": `exceptions[0].expires: promote-cidr is a CEL policy, and CEL has no clock`,
}

func expectError(t *testing.T, document string, want ...string) {
	t.Helper()
	_, err := config.Parse([]byte(document))
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%.200s\n got: %v\nwant: %s", document, err, text)
		}
	}
}

func TestErrorsNameThePathAndTheNearestSpelling(t *testing.T) {
	for document, want := range faulty {
		expectError(t, document, want)
	}
	expectError(t, "mode: dny\nrules: {vm-qouta: {}, vm-network: {network: []}}", `"dny"`, `"vm-qouta"`, `"network"`)
}

func TestLimits(t *testing.T) {
	parse(t, strings.Repeat("#", config.MaxBytes))
	expectError(t, strings.Repeat("#", config.MaxBytes+1), "the limit is 1048576")

	repeated := func(times int) string {
		return "rules: {image-backend: {storageClasses: [&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", times) + "]}}"
	}
	parse(t, repeated(2))
	expectError(t, repeated(100_000), "aliases expand to more than 4194304 bytes")
}

func TestAnEmptyDocumentGivesEachRuleItsDefault(t *testing.T) {
	for _, document := range []string{"", "{}", "# nothing", "---\nrules:\ntenants:\n---\n", "rules: {vm-quota: }"} {
		profile := parse(t, document).For("a", nil)
		for _, rule := range rules.All() {
			if got := profile.Rule(rule.ID).Mode; got != rule.Default || got != config.Default().For("a", nil).Rule(rule.ID).Mode {
				t.Errorf("%q: %s has mode %s", document, rule.ID, got)
			}
		}
	}
}

func TestModePrecedence(t *testing.T) {
	const denying, auditing, optIn = "vm-quota", "vm-migratable", "vm-network"
	for _, c := range []struct{ rule, top, topRule, tenant, tenantRule, want string }{
		{denying, "warn", "", "", "", "warn"},
		{denying, "warn", "audit", "", "", "audit"},
		{denying, "warn", "audit", "deny", "", "deny"},
		{denying, "warn", "audit", "deny", "disabled", "disabled"},
		{denying, "", "disabled", "warn", "", "warn"},
		{auditing, "deny", "", "", "", "audit"},
		{auditing, "", "", "warn", "", "audit"},
		{auditing, "disabled", "", "", "", "disabled"},
		{auditing, "", "warn", "deny", "", "warn"},
		{auditing, "", "disabled", "deny", "", "audit"},
		{auditing, "", "", "", "deny", "deny"},
		{optIn, "deny", "", "deny", "", "disabled"},
		{optIn, "disabled", "deny", "", "", "deny"},
		{optIn, "", "deny", "audit", "", "audit"},
		{optIn, "", "audit", "deny", "", "audit"},
		{optIn, "", "disabled", "deny", "", "disabled"},
		{optIn, "", "", "disabled", "warn", "warn"},
	} {
		document := fmt.Sprintf("mode: %[2]s\nrules: {%[1]s: {mode: %[3]q}}\ntenants: [{name: t, namespaces: [a], mode: %[4]q, rules: {%[1]s: {mode: %[5]q}}}]",
			c.rule, c.top, c.topRule, c.tenant, c.tenantRule)
		if got := parse(t, document).For("a", nil).Rule(c.rule).Mode; string(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTheFirstMatchingTenantWins(t *testing.T) {
	parsed := parse(t, `
tenants:
  - {name: named, namespaces: [a]}
  - {name: either, namespaces: [b], namespaceSelector: {matchLabels: {tier: gold}}}
  - {name: by-name-label, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: d}}}
`)
	gold := map[string]string{"tier": "gold"}
	got := []string{
		parsed.For("a", gold).Tenant, parsed.For("b", nil).Tenant, parsed.For("c", gold).Tenant, parsed.For("d", nil).Tenant, parsed.For("e", nil).Tenant,
		parse(t, "tenants: [{name: all, namespaceSelector: {}}]").For("e", nil).Tenant,
	}
	if diff := cmp.Diff([]string{"named", "either", "either", "by-name-label", "", "all"}, got); diff != "" {
		t.Error(diff)
	}
	if len(gold) != 1 {
		t.Errorf("the caller's labels became %v", gold)
	}
}

func TestATenantOverlaysKeyByKey(t *testing.T) {
	parsed := parse(t, `
rules:
  vm-grace-period: {minSeconds: 10, maxSeconds: 600}
  image-backend: {backends: [backingimage, cdi], storageClasses: [first, second]}
tenants:
  - {name: a, namespaces: [a], rules: {vm-grace-period: {maxSeconds: 60}, image-backend: {storageClasses: [third]}}}
  - {name: b, namespaces: [b], rules: {vm-grace-period: {maxSeconds: null}}}
`)
	for namespace, want := range map[string]*rules.GracePeriodSettings{
		"a": {MinSeconds: 10, MaxSeconds: new(int64(60))}, "b": {MinSeconds: 10}, "c": {MinSeconds: 10, MaxSeconds: new(int64(600))},
	} {
		if diff := cmp.Diff(rules.Settings(want), parsed.For(namespace, nil).Rule("vm-grace-period").Settings); diff != "" {
			t.Errorf("%s: %s", namespace, diff)
		}
	}
	for namespace, want := range map[string]string{"a": "&{[backingimage cdi] [third]}", "b": "&{[backingimage cdi] [first second]}"} {
		if got := fmt.Sprint(parsed.For(namespace, nil).Rule("image-backend").Settings); got != want {
			t.Errorf("%s: got %s, want %s", namespace, got, want)
		}
	}
}

func TestExceptionMustBeAbleToMatch(t *testing.T) {
	const document = "exceptions: [{rule: vm-quota, namespace: %q, reason: r}]"
	longest := strings.Repeat("a", 63)
	for _, namespace := range []string{"a,b", "a b", "d?", "DB", "a.*", "a/b", "-*", "*-", longest + "a", longest + "-*"} {
		expectError(t, fmt.Sprintf(document, namespace), fmt.Sprintf("exceptions[0].namespace: %q can match no namespace", namespace))
	}
	for _, namespace := range []string{"a", "*", "**", "a-*", "*-a", "*-*", "a*b", longest, "*" + longest + "*"} {
		parse(t, fmt.Sprintf(document, namespace))
	}
	const named = "exceptions: [{rule: vm-quota, namespace: a, name: %q, reason: r}]"
	for _, name := range []string{"a,b", "pg-?", "a/b", "PG"} {
		expectError(t, fmt.Sprintf(named, name), fmt.Sprintf("exceptions[0].name: %q can match no object", name))
	}
	for _, name := range []string{"", "*", "a.*.b", "pg-*"} {
		parse(t, fmt.Sprintf(named, name))
	}
}

func TestExceptions(t *testing.T) {
	parsed := parse(t, `
exceptions:
  - {rule: vm-quota, namespace: db, name: "pg-*", reason: first, expires: 2027-01-31T00:00:00Z}
  - {rule: vm-quota, namespace: "*b", name: pg-2, reason: second}
  - {rule: vm-network, namespace: lab, reason: third}
  - {rule: vm-network, namespace: "*-*", reason: fourth}
  - {rule: vm-network, namespace: db, name: "pg.*", reason: a dot is no wildcard}
`)
	end := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	before := end.Add(-time.Nanosecond)
	for _, c := range []struct {
		rule, namespace, name string
		now                   time.Time
		want                  string
	}{
		{"vm-quota", "db", "pg-1", before, "first"},
		{"vm-quota", "db", "pg-1", end, ""},
		{"vm-quota", "db", "pg-2", end, "second"},
		{"vm-quota", "db", "my-pg-1", before, ""},
		{"vm-quota", "db2", "pg-1", before, ""},
		{"vm-network", "lab", "anything", end, "third"},
		{"vm-network", "db", "pg-1", before, ""},
	} {
		var got string
		if exception := parsed.Excepting(c.rule, c.namespace, c.name, c.now); exception != nil {
			got = exception.Reason
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheManualsExamplesParse(t *testing.T) {
	for _, page := range []string{"configuration.md", "cpu-request-override.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		examples := regexp.MustCompile("(?s)```yaml\nconfig:\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			parse(t, example[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	for document := range faulty {
		f.Add(document)
	}
	f.Add(fmt.Sprintf(inTenant, "mode: warn, cpuRequestOverride: 10m, rules: {vm-network: {mode: deny, networks: [a/b]}}"))
	f.Fuzz(func(t *testing.T, document string) {
		parsed, err := config.Parse([]byte(document))
		if (parsed == nil) == (err == nil) {
			t.Fatalf("got %v and %v", parsed, err)
		}
		if err != nil {
			return
		}
		for _, known := range rules.All() {
			rule := parsed.For("a", nil).Rule(known.ID)
			if rule.Mode.AtMost(rules.Deny) != rule.Mode || rule.Settings.Validate() != nil {
				t.Errorf("%s has mode %q and settings %+v", rule.ID, rule.Mode, rule.Settings)
			}
		}
	})
}
