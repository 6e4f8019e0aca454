// Package gctune tunes Go's garbage collector, and keeps background work out of its way.
package gctune

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// After a quiet time, Go starts a collection only 4 MiB before the heap's goal. Should work then pick up, every call has to help collect.
// So a collection is started leadBytes before the goal, if the goal is at least minSpanBytes above the live data.
const (
	leadBytes    = 24 << 20
	minSpanBytes = 4 * leadBytes
)

// A heap is the runtime's figures, in bytes.
type heap struct {
	// live is as of the last collection. scanned is the part with pointers, but it includes the garbage since.
	live, scanned, goal float64
	// allocated counts from the start of the process.
	allocated float64
}

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	value := func(i int) float64 { return float64(samples[i].Value.Uint64()) }
	return heap{live: value(0), scanned: value(1), goal: value(2), allocated: value(3)}
}

// isNearGoal takes what had been allocated by the end of the last collection.
func (h heap) isNearGoal(allocatedBefore float64) bool {
	span := h.goal - h.live
	return span >= minSpanBytes && h.allocated-allocatedBefore >= span-leadBytes
}

// CollectEarly starts a server's collections in good time, until ctx ends.
// After each, it sets the goal for the next, unless GOGC or a memory limit does.
func CollectEarly(ctx context.Context) {
	hasLimit := debug.SetMemoryLimit(-1) != math.MaxInt64
	var allocatedBefore float64
	var lastCycles uint64
	var growth int
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		cycles, collecting := progress.look()
		now := readHeap()
		if cycles == lastCycles {
			if !collecting && now.isNearGoal(allocatedBefore) {
				runtime.GC()
			}
			continue
		}
		lastCycles = cycles
		allocatedBefore = now.allocated
		if next := growthAt(now.live, now.scanned); next != growth && !hasLimit {
			SetHeapGrowth(next)
			growth = next
		}
	}
}
