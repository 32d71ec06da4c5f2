package webhook

import (
	"github.com/prometheus/client_golang/prometheus/collectors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/events"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/metrics"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/reporter"
)

// observers are told what the request path does. They must not block it.
type observers struct {
	decision    func(admission.Decision)
	ledgerEvent func(ledger.Event)
}

// addObservers does not call ready before the manager has started.
func (c *components) addObservers(ready func() bool) (observers, error) {
	ctrlmetrics.Registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	counters := metrics.New(ctrlmetrics.Registry, metrics.Replica{
		KubeVirtNamespace: c.options.KubeVirtNamespace, Config: c.config.Current, Namespaces: c.cache.Namespaces,
		Ready: ready, CacheSynced: c.cache.Synced, ConfigRejected: c.config.Rejected, CertificateExpiry: c.certificates.NotAfter,
	})
	recorder := events.New(&corev1client.EventSinkImpl{Interface: c.clientset.CoreV1().Events("")})
	decision := func(d admission.Decision) {
		counters.Decision(d)
		recorder.Decision(d)
	}
	registration := metrics.NewRegistration(ctrlmetrics.Registry, c.clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations())
	return observers{decision: decision, ledgerEvent: counters.LedgerEvent}, c.addToEveryReplica(recorder, registration)
}

func (c *components) addAudit() error {
	gauges := metrics.NewAudit(ctrlmetrics.Registry, c.options.AuditInterval)
	if c.options.AuditInterval <= 0 {
		return nil
	}
	reports, err := reporter.NewReports(c.manager.GetConfig())
	if err != nil {
		return err
	}
	return c.addToEveryReplica(&reporter.Reporter{
		Interval: c.options.AuditInterval, Namespace: c.options.Namespace, Leases: c.clientset.CoordinationV1(),
		Cache: c.cache, Config: c.config.Current, Metrics: gauges, Reports: reports, Log: c.log.WithName("audit"),
	})
}
