package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const (
	// roundTimeout leaves time to list a large namespace. Waiters leave by their own deadlines.
	roundTimeout = 30 * time.Second
	// maxFailures counts rounds in a row that failed for another reason than a lost race.
	maxFailures = 3
)

// book is one namespace's ledger as this replica knows it, and the requests that wait for it.
type book struct {
	*Options
	uid string

	mu        sync.Mutex
	namespace string
	queue     []*waiter
	working   bool
	// latest is the newest copy seen. It is only a guess at what is stored; the write's precondition checks it.
	latest *corev1.ConfigMap
	// mustRead says that latest is known to be outdated.
	mustRead bool
	// tidy is the copy that was last found to need no sweeping.
	tidy *corev1.ConfigMap

	// firstSeen, by nonce, belongs to the one goroutine that is working.
	firstSeen map[string]time.Time
}

// A waiter is refused unless a round says otherwise.
type waiter struct {
	ctx   context.Context
	write Write
	judge Judge
	done  chan error
}

// enqueue takes a nil waiter to ask for a sweep.
func (b *book) enqueue(ctx context.Context, w *waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w != nil {
		b.queue = append(b.queue, w)
	}
	if !b.working {
		b.working = true
		// A round serves many requests, so it must outlive the one that started it.
		go b.work(context.WithoutCancel(ctx))
	}
}

// work runs rounds until nobody waits. Whatever arrives during one round shares the next write.
func (b *book) work(ctx context.Context) {
	var batch []*waiter
	for failures := 0; ; {
		b.mu.Lock()
		batch = slices.DeleteFunc(append(batch, b.queue...), func(w *waiter) bool { return w.ctx.Err() != nil })
		b.queue = nil
		namespace := b.namespace
		b.mu.Unlock()

		err := b.round(ctx, namespace, batch)
		switch {
		case err == nil, errors.Is(err, ErrFull), errors.Is(err, ErrRecovering):
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			b.OnEvent(Conflict)
			if len(batch) > 0 {
				continue
			}
		default:
			b.OnEvent(Failed)
			b.Log.Error(err, "Ledger round failed", "namespace", namespace)
			// The write may have landed all the same. Its entries are the waiters' own, so trying again is harmless.
			if failures++; failures < maxFailures && len(batch) > 0 {
				time.Sleep(rand.N(50 * time.Millisecond))
				continue
			}
			err = fmt.Errorf("recording the claims: %w", err)
		}
		for _, w := range batch {
			w.done <- err
		}
		if batch, failures = nil, 0; b.rest() {
			return
		}
	}
}

func (b *book) rest() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.working = len(b.queue) > 0
	return !b.working
}

func (b *book) name(namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if namespace != "" && (b.namespace == "" || b.owns(namespace)) {
		b.namespace = namespace
	}
}

// owns reports whether the cache has a namespace of this name with the book's UID.
func (b *book) owns(namespace string) (owns bool) {
	b.Cache.Read(namespace, func(view *state.View) {
		uid, _, _ := view.Namespace()
		owns = uid == b.uid
	})
	return owns
}

func (b *book) remember(configMap *corev1.ConfigMap) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil || object.ParseVersion(configMap.ResourceVersion) > object.ParseVersion(b.latest.ResourceVersion) {
		b.latest = configMap
	}
}

func (b *book) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mustRead = true
}

func (b *book) needsSweep() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest != b.tidy || b.mustRead
}

// orphaned reports whether the ledger was deleted along with its namespace.
func (b *book) orphaned() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mustRead && !b.working && !b.owns(b.namespace)
}
