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
	// tablesPerSecond takes most of a core. It is the pace while someone waits.
	tablesPerSecond = 30
	// At other times, a table takes so many turns. That is still five times as fast as the largest cluster needs on average.
	leisurely = 5
	// From hurryFrom tables in the first level on, compactions are falling behind, as in an import. Badger stops writes at 15.
	hurryFrom = 12
)

// A pacer spreads the work of compactions over time.
type pacer struct {
	turns *rate.Limiter
	// firstLevelTables is nil until the database is open.
	firstLevelTables atomic.Pointer[func() int]
	// awaited counts the callers that wait for compactions to end.
	awaited atomic.Int32
}

func newPacer() *pacer { return &pacer{turns: rate.NewLimiter(tablesPerSecond, leisurely)} }

// logged is called with the format of each of Badger's debug lines.
func (p *pacer) logged(format string) {
	if !strings.Contains(format, tableBuilt) {
		return
	}
	count := p.firstLevelTables.Load()
	if count == nil || (*count)() >= hurryFrom {
		return
	}
	turns := leisurely
	if p.awaited.Load() > 0 {
		turns = 1
	}
	time.Sleep(p.turns.ReserveN(time.Now(), turns).Delay())
}

// await speeds compactions up, until done is called.
func (p *pacer) await() (done func()) {
	p.awaited.Add(1)
	return func() { p.awaited.Add(-1) }
}
