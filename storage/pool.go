package storage

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

const (
	// An hour stays in memory for so long after its end, as samples keep coming for it.
	openFor = 10 * time.Minute
	// maxPooled limits the rows in memory when many hours have changed.
	maxPooled = 100_000
)

// A pool is one hour of the workloads' usage over all nodes.
type pool struct {
	// stale says that rows have changed since sums was made. That is replaced, and never changed.
	stale bool
	sums  sums
}

// sums holds each workload's rows, encoded.
type sums map[series.Workload][]byte

type sum struct {
	container string
	// cells is nil for a resource without usage.
	cells [3]*[chunk.Hour]series.Tally
}

func unpooledKey(h hour) key { return key{tagUnpooled}.number(uint32(h)) }

func (s *Store) loadUnpooled() error {
	return s.db.Scan(key{tagUnpooled}, func(k, _ []byte) error {
		s.unpooled[hour(key(k).lastNumber())] = &pool{stale: true}
		return nil
	})
}

// noteUnpooled comes before the hour's rows change, so that a restart knows too. It needs s.rolling.
func (s *Store) noteUnpooled(h hour) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unpooled[h] == nil {
		var b disk.Batch
		b.Set(unpooledKey(h), []byte{1})
		if err := s.db.Commit(&b); err != nil {
			return err
		}
		s.unpooled[h] = &pool{}
	}
	s.unpooled[h].stale = true
	return nil
}

// openHours gives those of a day that are in memory, and overrule what is stored.
func (s *Store) openHours(d day) hours {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := hours{}
	for h, p := range s.unpooled {
		if h.day() == d && p.sums != nil {
			open[h] = p.sums
		}
	}
	return open
}

// poolHours sums up the hours that have changed. It keeps those around the present in memory, and stores the others. It needs s.rolling.
func (s *Store) poolHours(ctx context.Context, now time.Time) error {
	pools := s.pools()
	var closed []hour
	for _, h := range slices.Sorted(maps.Keys(pools)) {
		open := now.Sub(h.end().Time()) < openFor && h.start().Time().Sub(now) < time.Hour
		if !open {
			closed = append(closed, h)
		} else if pools[h].stale {
			all, _, err := s.sumRows(h)
			if err != nil {
				return err
			}
			s.mu.Lock()
			*pools[h] = pool{sums: all}
			s.noteProfilesChange(h.day())
			s.mu.Unlock()
		}
	}
	return s.closeHours(ctx, closed)
}

// closeDays stores all the hours of some days that have changed. It needs s.rolling.
func (s *Store) closeDays(ctx context.Context, days []day) error {
	changed := slices.Sorted(maps.Keys(s.pools()))
	return s.closeHours(ctx, slices.DeleteFunc(changed, func(h hour) bool { return !slices.Contains(days, h.day()) }))
}

func (s *Store) pools() map[hour]*pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.unpooled)
}

func (s *Store) closeHours(ctx context.Context, sorted []hour) error {
	for len(sorted) > 0 && ctx.Err() == nil {
		d, some := sorted[0].day(), hours{}
		for rows := 0; len(sorted) > 0 && sorted[0].day() == d && rows < maxPooled; sorted = sorted[1:] {
			all, n, err := s.sumRows(sorted[0])
			some[sorted[0]], rows = all, rows+n
			if err != nil {
				return err
			}
		}
		if err := s.storeHours(d, some); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Store) sumRows(h hour) (_ sums, rows int, _ error) {
	all := map[series.Workload][]sum{}
	err := s.db.Scan(rowsKey(h, s.shard("", h.day()).generation), func(_, value []byte) error {
		gctune.Yield()
		return chunk.DecodeRows(value, func(row *chunk.Row) {
			list := all[row.Workload]
			i := 0
			for i < len(list) && list[i].container != row.Container {
				i++
			}
			if i == len(list) {
				list = append(slices.Grow(list, 3), sum{container: strings.Clone(row.Container)})
				rows++
				all[series.Workload{Namespace: strings.Clone(row.Workload.Namespace), Name: strings.Clone(row.Workload.Name)}] = list
			}
			list[i].add(row)
		})
	})
	encoded := make(sums, len(all))
	for w, list := range all {
		encoded[w] = encodeSums(list)
	}
	return encoded, rows, err
}

func (s *sum) add(row *chunk.Row) {
	for r := range row.Cells {
		if row.Cells[r] == noCells[r] {
			continue
		}
		if s.cells[r] == nil {
			s.cells[r] = new([chunk.Hour]series.Tally)
		}
		for at, cell := range &row.Cells[r] {
			s.cells[r][at].Add(cell)
		}
	}
}

func encodeSums(list []sum) []byte {
	rows := make([]*chunk.Row, len(list))
	for i, s := range list {
		rows[i] = &chunk.Row{Container: s.container}
		for r, tallies := range s.cells {
			for at := 0; tallies != nil && at < chunk.Hour; at++ {
				rows[i].Cells[r][at] = tallies[at].Cell()
			}
		}
	}
	return slices.Clone(chunk.EncodeRows(rows, false))
}

// storeHours goes through all of the day's workloads, since one may have lost its pods to another.
func (s *Store) storeHours(d day, some hours) error {
	var b disk.Batch
	generation, unstored := s.shard("", d).generation, some.workloads()
	var supply recycle.Block[dayCells]
	var decoded []series.Cell
	put := func(w series.Workload, old series.Profile) error {
		gctune.Yield()
		defer supply.Reset()
		var value []byte
		if profile := some.over(old, w, &supply); len(profile) > 0 {
			value = chunk.EncodeProfile(profile)
		}
		b.Set(workloadKey(tagProfile, d, w).number(generation), value)
		if b.Large() {
			return s.db.Commit(&b)
		}
		return nil
	}
	err := s.db.Scan(dayKey(tagProfile, d), func(k, value []byte) error {
		w := key(k).workload()
		if key(k).lastNumber() != generation {
			return nil
		}
		decoded = decoded[:0]
		old, err := chunk.DecodeProfileInto(value, &decoded)
		if err != nil || !unstored[w] && !some.overlap(old) {
			return err
		}
		delete(unstored, w)
		return put(w, old)
	})
	for w := range unstored {
		if err == nil {
			err = put(w, nil)
		}
	}
	if err != nil {
		return err
	}
	for h := range some {
		b.Delete(unpooledKey(h))
	}
	if err := s.db.Commit(&b); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteProfilesChange(d)
	maps.DeleteFunc(s.unpooled, func(h hour, _ *pool) bool { return some[h] != nil })
	return nil
}
