// Package status tells the cluster what is in force: in the status of each tenant, exception and own rule, and in a
// GuardrailProfile for each namespace. No verdict depends on what it writes.
package status

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
)

const (
	interval = time.Second
	// retry follows a failed write, and refresh notices a class or network that has come or gone.
	retry, refresh = 5 * time.Second, 30 * time.Second
	// turn keeps the statuses of thousands of new objects from holding up a later change of the profiles.
	turn = 10 * time.Second
	// resync puts right what somebody else has overwritten.
	resync = 5 * time.Minute
)

// Controller runs on every replica, without an election. Between resyncs a replica writes only when its own answer
// has changed, so two that disagree, as during an upgrade, do not fight. The exported fields are required.
type Controller struct {
	Client dynamic.Interface
	Source *liveconfig.Source
	Cache  *cache.Cache
	// Available returns nil while Source and Cache are current.
	Available func() error
	// ScopesWebhooks says that the server may change which requests it is sent.
	ScopesWebhooks bool
	Log            logr.Logger

	// profiles has a digest of each namespace's profile, by the namespace's UID. It is nil until they have been listed.
	profiles map[string]digest
	// statuses has a digest of the status last written for each object, by its UID.
	statuses map[string]digest
	// unfinished says that the last pass left statuses for the next.
	unfinished bool
}

// snapshot is what one pass is about.
type snapshot struct {
	config     *config.Config
	namespaces map[string]map[string]string
	uids       map[string]string
}

// Start keeps statuses and profiles up to date until the context ends.
func (c *Controller) Start(ctx context.Context) error {
	var last snapshot
	var nextPass, nextResync time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.Available() != nil {
			// etcd may be restored meanwhile.
			nextPass, nextResync = time.Time{}, time.Time{}
			return
		}
		s, now := c.snapshot(), time.Now()
		if !c.unfinished && now.Before(nextPass) && s.config == last.config && maps.Equal(s.uids, last.uids) && reflect.DeepEqual(s.namespaces, last.namespaces) {
			return
		}
		if now.After(nextResync) {
			c.profiles, c.statuses, nextResync = nil, nil, now.Add(resync)
		}
		last, nextPass, c.unfinished = s, nextExpiry(s.config, now, now.Add(refresh)), false
		if err := c.pass(ctx, s, now); err != nil && ctx.Err() == nil {
			c.Log.Error(err, "Could not write every status and profile; trying again")
			nextPass = time.Now().Add(retry)
		}
	}, interval)
	return nil
}

func (c *Controller) snapshot() snapshot {
	s := snapshot{config: c.Source.Current(), namespaces: c.Cache.Namespaces(), uids: map[string]string{}}
	for name := range s.namespaces {
		c.Cache.Read(name, func(view *state.View) { s.uids[name], _, _ = view.Namespace() })
	}
	return s
}

func nextExpiry(cfg *config.Config, now, latest time.Time) time.Time {
	for _, e := range cfg.Exceptions() {
		if e.Expires.After(now) && e.Expires.Before(latest) {
			latest = e.Expires
		}
	}
	return latest
}

func (c *Controller) pass(ctx context.Context, s snapshot, now time.Time) error {
	// inForce has the namespaces of each object, by its kind and name.
	inForce := map[string][]string{}
	first := c.listProfiles(ctx, s)
	for _, namespace := range slices.Sorted(maps.Keys(s.namespaces)) {
		effective := s.config.Effective(namespace, s.namespaces, now)
		sources := []string{config.KindTenant + " " + effective.Tenant}
		for _, rule := range effective.Rules {
			if rule.Definition != nil {
				sources = append(sources, config.KindRule+" "+rule.ID)
			}
		}
		for _, exception := range effective.Exceptions {
			sources = append(sources, exception.Source)
		}
		for _, source := range sources {
			inForce[source] = append(inForce[source], namespace)
		}
		if c.profiles != nil {
			keepFirst(&first, c.writeProfile(ctx, namespace, s.uids[namespace], effective))
		}
	}
	return errors.Join(first, c.writeStatuses(ctx, s, inForce, now))
}

// keepFirst lets a pass go on after an error, so that one object which refuses a write holds up no other.
func keepFirst(first *error, err error) {
	if *first == nil {
		*first = err
	}
}
