package disk

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dgraph-io/badger/v4"

	"headroom.dev/headroom/internal/gctune"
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
	// A garbage collection would add to the time.
	defer gctune.Hurry()()
	for _, c := range []struct {
		firstLevel int
		awaited    bool
		want       time.Duration
	}{{1, false, time.Second}, {hurryFrom, false, 0}, {1, true, 0}} {
		synctest.Test(t, func(t *testing.T) {
			p := newPacer()
			p.firstLevelTables.Store(new(func() int { return c.firstLevel }))
			p.awaited.Store(c.awaited)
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

// A renumberer passes the first compactor that is done off as number 0, since the real one may never get a turn.
type renumberer struct {
	badgerLogger
	// done counts the compactions by number. first is the real number of the first.
	done  [2]atomic.Int32
	first atomic.Value
}

func (l *renumberer) Debugf(format string, args ...any) {
	if !strings.Contains(format, compactionDone) {
		return
	}
	l.first.CompareAndSwap(nil, args[0])
	number := 1
	if args[0] == l.first.Load() {
		number = 0
	}
	l.done[number].Add(1)
	l.badgerLogger.Debugf(format, number)
}

func TestCompactionsGoOnOnceCompactorZeroHasEnded(t *testing.T) {
	const tableBytes = 64 << 10
	logger := &renumberer{badgerLogger: badgerLogger{slog.New(slog.DiscardHandler), newPacer()}}
	options := badgerOptions(t.TempDir()).WithLogger(logger).WithMemTableSize(tableBytes).WithValueThreshold(1 << 10).WithSyncWrites(false)
	db, err := badger.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	// All tables have the same key, as a store's have the witness. So every compaction overlaps the one before.
	write := func(txn *badger.Txn) error { return txn.Set(witnessKey, make([]byte, 512)) }
	ended := make(chan error, 1)
	go func() {
		var err error
		// This is more than Badger takes with only one compaction.
		for range 3 * (options.NumLevelZeroTablesStall + options.NumMemtables) * tableBytes / 512 {
			err = errors.Join(err, db.Update(write))
		}
		ended <- errors.Join(err, db.Close())
	}()
	select {
	case err := <-ended:
		if err != nil || logger.done[0].Load() != 1 {
			t.Errorf("compactor 0 did %d compactions (%v)", logger.done[0].Load(), err)
		}
	case <-time.After(time.Minute):
		t.Fatalf("writes have stalled, after %d compactions by compactor 0", logger.done[0].Load())
	}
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
