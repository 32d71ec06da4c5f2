package ledger

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The stored form. Later releases must go on reading it: see docs/ledger.md.
const (
	formatVersion = 1
	pageKey       = "ledger.json"
	checksumKey   = "crc32"
)

// A ConfigMap holds 1 MiB.
const (
	maxEntries = 1000
	maxBytes   = 900 << 10
)

// guardedKinds are listed in this order, so that a VMI is seen no earlier than its VM.
var guardedKinds = []object.Kind{object.KindVM, object.KindVMI}

// Page is the content of one namespace's ledger.
type Page struct {
	Version int `json:"version"`
	// Floor is, per kind, a resourceVersion that reflects every retired entry.
	Floor map[object.Kind]uint64 `json:"floor,omitempty"`
	// Lost is a nonce, set from when a ledger is found damaged or deleted until
	// all the writes that it may have admitted have landed or timed out.
	Lost    string  `json:"lost,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
}

// Write identifies an attempt to store an object.
type Write struct {
	Kind object.Kind `json:"kind"`
	Name string      `json:"name"`
	UID  string      `json:"uid"`
	// Base is the resourceVersion that an update replaces, and 0 for a create.
	Base uint64 `json:"base,omitzero"`
}

// Entry is a write that was admitted and has not been seen to land.
type Entry struct {
	Write
	Claims state.Claims `json:"claims"`
	// Nonce lets each replica time the entry on its own monotonic clock.
	Nonce string `json:"nonce"`
}

// Decode reads a ledger ConfigMap's data.
func Decode(data map[string]string) (*Page, error) {
	text := []byte(data[pageKey])
	page := &Page{}
	if data[checksumKey] != checksum(text) {
		return nil, errors.New("its checksum does not match")
	}
	if err := json.Unmarshal(text, page); err != nil {
		return nil, err
	}
	if page.Version != formatVersion {
		return nil, fmt.Errorf("it has format version %d, not %d", page.Version, formatVersion)
	}
	return page, nil
}

// Encode returns a ledger ConfigMap's data.
func (p *Page) Encode() (map[string]string, error) {
	p.Version = formatVersion
	text, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	if len(p.Entries) > maxEntries || len(text) > maxBytes {
		return nil, ErrFull
	}
	return map[string]string{pageKey: string(text), checksumKey: checksum(text)}, nil
}

func checksum(text []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(text)), 16) }

func (p *Page) raiseFloor(kind object.Kind, version uint64) {
	if p.Floor == nil {
		p.Floor = map[object.Kind]uint64{}
	}
	p.Floor[kind] = max(p.Floor[kind], version)
}

// reachedBy reports whether a view shows everything that this page no longer does.
func (p *Page) reachedBy(view *state.View) bool {
	return !slices.ContainsFunc(guardedKinds, func(kind object.Kind) bool { return view.Version(kind) < p.Floor[kind] })
}

// retire drops the entries whose fate the view shows, and raises the floor to
// match. It is safe with a view of any age.
func (p *Page) retire(view *state.View, namespace string) (changed bool) {
	before := len(p.Entries)
	p.Entries = slices.DeleteFunc(p.Entries, func(entry Entry) bool {
		version, settled := entry.settledIn(view, namespace)
		if settled {
			p.raiseFloor(entry.Kind, version)
		}
		return settled
	})
	return len(p.Entries) < before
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

// add replaces what an earlier attempt at the same write reserved, unless that was more.
func (p *Page) add(entry Entry) {
	p.Entries = append(slices.DeleteFunc(p.Entries, func(earlier Entry) bool {
		return earlier.Write == entry.Write && !earlier.Claims.Exceeds(entry.Claims)
	}), entry)
}
