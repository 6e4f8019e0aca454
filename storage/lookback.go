package storage

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
)

// A lookback says from which Unix time samples are needed to roll up one bucket. It holds until a sample comes for an earlier bucket.
type lookback struct {
	bucket series.Bucket
	from   int64
}

// readWithLookback reads what the buckets from some point on depend on, which may start in the day before.
func (s *Store) readWithLookback(h *head, from series.Bucket, buffers *scratch) ([]series.Raw, error) {
	start := from.Time().Add(-series.Lookback).Unix()
	if h.lookback.bucket == from {
		start = h.lookback.from
	}
	buffers.entries = h.appendSeries(buffers.entries[:0])
	columns, _, err := s.readColumns(&buffers.stored, h.shard, len(buffers.entries), start, nil)
	if err == nil && start < h.day.unix() {
		columns, err = s.joinDayBefore(h, columns, start, buffers)
	}
	if err != nil {
		return nil, err
	}
	raws := buffers.stored.Raws(columns, buffers.entries, start)
	h.streak.NoteEnded(raws)
	// A large cluster's server reads the newest bucket several times while it is under way.
	if newest := series.BucketOf(time.Unix(h.last, 0)); newest >= from && newest != h.lookback.bucket {
		h.lookback = lookback{newest, series.NeededFrom(raws, newest)}
	}
	return raws, nil
}

// joinDayBefore puts the points of the day before, from some time on, in front of a shard's columns.
// It takes the shard's series in buffers.entries, and leaves those of both days there.
func (s *Store) joinDayBefore(h *head, columns []chunk.Column, start int64, buffers *scratch) ([]chunk.Column, error) {
	before, joined := s.shard(h.node, h.day-1), &buffers.news
	entries, err := s.readSeriesInto(buffers.spareEntries, before)
	if err != nil {
		return nil, err
	}
	if _, _, err := s.readColumns(joined, before, len(entries), start, nil); err != nil {
		return nil, err
	}
	// numbers has each of the shard's series' place among the entries.
	numbers := slices.Repeat([]int{-1}, len(buffers.entries))
	for i := range entries {
		if number, _, found := h.find(&entries[i].Identity); found {
			numbers[number] = i
		}
	}
	for i, entry := range buffers.entries {
		if numbers[i] < 0 {
			numbers[i] = len(entries)
			entries = append(entries, entry)
		}
		entry.Requests = entry.Requests.Or(entries[numbers[i]].Requests)
		entries[numbers[i]] = entry
	}
	for _, c := range columns {
		for i, at := range c.Times {
			joined.Put(chunk.ColumnID{Series: uint32(numbers[c.Series]), Kind: c.Kind}, at, c.Values[i])
		}
	}
	buffers.entries, buffers.spareEntries = entries, buffers.entries
	return joined.Columns(), nil
}
