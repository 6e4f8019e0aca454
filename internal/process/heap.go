package process

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A server's heap may grow by spareBytes between collections, but by no less and no more than these percentages of its live data.
const (
	spareBytes              = 160 << 20
	leastGrowth, mostGrowth = 40, 100
)

// CollectEarly keeps a large heap from doubling until ctx ends, unless GOGC or a memory limit says otherwise.
// It suits the server, whose data mostly has no pointers and so is cheap to collect.
func CollectEarly(ctx context.Context) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := mostGrowth
	for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
		metrics.Read(live)
		// Setting it stops all goroutines for a moment.
		if percent := growthAt(live[0].Value.Uint64()); percent != current {
			SetHeapGrowth(percent)
			current = percent
		}
	}
}

func growthAt(liveBytes uint64) int {
	return min(max(int(100*spareBytes/max(liveBytes, 1)), leastGrowth), mostGrowth)
}

// SetHeapGrowth lets the heap grow by a percentage of the live data between collections, unless GOGC is set.
func SetHeapGrowth(percent int) (undo func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}
