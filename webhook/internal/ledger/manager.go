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

	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
)

const (
	// NamePrefix and a namespace's UID make the name of its ledger.
	NamePrefix = "ledger-"
	// Label is on every ledger. Its value is the namespace's name.
	Label = "guardrails.harvesterhci.io/ledger"

	sweepInterval = time.Second
)

// Reasons for a request to be tried again later.
var (
	ErrFull             = errors.New("too many writes are in flight in this namespace")
	ErrRecovering       = errors.New("this namespace's record of writes in flight was lost and is being rebuilt")
	ErrNamespaceChanged = errors.New("its namespace was deleted or created anew, and the cache is behind")
)

// ErrTooLarge is for a request that would not fit an empty ledger, so that trying again cannot help.
var ErrTooLarge = errors.New("the volumes and claim templates are too large to be reserved")

// Event is something that an operator may want to count.
type Event string

// The events.
const (
	Committed Event = "committed"
	Conflict  Event = "conflict"
	// Listed means that the cache could not be used, and the API server was asked instead.
	Listed Event = "listed"
	// Expired means that an admitted write was never seen to land.
	Expired Event = "expired"
	Lost    Event = "lost"
	Failed  Event = "failed"
)

// Events lists every Event.
func Events() []Event { return []Event{Committed, Conflict, Listed, Expired, Lost, Failed} }

// Options are a Manager's dependencies. All are required.
type Options struct {
	ConfigMaps corev1client.ConfigMapInterface
	Cache      *cache.Cache
	// TTL must be at least the API server's request timeout.
	TTL     time.Duration
	Log     logr.Logger
	OnEvent func(Event)
}

// waiterTTL lets a waiter outlast the entries that it waits for, with time to come back afterwards.
func (o *Options) waiterTTL() time.Duration { return o.TTL * 3 / 2 }

// Manager is one replica's access to the ledgers of all namespaces.
type Manager struct {
	Options
	mu sync.Mutex
	// ledgers is keyed by the namespace's UID.
	ledgers map[string]*namespaceLedger
}

// New returns a Manager, which must be started and be told of changes to its ConfigMaps.
func New(options Options) *Manager {
	return &Manager{Options: options, ledgers: map[string]*namespaceLedger{}}
}

// Judge decides on a write, given the stored state and every reservation. live says that
// the machines in the view come from the API server rather than the cache. It may be called
// several times, from another goroutine; the last call counts.
type Judge func(view *state.View, live bool) Ruling

// Ruling is a Judge's answer.
type Ruling struct {
	Claims state.Claims
	Admit  bool
	// WillRetry says that only reservations are in the way, and that the client is about to be told to try again.
	WillRetry bool
}

// Reserve returns no error once the last call of judge has refused the write, or has
// admitted it and its claims are durably recorded. After an error the write must
// be refused, and judge may still be running.
func (m *Manager) Reserve(ctx context.Context, namespace, namespaceUID string, write Write, judge Judge) (Wait, error) {
	r := &request{ctx: ctx, write: write, judge: judge, done: make(chan struct{})}
	m.ledgerOf(namespaceUID, namespace).enqueue(ctx, r)
	select {
	case <-r.done:
		return r.wait, r.err
	case <-ctx.Done():
		return Wait{}, ctx.Err()
	}
}

// Observe takes a ConfigMap from a watch. That saves a read before most writes,
// and is how a replica knows that a missing ledger once existed.
func (m *Manager) Observe(configMap *corev1.ConfigMap, deleted bool) {
	uid, isLedger := strings.CutPrefix(configMap.Name, NamePrefix)
	if !isLedger {
		return
	}
	n := m.ledgerOf(uid, configMap.Labels[Label])
	n.remember(configMap, nil)
	if deleted {
		n.markOutdated()
		n.enqueue(context.Background(), nil)
	}
}

// Replace takes a list of all ConfigMaps in place of the remembered copies, even of those with a
// higher resourceVersion: an etcd restore may have undone them.
func (m *Manager) Replace(configMaps []corev1.ConfigMap) {
	listed := map[*namespaceLedger]bool{}
	for _, configMap := range configMaps {
		if uid, isLedger := strings.CutPrefix(configMap.Name, NamePrefix); isLedger {
			n := m.ledgerOf(uid, configMap.Labels[Label])
			n.replace(&configMap)
			listed[n] = true
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.ledgers {
		if !listed[n] {
			n.markOutdated()
		}
	}
}

// Start retires entries and heals ledgers in namespaces that see no requests, until the context ends.
func (m *Manager) Start(ctx context.Context) error {
	wait.JitterUntilWithContext(ctx, m.sweep, sweepInterval, 0.5, true)
	return nil
}

func (m *Manager) sweep(ctx context.Context) {
	if m.Cache.Available() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for uid, n := range m.ledgers {
		if n.orphaned() {
			delete(m.ledgers, uid)
		} else if n.needsSweep() {
			n.enqueue(ctx, nil)
		}
	}
}

func (m *Manager) ledgerOf(uid, namespace string) *namespaceLedger {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.ledgers[uid]
	if n == nil {
		n = &namespaceLedger{Options: &m.Options, uid: uid, clock: clock{}}
		m.ledgers[uid] = n
	}
	n.setName(namespace)
	return n
}
