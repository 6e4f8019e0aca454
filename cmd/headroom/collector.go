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
	const slack = 256 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	percent := 100
	for tick := time.Tick(250 * time.Millisecond); os.Getenv("GOGC") == "" && ctx.Err() == nil; <-tick {
		metrics.Read(live)
		// Each change stops the world for a moment.
		if next := int(min(max(100*slack/(live[0].Value.Uint64()+1), 30), 150)); next != percent {
			debug.SetGCPercent(next)
			percent = next
		}
	}
}
