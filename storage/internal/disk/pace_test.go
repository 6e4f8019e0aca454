package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/time/rate"
)

// A new version of Badger may word its lines differently, and compactions would then go unchecked.
func TestBadgerLogsTheLinesThatThePacerGoesBy(t *testing.T) {
	logger := &lineRecorder{badgerLogger: badgerLogger{Logger: slog.Default()}}
	db, err := badger.Open(badgerOptions(t.TempDir()).WithLogger(logger))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Update(func(txn *badger.Txn) error {
		return errors.Join(txn.Set([]byte("dropped"), nil), txn.Set([]byte("kept"), nil))
	})
	if err = errors.Join(err, db.DropPrefix([]byte("dropped"))); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{tableBuilt, compactionDone} {
		first, _ := logger.firstArguments.Load(line)
		if _, isNumber := first.(int); !isNumber {
			t.Errorf("no line with %q starts with a compactor's number", line)
		}
	}
}

type lineRecorder struct {
	badgerLogger
	firstArguments sync.Map
}

func (l *lineRecorder) Debugf(format string, args ...any) {
	for _, line := range []string{tableBuilt, compactionDone} {
		if strings.Contains(format, line) {
			l.firstArguments.Store(line, args[0])
		}
	}
}

func TestACompactionTakesTurnsUnlessItIsFallingBehindOrAwaited(t *testing.T) {
	for _, c := range []struct {
		firstLevel int
		awaited    bool
		want       time.Duration
	}{{1, false, time.Second}, {hurryFrom, false, 0}, {1, true, 0}} {
		synctest.Test(t, func(t *testing.T) {
			p := newPacer()
			p.firstLevelTables.Store(new(func() int { return c.firstLevel }))
			p.setAwaited(c.awaited)
			began := time.Now()
			for range 1 + tablesPerSecond {
				p.logged(tableBuilt, nil)
			}
			if took := time.Since(began).Round(time.Millisecond); took != c.want {
				t.Errorf("%+v took %v", c, took)
			}
		})
	}
}

// flushTables writes enough to fill so many memtables.
func flushTables(t *testing.T, db *DB, tables int) {
	t.Helper()
	value := strings.Repeat("x", 512<<10)
	for i := range tables * int(db.Opts().MemTableSize) / len(value) {
		if err := set(db, fmt.Sprint(i), value); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCompactionsGoOnWithoutCompactorZero(t *testing.T) {
	db := open(t, t.TempDir())
	db.pacer.turns = rate.NewLimiter(rate.Inf, 0)
	// With more than the first level holds, the writes would never end unless another compactor took over.
	flushTables(t, db, db.Opts().NumLevelZeroTablesStall+db.Opts().NumMemtables+2)
	// Closing has to let the one that is held back go.
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyCompactorZeroIsHeldBackUntilCompactionsAreAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer()
		var ended [2]atomic.Bool
		for compactor := range ended {
			go func() {
				p.logged(compactionDone, []any{compactor})
				ended[compactor].Store(true)
			}()
		}
		synctest.Wait()
		if ended[0].Load() || !ended[1].Load() {
			t.Errorf("compactor 0 went on: %t, and compactor 1: %t", ended[0].Load(), ended[1].Load())
		}
		defer p.await()()
		synctest.Wait()
		if !ended[0].Load() {
			t.Error("compactor 0 is still held back")
		}
	})
}

func TestAwaitQuietWaitsForTheLastTable(t *testing.T) {
	db := open(t, t.TempDir())
	defer db.Close()
	began := time.Now()
	db.pacer.logged(tableBuilt, nil)
	db.AwaitQuiet(t.Context())
	if waited := time.Since(began); waited < quietAfter {
		t.Errorf("it returned after %v", waited)
	}
}
