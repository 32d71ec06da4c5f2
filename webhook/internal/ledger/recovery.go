package ledger

import (
	"context"
	"errors"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
)

// lossError says why a ledger cannot be trusted.
type lossError struct{ error }

// startRecovery replaces a lost ledger by one that admits nothing, because the
// lost entries stood for writes that may still land.
func (r *round) startRecovery(ctx context.Context, why error) error {
	// A ledger that went with its namespace is not lost.
	if err := r.checkNamespace(ctx); err != nil {
		return err
	}
	r.ledger = &Ledger{Lost: newNonce()}
	if err := r.write(ctx, r.namespace, r.ledger, r.stored); err != nil {
		return err
	}
	r.OnEvent(Lost)
	r.Log.Error(why, "Ledger lost; requests that create or grow a VM are refused until writes in flight have landed",
		"namespace", r.namespace, "wait", r.TTL.String())
	return r.refuseWhileRecovering()
}

func (r *round) refuseWhileRecovering() error {
	for _, request := range r.batch {
		request.wait = Wait{Age: r.clock.age(r.ledger.Lost), Lifetime: r.TTL}
	}
	return ErrRecovering
}

// finishRecovery reopens the ledger once those writes are over, with a floor that covers all of them.
func (r *round) finishRecovery(ctx context.Context) error {
	if r.ledger.Lost == "" {
		return nil
	}
	if r.clock.age(r.ledger.Lost) <= r.TTL {
		// Another replica may reopen it first, and the watch may be slow to say so.
		r.markOutdated()
		return r.refuseWhileRecovering()
	}
	for _, kind := range guardedKinds {
		_, err := r.Cache.Client.List(ctx, kind.Type(), r.namespace, func(obj object.Object) { r.ledger.raiseFloor(kind, obj.Metadata().Version()) })
		if err != nil && !errors.Is(err, cache.ErrNotServed) {
			return err
		}
	}
	r.ledger.Lost, r.mustWrite = "", true
	return nil
}
