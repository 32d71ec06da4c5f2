package chart_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// samples has each series' values, one a minute, in promtool's notation.
type samples map[string]string

const (
	denied     = `guardrails_requests_total{outcome="denied", dry_run="false"}`
	allowed    = `guardrails_requests_total{outcome="allowed"}`
	failed     = `guardrails_requests_total{outcome="error"}`
	bucket     = "guardrails_request_duration_seconds_bucket"
	callErrors = `apiserver_admission_webhook_rejection_count{name="vms.guardrails.harvesterhci.io", error_type="calling_webhook_error"}`
	repeats    = `guardrails_repeated_platform_denials_total{account="harvester"}`
	expiry     = "guardrails_certificate_expiry_timestamp_seconds"
	lapse      = `guardrails_exception_expiry_timestamp_seconds{rule="vm-quota", namespace="db", name="*"}`
	interval   = "guardrails_audit_interval_seconds"
	audited    = "guardrails_audit_last_success_timestamp_seconds"
)

var alertCases = map[string]struct {
	// minute is when the cases are judged, if not at 20.
	minute        int
	firing, quiet []samples
}{
	"GuardrailsNoReadyReplica": {
		firing: []samples{{"guardrails_ready": "1+0x10 0+0x10"}, {"guardrails_ready": "1+0x10 stale"}},
		quiet:  []samples{{`guardrails_ready{pod="a"}`: "0+0x20", `guardrails_ready{pod="b"}`: "1+0x20"}, {"guardrails_ready": "1+0x18 0 0"}},
	},
	"GuardrailsReplicaNotReady": {
		firing: []samples{{`guardrails_ready{pod="a"}`: "1+0x5 0+0x15", `guardrails_ready{pod="b"}`: "1+0x20"}},
		quiet:  []samples{{`guardrails_ready{pod="a"}`: "1+0x15 0+0x5", `guardrails_ready{pod="b"}`: "1+0x20"}, {"guardrails_ready": "0+0x20"}},
	},
	"GuardrailsEnforcementOff": {
		firing: []samples{{`guardrails_webhooks_registered{pod="a"}`: "1+0x15 0+0x5", `guardrails_webhooks_registered{pod="b"}`: "1+0x15 0+0x5"}},
		quiet:  []samples{{"guardrails_webhooks_registered": "1+0x20"}, {"guardrails_webhooks_registered": "1+0x19 0"}},
	},
	"GuardrailsUnreachable": {
		firing: []samples{{callErrors: "0+1x20"}, {`apiserver_admission_webhook_fail_open_count{name="vms.guardrails.harvesterhci.io"}`: "0+1x20"}},
		quiet:  []samples{{strings.Replace(callErrors, "calling_webhook_error", "no_error", 1): "0+1x20"}, {callErrors: "0+0x12 9+0x8"}},
	},
	"GuardrailsErrors": {
		firing: []samples{{failed: "0+2x20", allowed: "0+100x20"}},
		quiet:  []samples{{failed: "0+1x20", allowed: "0+200x20"}, {failed: "0+0x20", allowed: "0+0x20"}},
	},
	"GuardrailsSlow": {
		firing: []samples{{bucket + `{le="0.2"}`: "0+98x20", bucket + `{le="0.5"}`: "0+100x20", bucket + `{le="+Inf"}`: "0+100x20"}},
		quiet:  []samples{{bucket + `{le="0.2"}`: "0+199x20", bucket + `{le="0.5"}`: "0+200x20", bucket + `{le="+Inf"}`: "0+200x20"}},
	},
	"GuardrailsDenialSurge": {
		minute: 90,
		firing: []samples{{denied: "0+1x75 85+10x15"}, {denied: "_x75 0+10x15"}},
		quiet:  []samples{{denied: "0+10x90"}, {denied: "0+0x75 0+1x15"}, {strings.Replace(denied, "false", "true", 1): "0+0x75 0+10x15"}},
	},
	"GuardrailsPlatformControllerDenied": {
		firing: []samples{{repeats: "0+0x5 1+2x15"}},
		quiet:  []samples{{repeats: "0+0x5 2+0x15"}},
	},
	"GuardrailsCertificateExpiring": {
		firing: []samples{{expiry + `{pod="a"}`: "500000+0x20", expiry + `{pod="b"}`: "9000000+0x20"}},
		quiet:  []samples{{expiry: "700000+0x20"}},
	},
	"GuardrailsConfigurationRejected": {
		firing: []samples{{"guardrails_config_rejected": "0+0x15 1+0x5"}},
		quiet:  []samples{{"guardrails_config_rejected": "1+0x15 0+0x5"}},
	},
	"GuardrailsObjectIgnored": {
		firing: []samples{{`guardrails_policy_objects{kind="GuardrailTenant", state="invalid"}`: "0+0x15 1+0x5"}},
		quiet:  []samples{{`guardrails_policy_objects{kind="GuardrailTenant", state="invalid"}`: "1+0x15 0+0x5", `guardrails_policy_objects{state="expired"}`: "1+0x20"}},
	},
	"GuardrailsExceptionExpiring": {
		firing: []samples{{lapse: "500000+0x20"}},
		quiet:  []samples{{lapse: "700000+0x20"}, {lapse: "60+0x20"}},
	},
	"GuardrailsAuditStale": {
		firing: []samples{{interval: "300+0x20", audited: "-1000+0x20"}, {interval: "300+0x20"}},
		quiet:  []samples{{interval: "300+0x20", audited: "0+60x20"}, {interval: "0+0x20"}},
	},
}

