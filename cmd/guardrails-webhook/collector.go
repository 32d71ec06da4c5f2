package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// garbageAllowance is how much garbage may gather between two collections.
const garbageAllowance = 28 << 20

// paceCollector sets GOGC by the size of the heap, nearly all of which is the cache. Every collection has to mark
// that, so rare ones save CPU. On a large cluster, a fixed percentage would cost more memory than the cache itself.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ; ; time.Sleep(time.Second) {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	}
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageAllowance/max(liveBytes, 1), 40), 150))
}
