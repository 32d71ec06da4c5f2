package metrics

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	maxDenialSeries = 500
	maxUserLength   = 128
)

// denials counts who is refused by what. Callers choose its labels, so their number is bounded.
type denials struct {
	counter *prometheus.CounterVec
	now     func() time.Time

	mu   sync.Mutex
	last map[denial]time.Time
}

type denial struct{ user, namespace, rule string }

func newDenials(counter *prometheus.CounterVec) *denials {
	return &denials{counter: counter, now: time.Now, last: map[denial]time.Time{}}
}

func (d *denials) add(key denial) {
	key.user = strings.ToValidUTF8(key.user[:min(len(key.user), maxUserLength)], "")
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.last[key]; known || d.makeRoom() {
		d.last[key] = d.now()
	} else {
		key.user, key.namespace = otherNamespaces, otherNamespaces
	}
	d.counter.WithLabelValues(key.user, key.namespace, key.rule).Inc()
}

// makeRoom gives up the series that has been quiet for longest, once its last count has been scraped.
func (d *denials) makeRoom() bool {
	if len(d.last) < maxDenialSeries {
		return true
	}
	var oldest denial
	cutoff, found := d.now().Add(-linger), false
	for key, seen := range d.last {
		if seen.Before(cutoff) {
			oldest, cutoff, found = key, seen, true
		}
	}
	if found {
		delete(d.last, oldest)
		d.counter.DeleteLabelValues(oldest.user, oldest.namespace, oldest.rule)
	}
	return found
}
