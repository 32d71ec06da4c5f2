package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// judgeBatch takes the requests in order. Each is judged with the entries and with those admitted before it.
func (r *round) judgeBatch(view *state.View, live bool) {
	if len(r.batch) == 0 {
		return
	}
	r.assume(view, r.ledger.Entries, r.TTL)
	room := maxBytes - slackBytes - sizeOf(r.ledger)
	for _, request := range r.batch {
		ruling := request.judge(view, live)
		entry := Entry{Write: request.write, Claims: Claims{Claims: ruling.Claims}, Nonce: newNonce()}
		if !ruling.Admit {
			request.wait = r.clock.waitFor(r.ledger.Entries, r.TTL)
			// Waiters leave half of the ledger to the entries.
			if ruling.WillRetry && r.ledger.addWaiter(entry, room-maxBytes/2) {
				r.mustWrite, room = true, maxBytes-slackBytes-sizeOf(r.ledger)
			}
			continue
		}
		switch size := sizeOf(&entry); {
		case size > maxEntryBytes:
			request.err = fmt.Errorf("%w: they take %d KiB, and the limit is %d KiB", ErrTooLarge, (size+1023)>>10, maxEntryBytes>>10)
		case r.yields(request, view, live):
		case size > room || len(r.ledger.Entries) >= maxEntries:
			request.wait, request.err = r.clock.waitFor(r.ledger.Entries, r.TTL), ErrFull
		default:
			r.ledger.add(entry)
			r.assume(view, []Entry{entry}, r.TTL)
			r.admitted, room, request.nonces = true, room-size, append(request.nonces, entry.Nonce)
		}
	}
}

// yields judges a request once more, as if those who waited for its VM's earlier attempt had been admitted.
func (r *round) yields(request *request, view *state.View, live bool) bool {
	waiters := r.ledger.waitersBehind(request.write.requester())
	// The entry that they wait for can be this very request's, from a write whose reply was lost.
	if len(waiters) == 0 || slices.ContainsFunc(r.ledger.Entries, func(entry Entry) bool { return slices.Contains(request.nonces, entry.Nonce) }) {
		return false
	}
	view = view.Clone()
	r.assume(view, waiters, r.waiterTTL())
	if request.judge(view, live).Admit {
		return false
	}
	request.wait = r.clock.waitFor(waiters, r.waiterTTL())
	request.wait.Yields = true
	return true
}

func (r *round) assume(view *state.View, entries []Entry, lifetime time.Duration) {
	for _, entry := range entries {
		view.AssumeFor(entry.Kind, entry.Name, entry.Claims.Claims, r.clock.left(entry.Nonce, lifetime))
	}
}
