package series

import (
	"slices"
	"time"
)

// Lookback is how far before a bucket the samples lie that can affect it.
const Lookback = (2*maxHold + tickSeconds) * time.Second

// NeededFrom is the Unix time from which these samples are needed to roll up a bucket and the later ones, whatever samples those get.
// If samples come every few seconds, that is a small part of Lookback.
func NeededFrom(raws []Raw, b Bucket) int64 {
	// Batch usage is taken off the node's total at the total's own times, so it is needed from further back.
	return max(neededAt(raws, tickOf(neededAt(raws, b.unix()))), b.Time().Add(-Lookback).Unix())
}

// neededAt is the time of the first point that decides what some series holds at the start of a tick, and for how long.
func neededAt(raws []Raw, tick int64) int64 {
	needed := tick
	for i := range raws {
		for _, p := range raws[i].columns() {
			before, _ := slices.BinarySearch(p.Times, tick)
			if before == 0 || tick-p.Times[before-1] > maxHold {
				continue
			}
			first := p.lastTickBefore(tick)
			if p.hasSpacing(first) {
				first--
			}
			needed = min(needed, p.Times[first])
		}
	}
	return needed
}
