package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

var (
	intervalDesc     = describe("guardrails_audit_interval_seconds", "Time between audits, or 0 if they are off.")
	failuresDesc     = describe("guardrails_audit_failures_total", "Audits that did not finish, or whose reports were not all written.")
	successDesc      = describe("guardrails_audit_last_success_timestamp_seconds", "When the last audit finished.")
	durationDesc     = describe("guardrails_audit_duration_seconds", "How long the last audit took.")
	checkedDesc      = describe("guardrails_audit_checked_objects", "Objects that the last audit read.", "kind")
	violatingDesc    = describe("guardrails_audit_violating_objects", "Stored objects that break a rule.", "rule", "tenant", "mode")
	upcomingDesc     = describe("guardrails_audit_denied_after_rollout_objects", "Stored objects that would be denied once no mode holds the rule back.", "rule", "tenant")
	omittedDesc      = describe("guardrails_audit_omitted_findings", "Findings that are counted but are in no report.")
	unmigratableDesc = describe("guardrails_audit_unmigratable_vms", "Running VMs that cannot be moved off their node.")
	exceededDesc     = describe("guardrails_audit_exceeded_quota_limits", "Limits of ResourceQuotas that are exceeded.")
)

// Audit exports the last audit of a replica for as long as it leads.
type Audit struct {
	interval time.Duration
	failures atomic.Uint64
	last     atomic.Pointer[[]prometheus.Metric]
}

// NewAudit registers an Audit that has no results yet.
func NewAudit(registry prometheus.Registerer, interval time.Duration) *Audit {
	a := &Audit{interval: interval}
	registry.MustRegister(a)
	return a
}

// Finished replaces the results. It does not keep the report.
func (a *Audit) Finished(report *audit.Report) {
	exceeded := 0
	for _, quota := range report.Quotas {
		if quota.Exceeded {
			exceeded++
		}
	}
	results := []prometheus.Metric{
		gauge(successDesc, time.Now().Unix()), gauge(durationDesc, time.Since(report.Time).Seconds()),
		gauge(omittedDesc, report.Omitted), gauge(unmigratableDesc, report.Upgrade.Blocked), gauge(exceededDesc, exceeded),
	}
	for _, kind := range audit.Kinds() {
		results = append(results, gauge(checkedDesc, report.Objects[kind], string(kind)))
	}
	violating, upcoming := map[series]int{}, map[series]int{}
	for _, count := range report.Counts {
		if count.AfterRollout > 0 {
			upcoming[series{rule: count.Rule, tenant: count.Tenant}] += count.AfterRollout
		}
		if count.Excepted {
			count.Mode = "excepted"
		}
		violating[series{rule: count.Rule, tenant: count.Tenant, mode: count.Mode}] += count.Objects
	}
	for s, objects := range violating {
		results = append(results, gauge(violatingDesc, objects, s.rule, s.tenant, string(s.mode)))
	}
	for s, objects := range upcoming {
		results = append(results, gauge(upcomingDesc, objects, s.rule, s.tenant))
	}
	a.last.Store(&results)
}

// Failed counts a failure, and leaves the results as they are.
func (a *Audit) Failed() { a.failures.Add(1) }

// Resigned drops the results, which the next leader will export.
func (a *Audit) Resigned() { a.last.Store(nil) }

// Describe implements prometheus.Collector.
func (*Audit) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		intervalDesc, failuresDesc, successDesc, durationDesc, checkedDesc, violatingDesc, upcomingDesc, omittedDesc, unmigratableDesc, exceededDesc,
	} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (a *Audit) Collect(metrics chan<- prometheus.Metric) {
	metrics <- gauge(intervalDesc, max(a.interval, 0).Seconds())
	metrics <- prometheus.MustNewConstMetric(failuresDesc, prometheus.CounterValue, float64(a.failures.Load()))
	if last := a.last.Load(); last != nil {
		for _, result := range *last {
			metrics <- result
		}
	}
}
