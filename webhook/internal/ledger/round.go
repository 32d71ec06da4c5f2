package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const (
	// roundTimeout leaves time to list a large namespace. Requests leave by their own deadlines.
	roundTimeout = 30 * time.Second
	// maxExpiries bounds the live reads that one round makes requests wait for.
	maxExpiries = 16
)

// countedKinds say what a namespace has and uses. A round takes them from the cache only while they are watched.
var countedKinds = slices.Concat(guardedKinds, []object.Kind{object.KindQuota, object.KindPVC, object.KindPod})

var errInterrupted = errors.New("a watch was interrupted meanwhile")

// round is one attempt to read the ledger, judge a batch against it and write it back.
type round struct {
	*namespaceLedger
	namespace string
	batch     []*request
	// interruptions is the cache's count from before anything was read.
	interruptions uint64

	ledger              *Ledger
	stored              *corev1.ConfigMap
	admitted, mustWrite bool
}

// runRound leaves the outcome in each request. Those hold only if it returns nil.
func (n *namespaceLedger) runRound(ctx context.Context, namespace string, batch []*request) error {
	r := &round{namespaceLedger: n, namespace: namespace, batch: batch, interruptions: n.Cache.Interruptions(guardedKinds...)}
	if len(batch) == 0 && (!n.belongsTo(namespace) || !n.Cache.Watching(guardedKinds...)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	for _, request := range batch {
		request.wait, request.err = Wait{}, nil
	}
	err := r.run(ctx)
	if errors.As(err, new(*lossError)) {
		return r.startRecovery(ctx, err)
	}
	return err
}

func (r *round) run(ctx context.Context) (err error) {
	if r.ledger, r.stored, err = r.read(ctx); err != nil {
		return err
	}
	r.clock.track(r.ledger)
	if err := r.finishRecovery(ctx); err != nil {
		return err
	}
	if err := r.expire(ctx); err != nil {
		return err
	}
	store, live, err := r.stateAtFloor(ctx)
	if err != nil {
		return err
	}
	var retired bool
	store.Read(r.namespace, func(view *state.View) {
		retired = r.ledger.retire(view, r.namespace)
		r.judgeBatch(view, live)
	})
	// A refusal takes nothing, so it does not wait for a write that a sweep can make later.
	if r.admitted || r.mustWrite || retired && len(r.batch) == 0 {
		return r.commit(ctx)
	}
	if len(r.ledger.Entries)+len(r.ledger.Waiters) == 0 && !retired {
		r.markSwept(r.stored)
	}
	return nil
}

// expire drops the entries whose request has timed out by now, and covers whatever they did store by the floor.
func (r *round) expire(ctx context.Context) error {
	expired := map[string]bool{}
	for _, entry := range r.ledger.Entries {
		if len(expired) == maxExpiries || r.clock.age(entry.Nonce) <= r.TTL {
			continue
		}
		live, err := r.Cache.Client.Get(ctx, object.Ref{Kind: entry.Kind, Namespace: r.namespace, Name: entry.Name})
		if err != nil {
			return err
		}
		if live != nil {
			r.ledger.raiseFloor(entry.Kind, live.Metadata().Version())
		}
		r.OnEvent(Expired)
		expired[entry.Nonce] = true
	}
	waiters := len(r.ledger.Waiters)
	r.ledger.Entries = slices.DeleteFunc(r.ledger.Entries, func(entry Entry) bool { return expired[entry.Nonce] })
	r.ledger.Waiters = slices.DeleteFunc(r.ledger.Waiters, func(waiter Entry) bool { return r.clock.age(waiter.Nonce) > r.waiterTTL() })
	r.mustWrite = r.mustWrite || len(expired) > 0 || len(r.ledger.Waiters) < waiters
	return nil
}

// stateAtFloor returns the cache if that soon reaches the floor, and else a copy with the namespace listed anew.
// A sweep judges nothing, so it needs no floor.
func (r *round) stateAtFloor(ctx context.Context) (store *state.Store, live bool, err error) {
	usable := func(view *state.View) bool { return r.Cache.Watching(countedKinds...) && r.ledger.reachedBy(view) }
	if len(r.batch) == 0 || r.Cache.Await(ctx, r.namespace, usable) == nil {
		return r.Cache.Store, false, nil
	}
	r.OnEvent(Listed)
	kinds := slices.DeleteFunc(slices.Clone(countedKinds), func(kind object.Kind) bool {
		return !slices.Contains(guardedKinds, kind) && r.Cache.Watching(kind)
	})
	store = r.Cache.Fork(r.namespace)
	if err := r.Cache.Client.Load(ctx, store, r.namespace, kinds...); err != nil {
		return nil, false, err
	}
	store.Read(r.namespace, func(view *state.View) {
		if !r.ledger.reachedBy(view) {
			err = &lossError{errors.New("its floor lies in the future")}
		}
	})
	return store, true, err
}

// commit writes the ledger, and checks that what the round read is still of this cluster and this namespace.
func (r *round) commit(ctx context.Context) error {
	if r.interrupted() {
		r.markOutdated()
		return errInterrupted
	}
	var check errgroup.Group
	if r.admitted {
		// The two calls need no order: an entry in the ledger of a namespace that is gone does no harm.
		check.Go(func() error { return r.checkNamespace(ctx) })
	}
	err := r.write(ctx, r.namespace, r.ledger, r.stored)
	if checkErr := check.Wait(); checkErr != nil {
		return checkErr
	}
	if err == nil && r.interrupted() {
		return errInterrupted
	}
	return err
}

// interrupted reports whether etcd can have been restored since the round began.
func (r *round) interrupted() bool {
	return r.Cache.Interruptions(guardedKinds...) != r.interruptions || !r.Cache.InContact()
}

// checkNamespace asks the API server, because a request names its namespace but not the UID. A replica that has
// not yet seen the namespace deleted and created anew would otherwise use another ledger than the rest.
func (r *round) checkNamespace(ctx context.Context) error {
	live, err := r.Cache.Client.Get(ctx, object.Ref{Kind: object.KindNamespace, Name: r.namespace})
	if err == nil && (live == nil || live.Metadata().UID != r.uid) {
		return ErrNamespaceChanged
	}
	return err
}
