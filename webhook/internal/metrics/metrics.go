// Package metrics exports what a replica decides and how it fares. docs/monitoring.md lists every metric.
package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// latencyBuckets include 0.2, so that the alert on that threshold does not rest on interpolation.
var latencyBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .2, .5, 1, 2.5, 10}

// Metrics counts admission requests. Its methods are safe for concurrent use and never wait for I/O.
type Metrics struct {
	requests, advice, dryRunViolations, exceptions, ledger *prometheus.CounterVec

	duration   *prometheus.HistogramVec
	violations *violations
	denials    *denials
	platform   *platformDenials
}

// New registers every series that can be foreseen, at zero.
func New(registry prometheus.Registerer, replica Replica) *Metrics {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		requests:         counter("guardrails_requests_total", "Validation requests answered.", "kind", "operation", "outcome", "dry_run"),
		advice:           counter("guardrails_advice_total", "Requests that drew advice, which no mode turns into a denial.", "rule"),
		dryRunViolations: counter("guardrails_dry_run_violations_total", "Dry runs that broke a rule.", "rule", "mode"),
		exceptions:       counter("guardrails_exceptions_used_total", "Requests for which an exception lifted a rule that they broke.", "rule"),
		ledger:           counter("guardrails_ledger_events_total", "What became of reservations.", "event"),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "guardrails_request_duration_seconds", Help: "Time from a decoded request to its verdict.", Buckets: latencyBuckets,
		}, []string{"reserved"}),
		violations: newViolations(replica),
		denials:    newDenials(counter("guardrails_denials_total", "Denied requests by caller, once for each rule.", "user", "namespace", "rule")),
		platform: newPlatformDenials(replica.KubeVirtNamespace, counter("guardrails_repeated_platform_denials_total",
			"Denials of a platform account that had lately been denied the same object twice.", "account")),
	}
	registry.MustRegister(m.violations, replica)
	m.startAtZero()
	return m
}

func (m *Metrics) startAtZero() {
	for _, flag := range []string{"false", "true"} {
		m.duration.WithLabelValues(flag)
		for _, target := range rules.Targets() {
			for _, outcome := range []admission.Outcome{admission.Allowed, admission.Denied, admission.Retry, admission.Failed} {
				for _, operation := range target.Operations {
					m.requests.WithLabelValues(string(target.Kind), string(operation), string(outcome), flag)
				}
			}
		}
	}
	for _, kind := range []object.Kind{object.KindVM, object.KindVMI} {
		m.requests.WithLabelValues(string(kind), "CREATE", string(admission.Exists), "false")
	}
	for _, rule := range rules.All() {
		if len(rule.Judges) == 0 {
			continue
		}
		m.advice.WithLabelValues(rule.ID)
		m.exceptions.WithLabelValues(rule.ID)
		for _, mode := range []rules.Mode{rules.Audit, rules.Warn, rules.Deny} {
			m.dryRunViolations.WithLabelValues(rule.ID, string(mode))
		}
	}
	for _, event := range ledger.Events() {
		m.ledger.WithLabelValues(string(event))
	}
}

// Decision counts one validation.
func (m *Metrics) Decision(d admission.Decision) {
	m.requests.WithLabelValues(string(d.Object.Kind), string(d.Operation), string(d.Outcome), strconv.FormatBool(d.DryRun)).Inc()
	m.duration.WithLabelValues(strconv.FormatBool(d.Reserved)).Observe(d.Duration.Seconds())
	// A request that is told to try again comes back, and would be counted twice.
	if d.Outcome == admission.Allowed || d.Outcome == admission.Denied {
		m.countFindings(d)
	}
	if d.Outcome == admission.Denied && !d.DryRun {
		m.platform.add(d.User, d.Object)
	}
}

// countFindings counts a rule once per request, however many fields break it. A verdict lists a rule's findings together.
func (m *Metrics) countFindings(d admission.Decision) {
	var lastFault, lastAdvice string
	for _, v := range d.Verdict.Violations {
		last := &lastFault
		if v.Severity == rules.Advice {
			last = &lastAdvice
		}
		if *last == v.Rule {
			continue
		}
		*last = v.Rule
		switch fault, excepted := v.Severity == rules.Fault, v.Exception != nil; {
		case d.DryRun:
			if fault && !excepted {
				m.dryRunViolations.WithLabelValues(v.Rule, string(v.Mode)).Inc()
			}
		case fault && excepted:
			m.exceptions.WithLabelValues(v.Rule).Inc()
		case fault:
			m.violations.add(series{rule: v.Rule, namespace: d.Object.Namespace, tenant: d.Verdict.Tenant, mode: v.Mode})
			if v.Mode == rules.Deny {
				m.denials.add(denial{user: d.User, namespace: d.Object.Namespace, rule: v.Rule})
			}
		case !excepted:
			m.advice.WithLabelValues(v.Rule).Inc()
		}
	}
}

// LedgerEvent counts one event of the ledger.
func (m *Metrics) LedgerEvent(event ledger.Event) { m.ledger.WithLabelValues(string(event)).Inc() }
