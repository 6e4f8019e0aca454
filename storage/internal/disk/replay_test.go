package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/dgraph-io/badger/v4"
)

// Badger ends the process if a log does not fit into a memtable.
func TestTheFullestLogOfFormat3IsReplayed(t *testing.T) {
	const format3MemTable = 16 << 20
	running, crashed := t.TempDir(), t.TempDir()
	if err := open(t, running).Close(); err != nil {
		t.Fatal(err)
	}
	old, err := badger.OpenManaged(badgerOptions(filepath.Join(running, "badger")).WithMemTableSize(format3MemTable))
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	written := 0
	// commit writes up to so many values, or until the transaction is full.
	commit := func(values, size int) {
		version := old.MaxVersion()
		txn := old.NewTransactionAt(version, true)
		defer txn.Discard()
		err := txn.Set(witnessKey, nil)
		for ; values > 0 && txn.Set(fmt.Appendf(nil, "k%06d", written), make([]byte, size)) == nil; values-- {
			written++
		}
		if err = errors.Join(err, txn.CommitAt(version+1, nil)); err != nil {
			t.Fatal(err)
		}
	}
	// The memtable is just short of full when the largest transaction of small values comes.
	for range 15 {
		commit(17, 64<<10)
	}
	commit(format3MemTable, 77)
	if logs, err := filesIn(old.Opts().Dir, ".mem"); err != nil || len(logs) != 1 || len(old.Tables()) > 0 {
		t.Fatalf("the writes should all be in one log, and these are %v (%v)", logs, err)
	}
	if err := os.CopyFS(crashed, os.DirFS(running)); err != nil {
		t.Fatal(err)
	}

	db := open(t, crashed)
	defer db.Close()
	read := 0
	if err := db.ScanKeys([]byte("k"), func([]byte) { read++ }); err != nil || read != written {
		t.Errorf("%d of %d values are there (%v)", read, written, err)
	}
}
