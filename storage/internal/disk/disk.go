// Package disk opens a data directory: it locks it, checks its format and integrity, and commits writes durably.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"
)

// The reasons why a directory is refused. It is left as it was.
var (
	ErrNewer   = errors.New("written by a newer release")
	ErrDamaged = errors.New("damaged")
	ErrForeign = errors.New("not a Headroom store")
	ErrInUse   = errors.New("in use by another process")
)

// lockWait gives a server that was just killed the time to release the lock.
const lockWait = 2 * time.Second

// A DB is a Badger database in a checked directory. Write to it through a Batch only.
type DB struct {
	*badger.DB
	Reader
	lock     *flock.Flock
	witness  *witness
	share    int64
	queue    queue
	pacer    *pacer
	versions versions
	stampOf  func(key []byte) []byte
	// unchecked are the tables whose blocks Scrub has yet to check, and damage what it has found.
	unchecked []string
	damage    error
}

// Open opens the store in dir, or makes one if dir is empty or missing.
// stampOf gives a key, or nil, that gets a random value in the same transaction as a write to another.
func Open(dir string, logger *slog.Logger, stampOf func(key []byte) []byte) (_ *DB, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Locking the directory itself adds no file to one that turns out to be somebody else's.
	db := &DB{share: forUpkeep, queue: newQueue(), pacer: newPacer(), stampOf: stampOf, lock: flock.New(dir, flock.SetFlag(os.O_RDONLY))}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err := db.lock.TryLockContext(ctx, lockWait/20); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w: stop that server, or use another directory", ErrInUse)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, db.Close())
		}
	}()

	tables := filepath.Join(dir, "badger")
	version, err := checkFormat(dir)
	if err != nil {
		return nil, err
	}
	fresh := version == 0
	if fresh {
		err = errors.Join(os.RemoveAll(tables), checkFreeSpace(dir, 0, forUpkeep))
	} else {
		err = db.prepare(dir, tables)
	}
	if err != nil {
		return nil, err
	}
	db.witness, err = openWitness(dir, fresh)
	if err != nil {
		return nil, err
	}
	db.DB, err = badger.OpenManaged(badgerOptions(tables).WithLogger(badgerLogger{logger, db.pacer}))
	if err != nil {
		return nil, err
	}
	db.pacer.firstLevelTables.Store(new(func() int { return db.Levels()[0].NumTables }))
	db.versions = versions{latest: db.MaxVersion(), read: map[uint64]int{}}
	db.SetDiscardTs(db.versions.latest)
	db.Reader = Reader{db.viewLatest}
	// A crash may have left one half written.
	return db, errors.Join(finishFormat(dir, version), db.RemoveCaches(draftCache+"*"))
}

func (db *DB) prepare(dir, tables string) (err error) {
	if err := checkFreeSpace(tables, 0, forFreeingSpace); errors.Is(err, ErrFull) {
		return err
	}
	db.unchecked, err = verify(dir, tables)
	if errors.As(err, &unchecked{}) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot be checked: %w", err)
	} else if err != nil {
		return fmt.Errorf("%w: %w. Nothing was changed; restore a copy, or move the directory away to start afresh", ErrDamaged, err)
	}
	// A crash can leave a log that was created but never sized, and Badger does not open those.
	for _, ext := range []string{".mem", ".vlog"} {
		logs, err := filesIn(tables, ext)
		if err != nil {
			return err
		}
		for _, name := range logs {
			if info, err := os.Stat(name); err == nil && info.Size() == 0 {
				if err := os.Remove(name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func filesIn(dir, ext string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, e := range entries {
		if filepath.Ext(e.Name()) == ext {
			names = append(names, filepath.Join(dir, e.Name()))
		}
	}
	return names, err
}

func badgerOptions(dir string) badger.Options {
	opts := badger.DefaultOptions(dir)
	// A compaction builds about seven tables at once, each in a buffer of 16 MiB. Large values take three times their size there,
	// and a buffer that overflows is tripled for good. So tables stay below a third of that on every level.
	opts.BaseTableSize = 5 << 20
	opts.TableSizeMultiplier = 1
	// This is about what the first level passes on at a time.
	opts.BaseLevelSize = 64 << 20
	return opts.
		WithSyncWrites(true).
		// Values stay in the tables, where dropping a prefix frees them at once.
		WithValueThreshold(1 << 20).
		WithValueLogFileSize(64 << 20).
		// A flush uses the same buffers as a compaction, which more than this would overflow.
		// With much less, a full log of format 3, whose memtables had 16 MiB, could not be replayed.
		WithMemTableSize(15 << 20).
		WithNumMemtables(3).
		WithNumCompactors(2).
		// Values are compressed already, and the kernel caches the mapped tables.
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithVerifyValueChecksum(true).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLogger(nil)
}

// Close flushes the database and releases the directory.
func (db *DB) Close() error {
	var errs []error
	if db.DB != nil {
		// Without room to flush, the logs stay, as after a crash.
		if err := checkFreeSpace(db.Opts().Dir, 0, forFreeingSpace); errors.Is(err, ErrFull) {
			return fmt.Errorf("not closed, but nothing is lost: %w", err)
		}
		defer db.pacer.await()()
		errs = append(errs, db.DB.Close())
	}
	if db.witness != nil {
		errs = append(errs, db.witness.file.Close())
	}
	return errors.Join(append(errs, db.lock.Close())...)
}

// Drop removes every key with one of the prefixes, and frees its space. No other call may run meanwhile.
func (db *DB) Drop(prefixes ...[]byte) error {
	if err := checkFreeSpace(db.Opts().Dir, 0, forFreeingSpace); err != nil {
		return err
	}
	defer db.pacer.await()()
	if err := db.DropPrefix(prefixes...); err != nil {
		return err
	}
	if err := db.RunValueLogGC(0.5); err != nil && !errors.Is(err, badger.ErrNoRewrite) {
		return err
	}
	return nil
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// badgerLogger passes on warnings and errors. The rest is routine.
type badgerLogger struct {
	*slog.Logger
	pacer *pacer
}

func (l badgerLogger) Errorf(f string, args ...any) {
	l.Error("badger", "detail", strings.TrimSpace(fmt.Sprintf(f, args...)))
}

func (l badgerLogger) Warningf(f string, args ...any) {
	l.Warn("badger", "detail", strings.TrimSpace(fmt.Sprintf(f, args...)))
}
func (badgerLogger) Infof(string, ...any)           {}
func (l badgerLogger) Debugf(f string, args ...any) { l.pacer.logged(f, args) }
