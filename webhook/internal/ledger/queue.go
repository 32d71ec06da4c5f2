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

	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// maxFailures counts rounds in a row that failed for another reason than a lost race.
const maxFailures = 3

// namespaceLedger is one namespace's ledger as this replica knows it, and the requests that are queued for it.
type namespaceLedger struct {
	*Options
	uid string

	mu        sync.Mutex
	namespace string
	queue     []*request
	working   bool
	// latest is the newest copy seen. It is only a guess at what is stored; the write's precondition checks it.
	latest *corev1.ConfigMap
	// outdated says that latest is known not to be what is stored.
	outdated bool
	// swept is the copy that was last found to have nothing left to retire or expire.
	swept *corev1.ConfigMap

	// clock belongs to the one goroutine that is working.
	clock clock
}

// request is one call of Reserve. Its caller may read wait and err once done is closed.
type request struct {
	ctx   context.Context
	write Write
	judge Judge
	// nonces are those of the entries that earlier rounds tried to write for it.
	nonces []string

	wait Wait
	err  error
	done chan struct{}
}

// enqueue takes a nil request to ask for a sweep.
func (n *namespaceLedger) enqueue(ctx context.Context, r *request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r != nil {
		n.queue = append(n.queue, r)
	}
	if !n.working {
		n.working = true
		// A round serves many requests, so it must outlive the one that started it.
		go n.work(context.WithoutCancel(ctx))
	}
}

// work runs rounds until the queue is empty. Whatever arrives during one round shares the next write.
func (n *namespaceLedger) work(ctx context.Context) {
	var batch []*request
	for failures := 0; ; {
		n.mu.Lock()
		batch = slices.DeleteFunc(append(batch, n.queue...), func(r *request) bool { return r.ctx.Err() != nil })
		n.queue = nil
		namespace := n.namespace
		n.mu.Unlock()

		err := n.runRound(ctx, namespace, batch)
		switch {
		case err == nil, errors.Is(err, ErrFull), errors.Is(err, ErrRecovering), errors.Is(err, ErrNamespaceChanged):
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			n.OnEvent(Conflict)
			if len(batch) > 0 {
				continue
			}
		default:
			n.OnEvent(Failed)
			n.Log.Error(err, "Ledger round failed", "namespace", namespace)
			// The write may have landed all the same. Its entries are the batch's own, so trying again is harmless.
			if failures++; failures < maxFailures && len(batch) > 0 {
				time.Sleep(rand.N(50 * time.Millisecond))
				continue
			}
			err = fmt.Errorf("recording the reservation: %w", err)
		}
		for _, r := range batch {
			if err != nil {
				r.err = err
			}
			close(r.done)
		}
		if batch, failures = nil, 0; n.stopIfIdle() {
			return
		}
	}
}

func (n *namespaceLedger) stopIfIdle() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.working = len(n.queue) > 0
	return !n.working
}

func (n *namespaceLedger) setName(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if namespace != "" && namespace != n.namespace && (n.namespace == "" || n.belongsTo(namespace)) {
		n.namespace = namespace
	}
}

// belongsTo reports whether the cache has a namespace of this name with the ledger's UID.
func (n *namespaceLedger) belongsTo(namespace string) (belongs bool) {
	n.Cache.Read(namespace, func(view *state.View) {
		uid, _, _ := view.Namespace()
		belongs = uid == n.uid
	})
	return belongs
}

func (n *namespaceLedger) needsSweep() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.latest != n.swept || n.outdated
}

// orphaned reports whether the ledger was deleted along with its namespace.
func (n *namespaceLedger) orphaned() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.outdated && !n.working && !n.belongsTo(n.namespace)
}
