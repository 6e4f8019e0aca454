package disk

import (
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// versions numbers the commits in Badger's place. Badger's own numbering has each read wait for the commits under way, and so for the disk.
type versions struct {
	mu sync.Mutex
	// latest is that of the last commit that has ended.
	latest uint64
	// read counts the readers of each version.
	read map[uint64]int
}

func (v *versions) beginRead() uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.read[v.latest]++
	return v.latest
}

func (v *versions) endRead(version uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.read[version]--
	if v.read[version] == 0 {
		delete(v.read, version)
	}
}

// advance shows a commit to new readers, and gives the oldest version that any reader can still see.
func (v *versions) advance() (oldest uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.latest++
	oldest = v.latest
	for version := range v.read {
		oldest = min(oldest, version)
	}
	return oldest
}

func (db *DB) viewLatest(f func(*badger.Txn) error) error {
	if db.IsClosed() {
		return badger.ErrDBClosed
	}
	version := db.versions.beginRead()
	defer db.versions.endRead(version)
	txn := db.NewTransactionAt(version, false)
	defer txn.Discard()
	return f(txn)
}
