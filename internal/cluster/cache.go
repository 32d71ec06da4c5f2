package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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

// ErrBehind means that a watch did not catch up in time.
var ErrBehind = errors.New("the cache is behind the API server")

// Cache is a store that follows the cluster.
type Cache struct {
	*state.Store
	Client *Client
	synced atomic.Bool
}

// NewCache returns a cache that is empty until it is started.
func NewCache(client *Client) *Cache { return &Cache{Store: state.New(), Client: client} }

// Start follows the cluster until the context ends.
func (c *Cache) Start(ctx context.Context) error {
	var feeds sync.WaitGroup
	for _, t := range object.Types() {
		feeds.Go(func() { feed{t.Kind, c.Client, c.Store}.run(ctx) })
	}
	wait.UntilWithContext(ctx, func(context.Context) { c.Expire(time.Now(), memory) }, expiryInterval)
	feeds.Wait()
	return nil
}

// Synced reports whether every kind has been listed, or found not to be served.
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
			return view.Version(ref.Kind) >= live.Metadata().Version()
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
