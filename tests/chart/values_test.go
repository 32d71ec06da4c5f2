package chart_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/values"
)

// The check of the Addon's values includes the server's own of the configuration. So this shows both that it stands in
// for Helm, and that a first install does not accept what the server then rejects.
func TestHelmAndTheServerAgreeOnValues(t *testing.T) {
	const own = "customRules: [{name: small, subject: vm, require: vm.cpus < 5, message: m}]"
	tenant := func(keys string) string { return "config: {tenants: [{name: t, " + keys + "}]}" }
	exception := func(keys string) string { return "config: {" + own + ", exceptions: [{" + keys + "}]}" }
	rule := func(section string) string { return "config: {rules: {" + section + "}}" }
	var many []string
	for i := range 1001 {
		many = append(many, fmt.Sprintf("{name: t%d, namespaces: [a]}", i))
	}
	for text, want := range map[string]string{
		"":                     "",
		"config: null":         "",
		"resources: null":      "",
		"global: {cattle: {}}": "",
		"config: {maxMode: warn, " + own + ", rules: {small: {mode: audit}}}":                       "",
		tenant("projects: [p-1], maxMode: warn, extendLists: true, cpuRequestOverride: 10m"):        "",
		exception("rule: small, tenant: an-object, reason: r"):                                      "",
		exception("rule: vm-network, namespace: a, values: [a/b], reason: r"):                       "",
		"{replicas: 0, webhook: {failurePolicy: Ignore}}":                                           "",
		"certificates: {provider: cert-manager, issuerRef: {name: x}}":                              "",
		"extraPolicies: [{apiVersion: a/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}}]": "",

		"config: [":                            "not valid YAML",
		"- a":                                  "must be a mapping",
		"replica: 3":                           `unknown keys ["replica"]`,
		"replicas: two":                        "replicas: ",
		"logLevel: null":                       "logLevel",
		"webhook: {timeoutSeconds: 31}":        "webhook.timeoutSeconds: ",
		"replicas: 0":                          "no VM could be created",
		"certificates: {issuerRef: {name: x}}": "uses no issuer",
		"certificates: {provider: cert-manager, issuerRef: {kind: Issuer}}": "has no name",
		"extraPolicies: [text]":                              "must be a ValidatingAdmissionPolicy",
		"extraPolicies: [{kind: Secret}]":                    "extraPolicies[0]: must be",
		"extraPolicies: [{kind: ValidatingAdmissionPolicy}]": "metadata.name: is required",
		"extraPolicies: [{kind: ValidatingAdmissionPolicy, metadata: {name: harvester-guardrails-a}}]": "is kept for the shipped rules",
		"config: {tenants: [" + strings.Join(many, ",") + "]}":                                         "above the limit of 1000",

		"config: {mdoe: warn}":                                                    `config: unknown key "mdoe"; did you mean "mode"?`,
		"config: {" + own + ", rules: {smal: {mode: audit}}}":                     `config.rules: unknown rule "smal"`,
		"config: {" + strings.Replace(own, "small", "vm-quota", 1) + "}":          "is taken",
		"config: {" + strings.Replace(own, ", message: m", "", 1) + "}":           "message: is required",
		tenant("mode: warn"):                                                      "namespaces: is required",
		tenant("namespaces: [a]}, {name: t, namespaces: [b]"):                     "used twice",
		tenant("projects: ['c:p']"):                                               "not a project's ID",
		tenant("namespaces: [a], cpuRequestOverride: 0"):                          "not a positive quantity",
		tenant("namespaceSelector: {matchExpressions: [{key: a, operator: In}]}"): "namespaceSelector",
		tenant("namespaces: [a], rules: {vm-storage-class: {images: [leap]}}"):    "has no namespace",
		rule("image-source: {urls: ['https://*.example.test:8443/os'], registries: [quay.io/os, 'localhost:5000'], images: [a/b]}"): "",
		rule("vm-hardening: {allow: [errorPolicy]}, vm-size: {maxMemory: 64Gi}"):                                                    "",
		rule("image-source: {urls: [example.test]}"):                                                                                "must be scheme://host",
		rule("image-source: {registries: ['https://quay.io']}"):                                                                     "without a tag",
		rule("image-source: {images: [leap]}"):                                                                                      "has no namespace",
		rule("vm-hardening: {allow: [errorpolicy]}"):                                                                                "unknown check",
		rule("vm-size: {maxMemory: 0Gi}"):                                                                                           "not a positive quantity",
		exception("rule: vm-migratable, namespace: a, values: [a], reason: r"):                                                      "about no single value",
		exception("rule: smal, namespace: a, reason: r"):                                                                            "unknown rule",
		exception("rule: small, reason: r"):                                                                                         "namespace: is required",
		exception("rule: small, namespace: a, tenant: t, reason: r"):                                                                "one or the other",
		exception("rule: small, namespace: a, reason: ' '"):                                                                         "reason: is required",
		exception("rule: small, namespace: a, values: [a], reason: r"):                                                              "no single value",
		exception("rule: vm-network, namespace: a, values: [], reason: r"):                                                          "at least one value",
		exception("rule: promote-cidr, tenant: an-object, reason: r"):                                                               "knows only the tenants of config",
		rule("vm-grace-period: {minSeconds: 9, maxSeconds: 1}"):                                                                     "is below minSeconds",
		rule("vm-grace-period: {minSeconds: -1}"):                                                                                   "must not be negative",
		rule("vm-reserved-memory: {minPercent: 100}"):                                                                               "below 100",
		rule("vm-reserved-memory: {min: -1Mi}"):                                                                                     "min: ",
		rule("vm-network: {networks: [lan]}"):                                                                                       "has no namespace",
		rule("vm-host-access: {hostDiskPaths: [tmp]}"):                                                                              "not an absolute path",
		rule("image-backend: {backends: [longhorn]}"):                                                                               "unknown backend",
		rule("workload-labels: {labels: ['a b']}"):                                                                                  "not a label key",
		rule("workload-limits: {maxCPU: '0'}"):                                                                                      "not a positive quantity",
		"config: {rules: {vm-grace-period: {minSeconds: 9}}, tenants: [{name: t, namespaces: [a], rules: {vm-grace-period: {maxSeconds: 1}}}]}": "tenants[0].rules.vm-grace-period.maxSeconds",
	} {
		err := values.Check([]byte(text))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got %v, want %q", text, err, want)
		}
		if _, helmErr := (sandbox.Release{Values: text}).Render(t.Context()); (helmErr == nil) != (want == "") {
			t.Errorf("%.200s: Helm says %v, and the server %v", text, helmErr, err)
		}
	}
}
