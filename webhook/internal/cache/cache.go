package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const (
	// memory is how long deletions are remembered. A watch that lags further is past the guarantee.
	memory         = 2 * time.Minute
	expiryInterval = 5 * time.Second
	// patience is how long a request waits for a watch that is known to be behind.
	patience = time.Second
)

var (
	// ErrBehind means that a watch did not catch up in time.
	ErrBehind = errors.New("the cache is behind the API server")
	// ErrNotListed means that some kind has not been listed since contact with the API server was made.
	ErrNotListed = errors.New("the guardrails are still reading the cluster's state")
)

// Cache is a store that follows the cluster. Set its fields before it is started.
type Cache struct {
	*state.Store
	Client *Client
	Log    logr.Logger
	// CloseConnections is called while the API server is silent, so that the next try can reach another.
	CloseConnections func()

	feeds       []*feed
	kinds       map[object.Kind]*feed
	lastContact atomic.Pointer[time.Time]
	synced      atomic.Bool
}

// NewCache returns a cache that is empty until it is started.
func NewCache(client *Client) *Cache {
	c := &Cache{Store: state.New(), Client: client, CloseConnections: func() {}, kinds: map[object.Kind]*feed{}}
	for _, t := range object.Types() {
		c.AddFeed(string(t.Kind), func(ctx context.Context, watching func()) error {
			return client.follow(ctx, c.Store, t.Kind, watching)
		})
		c.kinds[t.Kind] = c.feeds[len(c.feeds)-1]
	}
	return c
}

// AddFeed has the cache run a feed beside its own, and wait for it too. Call it before Start.
func (c *Cache) AddFeed(name string, run Feed) {
	c.feeds = append(c.feeds, &feed{name: name, run: run})
}

// Start follows the cluster until the context ends.
func (c *Cache) Start(ctx context.Context) error {
	go wait.UntilWithContext(ctx, func(context.Context) { c.Expire(time.Now(), memory) }, expiryInterval)
	c.keepContact(ctx)
	return nil
}

// Available returns nil if the cache is in contact with the API server and has listed everything since.
func (c *Cache) Available() error {
	if c.lastContact.Load() != nil && !c.InContact() {
		return ErrNoContact
	}
	if slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.listed.Load() }) {
		return ErrNotListed
	}
	return nil
}

// Watching reports whether each kind has an open watch. Only then can the cache's version of a kind be compared
// with one from the API server.
func (c *Cache) Watching(kinds ...object.Kind) bool {
	return c.InContact() && !slices.ContainsFunc(kinds, func(kind object.Kind) bool { return !c.kinds[kind].watching.Load() })
}

// Interruptions returns a number that grows whenever a watch of one of the kinds ends or fails to start.
func (c *Cache) Interruptions(kinds ...object.Kind) (total uint64) {
	for _, kind := range kinds {
		total += c.kinds[kind].ends.Load()
	}
	return total
}

// Synced reports whether every kind has been listed at least once, or found not to be served.
func (c *Cache) Synced() bool {
	if !c.synced.Load() {
		c.Read("", func(view *state.View) {
			for _, t := range object.Types() {
				if !view.Knows(t.Kind) {
					return
				}
			}
			c.synced.Store(true)
		})
	}
	return c.synced.Load()
}

// Await returns ErrBehind unless the cache soon satisfies a condition.
func (c *Cache) Await(ctx context.Context, namespace string, reached func(*state.View) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, patience, true, func(context.Context) (done bool, _ error) {
		c.Read(namespace, func(view *state.View) { done = reached(view) })
		return done, nil
	})
	if err != nil {
		return ErrBehind
	}
	return nil
}

// Confirm returns once the cache shows each object as it was at the call, or later.
func (c *Cache) Confirm(ctx context.Context, refs ...object.Ref) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, ref := range refs {
		group.Go(func() error { return c.confirm(ctx, ref) })
	}
	return group.Wait()
}

func (c *Cache) confirm(ctx context.Context, ref object.Ref) error {
	var before uint64
	c.Read("", func(view *state.View) { _, before, _ = view.Find(ref) })
	live, err := c.Client.Get(ctx, ref)
	if err != nil {
		return err
	}
	err = c.Await(ctx, "", func(view *state.View) bool {
		if live != nil {
			return c.Watching(ref.Kind) && view.Version(ref.Kind) >= live.Metadata().Version()
		}
		// What the cache has now may have been created since the read.
		_, version, found := view.Find(ref)
		return !found || version != before
	})
	if err != nil {
		return fmt.Errorf("%s %q: %w", ref.Kind, ref.Name, err)
	}
	return nil
}
