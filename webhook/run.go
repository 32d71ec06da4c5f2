package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/harvester-guardrails/harvester-guardrails/internal/cluster"
	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/certs"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
)

// components are the parts of one replica.
type components struct {
	options      Options
	log          logr.Logger
	manager      manager.Manager
	clientset    kubernetes.Interface
	cache        *cluster.Cache
	config       *liveconfig.Source
	certificates certs.Source
}

// Run serves until the context ends, and then until it has drained. A process may call it once, because
// the metrics go to controller-runtime's global registry.
func Run(ctx context.Context, restConfig *rest.Config, options Options, log logr.Logger) error {
	if options.ReservationTTL <= 0 {
		return errors.New("the reservation TTL must be positive")
	}
	restConfig = rest.CopyConfig(restConfig)
	// A caller holds an API server seat while we write; the chart's FlowSchema is the limit instead.
	restConfig.QPS = -1
	c, err := newComponents(restConfig, options, log)
	if err != nil {
		return err
	}
	var listener *listener
	observers, err := c.addObservers(func() bool { return listener.check(nil) == nil && c.certificates.Ready() == nil })
	if err != nil {
		return err
	}
	reservations := ledger.New(ledger.Options{
		ConfigMaps: c.clientset.CoreV1().ConfigMaps(options.Namespace),
		Cache:      c.cache, TTL: options.ReservationTTL, Log: log.WithName("ledger"), OnEvent: observers.ledgerEvent,
	})
	server := &admission.Server{
		Config: c.config.Current, Cache: c.cache, Ledger: reservations, Observe: observers.decision,
		Namespace: options.Namespace, KubeVirtNamespace: options.KubeVirtNamespace, Log: log.WithName("admission"),
	}
	configMapsSynced, err := c.watchConfigMaps(ctx, reservations)
	if err != nil {
		return err
	}
	ready := func() bool { return server.Ready() && configMapsSynced() }
	listener, err = listen(options.Listen, server.Handler(), ready, c.certificates, log)
	if err != nil {
		return err
	}
	err = errors.Join(
		c.manager.Add(listener.server),
		c.addToEveryReplica(c.cache, c.config, c.certificates, reservations),
		c.addAudit(),
		c.manager.AddHealthzCheck("ping", healthz.Ping),
		c.manager.AddReadyzCheck("certificate", func(*http.Request) error { return c.certificates.Ready() }),
		c.manager.AddReadyzCheck("serving", listener.check),
	)
	if err != nil {
		return err
	}

	// Everything keeps running while the Service's endpoints learn that this replica is leaving.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		log.Info("Draining", "delay", options.ShutdownDelay.String())
		listener.drain(options.ShutdownDelay, options.DrainTimeout)
		stop()
	})()
	return c.manager.Start(running)
}

func newComponents(restConfig *rest.Config, options Options, log logr.Logger) (*components, error) {
	c := &components{options: options, log: log}
	scheme := runtime.NewScheme()
	err := corev1.AddToScheme(scheme)
	if err != nil {
		return nil, err
	}
	c.manager, err = manager.New(restConfig, manager.Options{
		Scheme:                 scheme,
		Logger:                 log,
		Cache:                  cache.Options{DefaultNamespaces: map[string]cache.Config{options.Namespace: {}}},
		Metrics:                metricsserver.Options{BindAddress: options.MetricsListen},
		HealthProbeBindAddress: options.ProbeListen,
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	protobuf := rest.CopyConfig(restConfig)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	if c.clientset, err = kubernetes.NewForConfig(protobuf); err != nil {
		return nil, err
	}
	client, err := cluster.NewClient(restConfig)
	if err != nil {
		return nil, err
	}
	client.Unreadable = func(ref object.Ref, err error) {
		log.Error(err, "Could not read all of an object", "kind", ref.Kind, "namespace", ref.Namespace, "name", ref.Name)
	}
	c.cache = cluster.NewCache(client)
	c.config = liveconfig.New(c.clientset.CoreV1().ConfigMaps(options.Namespace), log.WithName("config"))
	if options.CertDir != "" {
		c.certificates, err = certs.Mounted(options.CertDir)
	} else {
		c.certificates = certs.SelfManaged(c.clientset, options.Namespace, log.WithName("certificates"))
	}
	return c, err
}

// watchConfigMaps feeds the configuration and the ledgers from one informer.
func (c *components) watchConfigMaps(ctx context.Context, reservations *ledger.Ledger) (synced func() bool, err error) {
	informer, err := c.manager.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
	if err != nil {
		return nil, fmt.Errorf("watching ConfigMaps: %w", err)
	}
	observe := func(obj any, deleted bool) {
		if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		if configMap, ok := obj.(*corev1.ConfigMap); ok {
			c.config.Observe(configMap)
			reservations.Observe(configMap, deleted)
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { observe(obj, false) },
		UpdateFunc: func(_, obj any) { observe(obj, false) },
		DeleteFunc: func(obj any) { observe(obj, true) },
	})
	if err != nil {
		return nil, err
	}
	return registration.HasSynced, nil
}

// everyReplica runs whether or not this replica leads.
type everyReplica struct{ manager.Runnable }

func (everyReplica) NeedLeaderElection() bool { return false }

func (c *components) addToEveryReplica(runnables ...manager.Runnable) error {
	var errs []error
	for _, runnable := range runnables {
		errs = append(errs, c.manager.Add(everyReplica{runnable}))
	}
	return errors.Join(errs...)
}
