package ledger

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func dataOf(text string) map[string]string {
	return map[string]string{ledgerKey: text, checksumKey: checksum([]byte(text))}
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
	want := &Ledger{Version: 1, Floor: map[object.Kind]uint64{object.KindVM: 41, object.KindVMI: 17}, Lost: "L", Entries: []Entry{{
		Write: Write{Kind: object.KindVM, Name: "a", UID: "u", Base: 40}, Nonce: "N",
		Claims: Claims{Claims: state.Claims{
			Uses:      []object.Use{{Claim: "d", Write: true, Shareable: true, Virtiofs: true, Hotplug: true, Leaving: true, Planned: true}},
			Templates: []object.Storage{{Claim: "d", Class: "c", DefaultClass: true, Size: 5, RWX: true, RWO: true, Block: true, Provisioner: "p", Image: "n/i"}},
			Pods: []state.Charge{{
				Role: "launcher", Resources: map[string]int64{"limits.cpu": 2015},
				Scope: state.Scope{PriorityClass: "high", CrossNamespaceAffinity: true, Terminating: true, BestEffort: true},
			}},
		}},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusesWhatItCannotTrust(t *testing.T) {
	for want, data := range map[string]map[string]string{
		"checksum":         {ledgerKey: `{"version":1}`, checksumKey: "0"},
		"format version 2": dataOf(`{"version":2}`),
		"unexpected EOF":   dataOf(`{"version":1`),
	} {
		if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestCapsItsSize(t *testing.T) {
	if _, err := (&Ledger{Entries: make([]Entry, maxEntries)}).Encode(); err != nil {
		t.Error(err)
	}
	for _, ledger := range []*Ledger{{Entries: make([]Entry, maxEntries+1)}, {Entries: []Entry{{Nonce: strings.Repeat("n", maxBytes)}}}} {
		if _, err := ledger.Encode(); !errors.Is(err, ErrFull) {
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
		ledger := &Ledger{Entries: []Entry{{Write: Write{Kind: object.KindVM, Name: "a", UID: "u", Base: tc.base}}}}
		store.Read("ns", func(view *state.View) { ledger.retire(view, "ns") })
		if ledger.Floor[object.KindVM] != tc.floor || len(ledger.Entries) == 1 != (tc.floor == stays) {
			t.Errorf("%s: %+v, want floor %d", name, ledger, tc.floor)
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
	ledger := &Ledger{}
	for _, e := range []Entry{entry("d"), entry("d", "e"), entry("f")} {
		ledger.add(e)
	}
	if diff := cmp.Diff([]Entry{entry("d", "e"), entry("f")}, ledger.Entries); diff != "" {
		t.Error(diff)
	}
}

func TestKeepsFieldsOfALaterRelease(t *testing.T) {
	const text = `{"version":1,"floor":{"Other":3},"later":[1],"entries":[{"kind":"VirtualMachine","name":"a","uid":"u","nonce":"N",` +
		`"later":true,"claims":{"macs":["m"],"uses":[{"claim":"d","write":true,"later":"x"}]}}]}`
	ledger, err := Decode(dataOf(text))
	if err != nil {
		t.Fatal(err)
	}
	known := ledger.Entries[0].Claims.Claims
	if diff := cmp.Diff(state.Claims{Uses: []object.Use{{Claim: "d", Write: true}}}, known); diff != "" {
		t.Error(diff)
	}
	// The same write comes again. The earlier entry may hold more than this release can see.
	ledger.add(Entry{Write: ledger.Entries[0].Write, Claims: Claims{Claims: known}})
	if len(ledger.Entries) != 2 {
		t.Fatalf("entries = %+v, want both", ledger.Entries)
	}
	ledger.Entries = ledger.Entries[:1]
	data, err := ledger.Encode()
	got, want := jsontext.Value(data[ledgerKey]), jsontext.Value(text)
	if err = errors.Join(err, got.Canonicalize(), want.Canonicalize()); err != nil || string(got) != string(want) {
		t.Errorf("wrote %s (%v), want %s", got, err, want)
	}
}

func TestWaiters(t *testing.T) {
	named := func(name string) Entry { return Entry{Write: Write{Name: name}} }
	ledger := &Ledger{Entries: []Entry{named("a"), named("b"), named("c")}}
	if ledger.addWaiter(named("b"), 0) {
		t.Error("a waiter was added without room for it")
	}
	if !ledger.addWaiter(named("b"), maxBytes) || ledger.addWaiter(named("b"), maxBytes) {
		t.Error("want a change for the first refusal, and none for the second")
	}
	ledger.stopWaitingFor("c")
	for name, want := range map[string]int{"a": 1, "b": 0, "c": 0, "newcomer": 0} {
		if got := ledger.waitersBehind(name); len(got) != want {
			t.Errorf("%s yields to %+v, want %d", name, got, want)
		}
	}
	if ledger.add(named("b")); len(ledger.Waiters) > 0 {
		t.Errorf("an admitted VM still waits: %+v", ledger.Waiters)
	}
}

func TestTenRetriesOutlastAReservation(t *testing.T) {
	for _, lifetime := range []time.Duration{time.Second, 8 * time.Second, time.Minute, 90 * time.Second, time.Hour} {
		for arrival := time.Duration(0); arrival < lifetime; arrival += lifetime / 50 {
			age := arrival
			// One retry is spare, for a replica that saw the reservation later than another.
			for range 9 {
				if age <= lifetime {
					age += time.Duration(Wait{Age: age, Lifetime: lifetime}.RetryAfter(lifetime-age)) * time.Second
				}
			}
			if age <= lifetime || age > lifetime+2*time.Second {
				t.Errorf("lifetime %s, first try at %s: the last retry comes at %s", lifetime, arrival, age)
			}
		}
	}
	if got := (Wait{Age: 200 * time.Millisecond, Lifetime: time.Minute}).RetryAfter(time.Minute); got != 1 {
		t.Errorf("the loser of a close race waits %d s, want 1", got)
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(seed))
	f.Fuzz(func(t *testing.T, text string) {
		ledger, err := Decode(dataOf(text))
		if err != nil {
			return
		}
		data, err := ledger.Encode()
		if errors.Is(err, ErrFull) {
			return
		}
		if again, decodeErr := Decode(data); err != nil || decodeErr != nil || len(again.Entries) != len(ledger.Entries) {
			t.Errorf("a ledger that was read cannot be written and read again: %v, %v", err, decodeErr)
		}
	})
}

func TestHoldsAnyExclusiveKey(t *testing.T) {
	address, other := object.Exclusive{Type: "address", Key: "lan/10.0.0.1"}, object.Exclusive{Type: "port", Key: "lan/10.0.0.1"}
	ledger := &Ledger{}
	for _, key := range []object.Exclusive{address, other} {
		ledger.add(Entry{Write: Write{Kind: object.KindVM, Name: "a"}, Claims: Claims{Claims: state.Claims{Exclusive: []object.Exclusive{key}}}})
	}
	stored := must.Value(Decode(must.Value(ledger.Encode())))
	state.New().Read("ns", func(view *state.View) {
		(&round{namespaceLedger: &namespaceLedger{}}).assume(view, stored.Entries, time.Minute)
		want := []state.KeyHolder{{Ref: object.Ref{Kind: object.KindVM, Namespace: "ns", Name: "a"}, Reserved: true, ReservedFor: time.Minute}}
		for key, want := range map[object.Exclusive][]state.KeyHolder{address: want, other: want, {Type: "address", Key: "lan/10.0.0.2"}: nil} {
			if diff := cmp.Diff(want, view.KeyHolders(key)); diff != "" {
				t.Errorf("%v: %s", key, diff)
			}
		}
	})
}
