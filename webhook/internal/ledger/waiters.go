package ledger

import "slices"

// maxWaiters bounds what refused requests can add to a ledger.
const maxWaiters = 64

// addWaiter gives a refused request precedence over the next attempts of the VMs that have an entry now.
// Otherwise a VM that another webhook always refuses could renew its reservation for ever.
// It returns false if the ledger says as much already, or has no place for it.
func (l *Ledger) addWaiter(waiter Entry, room int) (changed bool) {
	for _, entry := range l.Entries {
		if entry.requester() != waiter.requester() {
			waiter.Behind = append(waiter.Behind, entry.requester())
		}
	}
	earlier := slices.IndexFunc(l.Waiters, func(other Entry) bool { return other.requester() == waiter.requester() })
	known := 0
	if earlier >= 0 {
		known = len(l.Waiters[earlier].Behind)
		waiter.Behind = append(waiter.Behind, l.Waiters[earlier].Behind...)
	}
	slices.Sort(waiter.Behind)
	waiter.Behind = slices.Compact(waiter.Behind)
	switch {
	case earlier >= 0 && len(waiter.Behind) == known && !waiter.Claims.Exceeds(l.Waiters[earlier].Claims.Claims):
		return false
	case len(waiter.Behind) == 0, earlier < 0 && len(l.Waiters) >= maxWaiters, sizeOf(&waiter) > room:
		return false
	}
	l.removeWaiter(waiter.requester())
	l.Waiters = append(l.Waiters, waiter)
	return true
}

func (l *Ledger) removeWaiter(name string) {
	l.Waiters = slices.DeleteFunc(l.Waiters, func(waiter Entry) bool { return waiter.requester() == name })
}

// stopWaitingFor is for a VM whose write did not have to time out. It need not yield.
func (l *Ledger) stopWaitingFor(name string) {
	for i := range l.Waiters {
		l.Waiters[i].Behind = slices.DeleteFunc(l.Waiters[i].Behind, func(other string) bool { return other == name })
	}
	l.Waiters = slices.DeleteFunc(l.Waiters, func(waiter Entry) bool { return len(waiter.Behind) == 0 })
}

// waitersBehind returns those to whom a VM must yield.
func (l *Ledger) waitersBehind(name string) (waiters []Entry) {
	for _, waiter := range l.Waiters {
		if slices.Contains(waiter.Behind, name) {
			waiters = append(waiters, waiter)
		}
	}
	return waiters
}
