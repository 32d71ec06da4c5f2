package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// KeyHolder is a machine that holds an exclusive key.
type KeyHolder struct {
	object.Ref
	// Reserved marks a hold that was admitted and may yet fail to be stored.
	Reserved bool
	// ReservedFor is how long that reservation can still last, or 0 if that is not known.
	ReservedFor time.Duration
}

// KeyHolders lists the machines that hold a key, by namespace and name: those stored anywhere in the cluster, and
// those that have reserved it in the view's namespace.
func (v *View) KeyHolders(key object.Exclusive) []KeyHolder {
	var holders []KeyHolder
	for _, record := range v.store.exclusive[key] {
		holders = append(holders, KeyHolder{Ref: record.key})
	}
	for name, reservations := range v.reserved {
		for _, r := range reservations {
			if slices.Contains(r.Exclusive, key) {
				holders = append(holders, KeyHolder{object.Ref{Kind: r.kind, Namespace: v.ns.name, Name: name}, true, r.left})
			}
		}
	}
	slices.SortStableFunc(holders, func(a, b KeyHolder) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return holders
}

func (s *Store) reindexKeys(before, after *Record) {
	if old, ok := before.valueOrNil().(*machine); ok {
		for _, key := range old.exclusive {
			unlink(s.exclusive, key, before)
		}
	}
	if added, ok := after.valueOrNil().(*machine); ok {
		for _, key := range added.exclusive {
			link(&s.exclusive, key, after)
		}
	}
}
