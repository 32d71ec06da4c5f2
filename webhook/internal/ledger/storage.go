package ledger

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// read returns the ledger and the ConfigMap that it came from, which is nil before a namespace's first reservation.
func (n *namespaceLedger) read(ctx context.Context) (*Ledger, *corev1.ConfigMap, error) {
	n.mu.Lock()
	stored, outdated := n.latest, n.outdated
	n.outdated = false
	n.mu.Unlock()
	if outdated {
		remembered := stored
		var err error
		if stored, err = n.ConfigMaps.Get(ctx, NamePrefix+n.uid, metav1.GetOptions{}); err == nil {
			n.remember(stored, remembered)
		} else if stored = nil; !apierrors.IsNotFound(err) {
			n.markOutdated()
			return nil, nil, err
		} else if remembered != nil {
			// The remembered copy must not be used before a new ledger has replaced it.
			n.markOutdated()
			return nil, nil, &lossError{errors.New("it was deleted")}
		}
	}
	if stored == nil {
		return &Ledger{}, nil, nil
	}
	ledger, err := Decode(stored.Data)
	if err != nil {
		return nil, stored, &lossError{err}
	}
	return ledger, stored, nil
}

// write succeeds only if the ConfigMap is still the one that read returned.
func (n *namespaceLedger) write(ctx context.Context, namespace string, ledger *Ledger, stored *corev1.ConfigMap) error {
	data, err := ledger.Encode()
	if err != nil {
		return err
	}
	next := &corev1.ConfigMap{Data: map[string]string{}}
	if stored != nil {
		// Keys, labels and annotations that others have added stay.
		next.Labels, next.Annotations, next.BinaryData = stored.Labels, stored.Annotations, stored.BinaryData
		next.ResourceVersion = stored.ResourceVersion
		maps.Copy(next.Data, stored.Data)
	}
	maps.Copy(next.Data, data)
	next.Name, next.Labels = NamePrefix+n.uid, labels.Merge(next.Labels, labels.Set{Label: namespace})
	next.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace, UID: types.UID(n.uid)}}
	// This switches off field tracking, a good part of the API server's work for a write.
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}

	n.mu.Lock()
	remembered := n.latest
	n.mu.Unlock()
	if stored == nil {
		next, err = n.ConfigMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next, err = n.ConfigMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err != nil {
		n.markOutdated()
		return err
	}
	n.OnEvent(Committed)
	n.remember(next, remembered)
	n.clock.track(ledger)
	return nil
}

// remember keeps the newer of two copies. A copy that the API server has just returned is newer than the one
// that was remembered before the call, whatever their resourceVersions say: an etcd restore sets them back.
func (n *namespaceLedger) remember(configMap, beforeCall *corev1.ConfigMap) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.latest == nil || n.latest == beforeCall || object.ParseVersion(configMap.ResourceVersion) > object.ParseVersion(n.latest.ResourceVersion) {
		n.latest = configMap
	}
}

func (n *namespaceLedger) replace(configMap *corev1.ConfigMap) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.latest = configMap
}

func (n *namespaceLedger) markOutdated() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.outdated = true
}

func (n *namespaceLedger) markSwept(stored *corev1.ConfigMap) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if stored != nil && stored.ResourceVersion == n.latest.ResourceVersion {
		n.swept = n.latest
	}
}
