package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// maxExpiries bounds the live reads that one round makes requests wait for.
const maxExpiries = 16

// round reads the ledger, judges a batch against it and writes it back, once.
// The verdicts hold only if it returns nil.
func (b *book) round(ctx context.Context, namespace string, batch []*waiter) error {
	if len(batch) == 0 && !b.owns(namespace) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	page, stored, err := b.read(ctx)
	if errors.As(err, new(*lossError)) {
		return b.startRecovery(ctx, namespace, stored, err)
	} else if err != nil {
		return err
	}
	b.startClocks(page)
	recovered, err := b.finishRecovery(ctx, namespace, page)
	if err != nil {
		return err
	}

	expired, err := b.expire(ctx, namespace, page)
	if err != nil {
		return err
	}

	store, live := b.Cache.Store, false
	if len(batch) > 0 && b.Cache.Await(ctx, namespace, page.reachedBy) != nil {
		if store, err = b.list(ctx, namespace, page); errors.As(err, new(*lossError)) {
			return b.startRecovery(ctx, namespace, stored, err)
		} else if err != nil {
			return err
		}
		live = true
	}
	var retired, admitted bool
	store.Read(namespace, func(view *state.View) {
		retired = page.retire(view, namespace)
		admitted = judge(view, live, page, batch)
	})
	// A refusal needs no write: it takes nothing, and one that rests on a reservation is retried.
	if !admitted && !recovered && !expired && (!retired || len(batch) > 0) {
		if len(page.Entries) == 0 && !retired {
			b.markTidy(stored)
		}
		return nil
	}
	return b.write(ctx, namespace, page, stored)
}

// judge takes the batch in order; each write is judged with those admitted before it.
func judge(view *state.View, live bool, page *Page, batch []*waiter) (admitted bool) {
	if len(batch) == 0 {
		return false
	}
	for _, entry := range page.Entries {
		view.Assume(entry.Kind, entry.Name, entry.Claims)
	}
	for _, w := range batch {
		if claims, admit := w.judge(view, live); admit {
			admitted = true
			page.add(Entry{Write: w.write, Claims: claims, Nonce: nonce()})
			view.Assume(w.write.Kind, w.write.Name, claims)
		}
	}
	return admitted
}

// list is the slow way to a state that is at least as new as the floor.
func (b *book) list(ctx context.Context, namespace string, page *Page) (*state.Store, error) {
	b.OnEvent(Listed)
	store := b.Cache.Fork(namespace)
	if err := b.Cache.Client.Load(ctx, store, namespace, guardedKinds...); err != nil {
		return nil, err
	}
	var err error
	store.Read(namespace, func(view *state.View) {
		if !page.reachedBy(view) {
			err = &lossError{errors.New("its floor lies in the future")}
		}
	})
	return store, err
}

// startClocks notes when this replica first saw each nonce. That is never before
// the request began, so no clocks need to agree.
func (b *book) startClocks(page *Page) {
	present := make(map[string]bool, len(page.Entries)+1)
	present[page.Lost] = true
	for _, entry := range page.Entries {
		present[entry.Nonce] = true
	}
	maps.DeleteFunc(b.firstSeen, func(nonce string, _ time.Time) bool { return !present[nonce] })
	now := time.Now()
	for nonce := range present {
		if _, seen := b.firstSeen[nonce]; !seen {
			b.firstSeen[nonce] = now
		}
	}
}

func (b *book) overdue(nonce string) bool { return time.Since(b.firstSeen[nonce]) > b.TTL }

// expire drops the entries whose request has timed out by now, and covers whatever they did store by the floor.
func (b *book) expire(ctx context.Context, namespace string, page *Page) (bool, error) {
	expired := map[string]bool{}
	for _, entry := range page.Entries {
		if len(expired) == maxExpiries || !b.overdue(entry.Nonce) {
			continue
		}
		live, err := b.Cache.Client.Get(ctx, object.Ref{Kind: entry.Kind, Namespace: namespace, Name: entry.Name})
		if err != nil {
			return false, err
		}
		if live != nil {
			page.raiseFloor(entry.Kind, live.Metadata().Version())
		}
		b.OnEvent(Expired)
		expired[entry.Nonce] = true
	}
	page.Entries = slices.DeleteFunc(page.Entries, func(entry Entry) bool { return expired[entry.Nonce] })
	return len(expired) > 0, nil
}

func nonce() string { return rand.Text()[:12] }
