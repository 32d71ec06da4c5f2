// Package parallel spreads independent, CPU-bound work over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns f of each input, in the order of the inputs.
func Map[In, Out any](inputs []In, f func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(inputs)); i = next.Add(1) - 1 {
			outputs[i] = f(inputs[i])
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(inputs)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return outputs
}
