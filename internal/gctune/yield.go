package gctune

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	lookEvery = 2 * time.Millisecond
	// longestYield lets work go on even if others keep the collector running without a break.
	longestYield = time.Second
)

// hurries counts the calls of Hurry that have not ended.
var hurries atomic.Int32

// Hurry makes Yield return at once, until done is called. It is for work that calls or writes are waiting for.
func Hurry() (done func()) {
	hurries.Add(1)
	return func() { hurries.Add(-1) }
}

// Yield waits for the end of the garbage collection that is under way, if any. Long work calls it every few milliseconds.
//
// A collection takes a quarter of the cores. If long work takes the rest, short calls wait for tens of milliseconds.
// Little time is lost, since a collection also uses the cores that are idle.
func Yield() {
	cycles, collecting := progress.look()
	for deadline := time.Now().Add(longestYield); collecting && hurries.Load() == 0 && time.Now().Before(deadline); {
		time.Sleep(lookEvery)
		now, _ := progress.look()
		collecting = now == cycles
	}
}

// A watch tells whether a collection is under way, which the runtime does not say. But a collection starts by stopping all goroutines,
// and those stops are counted. It misses a collection if nobody has looked since the end of the one before.
type watch struct {
	mu      sync.Mutex
	samples []metrics.Sample
	// stops is their count when the count of finished collections was first seen to be cycles.
	cycles, stops uint64
}

// The cycles are read first. If one ends between the two readings, its last stop must not pass for the start of the next.
var progress = watch{samples: []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/sched/pauses/stopping/gc:seconds"}}}

// look also gives the number of finished collections.
func (w *watch) look() (cycles uint64, collecting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	metrics.Read(w.samples)
	cycles = w.samples[0].Value.Uint64()
	var stops uint64
	for _, count := range w.samples[1].Value.Float64Histogram().Counts {
		stops += count
	}
	if cycles != w.cycles {
		w.cycles = cycles
		w.stops = stops
	}
	return cycles, stops > w.stops
}
