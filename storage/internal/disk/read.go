package disk

import (
	"errors"

	"github.com/dgraph-io/badger/v4"
)

// A Reader reads the latest commit, or a snapshot.
type Reader struct {
	view func(func(*badger.Txn) error) error
}

// Snapshot calls f with a reader that sees no later commit.
func (db *DB) Snapshot(f func(Reader) error) error {
	return db.viewLatest(func(txn *badger.Txn) error {
		return f(Reader{func(read func(*badger.Txn) error) error { return read(txn) }})
	})
}

// Read calls f with a key's value, if there is one. The value is valid until f returns.
func (r Reader) Read(key []byte, f func(value []byte) error) error {
	return r.view(func(txn *badger.Txn) error {
		item, err := txn.Get(key)
		if errors.Is(err, badger.ErrKeyNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return item.Value(f)
	})
}

// Get returns a key's value, or nil if there is none.
func (r Reader) Get(key []byte) (value []byte, _ error) {
	err := r.Read(key, func(v []byte) error { value = append(value, v...); return nil })
	return value, err
}

// Scan calls f in order for the keys that have the prefix. Key and value are valid until f returns.
func (r Reader) Scan(prefix []byte, f func(key, value []byte) error) error {
	return r.ScanFrom(prefix, prefix, f)
}

// ScanFrom is Scan without the keys before start.
func (r Reader) ScanFrom(prefix, start []byte, f func(key, value []byte) error) error {
	return r.eachItem(prefix, start, func(item *badger.Item) error {
		return item.Value(func(value []byte) error { return f(item.Key(), value) })
	})
}

// ScanKeys is Scan without the values, which saves a copy of each.
func (r Reader) ScanKeys(prefix []byte, f func(key []byte)) error {
	return r.eachItem(prefix, prefix, func(item *badger.Item) error {
		f(item.Key())
		return nil
	})
}

func (r Reader) eachItem(prefix, start []byte, f func(*badger.Item) error) error {
	return r.view(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(start); it.Valid(); it.Next() {
			if err := f(it.Item()); err != nil {
				return err
			}
		}
		return nil
	})
}

// ScanEach is Scan for each of some prefixes, which start with a common one. It is cheaper than as many calls of Scan or Read.
func (r Reader) ScanEach(common []byte, prefixes [][]byte, f func(key, value []byte) error) error {
	return r.view(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: common})
		defer it.Close()
		for _, prefix := range prefixes {
			for it.Seek(prefix); it.ValidForPrefix(prefix); it.Next() {
				item := it.Item()
				if err := item.Value(func(value []byte) error { return f(item.Key(), value) }); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
