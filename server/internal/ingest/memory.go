package ingest

import (
	"slices"
	"sync"

	"google.golang.org/grpc/mem"

	"headroom.dev/headroom/predictor/recycle"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A memory is what the messages of one batch are made in. Using it again saves most of the garbage that ingest would leave.
type memory struct {
	// encoded is the batch as it came. The names are cut from it.
	encoded []byte
	// first is the batch's first sample, by which Recycle finds the memory again.
	first     *headroomv1.Sample
	samples   recycle.Block[headroomv1.Sample]
	resources recycle.Block[headroomv1.Resources]
	values    recycle.Block[float64]
	counts    recycle.Block[uint32]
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

// lend gives the samples of a batch.
func (m *memory) lend(count int) []headroomv1.Sample {
	samples := m.samples.Take(count)
	m.first = &samples[0]
	if len(m.encoded) <= maxRecycledBytes && count <= maxRecycledSamples {
		lent.Lock()
		defer lent.Unlock()
		lent.all[lent.next] = m
		lent.next = (lent.next + 1) % len(lent.all)
	}
	return samples
}

// Recycle ends the life of a batch that Codec has decoded, and of its names.
func Recycle(batch []*headroomv1.Sample) {
	m := takeBack(batch)
	if m == nil {
		return
	}
	m.samples.Clear()
	m.resources.Clear()
	m.values.Clear()
	m.counts.Clear()
	spare.Put(m)
}

func takeBack(batch []*headroomv1.Sample) *memory {
	lent.Lock()
	defer lent.Unlock()
	for i, m := range lent.all {
		if m != nil && len(batch) > 0 && batch[0] == m.first {
			lent.all[i] = nil
			return m
		}
	}
	return nil
}
