package testbed

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// atOnce tests fit on two cores, since they mostly wait.
const atOnce = 3

var queue struct {
	sync.Mutex
	waiting []time.Duration
	running int
}

// RunBesideOthers is t.Parallel for a test that takes about so long. A few run at once, and the longest start first.
// A test that has nothing left but a long wait can call giveWay, which lets the next one start.
func RunBesideOthers(t *testing.T, takes time.Duration) (giveWay func()) {
	t.Helper()
	t.Parallel()
	queue.Lock()
	queue.waiting = append(queue.waiting, takes)
	queue.Unlock()
	// Go releases them all together, so they have joined the queue by the first tick.
	for ticks := time.Tick(250 * time.Millisecond); ; {
		<-ticks
		if takeTurn(takes) {
			break
		}
	}
	giveWay = sync.OnceFunc(func() {
		queue.Lock()
		defer queue.Unlock()
		queue.running--
	})
	t.Cleanup(giveWay)
	return giveWay
}

func takeTurn(takes time.Duration) bool {
	queue.Lock()
	defer queue.Unlock()
	if queue.running == atOnce || takes < slices.Max(queue.waiting) {
		return false
	}
	i := slices.Index(queue.waiting, takes)
	queue.waiting = slices.Delete(queue.waiting, i, i+1)
	queue.running++
	return true
}
