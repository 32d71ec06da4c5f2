package ledger

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// read returns the page and the ConfigMap that it came from, which is nil before a namespace's first reservation.
func (b *book) read(ctx context.Context) (*Page, *corev1.ConfigMap, error) {
	b.mu.Lock()
	stored, mustRead := b.latest, b.mustRead
	b.mustRead = false
	b.mu.Unlock()
	if mustRead {
		existed := stored != nil
		var err error
		if stored, err = b.ConfigMaps.Get(ctx, NamePrefix+b.uid, metav1.GetOptions{}); err == nil {
			b.remember(stored)
		} else if stored = nil; !apierrors.IsNotFound(err) {
			b.forget()
			return nil, nil, err
		} else if existed {
			return nil, nil, &lossError{errors.New("it was deleted")}
		}
	}
	if stored == nil {
		return &Page{}, nil, nil
	}
	page, err := Decode(stored.Data)
	if err != nil {
		return nil, stored, &lossError{err}
	}
	return page, stored, nil
}

// write succeeds only if the ledger is still what read returned.
func (b *book) write(ctx context.Context, namespace string, page *Page, stored *corev1.ConfigMap) error {
	data, err := page.Encode()
	if err != nil {
		return err
	}
	next := &corev1.ConfigMap{Data: data, ObjectMeta: metav1.ObjectMeta{
		Name:            NamePrefix + b.uid,
		Labels:          map[string]string{Label: namespace},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace, UID: types.UID(b.uid)}},
		// This switches off field tracking, a good part of the API server's work for a write.
		ManagedFields: []metav1.ManagedFieldsEntry{{}},
	}}
	if stored == nil {
		next, err = b.ConfigMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ResourceVersion = stored.ResourceVersion
		next, err = b.ConfigMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err != nil {
		b.forget()
		return err
	}
	b.OnEvent(Committed)
	b.remember(next)
	return nil
}

func (b *book) markTidy(stored *corev1.ConfigMap) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if stored != nil && stored.ResourceVersion == b.latest.ResourceVersion {
		b.tidy = b.latest
	}
}
