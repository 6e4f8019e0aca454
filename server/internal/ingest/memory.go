package ingest

import (
	"slices"
	"sync"

	"google.golang.org/grpc/mem"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A memory is what the messages of one batch are made in. Using it again saves most of the garbage that ingest would leave.
type memory struct {
	// encoded is the batch as it came. The names are cut from it.
	encoded   []byte
	samples   slab[headroomv1.Sample]
	resources slab[headroomv1.Resources]
	values    slab[float64]
	counts    slab[uint32]
}

// A slab hands out zero values.
type slab[T any] struct {
	items []T
	used  int
}

// take leaves a slab that is full to those who point into it, and starts a larger one.
func (s *slab[T]) take() *T {
	if s.used == len(s.items) {
		s.items = make([]T, max(2*s.used, 256))
		s.used = 0
	}
	s.used++
	return &s.items[s.used-1]
}

func (s *slab[T]) reset() {
	clear(s.items[:s.used])
	s.used = 0
}

// These limit the batches whose memory is kept.
const maxRecycledBytes, maxRecycledSamples = 1 << 20, 4096

var spare = sync.Pool{New: func() any { return new(memory) }}

// lent has the memory of the latest batches. A request may be refused before anyone could recycle it, so the newest replace the oldest.
var lent struct {
	sync.Mutex
	all  [64]*memory
	next int
}

func newMemory(batch mem.BufferSlice) *memory {
	size := batch.Len()
	if size > maxRecycledBytes {
		return &memory{encoded: batch.Materialize()}
	}
	m := spare.Get().(*memory)
	m.encoded = slices.Grow(m.encoded[:0], size)[:size]
	batch.CopyTo(m.encoded)
	return m
}

// lend gives the samples of a batch, by which Recycle finds the memory again.
func (m *memory) lend(count int) []headroomv1.Sample {
	if len(m.samples.items) < count {
		m.samples.items = make([]headroomv1.Sample, count+min(count/4, 1024))
	}
	m.samples.used = count
	if len(m.encoded) <= maxRecycledBytes && count <= maxRecycledSamples {
		lent.Lock()
		defer lent.Unlock()
		lent.all[lent.next] = m
		lent.next = (lent.next + 1) % len(lent.all)
	}
	return m.samples.items[:count]
}

// Recycle ends the life of a batch that Codec has decoded, and of its names.
func Recycle(batch []*headroomv1.Sample) {
	m := takeBack(batch)
	if m == nil {
		return
	}
	m.samples.reset()
	m.resources.reset()
	m.values.reset()
	m.counts.reset()
	spare.Put(m)
}

func takeBack(batch []*headroomv1.Sample) *memory {
	lent.Lock()
	defer lent.Unlock()
	for i, m := range lent.all {
		if m != nil && len(batch) > 0 && batch[0] == &m.samples.items[0] {
			lent.all[i] = nil
			return m
		}
	}
	return nil
}
