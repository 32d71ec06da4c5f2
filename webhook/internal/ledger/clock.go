package ledger

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"
)

// clock notes when this replica first saw each nonce. That is never before
// the request began, so no two machines' clocks need to agree.
type clock map[string]time.Time

func newNonce() string { return rand.Text()[:12] }

// track starts timing a ledger's new nonces, and forgets those that it no longer has.
func (c clock) track(ledger *Ledger) {
	present := map[string]bool{ledger.Lost: true}
	for _, entry := range slices.Concat(ledger.Entries, ledger.Waiters) {
		present[entry.Nonce] = true
	}
	maps.DeleteFunc(c, func(nonce string, _ time.Time) bool { return !present[nonce] })
	now := time.Now()
	for nonce := range present {
		if _, seen := c[nonce]; !seen {
			c[nonce] = now
		}
	}
}

// age is zero for a nonce that has not been tracked yet.
func (c clock) age(nonce string) time.Duration {
	if seen, ok := c[nonce]; ok {
		return time.Since(seen)
	}
	return 0
}

// left is how much of a lifetime remains. It is at least a second, because zero means "unknown" to the rules.
func (c clock) left(nonce string, lifetime time.Duration) time.Duration {
	return max(lifetime-c.age(nonce), time.Second)
}

// waitFor describes a wait for entries that all have the same lifetime.
func (c clock) waitFor(entries []Entry, lifetime time.Duration) Wait {
	wait := Wait{Lifetime: lifetime}
	for _, entry := range entries {
		wait.Age = max(wait.Age, c.age(entry.Nonce))
	}
	return wait
}

// Wait describes what a refused request waits for. It is zero if the request does not wait for the ledger.
type Wait struct {
	// Age is that of the oldest thing in the way, and Lifetime the age at which such a thing ends.
	Age, Lifetime time.Duration
	// Yields says that nothing is in the way but requests that waited for this VM's earlier attempt.
	Yields bool
}

// RetryAfter returns the seconds that a client should wait, if what is in its way ends after left at the latest.
// The delay starts short, because most writes land at once. It then doubles, so that the ten retries that client-go
// makes outlast a whole lifetime.
func (w Wait) RetryAfter(left time.Duration) int32 {
	delay := min(max(w.Age, w.Lifetime/60), w.Lifetime/4, left+time.Second)
	return max(int32((delay+time.Second-1)/time.Second), 1)
}
