// Package collector tunes Go's garbage collector, and keeps background work out of its way.
package collector

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// After a quiet time, Go starts a collection only 4 MiB before the heap's goal. Should work then pick up, every call has to help collect.
// So a collection is started leadBytes before the goal, if that leaves most of the room for garbage.
const (
	leadBytes     = 24 << 20
	leastLeadRoom = 4 * leadBytes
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

// isNearGoal takes the figures from right after the last collection.
func (h heap) isNearGoal(collected heap) bool {
	room := h.goal - h.live
	return room >= leastLeadRoom && h.allocated-collected.allocated >= room-leadBytes
}

// CollectEarly starts a server's collections in good time, until ctx ends.
// It also keeps the heap from doubling, unless GOGC or a memory limit says otherwise.
func CollectEarly(ctx context.Context) {
	hasLimit := debug.SetMemoryLimit(-1) != math.MaxInt64
	var collected heap
	var lastCycles uint64
	var growth int
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		cycles, collecting := progress.look()
		now := readHeap()
		if cycles == lastCycles {
			if !collecting && now.isNearGoal(collected) {
				runtime.GC()
			}
			continue
		}
		lastCycles = cycles
		collected = now
		if next := growthAt(now.live, now.scanned); next != growth && !hasLimit {
			SetHeapGrowth(next)
			growth = next
		}
	}
}
