package storage

import (
	"bytes"
	"io"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// DaysFrom gives the start of each UTC day that is kept, from the day of some bucket on, in order.
func (s *Store) DaysFrom(from series.Bucket) (starts []time.Time) {
	for _, d := range s.daysIn(from, series.Latest) {
		starts = append(starts, d.start().Time())
	}
	return starts
}

// WholePods is the usage of each workload's whole pods on one UTC day.
type WholePods struct {
	Usage map[series.Workload][3]series.Packed
	// Memory must stay reachable for as long as the curves are used. See series.Packed.Holding.
	Memory any
}

func wholePodsFile(d day) string { return "usage-" + d.String() }

// wholePodsLayout changes with that of series.Packed, or of the file.
const wholePodsLayout = "headroom usage 1\n"

// WholePods reads the UTC day that holds a time, which is far quicker than Profile for each workload. It leaves out those that
// may be one-offs, since there can be millions. A day that is over comes from a cached file, and so takes none of the heap.
func (s *Store) WholePods(at, now time.Time) (all WholePods, _ error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	d := dayOf(at.Unix())
	open := s.openHours(d)
	all.Usage = map[series.Workload][3]series.Packed{}
	err := s.db.Snapshot(func(r disk.Reader) error {
		if len(open) == 0 && d < dayOf(now.Unix()) {
			if m := s.cachedWholePods(r, d); m != nil {
				all.Memory = m
				return chunk.ReadWholePods(m.Content, func(w series.Workload, usage [3]series.Packed) { all.Usage[w] = usage })
			}
		}
		return s.scanWholePods(r, d, open, func(w series.Workload, usage series.Curves) { all.Usage[w] = usage.Pack() })
	})
	return all, err
}

// cachedWholePods maps a day's file, and makes that first if need be. It returns nil if it cannot.
func (s *Store) cachedWholePods(r disk.Reader, d day) *disk.Mapping {
	stamp, err := r.Get(stampKey(d, tagProfile))
	label := wholePodsLayout + string(stamp) + "\n"
	if err != nil {
		return nil
	}
	if m := s.db.MapCache(wholePodsFile(d), label); m != nil {
		return m
	}
	err = s.db.WriteCache(wholePodsFile(d), label, func(file io.Writer) error {
		var record []byte
		return s.scanWholePods(r, d, nil, func(w series.Workload, usage series.Curves) {
			record = chunk.AppendWholePods(record[:0], w, usage.Pack())
			_, _ = file.Write(record) // WriteCache reports any error.
		})
	})
	if err != nil {
		s.opts.Logger.Warn("a day's usage cannot be cached on disk, so it takes memory", "day", d, "error", err)
		return nil
	}
	return s.db.MapCache(wholePodsFile(d), label)
}

// scanWholePods calls f for each workload. f must not keep the curves.
func (s *Store) scanWholePods(r disk.Reader, d day, open hours, f func(series.Workload, series.Curves)) error {
	generation := s.shard("", d).generation
	unstored := open.workloads()
	var current, final series.Curves
	var decoded []series.Cell
	var cells dayCells
	finish := func(w series.Workload) {
		gctune.Yield()
		delete(unstored, w)
		if len(open) > 0 {
			current = open.overWholePods(current, w, &cells)
		}
		if usage := series.Combine(final, current); !usage.Empty() {
			f(w, usage)
		}
		current = series.Curves{}
		final = series.Curves{}
		decoded = decoded[:0]
	}
	// A workload has a key for each generation. They differ only in their last number.
	var prefix []byte
	var w series.Workload
	var isWanted bool
	err := r.Scan(dayKey(tagProfile, d), func(k, value []byte) error {
		if !bytes.Equal(k[:len(k)-4], prefix) {
			if isWanted {
				finish(w)
			}
			prefix = append(prefix[:0], k[:len(k)-4]...)
			w = key(k).workload()
			isWanted = !w.MayBeOneOff()
		}
		if !isWanted {
			return nil
		}
		curves, err := chunk.DecodeWholePod(value, &decoded)
		if key(k).lastNumber() == generation {
			current = curves
		} else {
			final = series.Combine(final, curves)
		}
		return err
	})
	if err != nil {
		return err
	}
	if isWanted {
		finish(w)
	}
	for w := range unstored {
		if !w.MayBeOneOff() {
			finish(w)
		}
	}
	return nil
}
