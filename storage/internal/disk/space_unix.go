//go:build unix

package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// ErrFull means that a write was refused, to keep the disk space that Badger needs. It writes through mapped files, so a full disk would crash it.
var ErrFull = errors.New("the disk is full")

// The reserve is for flushes and compactions, which rewrite much of a small store, and a few tables of a large one.
const minReserve, maxReserve = 8 << 20, 1 << 30

// A write needs the reserve, divided by one of these, to be free. New data needs all of it, and work that frees space the least.
const forNewData, forUpkeep, forFreeingSpace = 1, 2, 4

// CheckSpace says whether new data may come in.
func (db *DB) CheckSpace() error { return checkFreeSpace(db.Opts().Dir, 0, forNewData) }

// FreeingSpace lets commits take more of the reserve, until done is called. No other call may run meanwhile.
func (db *DB) FreeingSpace() (done func()) {
	db.share = forFreeingSpace
	return func() { db.share = forUpkeep }
}

func checkFreeSpace(dir string, need, divisor int64) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	free := int64(stat.Bavail * uint64(stat.Bsize))
	// A file system that reports no size has no limit.
	if stat.Blocks == 0 || free-need >= minReserve+maxReserve {
		return nil
	}
	need += (minReserve + min(2*bytesIn(dir), maxReserve)) / divisor
	if free < need {
		return fmt.Errorf("%w: %d MiB are free, and the store needs %d to work in. Grow the volume, or shorten the retention", ErrFull, free>>20, need>>20+1)
	}
	return nil
}

// Bytes is the space that the store's files take.
func (db *DB) Bytes() int64 { return bytesIn(db.Opts().Dir) + bytesIn(db.cachePath("")) }

func bytesIn(dir string) (total int64) {
	entries, _ := os.ReadDir(dir) // An unreadable directory shows in every other call.
	for _, e := range entries {
		// Blocks leave out the holes in Badger's logs, which are sized in advance.
		if info, err := e.Info(); err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return total
}
