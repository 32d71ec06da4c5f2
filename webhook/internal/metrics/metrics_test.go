package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
)

type fixture struct {
	*Metrics
	testing.TB
	registry   *prometheus.Registry
	namespaces map[string]map[string]string
}

func newFixture(t testing.TB, document string) *fixture {
	cfg, err := config.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{TB: t, registry: prometheus.NewPedanticRegistry(), namespaces: map[string]map[string]string{}}
	yes := func() bool { return true }
	f.Metrics = New(f.registry, Replica{
		KubeVirtNamespace: "kubevirt", Config: func() *config.Config { return cfg },
		Namespaces: func() map[string]map[string]string { return f.namespaces },
		Ready:      yes, CacheSynced: yes, ConfigRejected: yes, CertificateExpiry: time.Now,
	})
	return f
}

// scrape returns a metric's values by their label values, which are in the order of the labels' names.
func (f *fixture) scrape(name string) map[string]float64 {
	families, err := f.registry.Gather()
	if err != nil {
		f.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			var labels []string
			for _, label := range metric.Label {
				labels = append(labels, label.GetValue())
			}
			if family.GetName() == name {
				values[strings.Join(labels, ",")] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	return values
}

func (f *fixture) expectAboveZero(name string, want map[string]float64) {
	f.Helper()
	got := f.scrape(name)
	for key, value := range got {
		if value == 0 {
			delete(got, key)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func decision(namespace string, outcome admission.Outcome, violations ...engine.Violation) admission.Decision {
	return admission.Decision{
		Object: object.Ref{Kind: object.KindVM, Namespace: namespace, Name: "vm"}, Operation: "CREATE",
		Outcome: outcome, Verdict: engine.Verdict{Violations: violations},
	}
}

var overQuota = engine.Violation{Rule: "vm-quota", Mode: rules.Deny}

func TestWhatCountsAsAViolation(t *testing.T) {
	f := newFixture(t, "")
	advice := engine.Violation{Rule: "vm-quota", Mode: rules.Warn, Finding: rules.Finding{Severity: rules.Advice}}
	excepted := engine.Violation{Rule: "vm-network", Mode: rules.Deny, Exception: &config.Exception{}}
	dryRun := decision("a", admission.Denied, overQuota, advice, excepted)
	dryRun.DryRun = true
	f.Decision(dryRun)
	f.Decision(decision("a", admission.Denied, overQuota, advice, overQuota, excepted, excepted))
	f.Decision(decision("a", admission.Allowed, advice))
	f.Decision(decision("a", admission.Retry, overQuota))
	f.Decision(decision("a", admission.Failed, overQuota))

	f.expectAboveZero("guardrails_violations_total", map[string]float64{"deny,a,vm-quota,": 1})
	f.expectAboveZero("guardrails_dry_run_violations_total", map[string]float64{"deny,vm-quota": 1})
	f.expectAboveZero("guardrails_advice_total", map[string]float64{"vm-quota": 2})
	f.expectAboveZero("guardrails_exceptions_used_total", map[string]float64{"vm-network": 1})
	f.expectAboveZero("guardrails_requests_total", map[string]float64{
		"true,VirtualMachine,CREATE,denied": 1, "false,VirtualMachine,CREATE,denied": 1, "false,VirtualMachine,CREATE,allowed": 1,
		"false,VirtualMachine,CREATE,retry": 1, "false,VirtualMachine,CREATE,error": 1,
	})
}

func TestSeriesStartAtZeroAndAreBounded(t *testing.T) {
	const name = "guardrails_violations_total"
	f := newFixture(t, "tenants: [{name: trial, namespaceSelector: {matchLabels: {plan: trial}}, mode: warn}]")
	now := time.Now()
	f.violations.now = func() time.Time { return now }
	expectZero := func(key string, want bool) {
		t.Helper()
		if value, found := f.scrape(name)[key]; found != want || value != 0 {
			t.Errorf("%s: value %v, present %t, want %t", key, value, found, want)
		}
	}
	expectZero("warn,later,vm-quota,trial", false)
	f.namespaces["later"] = map[string]string{"plan": "trial"}
	expectZero("warn,later,vm-quota,trial", true)
	perNamespace := len(f.scrape(name))

	for i := range 2 * maxNamespaces {
		f.namespaces[fmt.Sprintf("n%04d", i)] = nil
	}
	expectZero("deny,_other,vm-quota,", true)
	f.Decision(decision("n0000", admission.Denied, overQuota))
	f.Decision(decision("n0999", admission.Denied, overQuota))
	if got, want := len(f.scrape(name)), (maxNamespaces+1)*perNamespace; got != want {
		t.Errorf("%d series, want %d", got, want)
	}

	f.namespaces = map[string]map[string]string{"n0999": nil}
	f.expectAboveZero(name, map[string]float64{"deny,n0000,vm-quota,": 1, "deny,_other,vm-quota,": 1})
	now = now.Add(linger + time.Second)
	f.expectAboveZero(name, map[string]float64{"deny,_other,vm-quota,": 1})
	expectZero("deny,n0999,vm-quota,", true)
}

func TestOnlyAPlatformAccountsRepeatsAreCounted(t *testing.T) {
	f := newFixture(t, "")
	for i := range 5 {
		for user, namespace := range map[string]string{
			"system:serviceaccount:kubevirt:kubevirt-controller": "a",
			"system:serviceaccount:cattle-system:unheard-of":     "a",
			"system:serviceaccount:harvester-system:harvester":   fmt.Sprint("each-once-", i),
			"system:serviceaccount:tenant:harvester":             "a",
			"kubevirt:harvester":                                 "a",
		} {
			d := decision(namespace, admission.Denied, overQuota)
			d.User = user
			f.Decision(d)
		}
	}
	f.expectAboveZero("guardrails_repeated_platform_denials_total", map[string]float64{"kubevirt-controller": 3, "other": 3})
}

func TestExceptionsThatWillLapse(t *testing.T) {
	newFixture(t, `exceptions:
- {rule: vm-quota, namespace: lapsed, reason: r, expires: "2001-01-01T00:00:00Z"}
- {rule: vm-quota, namespace: renewed, reason: r, expires: "2100-01-01T00:00:00Z"}
- {rule: vm-quota, namespace: renewed, name: "*", reason: r, expires: "2099-01-01T00:00:00Z"}
- {rule: vm-quota, namespace: permanent, reason: r}
- {rule: vm-quota, namespace: permanent, reason: r, expires: "2099-01-01T00:00:00Z"}
`).expectAboveZero("guardrails_exception_expiry_timestamp_seconds", map[string]float64{"*,renewed,vm-quota": 4102444800})
}

func BenchmarkDecision(b *testing.B) {
	f := newFixture(b, "")
	for name, d := range map[string]admission.Decision{"allowed": decision("a", admission.Allowed), "denied": decision("a", admission.Denied, overQuota)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f.Decision(d)
			}
		})
	}
}
