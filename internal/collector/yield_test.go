package collector

import (
	"runtime"
	"runtime/debug"
	"testing"
)

type link struct{ next *link }

// slowToCollect is a list, which only one core can follow.
func slowToCollect() (first *link) {
	for range 2_000_000 {
		first = &link{first}
	}
	return first
}

func TestNoCollectionIsSeenBetweenCollections(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for range 20 {
		runtime.GC()
		for range 2 {
			if _, collecting := progress.look(); collecting {
				t.Fatal("a collection is said to be under way")
			}
		}
	}
}

func TestYieldWaitsForTheCollectionToEnd(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.KeepAlive(slowToCollect())
	// On a busy machine, a collection may pass unseen, or outlast the longest wait.
	for range 20 {
		if yieldsToOneCollection() {
			return
		}
	}
	t.Error("no collection was seen and waited for")
}

func yieldsToOneCollection() bool {
	before, _ := progress.look()
	ended := make(chan struct{})
	defer func() { <-ended }()
	go func() {
		defer close(ended)
		runtime.GC()
	}()
	for {
		cycles, collecting := progress.look()
		if cycles > before {
			return false
		}
		if collecting {
			Yield()
			after, _ := progress.look()
			return after > before
		}
		runtime.Gosched()
	}
}
