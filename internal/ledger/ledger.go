// Package ledger makes the admissions of one namespace take turns, across all
// replicas, by compare-and-swap on a ConfigMap. docs/ledger.md argues why that is safe.
package ledger

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/cluster"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const (
	// NamePrefix, followed by a namespace's UID, names its ledger.
	NamePrefix = "ledger-"
	// Label is on every ledger. Its value is the namespace's name.
	Label = "guardrails.harvesterhci.io/ledger"

	sweepInterval = time.Second
)

// Reasons for a request to be tried again later.
var (
	ErrFull       = errors.New("too many writes are in flight in this namespace")
	ErrRecovering = errors.New("this namespace's record of writes in flight was lost and is being rebuilt")
)

// Event is something that an operator may want to count.
type Event string

// The events.
const (
	Committed Event = "committed"
	Conflict  Event = "conflict"
	// Listed means that the cache was below the floor, and the API server was asked instead.
	Listed Event = "listed"
	// Expired means that an admitted write was never seen to land.
	Expired Event = "expired"
	Lost    Event = "lost"
	Failed  Event = "failed"
)

// Events lists every Event.
func Events() []Event { return []Event{Committed, Conflict, Listed, Expired, Lost, Failed} }

// Options are a Ledger's dependencies. All are required.
type Options struct {
	ConfigMaps corev1client.ConfigMapInterface
	Cache      *cluster.Cache
	// TTL must be at least the API server's request timeout.
	TTL     time.Duration
	Log     logr.Logger
	OnEvent func(Event)
}

// Ledger is one replica's access to the ledgers of all namespaces.
type Ledger struct {
	Options
	mu    sync.Mutex
	books map[string]*book
}

// New returns a Ledger, which must be started and be told of changes to its ConfigMaps.
func New(options Options) *Ledger { return &Ledger{Options: options, books: map[string]*book{}} }

// Judge decides on a write, given the stored state and every reservation. live says that
// the machines in the view come from the API server rather than the cache. It may be called
// several times, from another goroutine; the last call counts.
type Judge func(view *state.View, live bool) (claims state.Claims, admit bool)

// Reserve returns nil once the last call of judge has refused the write, or has
// admitted it and its claims are durably recorded. After an error the write must
// be refused, and judge may still be running.
func (l *Ledger) Reserve(ctx context.Context, namespace, namespaceUID string, write Write, judge Judge) error {
	w := &waiter{ctx: ctx, write: write, judge: judge, done: make(chan error, 1)}
	l.book(namespaceUID, namespace).enqueue(ctx, w)
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Observe takes a ConfigMap from a watch. That saves a read before most writes,
// and is how a replica knows that a missing ledger once existed.
func (l *Ledger) Observe(configMap *corev1.ConfigMap, deleted bool) {
	uid, isLedger := strings.CutPrefix(configMap.Name, NamePrefix)
	if !isLedger {
		return
	}
	b := l.book(uid, configMap.Labels[Label])
	b.remember(configMap)
	if deleted {
		b.forget()
		b.enqueue(context.Background(), nil)
	}
}

// Start retires entries and heals ledgers in namespaces that see no requests, until the context ends.
func (l *Ledger) Start(ctx context.Context) error {
	wait.JitterUntilWithContext(ctx, l.sweep, sweepInterval, 0.5, true)
	return nil
}

func (l *Ledger) sweep(ctx context.Context) {
	if !l.Cache.Synced() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, b := range l.books {
		if b.orphaned() {
			delete(l.books, uid)
		} else if b.needsSweep() {
			b.enqueue(ctx, nil)
		}
	}
}

func (l *Ledger) book(uid, namespace string) *book {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.books[uid]
	if b == nil {
		b = &book{Options: &l.Options, uid: uid, firstSeen: map[string]time.Time{}}
		l.books[uid] = b
	}
	b.name(namespace)
	return b
}
