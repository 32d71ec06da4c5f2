package ledger

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/cluster"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// lossError says why a ledger cannot be trusted.
type lossError struct{ error }

// startRecovery replaces a lost ledger by one that admits nothing, because the
// lost entries stood for writes that may still land.
func (b *book) startRecovery(ctx context.Context, namespace string, stored *corev1.ConfigMap, why error) error {
	if err := b.write(ctx, namespace, &Page{Lost: nonce()}, stored); err != nil {
		return err
	}
	b.OnEvent(Lost)
	b.Log.Error(why, "Ledger lost; new claims wait until writes in flight have landed", "namespace", namespace, "wait", b.TTL.String())
	return ErrRecovering
}

// finishRecovery reopens the ledger once those writes are over, with a floor that covers all of them.
func (b *book) finishRecovery(ctx context.Context, namespace string, page *Page) (recovered bool, err error) {
	if page.Lost == "" {
		return false, nil
	}
	if !b.overdue(page.Lost) {
		// Another replica may reopen it first, and the watch may be slow to say so.
		b.forget()
		return false, ErrRecovering
	}
	for _, kind := range guardedKinds {
		_, err := b.Cache.Client.List(ctx, kind, namespace, func(obj object.Object) { page.raiseFloor(kind, obj.Metadata().Version()) })
		if err != nil && !errors.Is(err, cluster.ErrNotServed) {
			return false, err
		}
	}
	page.Lost = ""
	return true, nil
}
