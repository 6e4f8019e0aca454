package gctune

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

func TestYieldWaitsForTheCollectionToEndUnlessInAHurry(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.KeepAlive(slowToCollect())
	// On a busy machine, a collection may pass unseen, end just in time, or outlast the longest wait.
	sometimes := func(want outcome) bool {
		for range 20 {
			if yieldDuringACollection() == want {
				return true
			}
		}
		return false
	}
	if !sometimes(waited) {
		t.Error("no collection was waited for")
	}
	defer Hurry()()
	if !sometimes(wentOn) {
		t.Error("every collection was waited for")
	}
}

type outcome int

const (
	unseen outcome = iota
	waited
	wentOn
)

func yieldDuringACollection() outcome {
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
			return unseen
		}
		if collecting {
			Yield()
			if after, _ := progress.look(); after > before {
				return waited
			}
			return wentOn
		}
		runtime.Gosched()
	}
}
