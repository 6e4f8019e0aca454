package disk

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"headroom.dev/headroom/internal/gctune"
)

// Badger compacts on several goroutines at once, and leaves megabytes of garbage for each table. Every few minutes, that would take
// all cores of a large server for seconds. It has no option to slow down, but those goroutines log what they do, so the logger makes them wait.
//
// Badger also insists on two compactors. Whenever the other is in its way, compactor 0 merges new tables among themselves, in a buffer of
// 256 MiB that is then kept for as long as any compaction goes on. So the logger ends that compactor after its first compaction,
// and the other does all the work from then on.

// These are parts of Badger's debug lines. The first argument of each is the compactor's number.
const (
	tableBuilt     = "LOG Compact. Added"
	compactionDone = "Compaction for level: %d DONE"
)

const (
	// tablesPerSecond takes a fifth of a core. That is still four times as fast as the largest cluster needs on average.
	tablesPerSecond = 5
	// From hurryFrom tables in the first level on, compactions are falling behind, as in an import. Badger stops writes at 15.
	hurryFrom = 12
	// After quietAfter without a table, no compaction is under way.
	quietAfter = 3 * time.Second
)

// A pacer spreads the work of compactions over time.
type pacer struct {
	turns *rate.Limiter
	// firstLevelTables is nil until the database is open.
	firstLevelTables atomic.Pointer[func() int]

	// awaited says that a caller waits for compactions to end.
	awaited atomic.Bool
	// lastTable is when one was last built in the background. It is nil before the first.
	lastTable atomic.Pointer[time.Time]
}

func newPacer() *pacer { return &pacer{turns: rate.NewLimiter(tablesPerSecond, 1)} }

// logged is called with each of Badger's debug lines.
func (p *pacer) logged(format string, args []any) {
	switch {
	case strings.Contains(format, tableBuilt):
		p.takeTurn()
	case strings.Contains(format, compactionDone) && args[0] == 0:
		// Waiting would not do: the compaction's keys stay reserved until its deferred calls have run.
		runtime.Goexit()
	}
}

func (p *pacer) takeTurn() {
	if p.awaited.Load() {
		// Writes are waiting, but this costs them little, and it lets reads go on.
		gctune.Yield()
		return
	}
	p.lastTable.Store(new(time.Now()))
	if count := p.firstLevelTables.Load(); count != nil && (*count)() < hurryFrom {
		time.Sleep(p.turns.Reserve().Delay())
		gctune.Yield()
	}
}

// await lets compactions go without taking turns, until done is called. It has one caller at a time.
func (p *pacer) await() (done func()) {
	p.awaited.Store(true)
	return func() { p.awaited.Store(false) }
}

func (p *pacer) untilQuiet() time.Duration {
	last := p.lastTable.Load()
	if last == nil {
		return 0
	}
	return time.Until(last.Add(quietAfter))
}

// AwaitQuiet waits until no compaction is under way, or ctx ends. One may take minutes, and Drop cannot start before its end.
// It does not wait on a full disk, where only a Drop can help.
func (db *DB) AwaitQuiet(ctx context.Context) {
	for db.pacer.untilQuiet() > 0 && db.CheckSpace() == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(db.pacer.untilQuiet()):
		}
	}
}
