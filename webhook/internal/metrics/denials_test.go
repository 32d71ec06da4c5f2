package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestDenialSeriesAreBounded(t *testing.T) {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "denials"}, []string{"user", "namespace", "rule"})
	d, now := newDenials(counter), time.Now()
	d.now = func() time.Time { return now }
	for i := range maxDenialSeries + 7 {
		d.add(denial{fmt.Sprint("user-", i), "shop", "vm-quota"})
	}
	if got := testutil.ToFloat64(counter.WithLabelValues("_other", "_other", "vm-quota")); got != 7 {
		t.Errorf("%v denials past the limit, want 7", got)
	}

	now = now.Add(linger + time.Second)
	d.add(denial{"x" + strings.Repeat("é", 200), "shop", "vm-quota"})
	if got := testutil.ToFloat64(counter.WithLabelValues("x"+strings.Repeat("é", 63), "shop", "vm-quota")); got != 1 {
		t.Errorf("a newcomer has %v denials after the others fell quiet, want 1", got)
	}
	if got := testutil.CollectAndCount(counter); got != maxDenialSeries+1 {
		t.Errorf("%d series, want %d", got, maxDenialSeries+1)
	}
}
