package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const (
	maxNamespaces = 500
	// otherNamespaces stands for those past maxNamespaces. No namespace can have this name.
	otherNamespaces = "_other"
	// linger keeps a deleted namespace's last counts until they have been scraped.
	linger = 10 * time.Minute
)

var violationsDesc = prometheus.NewDesc("guardrails_violations_total",
	"Requests that broke a rule, apart from dry runs, advice and exceptions.", []string{"rule", "namespace", "tenant", "mode"}, nil)

type series struct {
	rule, namespace, tenant string
	mode                    rules.Mode
}

// violations stores only the counts above zero. The zeros are derived at each scrape
// from the namespaces and the configuration, and so follow both at no cost in memory.
type violations struct {
	replica Replica
	now     func() time.Time

	mu     sync.Mutex
	counts map[series]uint64
	// named holds the namespaces that have series of their own, and when each was last seen.
	named map[string]time.Time
}

func newViolations(replica Replica) *violations {
	return &violations{replica: replica, now: time.Now, counts: map[series]uint64{}, named: map[string]time.Time{}}
}

func (v *violations) add(s series) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s.namespace = v.label(s.namespace)
	v.counts[s]++
}

func (v *violations) label(namespace string) string {
	if _, has := v.named[namespace]; !has && len(v.named) >= maxNamespaces {
		return otherNamespaces
	}
	v.named[namespace] = v.now()
	return namespace
}

func (v *violations) Describe(descs chan<- *prometheus.Desc) { descs <- violationsDesc }

func (v *violations) Collect(metrics chan<- prometheus.Metric) {
	namespaces := v.replica.Namespaces()
	// In order, so that replicas tend to name the same namespaces.
	names := slices.Sorted(maps.Keys(namespaces))
	counts, labels := v.snapshot(names)
	if cfg := v.replica.Config(); cfg != nil {
		for i, name := range names {
			profile := cfg.For(name, namespaces[name])
			// Own rules get no zeros: there can be hundreds, and most apply to few namespaces.
			for _, rule := range profile.Rules[:len(rules.All())] {
				if rule.Mode != rules.Disabled && len(rule.Judges) > 0 {
					counts[series{rule: rule.ID, namespace: labels[i], tenant: profile.Tenant, mode: rule.Mode}] += 0
				}
			}
		}
	}
	for s, count := range counts {
		metrics <- prometheus.MustNewConstMetric(violationsDesc, prometheus.CounterValue, float64(count), s.rule, s.namespace, s.tenant, string(s.mode))
	}
}

// snapshot forgets namespaces that are long gone, and returns the counts and each existing namespace's label.
func (v *violations) snapshot(existing []string) (map[series]uint64, []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	cutoff := v.now().Add(-linger)
	maps.DeleteFunc(v.named, func(name string, seen time.Time) bool {
		_, exists := slices.BinarySearch(existing, name)
		return !exists && seen.Before(cutoff)
	})
	maps.DeleteFunc(v.counts, func(s series, _ uint64) bool {
		_, has := v.named[s.namespace]
		return !has && s.namespace != otherNamespaces
	})
	labels := make([]string, len(existing))
	for i, name := range existing {
		labels[i] = v.label(name)
	}
	return maps.Clone(v.counts), labels
}
