package webhook

import (
	"context"

	"github.com/prometheus/client_golang/prometheus/collectors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/events"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/metrics"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/standing"
)

// observers are told what the request path does. They must not block it.
type observers struct {
	decision    func(admission.Decision)
	ledgerEvent func(ledger.Event)
}

// addObservers does not call ready before the manager has started.
func (c *components) addObservers(ready func() bool) (observers, error) {
	namespaces, err := c.watchNamespaces()
	if err != nil {
		return observers{}, err
	}
	ctrlmetrics.Registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	counters := metrics.New(ctrlmetrics.Registry, metrics.Replica{
		KubeVirtNamespace: c.options.KubeVirtNamespace, Config: c.config.Current, Namespaces: namespaces,
		Ready: ready, CacheSynced: c.cache.Synced, ConfigRejected: c.config.Rejected, CertificateExpiry: c.certificates.NotAfter,
	})
	recorder := events.New(&corev1client.EventSinkImpl{Interface: c.clientset.CoreV1().Events("")})
	decision := func(d admission.Decision) {
		counters.Decision(d)
		recorder.Decision(d)
	}
	return observers{decision: decision, ledgerEvent: counters.LedgerEvent}, c.addToEveryReplica(recorder)
}

// watchNamespaces returns a function that gives each namespace's labels. Readiness does not wait for it.
func (c *components) watchNamespaces() (func() map[string]map[string]string, error) {
	source := toolscache.NewListWatchFromClient(c.clientset.CoreV1().RESTClient(), "namespaces", "", fields.Everything())
	informer := toolscache.NewSharedInformer(source, &corev1.Namespace{}, 0)
	err := informer.SetTransform(func(obj any) (any, error) {
		if namespace, ok := obj.(*corev1.Namespace); ok {
			namespace.ObjectMeta = metav1.ObjectMeta{Name: namespace.Name, ResourceVersion: namespace.ResourceVersion, Labels: namespace.Labels}
		}
		return obj, nil
	})
	if err != nil {
		return nil, err
	}
	list := func() map[string]map[string]string {
		labels := map[string]map[string]string{}
		for _, obj := range informer.GetStore().List() {
			namespace := obj.(*corev1.Namespace)
			labels[namespace.Name] = namespace.Labels
		}
		return labels
	}
	return list, c.addToEveryReplica(manager.RunnableFunc(func(ctx context.Context) error {
		informer.RunWithContext(ctx)
		return nil
	}))
}

func (c *components) addAudit() error {
	gauges := metrics.NewAudit(ctrlmetrics.Registry, c.options.AuditInterval)
	if c.options.AuditInterval <= 0 {
		return nil
	}
	reports, err := standing.NewReports(c.manager.GetConfig())
	if err != nil {
		return err
	}
	return c.addToEveryReplica(&standing.Audit{
		Interval: c.options.AuditInterval, Namespace: c.options.Namespace, Leases: c.clientset.CoordinationV1(),
		Cache: c.cache, Config: c.config.Current, Metrics: gauges, Reports: reports, Log: c.log.WithName("audit"),
	})
}
