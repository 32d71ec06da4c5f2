package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/certs"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
)

// components are the parts of one replica.
type components struct {
	options      Options
	log          logr.Logger
	manager      manager.Manager
	clientset    kubernetes.Interface
	dynamic      dynamic.Interface
	cache        *cache.Cache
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
		Config: c.config.Current, Review: c.config.Review, Cache: c.cache, Ledger: reservations, Available: c.available, Observe: observers.decision,
		Namespace: options.Namespace, KubeVirtNamespace: options.KubeVirtNamespace, Log: log.WithName("admission"),
	}
	c.cache.AddFeed("ConfigMap", c.configMapFeed(reservations))
	listener, err = listen(options.Listen, server.Handler(), c.available, c.certificates, log)
	if err != nil {
		return err
	}
	err = errors.Join(
		c.manager.Add(listener.server),
		c.addToEveryReplica(c.cache, c.config, c.certificates, reservations),
		c.addAudit(),
		c.addObjects(),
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
	// Without this, client-go would keep using a connection to a dead API server for 45 seconds.
	dial := restConfig.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	connections := connrotation.NewDialer(dial)
	restConfig.Dial = connections.DialContext
	var err error
	c.manager, err = manager.New(restConfig, manager.Options{
		Logger:                 log,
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
	if c.dynamic, err = dynamic.NewForConfig(restConfig); err != nil {
		return nil, err
	}
	client, err := cache.NewClient(restConfig)
	if err != nil {
		return nil, err
	}
	client.Unreadable = func(ref object.Ref, err error) {
		log.Error(err, "Could not read all of an object", "kind", ref.Kind, "namespace", ref.Namespace, "name", ref.Name)
	}
	c.cache = cache.NewCache(client)
	c.cache.Log, c.cache.CloseConnections = log.WithName("cache"), connections.CloseAll
	c.config = liveconfig.New(c.clientset.CoreV1().ConfigMaps(options.Namespace), c.dynamic, log.WithName("config"))
	if options.CertDir != "" {
		c.certificates, err = certs.Mounted(options.CertDir)
	} else {
		c.certificates = certs.SelfManaged(c.clientset, options.Namespace, log.WithName("certificates"))
	}
	return c, err
}

// available says why this replica can give no verdict, or returns nil.
func (c *components) available() error {
	if c.config.Current() == nil {
		return cache.ErrNotListed
	}
	return c.cache.Available()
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
