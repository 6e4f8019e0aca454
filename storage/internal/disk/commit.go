package disk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// A sync takes more CPU than all else that an agent's samples need. So patient batches of up to smallBytes wait for gathering,
	// for as long as that brings minGathered of them together. Whether it would is tried again after retryAfter.
	smallBytes  = 4 << 10
	gathering   = 50 * time.Millisecond
	minGathered = 4
	retryAfter  = 2 * time.Second
)

// A queue holds the batches that wait to be written. Whoever gets the lock writes them all.
type queue struct {
	mu      sync.Mutex
	waiting []*commit
	// urgent ends a gathering.
	urgent chan struct{}
	// writing is a lock that can be waited for in a select. It guards gatherFrom.
	writing    chan struct{}
	gatherFrom time.Time
}

func newQueue() queue { return queue{urgent: make(chan struct{}, 1), writing: make(chan struct{}, 1)} }

type commit struct {
	writes []write
	done   chan error
}

// Commit returns once the batch is on disk, and empties it.
func (db *DB) Commit(b *Batch) error {
	if len(b.writes) == 0 {
		return nil
	}
	if err := checkFreeSpace(db.Opts().Dir, b.bytes, db.share); err != nil {
		return err
	}
	q := &db.queue
	own := &commit{b.writes, make(chan error, 1)}
	q.add(own, b.Patient && b.bytes <= smallBytes)
	*b = Batch{}
	select {
	case err := <-own.done:
		return err
	case q.writing <- struct{}{}:
		defer func() { <-q.writing }()
	}
	// The writer before may have taken it along.
	if len(own.done) == 0 {
		db.writeAll(q.gather())
	}
	return <-own.done
}

func (q *queue) add(c *commit, patient bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, c)
	if !patient && len(q.urgent) == 0 {
		q.urgent <- struct{}{}
	}
}

// gather takes all batches off the queue, after a wait for more if that is likely to pay. It needs the lock.
func (q *queue) gather() []*commit {
	waited := false
	if time.Now().After(q.gatherFrom) {
		select {
		case <-q.urgent:
		case <-time.After(gathering):
			waited = true
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.urgent) > 0 {
		<-q.urgent
	}
	if waited && len(q.waiting) < minGathered {
		q.gatherFrom = time.Now().Add(retryAfter)
	}
	all := q.waiting
	q.waiting = nil
	return all
}

// writeAll needs the lock.
func (db *DB) writeAll(commits []*commit) {
	var rest []write
	for _, c := range commits {
		rest = append(rest, c.writes...)
	}
	var err error
	for len(rest) > 0 && err == nil {
		rest, err = db.writeSome(rest)
	}
	if err == nil {
		err = db.witness.note(db.versions.latest)
	}
	for _, c := range commits {
		c.done <- err
	}
}

// writeSome commits one transaction, and returns the writes that did not fit into it.
func (db *DB) writeSome(writes []write) ([]write, error) {
	if db.IsClosed() {
		return nil, badger.ErrDBClosed
	}
	// Only the holder of the lock changes it.
	latest := db.versions.latest
	txn := db.NewTransactionAt(latest, true)
	defer txn.Discard()
	rest, err := db.fill(txn, writes)
	if err != nil {
		return nil, err
	}
	// Even a commit that fails uses its number up, since some of it may have been written.
	err = txn.CommitAt(latest+1, nil)
	db.SetDiscardTs(db.versions.advance())
	return rest, err
}

func (db *DB) fill(txn *badger.Txn, writes []write) ([]write, error) {
	if err := txn.Set(witnessKey, nil); err != nil {
		return nil, err
	}
	var stamped []byte
	for i, w := range writes {
		var err error
		if stamp := db.stampOf(w.key); stamp != nil && !bytes.Equal(stamp, stamped) {
			err = txn.Set(stamp, []byte(rand.Text()))
			stamped = stamp
		}
		switch {
		case err != nil:
		case w.value == nil:
			err = txn.Delete(w.key)
		default:
			err = txn.Set(w.key, w.value)
		}
		if errors.Is(err, badger.ErrTxnTooBig) && i > 0 {
			return writes[i:], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
