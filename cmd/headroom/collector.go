package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets a small heap grow further between collections than Go would, and a large one less far. GOGC overrules it.
// A large server's heap is mostly packed history, which has no pointers and so is quick to collect.
func paceCollector(ctx context.Context) {
	// Up to this size, the heap and all else fit into 2 GiB.
	const roomy = 1400 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	percent := 100
	for tick := time.Tick(250 * time.Millisecond); os.Getenv("GOGC") == "" && ctx.Err() == nil; <-tick {
		metrics.Read(live)
		// Each change stops the world for a moment.
		if next := min(max(int(100*roomy/(live[0].Value.Uint64()+1))-100, 30), 200); next != percent {
			debug.SetGCPercent(next)
			percent = next
		}
	}
}
