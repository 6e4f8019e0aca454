package disk

// A Batch is a list of writes. It is not atomic, but it is ordered: a crash leaves a prefix of it.
type Batch struct {
	// Patient lets it wait a moment, if it is small and many are being committed, so that they share one sync.
	Patient bool

	writes []write
	bytes  int64
}

type write struct{ key, value []byte }

// Set adds a write. The value must not be empty.
func (b *Batch) Set(key, value []byte) {
	b.writes = append(b.writes, write{key, value})
	b.bytes += int64(len(key) + len(value))
}

// Large reports whether the batch is worth a commit of its own.
func (b *Batch) Large() bool { return b.bytes > 1<<20 }

// Delete adds a deletion.
func (b *Batch) Delete(key []byte) { b.Set(key, nil) }