const surgeCase = `- interval: 1m
  input_series:
  - {series: '` + denied + `', values: 0+0x75 0+10x15}
  - {series: 'guardrails_violations_total{mode="deny", rule="vm-quota", namespace="shop"}', values: 0+0x75 0+8x15}
  - {series: 'guardrails_violations_total{mode="deny", rule="vm-size", namespace="lab"}', values: 0+0x75 0+2x15}
  - {series: 'guardrails_violations_total{mode="warn", rule="vm-size", namespace="web"}', values: 0+0x75 0+9x15}
  alert_rule_test:
  - alertname: GuardrailsDenialSurge
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: oncall}
      exp_annotations:
        summary: Far more requests are denied than usual.
        description: 100 requests were denied in ten minutes. 80 by vm-quota in namespace shop. 20 by vm-size in namespace lab.
        runbook: docs/runbook.md#guardrailsdenialsurge
        runbook_url: https://git.example.com/main/docs/runbook.md#guardrailsdenialsurge
`

type ruleFile struct {
	Groups []struct {
		Rules []struct {
			Alert       string
			Annotations struct {
				Runbook    string
				RunbookURL string `json:"runbook_url"`
			}
		}
	}
}

func TestAlerts(t *testing.T) {
	spec := get[struct{ Spec json.RawMessage }](t, render(t, "monitoring: {alerts: true, alertNamespace: oncall, runbookBaseURL: 'https://git.example.com/main/'}"), "PrometheusRule").Spec
	var file ruleFile
	must.Succeed(t, json.Unmarshal(spec, &file))
	runbook, err := os.ReadFile("../../docs/runbook.md")
	must.Succeed(t, err)

	suite := "rule_files: [alerts.json]\nevaluation_interval: 1m\ntests:\n"
	equal(t, "number of alerts", len(file.Groups[0].Rules), len(alertCases))
	for _, rule := range file.Groups[0].Rules {
		cases := alertCases[rule.Alert]
		if len(cases.firing) == 0 || len(cases.quiet) == 0 {
			t.Errorf("%s needs a case that fires and one that stays quiet", rule.Alert)
		}
		equal(t, "runbook of "+rule.Alert, rule.Annotations.Runbook, "docs/runbook.md#"+strings.ToLower(rule.Alert))
		equal(t, "runbook_url of "+rule.Alert, rule.Annotations.RunbookURL, "https://git.example.com/main/"+rule.Annotations.Runbook)
		if !strings.Contains(string(runbook), "\n### "+rule.Alert+"\n") {
			t.Errorf("%s has no entry in the runbook", rule.Alert)
		}
		for _, input := range cases.firing {
			suite += promtoolCase(rule.Alert, input, cmp.Or(cases.minute, 20), 1)
		}
		for _, input := range cases.quiet {
			suite += promtoolCase(rule.Alert, input, cmp.Or(cases.minute, 20), 0)
		}
	}

	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "alerts.json"), spec, 0o600))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(suite+surgeCase), 0o600))
	promtool, err := tools.Prometheus.Path(t.Context(), "promtool")
	must.Succeed(t, err)
	for _, args := range [][]string{{"check", "rules", "alerts.json"}, {"test", "rules", "suite.yaml"}} {
		command := exec.CommandContext(t.Context(), promtool, args...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, output)
		}
	}
}

func promtoolCase(alert string, input samples, minute, firing int) string {
	text := "- interval: 1m\n  input_series:\n"
	for series, values := range input {
		text += fmt.Sprintf("  - {series: %q, values: %q}\n", series, values)
	}
	expr := fmt.Sprintf(`count(ALERTS{alertname=%q, alertstate="firing", namespace="oncall"}) or vector(0)`, alert)
	return text + fmt.Sprintf("  promql_expr_test:\n  - {expr: %q, eval_time: %dm, exp_samples: [{labels: '{}', value: %d}]}\n", expr, minute, firing)
}
