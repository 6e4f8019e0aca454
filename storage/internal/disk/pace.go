package disk

import (
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Badger compacts on up to ten goroutines at once, and leaves megabytes of garbage for each table. Every few minutes, that would take
// all cores of a large server for seconds. It has no option to slow down, but each of those goroutines logs a line after each table,
// so the logger makes them wait their turn.

const (
	tableBuilt = "LOG Compact. Added"
	// tablesPerSecond is ten times what the largest cluster needs on average.
	tablesPerSecond = 10
	// From hurryFrom tables in the first level on, compactions are falling behind, as in an import. Badger stops writes at 15.
	hurryFrom = 8
)

// A pacer spreads the work of compactions over time.
type pacer struct {
	turns *rate.Limiter
	// unsorted counts the tables of the first level. It is nil until the database is open.
	unsorted atomic.Pointer[func() int]
	// awaited counts the callers that wait for compactions to end.
	awaited atomic.Int32
}

func newPacer() *pacer { return &pacer{turns: rate.NewLimiter(tablesPerSecond, 1)} }

// logged is called with the format of each of Badger's debug lines.
func (p *pacer) logged(format string) {
	if !strings.Contains(format, tableBuilt) {
		return
	}
	if unsorted := p.unsorted.Load(); unsorted != nil && p.awaited.Load() == 0 && (*unsorted)() < hurryFrom {
		time.Sleep(p.turns.Reserve().Delay())
	}
}

// hurry lets compactions run at full speed, until done is called.
func (p *pacer) hurry() (done func()) {
	p.awaited.Add(1)
	return func() { p.awaited.Add(-1) }
}
