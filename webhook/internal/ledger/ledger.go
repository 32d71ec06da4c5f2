// Package ledger makes the admissions of one namespace take turns, across all
// replicas, by compare-and-swap on a ConfigMap. docs/ledger.md argues why that is safe.
package ledger

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// guardedKinds are listed in this order, so that a VMI is seen no earlier than its VM.
var guardedKinds = []object.Kind{object.KindVM, object.KindVMI}

// Ledger is the record of one namespace's writes in flight.
type Ledger struct {
	Version int `json:"version"`
	// Floor is, per kind, a resourceVersion that reflects every retired entry.
	Floor map[object.Kind]uint64 `json:"floor,omitempty"`
	// Lost is a nonce, set from when a ledger is found damaged or deleted until
	// all the writes that it may have admitted have landed or timed out.
	Lost string `json:"lost,omitempty"`
	// Entries are the reservations: writes that were admitted and have not been seen to land.
	Entries []Entry `json:"entries,omitempty"`
	// Waiters were told to try again because of an entry. They decide who goes first, never what is safe.
	Waiters []Entry `json:"waiters,omitempty"`
	// Unknown keeps the fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

// Write identifies an attempt to store an object.
type Write struct {
	Kind object.Kind `json:"kind"`
	Name string      `json:"name"`
	UID  string      `json:"uid"`
	// Base is the resourceVersion that an update replaces, and 0 for a create.
	Base uint64 `json:"base,omitzero"`
	// GenerateName is set for a create that has one.
	GenerateName string `json:"generateName,omitempty"`
}

// requester is what repeated attempts have in common, even if each is given a new name.
func (w Write) requester() string {
	if w.GenerateName != "" {
		return w.GenerateName + "*"
	}
	return w.Name
}

// Entry is a write and what it takes.
type Entry struct {
	Write
	Claims Claims `json:"claims"`
	// Nonce lets each replica time the entry on its own monotonic clock.
	Nonce string `json:"nonce"`
	// Behind is set on a waiter. It names the requesters that had an entry when it was refused, and have not landed since.
	Behind []string `json:"behind,omitempty"`
	// Unknown keeps the fields of a later release.
	Unknown jsontext.Value `json:",embed"`
}

func (l *Ledger) raiseFloor(kind object.Kind, version uint64) {
	if l.Floor == nil {
		l.Floor = map[object.Kind]uint64{}
	}
	l.Floor[kind] = max(l.Floor[kind], version)
}

// reachedBy reports whether a view shows everything that the ledger no longer does.
func (l *Ledger) reachedBy(view *state.View) bool {
	return !slices.ContainsFunc(guardedKinds, func(kind object.Kind) bool { return view.Version(kind) < l.Floor[kind] })
}

// retire drops the entries whose outcome the view shows, and raises the floor to
// match. It is safe with a view of any age, but not with one from before an etcd restore.
func (l *Ledger) retire(view *state.View, namespace string) (changed bool) {
	before := len(l.Entries)
	l.Entries = slices.DeleteFunc(l.Entries, func(entry Entry) bool {
		version, settled := entry.settledIn(view, namespace)
		if settled {
			l.raiseFloor(entry.Kind, version)
			l.stopWaitingFor(entry.requester())
		}
		return settled
	})
	return len(l.Entries) < before
}

// settledIn reports whether the write has landed or never can, and a resourceVersion that shows which.
func (w Write) settledIn(view *state.View, namespace string) (version uint64, settled bool) {
	uid, version, found := view.Find(object.Ref{Kind: w.Kind, Namespace: namespace, Name: w.Name})
	if found && uid == w.UID {
		// An update is stored only on top of its base version.
		return version, version > w.Base
	}
	// The object is absent. For an update it existed at Base, so a view past that has seen it go.
	version = view.Version(w.Kind)
	return version, view.Deleted(w.UID) || w.Base > 0 && version > w.Base
}

// add replaces what an earlier attempt at the same write reserved, unless that was or may have been more.
func (l *Ledger) add(entry Entry) {
	l.Entries = append(slices.DeleteFunc(l.Entries, func(earlier Entry) bool {
		understood := len(earlier.Unknown) == 0 && len(earlier.Claims.Original) == 0
		return earlier.Write == entry.Write && understood && !earlier.Claims.Exceeds(entry.Claims.Claims)
	}), entry)
	l.removeWaiter(entry.requester())
}
