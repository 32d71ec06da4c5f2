package metrics

import (
	"cmp"
	"slices"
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
	for _, desc := range []*prometheus.Desc{buildDesc, readyDesc, syncedDesc, rejectedDesc, certificateDesc, exceptionDesc} {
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
	}
}

// nextToLapse takes, of several exceptions for the same objects, the one that lasts longest.
func nextToLapse(exceptions []config.Exception, now time.Time) []config.Exception {
	type scope struct{ rule, namespace, name string }
	longest := map[scope]config.Exception{}
	for _, e := range exceptions {
		e.Name = cmp.Or(e.Name, "*")
		key := scope{e.Rule, e.Namespace, e.Name}
		if other, seen := longest[key]; !seen || e.Expires.IsZero() || !other.Expires.IsZero() && e.Expires.After(other.Expires) {
			longest[key] = e
		}
	}
	var lapsing []config.Exception
	for _, e := range longest {
		if e.Expires.After(now) {
			lapsing = append(lapsing, e)
		}
	}
	slices.SortFunc(lapsing, func(a, b config.Exception) int {
		return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return lapsing[:min(len(lapsing), maxExceptions)]
}
