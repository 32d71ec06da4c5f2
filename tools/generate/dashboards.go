package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	celChecks    = `apiserver_validating_admission_policy_check_total{policy=~"harvester-guardrails-.+"}`
	onlyFailures = " The API server counts only failures: a request that passes a policy leaves no trace."
)

// growth is how much each counter rose in the dashboard's range. increase() misses the first
// value of a series, so one that began inside the range, and was never reset, counts whole.
func growth(counter string) string {
	return fmt.Sprintf(`(max_over_time(%[1]s[$__range]) unless last_over_time(%[1]s[1h] offset $__range) unless resets(%[1]s[$__range]) > 0) `+
		`or increase(%[1]s[$__range])`, counter)
}

func total(counter string) string { return fmt.Sprintf(`round(sum(%s))`, growth(counter)) }

func totalBy(labels, counter string) string {
	return fmt.Sprintf(`round(sum by (%s) (%s))`, labels, growth(counter))
}

func rateBy(labels, counter string) string {
	return fmt.Sprintf(`sum by (%s) (rate(%s[$__rate_interval]))`, labels, counter)
}

func largest(expr string) string { return fmt.Sprintf(`sort_desc(topk(15, %s > 0))`, expr) }

func namingNoTenant(expr string) string {
	return fmt.Sprintf(`label_replace(%s, "tenant", "(no tenant)", "tenant", "")`, expr)
}

func quantile(q float64, labels, buckets string) string {
	return fmt.Sprintf(`histogram_quantile(%g, %s)`, q, rateBy(labels, buckets))
}

func violations(modes string) string {
	return fmt.Sprintf(`guardrails_violations_total{namespace=~"$namespace", mode=~%q}`, modes)
}

