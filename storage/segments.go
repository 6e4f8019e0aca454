package storage

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// Each write adds a segment to its shard. Small ones compress badly, so they are merged into dense ones.
const (
	levelFresh = iota
	levelMerged
)

const (
	// maxFresh is an hour and a half of 15-second samples. The newest are not merged, as rollups will read them again.
	maxFresh = 360
	// overdueFresh is the number at which a merge no longer waits for a round without a rollup.
	overdueFresh = maxFresh * 5 / 4
	// segmentPoints keeps a segment far below the size at which Badger moves values out of its tables.
	segmentPoints = 1 << 15
	// denseFrom is the points in a column from which a write, such as an import's, is not worth merging with others.
	denseFrom = 2000
)

type segmentID struct {
	last, first     int64
	level, sequence uint32
}

// key leads with the last time, so that reading from some time on is a seek.
func (id segmentID) key(sh shard) key {
	return sh.rawKey(tagSegment).number(uint32(id.last)).number(uint32(id.first)).number(id.level).number(id.sequence)
}

func parseSegmentKey(k key) (id segmentID) {
	last, k := k[len(k)-16:].cutNumber()
	first, k := k.cutNumber()
	id.level, k = k.cutNumber()
	id.last, id.first, id.sequence = int64(last), int64(first), k.lastNumber()
	return id
}

// spanOf gives the first and the last time of sorted columns.
func spanOf(columns []chunk.Column) (first, last int64) {
	first = math.MaxInt64
	for i := range columns {
		times := columns[i].Times
		first = min(first, times[0])
		last = max(last, times[len(times)-1])
	}
	return first, last
}

// readColumns fills a table with the segments that end at or after from, and that pass the filter. It gives the keys of those only with a filter.
func (s *Store) readColumns(t *chunk.Table, sh shard, known int, from int64, filter func(segmentID) bool) (_ []chunk.Column, keys [][]byte, _ error) {
	t.Reset()
	prefix := sh.rawKey(tagSegment)
	err := s.db.ScanFrom(prefix, prefix.number(uint32(max(from, 0))), func(k, value []byte) error {
		if filter != nil {
			if !filter(parseSegmentKey(k)) {
				return nil
			}
			keys = append(keys, bytes.Clone(k))
		}
		return t.Decode(value, known)
	})
	return t.Columns(), keys, err
}

// segments encodes sorted columns as the shard's next.
func (h *head) segments(columns []chunk.Column, level uint32) iter.Seq2[segmentID, []byte] {
	return func(yield func(segmentID, []byte) bool) {
		for len(columns) > 0 {
			n, points := 0, 0
			for ; n < len(columns) && points < segmentPoints; n++ {
				points += len(columns[n].Times)
			}
			id, encode := segmentID{level: levelMerged, sequence: h.sequence + 1}, chunk.EncodeDense
			if level == levelFresh && points < denseFrom*n {
				id.level = levelFresh
				encode = chunk.EncodeSegment
			}
			id.first, id.last = spanOf(columns[:n])
			if id.level == levelFresh {
				h.noteFresh(id)
			}
			h.sequence = id.sequence
			h.last = max(h.last, id.last)
			if !yield(id, encode(columns[:n])) {
				return
			}
			columns = columns[n:]
		}
	}
}

func (h *head) noteFresh(id segmentID) {
	if h.fresh == 0 || id.last < h.freshFrom {
		h.freshFrom = id.last
	}
	h.fresh++
}

// mergeDue is the number of fresh segments that are worth a merge. The hash keeps all nodes from merging in the same minute.
func (h *head) mergeDue() int { return maxFresh - int(maphash.String(seed, h.node)%(maxFresh/4)) }

// mergeOlder merges the fresh segments that no rollup will read again, if the shard has at least so many fresh ones.
func (s *Store) mergeOlder(b *disk.Batch, h *head, t *chunk.Table, atLeast int) error {
	if h.fresh < atLeast {
		return nil
	}
	return s.merge(b, h, t, series.BucketOf(time.Unix(h.last, 0)).Time().Add(-series.Lookback).Unix())
}

// merge rewrites the fresh segments that end before some time. The new ones are written first:
// after a crash in between, points are there twice, and reads take them once.
func (s *Store) merge(b *disk.Batch, h *head, t *chunk.Table, before int64) error {
	if h.fresh == 0 {
		return nil
	}
	all, keys, err := s.readColumns(t, h.shard, len(h.series), h.freshFrom, func(id segmentID) bool { return id.level == levelFresh && id.last < before })
	if err != nil {
		return err
	}
	for id, value := range h.segments(all, levelMerged) {
		b.Set(id.key(h.shard), value)
	}
	for _, k := range keys {
		b.Delete(k)
	}
	h.fresh -= len(keys)
	h.freshFrom = max(h.freshFrom, before)
	return nil
}

// readRaw gives the points of a shard from some time on, by series. They are the table's.
func (s *Store) readRaw(t *chunk.Table, sh shard, entries []chunk.Series, from int64) ([]series.Raw, error) {
	all, _, err := s.readColumns(t, sh, len(entries), from, nil)
	return t.Raws(all, entries, from), err
}
