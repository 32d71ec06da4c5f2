package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// crdPoll is how often a kind whose CRD is missing is looked for.
	crdPoll    = 5 * time.Second
	firstRetry = 100 * time.Millisecond
	lastRetry  = 1500 * time.Millisecond
	// maxSilence ends a watch that has stalled. An API server sends a quiet one a bookmark every minute.
	maxSilence = 5 * time.Minute
)

// A Feed lists some objects, opens a watch from that list, and applies events until the watch ends.
// It calls watching when the watch is open, and again for each event and bookmark.
//
// It must not resume a watch, as client-go's Reflector does. After an etcd restore the same resourceVersions name
// other writes. An API server accepts the resumed watch all the same, and never reports what was undone.
type Feed func(ctx context.Context, watching func()) error

// feed is a Feed and its progress.
type feed struct {
	name string
	run  Feed
	// listed says that it has been read since contact with the API server was last made.
	listed   atomic.Bool
	watching atomic.Bool
	// ends counts the runs that are over.
	ends atomic.Uint64
}

// repeat runs the feed again and again until the context ends.
func (f *feed) repeat(ctx context.Context, log logr.Logger) {
	defer f.listed.Store(false)
	lastWatched := time.Now()
	for delay := firstRetry; ctx.Err() == nil; delay = min(2*delay, lastRetry) {
		started := time.Now()
		err := f.runUntilSilent(ctx)
		if f.watching.Swap(false) {
			if lastWatched = time.Now(); lastWatched.Sub(started) > lastRetry {
				delay = firstRetry
			}
		} else if time.Since(lastWatched) > contactTimeout && !errors.Is(err, ErrNotServed) {
			// What cannot be listed again grows stale, so the replica turns unready.
			f.listed.Store(false)
		}
		f.ends.Add(1)
		switch {
		case errors.Is(err, ErrNotServed):
			f.listed.Store(true)
			sleep(ctx, crdPoll)
			lastWatched = time.Now()
		case ctx.Err() == nil:
			log.Info("Not watching; listing again", "objects", f.name, "reason", err)
			sleep(ctx, wait.Jitter(delay, 1))
		}
	}
}

func (f *feed) runUntilSilent(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()
	return f.run(ctx, func() {
		silence.Reset(maxSilence)
		f.watching.Store(true)
		f.listed.Store(true)
	})
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
