package collector

import (
	"math"
	"os"
	"runtime/debug"
)

const (
	// A collection costs by the data that has pointers, so only that earns room for garbage.
	// Otherwise the buffers of one compaction would double a small server's memory.
	roomPerScannedByte = 2
	leastRoom          = 32 << 20
	// The room is at most mostRoom, or mostShare of the live data if that is more.
	mostRoom  = 320 << 20
	mostShare = 0.4
	// growthStep keeps the setting from changing with every collection, since each change stops all goroutines for a moment.
	growthStep = 5
)

// growthAt is the percentage by which the heap may grow between collections.
func growthAt(liveBytes, scannedBytes float64) int {
	earned := max(roomPerScannedByte*scannedBytes, leastRoom)
	room := min(earned, max(mostRoom, mostShare*liveBytes), liveBytes)
	return growthStep * int(math.Ceil(100*room/liveBytes/growthStep))
}

// SetHeapGrowth lets the heap grow by a percentage of the live data between collections, unless GOGC is set.
func SetHeapGrowth(percent int) (undo func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}