func violationsBoard() board {
	all := violations("deny|warn|audit")
	count := func(title, description, expr string) panel {
		return panel{draw: figure, title: title, description: description, unit: "short", queries: []query{{expr: expr}}}
	}
	ranking := func(title, description, expr, legend string) panel {
		return panel{draw: bars, title: title, description: description, unit: "short", queries: []query{{largest(expr), legend}}}
	}
	// For a moment after a change of leader, two replicas' results can be visible.
	const stored = `max by (rule, tenant, mode) (guardrails_audit_violating_objects{mode=~%q})`
	const upcoming = `max by (tenant, rule) (guardrails_audit_denied_after_rollout_objects)`
	storedIn := func(modes string) string { return fmt.Sprintf(stored, modes) }
	namespaces := dashboard.NewQueryVariableBuilder("namespace").Label("Namespace").Datasource(datasource).
		Query(dashboard.StringOrMap{String: new("label_values(guardrails_violations_total, namespace)")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")}})

	return board{uid: "guardrails-violations", title: "Guardrails / Violations", variables: []cog.Builder[dashboard.VariableModel]{namespaces}, rows: []row{
		{"Requests", [][]panel{{
			count("Violations", "A request counts once for each rule that it breaks. Dry runs, advice and exceptions are left out.", total(all)),
			count("Denied", "Violations of rules in mode deny.", total(violations("deny"))),
			count("Warned", "Violations of rules in mode warn: what would be denied if warnings became denials.", total(violations("warn"))),
			count("Audited", "Violations of rules in mode audit.", total(violations("audit"))),
		}, {
			{draw: graph, title: "Rate by mode", description: "Violations per second.", unit: "ops", queries: []query{{rateBy("mode", all), "{{mode}}"}}},
			{draw: graph, title: "Rate by rule", description: "Violations per second.", unit: "ops", queries: []query{{rateBy("rule", all), "{{rule}}"}}},
		}, {
			ranking("By rule", "Violations in any mode.", totalBy("rule", all), "{{rule}}"),
			ranking("By tenant", "Violations in any mode.", namingNoTenant(totalBy("tenant", all)), "{{tenant}}"),
			ranking("By namespace", "Violations in any mode. _other stands for the namespaces past the 500th.", totalBy("namespace", all), "{{namespace}}"),
		}, {
			{draw: listing, title: "Who is refused by what", unit: "short",
				description: "The 100 most frequent. An action in Harvester's UI, such as a start, arrives under a platform account.",
				queries:     []query{{"sort_desc(topk(100, " + totalBy("user, namespace, rule", `guardrails_denials_total{namespace=~"$namespace"}`) + " > 0))", "denials"}}},
			ranking("Would be denied", "Violations that were admitted only because their rule is in mode warn or audit.",
				totalBy("namespace, rule, mode", violations("warn|audit")), "{{namespace}}: {{rule}} ({{mode}})"),
		}}},
		{"Not counted above, in all namespaces", [][]panel{{
			ranking("Exceptions used", "Requests for which an exception lifted a rule.", totalBy("rule", "guardrails_exceptions_used_total"), "{{rule}}"),
			ranking("Advice", "Findings that no mode turns into a denial.", totalBy("rule", "guardrails_advice_total"), "{{rule}}"),
			ranking("Dry runs", "Dry runs that broke a rule.", totalBy("rule", "guardrails_dry_run_violations_total"), "{{rule}}"),
		}}},
		{"CEL policies, in all namespaces", [][]panel{{
			ranking("CEL failures", "Failed checks, dry runs and evaluation errors included."+onlyFailures,
				totalBy("policy, enforcement_action", celChecks), "{{policy}} ({{enforcement_action}})"),
			{draw: graph, title: "CEL failure rate", description: "Failed checks per second." + onlyFailures, unit: "ops",
				queries: []query{{rateBy("policy", celChecks), "{{policy}}"}}},
		}}},
		{"Stored objects at the last audit, in all namespaces", [][]panel{{
			count("Would be denied today", "Stored objects that break a rule in mode deny, once for each rule.",
				"sum("+storedIn("deny")+") or 0 * max(guardrails_audit_last_success_timestamp_seconds)"),
			count("Would be denied after the roll-out", "The same, once no rule is held back in audit or warn.",
				"sum("+upcoming+") or 0 * max(guardrails_audit_last_success_timestamp_seconds)"),
		}, {
			count("VMs that cannot migrate", "Running VMs that would hold up the drain of their node.", "max(guardrails_audit_unmigratable_vms)"),
			count("Quota limits exceeded", "Counting VMs whose pods and claims do not exist yet.", "max(guardrails_audit_exceeded_quota_limits)"),
			{draw: figure, title: "Age of the audit", description: "Time since the last audit finished.", unit: "s",
				queries: []query{{expr: "time() - max(guardrails_audit_last_success_timestamp_seconds)"}}},
		}, {
			{draw: listing, title: "After the roll-out, by tenant", unit: "short",
				description: "Stored objects that would be denied if they were created once no rule is held back in audit or warn.",
				queries:     []query{{"sort_desc(" + namingNoTenant(upcoming) + ")", "objects"}}},
			ranking("Stored, by rule", "Objects that break a rule. CEL policies are not audited here.", "sum by (rule, mode) ("+storedIn(".+")+")", "{{rule}} ({{mode}})"),
			ranking("Stored, by tenant", "Objects that break a rule and have no exception, once for each rule.",
				namingNoTenant("sum by (tenant) ("+storedIn("deny|warn|audit")+")"), "{{tenant}}"),
		}}},
	}}
}

func healthBoard() board {
	const (
		latency    = "guardrails_request_duration_seconds_bucket"
		ours       = `name=~".+[.]guardrails[.]harvesterhci[.]io"`
		apiLatency = "apiserver_admission_webhook_admission_duration_seconds_bucket{" + ours + "}"
		celLatency = `apiserver_validating_admission_policy_check_duration_seconds_bucket{policy=~"harvester-guardrails-.+"}`
		replicas   = " and on (job, instance) guardrails_build_info"
	)
	percentiles := func(buckets string) []query {
		return []query{{quantile(.95, "le", buckets), "p95"}, {quantile(.99, "le", buckets), "p99"}}
	}
	return board{uid: "guardrails-health", title: "Guardrails / Health", rows: []row{
		{"Replicas", [][]panel{{
			{draw: figure, title: "Ready replicas", description: "Replicas that give verdicts.", unit: "short",
				queries: []query{{expr: "sum(guardrails_ready) or vector(0)"}}},
			{draw: figure, title: "Caches not synced", description: "Replicas that are still reading the cluster's state.", unit: "short", alarm: 1,
				queries: []query{{expr: "sum(1 - guardrails_cache_synced)"}}},
			{draw: figure, title: "Configuration rejected", description: "While it is, the last good one stays in force.", unit: "bool_yes_no", alarm: 1,
				queries: []query{{expr: "max(guardrails_config_rejected)"}}},
		}, {
			{draw: figure, title: "Enforcement is off", description: "The webhook configuration is gone, as after the emergency command.", unit: "bool_yes_no", alarm: 1,
				queries: []query{{expr: "1 - max(guardrails_webhooks_registered)"}}},
			{draw: figure, title: "Certificate expires in", description: "The earliest among the replicas.", unit: "s",
				queries: []query{{expr: "min(guardrails_certificate_expiry_timestamp_seconds) - time()"}}},
		}, {
			{draw: graph, title: "Memory", description: "Resident memory of each replica.", unit: "bytes",
				queries: []query{{"process_resident_memory_bytes" + replicas, "{{instance}}"}}},
			{draw: graph, title: "CPU", description: "Cores used by each replica.", unit: "short",
				queries: []query{{"rate(process_cpu_seconds_total[$__rate_interval])" + replicas, "{{instance}}"}}},
			{draw: bars, title: "Exceptions lapse in", description: "The next exceptions to end.", unit: "s", queries: []query{{
				"sort(bottomk(15, max by (rule, namespace, name) (guardrails_exception_expiry_timestamp_seconds) - time()))", "{{rule}}: {{namespace}}/{{name}}"}}},
		}}},
		{"Tenants, exceptions and own rules as objects", [][]panel{{
			{draw: figure, title: "Objects ignored", description: "Invalid objects. Each says why in its status.", unit: "short", alarm: 1,
				queries: []query{{expr: `sum(max by (kind) (guardrails_policy_objects{state="invalid"}))`}}},
			{draw: bars, title: "Objects by state", description: "An expired exception can be deleted.", unit: "short",
				queries: []query{{"max by (kind, state) (guardrails_policy_objects)", "{{kind}} ({{state}})"}}},
		}}},
		{"Webhook", [][]panel{{
			{draw: graph, title: "Evaluation rate", description: "Validations per second, dry runs included. retry and error ask the caller to try again.", unit: "reqps",
				queries: []query{{rateBy("outcome", "guardrails_requests_total"), "{{outcome}}"}}},
			{draw: graph, title: "Latency in the server", description: "From a decoded request to its verdict, reservations included.", unit: "s", queries: percentiles(latency)},
			{draw: graph, title: "Latency at the API server", description: "Whole calls, mutating ones included, in the API server's coarser buckets.", unit: "s",
				queries: percentiles(apiLatency)},
		}, {
			{draw: graph, title: "Ledger", description: "Conflicts are ordinary under load; lost and failed are not.", unit: "ops",
				queries: []query{{rateBy("event", "guardrails_ledger_events_total"), "{{event}}"}}},
			{draw: graph, title: "Platform accounts denied repeatedly", description: "Denials of the same object from the third on.", unit: "ops",
				queries: []query{{rateBy("account", "guardrails_repeated_platform_denials_total"), "{{account}}"}}},
			{draw: graph, title: "Audit duration", description: "How long each audit of stored objects took.", unit: "s",
				queries: []query{{"max(guardrails_audit_duration_seconds)", "duration"}}},
		}}},
		{"CEL policies", [][]panel{{
			{draw: graph, title: "CEL failed checks", description: "An ordinary denial has the error type invalid_error." + onlyFailures, unit: "ops",
				queries: []query{{rateBy("policy, error_type", celChecks), "{{policy}} ({{error_type}})"}}},
			{draw: graph, title: "CEL latency of failed checks", description: "Time to evaluate a policy." + onlyFailures, unit: "s", queries: percentiles(celLatency)},
		}}},
	}}
}
