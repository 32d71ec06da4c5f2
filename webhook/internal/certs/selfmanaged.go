package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	serviceName  = "harvester-guardrails"
	fieldManager = "harvester-guardrails"

	// resyncInterval bounds how long a clock jump or a stalled watch goes unnoticed.
	resyncInterval   = 10 * time.Second
	reconcileTimeout = 30 * time.Second
	firstRetry       = 50 * time.Millisecond
	// pause limits the write rate when something keeps undoing our changes.
	pause = 50 * time.Millisecond
)

// serving is the certificate in use and the CA that signed it.
type serving struct {
	pair   *tls.Certificate
	signer *x509.Certificate
}

type selfManaged struct {
	client    kubernetes.Interface
	namespace string
	log       logr.Logger

	// Validity follows the wall clock, which can jump. Waits follow uptime, which cannot.
	now    func() time.Time
	uptime func() time.Duration
	resync time.Duration

	serving atomic.Pointer[serving]
	lastErr atomic.Pointer[error]

	// Only reconcile touches these: the bundle last known to be in every
	// configuration, and the uptime at which it first was.
	published   []byte
	publishedAt time.Duration
}

// SelfManaged keeps a CA in a Secret in namespace, shared by all replicas
// without a leader, and keeps the webhook configurations trusting it.
func SelfManaged(client kubernetes.Interface, namespace string, log logr.Logger) Source {
	return newSelfManaged(client, namespace, log)
}

func newSelfManaged(client kubernetes.Interface, namespace string, log logr.Logger) *selfManaged {
	started := time.Now()
	return &selfManaged{
		client: client, namespace: namespace, log: log,
		now:    time.Now,
		resync: resyncInterval,
		uptime: func() time.Duration { return time.Since(started) },
	}
}

// host is the name that an API server verifies.
func (s *selfManaged) host() string { return serviceName + "." + s.namespace + ".svc" }

func (s *selfManaged) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := s.serving.Load(); current != nil {
		return current.pair, nil
	}
	if err := s.lastErr.Load(); err != nil && *err != nil {
		return nil, fmt.Errorf("no serving certificate yet: %w", *err)
	}
	return nil, errors.New("no serving certificate yet: waiting for API servers to trust the CA")
}

func (s *selfManaged) Ready() error {
	pair, err := s.GetCertificate(nil)
	if err != nil {
		return err
	}
	return checkValidity(pair.Leaf, s.now())
}

func (s *selfManaged) NotAfter() time.Time {
	if current := s.serving.Load(); current != nil {
		return current.pair.Leaf.NotAfter
	}
	return time.Time{}
}

func (s *selfManaged) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	admission := s.client.AdmissionregistrationV1()
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, informer := range []cache.Controller{
		notifier(s.client.CoreV1().Secrets(s.namespace), &corev1.Secret{}, secretName, changed),
		notifier(admission.ValidatingWebhookConfigurations(), &admissionregistrationv1.ValidatingWebhookConfiguration{}, validatingName, changed),
		notifier(admission.MutatingWebhookConfigurations(), &admissionregistrationv1.MutatingWebhookConfiguration{}, mutatingName, changed),
	} {
		watches.Go(func() { informer.RunWithContext(logr.NewContext(ctx, s.log)) })
	}

	retry := firstRetry
	for {
		attempt, cancel := context.WithTimeout(ctx, reconcileTimeout)
		err := s.reconcile(attempt)
		cancel()
		s.lastErr.Store(&err)

		wait := s.resync
		if err == nil {
			retry = firstRetry
		} else {
			wait, retry = retry, min(2*retry, resyncInterval)
			if !lostRace(err) && ctx.Err() == nil {
				s.log.Error(err, "Cannot maintain the webhook certificate", "retryIn", wait)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			time.Sleep(pause)
		case <-time.After(wait):
		}
	}
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// listThenWatch turns streaming lists off: they gain nothing for one object.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// notifier signals every change to one object. Its cache is never read: a
// decision made on a stale copy could withdraw a CA that is in use.
func notifier[List runtime.Object](client listWatcher[List], kind runtime.Object, name string, changed chan<- struct{}) cache.Controller {
	// RBAC grants list and watch by name only.
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: kind,
		ListerWatcher: listThenWatch{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector
				return client.Watch(ctx, options)
			},
		}},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    notify,
			UpdateFunc: func(_, updated any) { notify(updated) },
			DeleteFunc: notify,
		},
	})
	return informer
}
