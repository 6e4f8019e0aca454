package gctune

import (
	"math"
	"os"
	"runtime/debug"
)

const (
	// A collection costs by the data that has pointers, so the garbage between two goes by that data alone.
	// Otherwise the buffers of one compaction would double a small server's memory.
	garbagePerScannedByte = 2
	minGarbage            = 32 << 20
	// There is at most maxGarbage, or maxGarbageShare of the live data if that is more.
	maxGarbage      = 320 << 20
	maxGarbageShare = 0.4
	// growthStep keeps the setting from changing with every collection, since each change stops all goroutines for a moment.
	growthStep = 5
)

// growthAt is the percentage by which the heap may grow between collections.
func growthAt(liveBytes, scannedBytes float64) int {
	wanted := max(garbagePerScannedByte*scannedBytes, minGarbage)
	allowed := min(max(maxGarbage, maxGarbageShare*liveBytes), liveBytes)
	percent := 100 * min(wanted, allowed) / liveBytes
	return growthStep * int(math.Ceil(percent/growthStep))
}

// SetHeapGrowth lets the heap grow by a percentage of the live data between collections, unless GOGC is set.
func SetHeapGrowth(percent int) (undo func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}
