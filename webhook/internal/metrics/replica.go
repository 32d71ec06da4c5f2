package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const maxExceptions = 200

// Replica is the state that each scrape reads. All fields are required.
type Replica struct {
	KubeVirtNamespace string
	// Config returns nil until a configuration has been loaded.
	Config func() *config.Config
	// Namespaces returns the labels of every namespace, by name.
	Namespaces                         func() map[string]map[string]string
	Ready, CacheSynced, ConfigRejected func() bool
	// CertificateExpiry returns zero while there is no certificate.
	CertificateExpiry func() time.Time
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	buildDesc       = describe("guardrails_build_info", "Always 1.", "version")
	readyDesc       = describe("guardrails_ready", "Whether the replica gives verdicts.")
	syncedDesc      = describe("guardrails_cache_synced", "Whether the replica has read the cluster's state.")
	rejectedDesc    = describe("guardrails_config_rejected", "Whether the stored configuration is invalid, so that an earlier one is in force.")
	certificateDesc = describe("guardrails_certificate_expiry_timestamp_seconds", "When the serving certificate expires.")
	exceptionDesc   = describe("guardrails_exception_expiry_timestamp_seconds", "When an exception in force lapses.", "rule", "namespace", "name")
	objectsDesc     = describe("guardrails_policy_objects", "Tenants, exceptions and own rules that are API objects.", "kind", "state")
)

func gauge[T int | int64 | float64](desc *prometheus.Desc, value T, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func flag(desc *prometheus.Desc, set bool) prometheus.Metric {
	if set {
		return gauge(desc, 1)
	}
	return gauge(desc, 0)
}

// Describe implements prometheus.Collector.
func (Replica) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{buildDesc, readyDesc, syncedDesc, rejectedDesc, certificateDesc, exceptionDesc, objectsDesc} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (r Replica) Collect(metrics chan<- prometheus.Metric) {
	metrics <- gauge(buildDesc, 1, version.Version)
	metrics <- flag(readyDesc, r.Ready())
	metrics <- flag(syncedDesc, r.CacheSynced())
	metrics <- flag(rejectedDesc, r.ConfigRejected())
	if expiry := r.CertificateExpiry(); !expiry.IsZero() {
		metrics <- gauge(certificateDesc, expiry.Unix())
	}
	if cfg := r.Config(); cfg != nil {
		for _, e := range nextToLapse(cfg.Exceptions(), time.Now()) {
			metrics <- gauge(exceptionDesc, e.Expires.Unix(), e.Rule, e.Namespace, e.Name)
		}
		collectObjects(metrics, cfg.Objects(), time.Now())
	}
}

func collectObjects(metrics chan<- prometheus.Metric, objects []config.ObjectResult, now time.Time) {
	type group struct{ kind, state string }
	counts := map[group]int{{config.KindException, "expired"}: 0}
	for _, kind := range config.Kinds() {
		counts[group{kind, "active"}], counts[group{kind, "invalid"}] = 0, 0
	}
	for _, o := range objects {
		switch {
		case o.Err != nil:
			counts[group{o.Kind, "invalid"}]++
		case o.Exception.Expired(now):
			counts[group{o.Kind, "expired"}]++
		default:
			counts[group{o.Kind, "active"}]++
		}
	}
	for g, count := range counts {
		metrics <- gauge(objectsDesc, count, g.kind, g.state)
	}
}

// nextToLapse takes, of several exceptions for the same objects and values, the one that lasts longest.
func nextToLapse(exceptions []config.Exception, now time.Time) []config.Exception {
	type scope struct{ rule, namespace, name, values string }
	longest := map[scope]config.Exception{}
	for _, e := range exceptions {
		e.Name, e.Namespace = cmp.Or(e.Name, "*"), cmp.Or(e.Namespace, "tenant:"+e.Tenant)
		key := scope{rule: e.Rule, namespace: e.Namespace, name: e.Name}
		if e.Values != nil {
			key.values = strings.Join(*e.Values, "\n")
		}
		if other, seen := longest[key]; !seen || e.Expires.IsZero() || !other.Expires.IsZero() && e.Expires.After(other.Expires) {
			longest[key] = e
		}
	}
	// The values are no label, so of those that differ only in them the first to lapse is shown.
	first := map[scope]config.Exception{}
	for key, e := range longest {
		key.values = ""
		if other, seen := first[key]; e.Expires.After(now) && (!seen || e.Expires.Before(other.Expires)) {
			first[key] = e
		}
	}
	lapsing := slices.SortedFunc(maps.Values(first), func(a, b config.Exception) int {
		return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return lapsing[:min(len(lapsing), maxExceptions)]
}
