package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"golang.org/x/sync/errgroup"
)

func open(t *testing.T, dir string) *DB {
	t.Helper()
	db, err := Open(dir, slog.New(slog.DiscardHandler), noStamp)
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func set(db *DB, key, value string) error {
	b := Batch{Patient: true}
	b.Set([]byte(key), []byte(value))
	return db.Commit(&b)
}

func TestWritersShareCommitsAndEachReadsItsOwn(t *testing.T) {
	const writers, each = 50, 4
	dir := t.TempDir()
	db := open(t, dir)
	var group errgroup.Group
	for writer := range writers {
		group.Go(func() error {
			for i := range each {
				key := fmt.Sprint("k", writer, "-", i)
				err := set(db, key, key)
				if got, _ := db.Get([]byte(key)); err != nil || string(got) != key {
					return fmt.Errorf("%s reads as %q: %w", key, got, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if commits := db.versions.latest; commits >= writers*each {
		t.Errorf("there were %d commits", commits)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	if set(db, "k0-0", "closed") == nil {
		t.Error("a closed database took a write")
	}

	// The numbers go on where they were, or the old value would hide the new one.
	db = open(t, dir)
	defer db.Close()
	err := set(db, "k0-3", "later")
	if got, _ := db.Get([]byte("k0-3")); err != nil || string(got) != "later" {
		t.Errorf("after a restart, got %q, %v", got, err)
	}
}

func TestCompactionSparesWhatASnapshotReads(t *testing.T) {
	db := open(t, t.TempDir())
	defer db.Close()
	err := set(db, "k", "old")
	if err == nil {
		err = db.Snapshot(func(r Reader) error {
			// Dropping a prefix compacts all that is new.
			if err := errors.Join(set(db, "k", "new"), set(db, "x", "other"), db.Drop([]byte("x"))); err != nil {
				return err
			}
			got, err := r.Get([]byte("k"))
			if string(got) != "old" {
				t.Errorf("the snapshot reads %q", got)
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}
