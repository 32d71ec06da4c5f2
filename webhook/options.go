// Package webhook is the admission server: it wires the rules to HTTPS, to the cluster and to Prometheus.
package webhook

import "time"

// Options configure the server. The flags of guardrails-webhook document them.
type Options struct {
	Namespace         string
	KubeVirtNamespace string

	Listen, MetricsListen, ProbeListen string
	// CertDir, if set, holds a mounted certificate. Otherwise the server manages its own.
	CertDir string

	ReservationTTL time.Duration
	AuditInterval  time.Duration
	ShutdownDelay  time.Duration
	DrainTimeout   time.Duration
}
