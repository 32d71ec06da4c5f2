// Package liveconfig keeps the configuration in force as its ConfigMap and the API objects that add to it change.
package liveconfig

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const (
	// Name is the ConfigMap that the chart writes.
	Name = "harvester-guardrails"
	// Key holds its document.
	Key = "config.yaml"
	// lastGoodName lets a replica that starts under a bad document agree with those that were running.
	lastGoodName = Name + "-last-good"

	retryInterval = time.Second
)

// fallback applies when there has never been a good document. Denying by default
// could be stricter than was meant, and giving no verdicts would stop all new VMs.
const fallback = "maxMode: warn"

// Source is the configuration in force.
type Source struct {
	configMaps corev1client.ConfigMapInterface
	client     dynamic.Interface
	log        logr.Logger

	changed, objectsChanged chan struct{}
	// document is the ConfigMap's configuration, and current has the objects too.
	document, current atomic.Pointer[config.Config]
	rejected          atomic.Bool

	mu sync.Mutex
	// objects has each kind that has been listed, by name.
	objects map[string]map[string]*Stored

	// building orders rebuilds, and guards ignored, the invalid objects that have been logged.
	building sync.Mutex
	ignored  map[*config.Object]bool
}

// New returns a Source that has no configuration until it and its feeds are started.
func New(configMaps corev1client.ConfigMapInterface, client dynamic.Interface, log logr.Logger) *Source {
	return &Source{
		configMaps: configMaps, client: client, log: log, objects: map[string]map[string]*Stored{},
		changed: make(chan struct{}, 1), objectsChanged: make(chan struct{}, 1),
	}
}

// Current returns nil until the document and every kind of object have been read.
func (s *Source) Current() *config.Config { return s.current.Load() }

// Rejected reports whether the stored document is missing or invalid, so that an earlier one is in force.
func (s *Source) Rejected() bool { return s.rejected.Load() }

// Observe takes a ConfigMap that a watch saw change or go.
func (s *Source) Observe(configMap *corev1.ConfigMap) {
	if configMap.Name == Name {
		s.Reload()
	}
}

// Reload has the configuration read again soon.
func (s *Source) Reload() { signal(s.changed) }

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Start loads the configuration, and again at each change, until the context ends.
func (s *Source) Start(ctx context.Context) error {
	go s.followObjects(ctx)
	for {
		var retry <-chan time.Time
		if err := s.load(ctx); err != nil && ctx.Err() == nil {
			s.log.Error(err, "Could not read or save the configuration; trying again")
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
		case <-retry:
		}
	}
}

// invalidError is a fault of a document, as opposed to a failure to read it.
type invalidError struct{ error }

func (s *Source) load(ctx context.Context) error {
	loaded, text, err := s.read(ctx, Name)
	if err == nil {
		s.document.Store(loaded)
		s.rebuild()
		s.rejected.Store(false)
		s.log.Info("Configuration loaded")
		return s.saveLastGood(ctx, text)
	}
	if !errors.As(err, new(invalidError)) {
		return err
	}
	s.rejected.Store(true)
	s.log.Error(err, "Configuration rejected; the last good one stays in force")
	if s.document.Load() != nil {
		return nil
	}
	if loaded, _, err = s.read(ctx, lastGoodName); errors.As(err, new(invalidError)) {
		s.log.Error(err, "There is no earlier configuration; every rule only warns until this one is corrected")
		loaded, err = config.Parse([]byte(fallback))
	}
	s.document.Store(loaded)
	s.rebuild()
	return err
}

func (s *Source) read(ctx context.Context, name string) (*config.Config, string, error) {
	configMap, err := s.configMaps.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, "", invalidError{err}
	} else if err != nil {
		return nil, "", err
	}
	text, ok := configMap.Data[Key]
	if !ok {
		return nil, "", invalidError{fmt.Errorf("ConfigMap %s has no key %s", name, Key)}
	}
	loaded, err := config.Parse([]byte(text))
	if err != nil {
		return nil, "", invalidError{err}
	}
	return loaded, text, nil
}

// saveLastGood makes the chart's ConfigMap the owner, so that the copy goes when the add-on does.
func (s *Source) saveLastGood(ctx context.Context, text string) error {
	saved, getErr := s.configMaps.Get(ctx, lastGoodName, metav1.GetOptions{})
	if getErr != nil && !apierrors.IsNotFound(getErr) {
		return getErr
	}
	// Read after the copy, so that a slow replica cannot put an older document over a newer one.
	source, err := s.configMaps.Get(ctx, Name, metav1.GetOptions{})
	if err != nil || source.Data[Key] != text {
		return err
	}
	next := &corev1.ConfigMap{Data: map[string]string{Key: text}, ObjectMeta: metav1.ObjectMeta{
		Name:            lastGoodName,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: Name, UID: source.UID}},
	}}
	if getErr != nil {
		_, err = s.configMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ResourceVersion = saved.ResourceVersion
		_, err = s.configMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// Another replica saved first. Look again, without calling it an error.
		s.Reload()
		return nil
	}
	return err
}
