package ledger

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func dataOf(text string) map[string]string {
	return map[string]string{pageKey: text, checksumKey: checksum([]byte(text))}
}

// Ledgers outlive an upgrade, so this file must open whole in every later release.
func TestReadsFormatVersion1(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(dataOf(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	want := &Page{Version: 1, Floor: map[object.Kind]uint64{object.KindVM: 41, object.KindVMI: 17}, Lost: "L", Entries: []Entry{{
		Write: Write{Kind: object.KindVM, Name: "a", UID: "u", Base: 40}, Nonce: "N",
		Claims: state.Claims{
			Uses:      []object.Use{{Claim: "d", Write: true, Shareable: true, Virtiofs: true, Hotplug: true, Leaving: true, Planned: true}},
			Templates: []object.Storage{{Claim: "d", Class: "c", DefaultClass: true, Size: 5, RWX: true, RWO: true, Block: true, Provisioner: "p", Image: "n/i"}},
			Pods: []state.Charge{{
				Role: "launcher", Resources: map[string]int64{"limits.cpu": 2015},
				Scope: state.Scope{PriorityClass: "high", CrossNamespaceAffinity: true, Terminating: true, BestEffort: true},
			}},
		},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusesWhatItCannotTrust(t *testing.T) {
	for want, data := range map[string]map[string]string{
		"checksum":         {pageKey: `{"version":1}`, checksumKey: "0"},
		"format version 2": dataOf(`{"version":2}`),
		"unexpected EOF":   dataOf(`{"version":1`),
	} {
		if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestCapsItsSize(t *testing.T) {
	if _, err := (&Page{Entries: make([]Entry, maxEntries)}).Encode(); err != nil {
		t.Error(err)
	}
	for _, page := range []*Page{{Entries: make([]Entry, maxEntries+1)}, {Entries: []Entry{{Nonce: strings.Repeat("n", maxBytes)}}}} {
		if _, err := page.Encode(); !errors.Is(err, ErrFull) {
			t.Errorf("error = %v, want ErrFull", err)
		}
	}
}

func TestRetire(t *testing.T) {
	vm := func(uid, version string) state.Record {
		return state.Summarize(&object.VM{Meta: object.Meta{Namespace: "ns", Name: "a", UID: uid, ResourceVersion: version}})
	}
	const stays = 0
	for name, tc := range map[string]struct {
		base  uint64
		seen  func(*state.Store)
		floor uint64
	}{
		"create not seen":                  {0, func(s *state.Store) { s.Advance(object.KindVM, 99) }, stays},
		"create seen":                      {0, func(s *state.Store) { s.Put(vm("u", "20")) }, 20},
		"namesake seen":                    {0, func(s *state.Store) { s.Put(vm("other", "20")) }, stays},
		"created and deleted":              {0, func(s *state.Store) { s.Put(vm("u", "20")); s.Delete(vm("u", "21")) }, 21},
		"update, object still at base":     {20, func(s *state.Store) { s.Put(vm("u", "20")); s.Advance(object.KindVM, 99) }, stays},
		"update, object past base":         {20, func(s *state.Store) { s.Put(vm("u", "21")) }, 21},
		"update, object not even seen":     {20, func(*state.Store) {}, stays},
		"update, object gone":              {20, func(s *state.Store) { s.Advance(object.KindVM, 30) }, 30},
		"update, only its forerunner seen": {20, func(s *state.Store) { s.Put(vm("other", "15")) }, stays},
	} {
		store := state.New()
		store.Replace(object.KindVM, nil, 10)
		tc.seen(store)
		page := &Page{Entries: []Entry{{Write: Write{Kind: object.KindVM, Name: "a", UID: "u", Base: tc.base}}}}
		store.Read("ns", func(view *state.View) { page.retire(view, "ns") })
		if page.Floor[object.KindVM] != tc.floor || len(page.Entries) == 1 != (tc.floor == stays) {
			t.Errorf("%s: %+v, want floor %d", name, page, tc.floor)
		}
	}
}

func TestRepeatedAdmissionKeepsTheUnion(t *testing.T) {
	entry := func(claims ...string) Entry {
		e := Entry{Write: Write{Kind: object.KindVM, Name: "a", UID: "u", Base: 1}}
		for _, claim := range claims {
			e.Claims.Uses = append(e.Claims.Uses, object.Use{Claim: claim, Write: true})
		}
		return e
	}
	page := &Page{}
	for _, e := range []Entry{entry("d"), entry("d", "e"), entry("f")} {
		page.add(e)
	}
	if diff := cmp.Diff([]Entry{entry("d", "e"), entry("f")}, page.Entries); diff != "" {
		t.Error(diff)
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(seed))
	f.Fuzz(func(t *testing.T, text string) {
		page, err := Decode(dataOf(text))
		if err != nil {
			return
		}
		data, err := page.Encode()
		if errors.Is(err, ErrFull) {
			return
		}
		if again, decodeErr := Decode(data); err != nil || decodeErr != nil || len(again.Entries) != len(page.Entries) {
			t.Errorf("a page that was read cannot be written and read again: %v, %v", err, decodeErr)
		}
	})
}
