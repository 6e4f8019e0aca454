package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// settled is how long a day or a shard must go without samples to count as finished.
const settled = 15 * time.Minute

// Maintain merges the segments of finished days, frees the space of what has expired, and goes on checking a large store for damage.
// Call it every few minutes, from one goroutine.
func (s *Store) Maintain(ctx context.Context, now time.Time) error {
	var raw, all, finished []day
	for d, record := range s.dayRecords() {
		idle := min(now.Sub(d.end().Time()), now.Sub(record.Arrival))
		switch {
		case now.Sub(d.end().Time()) >= s.opts.RollupRetention:
			all = append(all, d)
		case record.Arrival.IsZero():
		case idle >= s.opts.RawRetention && !s.outbox.holds(d):
			raw = append(raw, d)
		case idle >= settled && !record.Packed:
			finished = append(finished, d)
		}
	}
	// Expiry comes first, since it makes room.
	if len(raw)+len(all) > 0 || !s.swept {
		if err := s.expire(ctx, raw, all, now); err != nil {
			return err
		}
	}
	for _, d := range finished {
		if err := s.pack(ctx, d); err != nil {
			return err
		}
	}
	s.forgetHeads(now)
	return errors.Join(s.expireExclusions(now), s.db.Scrub())
}

func (s *Store) pack(ctx context.Context, d day) error {
	s.copying.RLock()
	defer s.copying.RUnlock()
	record := s.dayRecords()[d]
	var shards []nodeDay
	for _, name := range s.Nodes() {
		shards = append(shards, nodeDay{name, d})
	}
	for _, part := range parts(shards) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.update(part, func(b *disk.Batch, _ *node, h *head, room *scratch) error {
			return s.merge(b, h, &room.stored, math.MaxInt64)
		})
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.days[d].Day != record {
		return nil // More samples came meanwhile.
	}
	record.Packed = true
	return s.saveDay(d, record)
}

// rawTags are those whose keys go on with a generation, and end with it.
var rawTags = []byte{tagSegment, tagSeries, tagLate, tagRows}

// expire ends the current generation of the days in raw, and removes those in all. During a backup, it leaves that for later.
func (s *Store) expire(ctx context.Context, raw, all []day, now time.Time) error {
	if !s.copying.TryLock() {
		return nil
	}
	defer s.copying.Unlock()
	defer s.exclusively()()
	defer s.db.MakingRoom()()
	ending := slices.Concat(raw, all)
	if len(ending) > 0 {
		if err := s.rollUpPending(ctx, runtime.GOMAXPROCS(0), ending); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		maps.DeleteFunc(n.heads, func(d day, _ *head) bool { return slices.Contains(ending, d) })
	}
	for _, d := range raw {
		if state := s.days[d]; now.Sub(state.Arrival) >= s.opts.RawRetention {
			if err := s.saveDay(d, chunk.Day{Generation: state.Generation + 1}); err != nil {
				return err
			}
			state.series = 0
		}
	}
	if err := s.db.Drop(s.expired(all)...); err != nil {
		return err
	}
	s.swept = true
	if len(all) == 0 {
		return nil
	}
	// The days go last, so that all this is done again after a crash.
	var b disk.Batch
	empty, err := s.emptyNodes()
	for name := range empty {
		b.Delete(nodeKey(name))
	}
	for _, d := range all {
		b.Delete(dayKey(tagDay, d))
	}
	if err = cmp.Or(err, s.db.Commit(&b)); err != nil {
		return err
	}
	for name := range s.nodes {
		s.noteChange(name, 0)
	}
	maps.DeleteFunc(s.nodes, func(name string, _ *node) bool { return empty[name] != nil })
	maps.DeleteFunc(s.days, func(d day, _ *dayState) bool { return slices.Contains(all, d) })
	return nil
}

// expired lists every past generation, in case a crash came between ending it and dropping it. It needs s.mu.
func (s *Store) expired(whole []day) (prefixes [][]byte) {
	for d, state := range s.days {
		for generation := range state.Generation {
			for _, tag := range rawTags {
				prefixes = append(prefixes, dayKey(tag, d).number(generation))
			}
		}
	}
	for _, d := range whole {
		for _, tag := range append([]byte{tagAlignment, tagBound, tagDecision, tagPodIndex, tagHistory, tagProfile, tagBatch}, rawTags...) {
			prefixes = append(prefixes, dayKey(tag, d))
		}
	}
	return prefixes
}

// emptyNodes finds the nodes that have no history left. It needs s.mu.
func (s *Store) emptyNodes() (map[string]*node, error) {
	empty := maps.Clone(s.nodes)
	for _, tag := range []byte{tagHistory, tagPending} {
		err := s.db.Scan(key{tag}, func(k, _ []byte) error {
			_, rest := key(k).cutDay()
			delete(empty, rest.firstName())
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return empty, nil
}

// forgetHeads frees the memory of shards that are no longer written to, and of nodes whose samples were all refused.
func (s *Store) forgetHeads(now time.Time) {
	s.mu.Lock()
	nodes := slices.Collect(maps.Values(s.nodes))
	s.mu.Unlock()
	refused := false
	for _, n := range nodes {
		n.mu.Lock()
		maps.DeleteFunc(n.heads, func(_ day, h *head) bool { return now.Sub(h.used) >= settled })
		refused = refused || !n.stored
		n.mu.Unlock()
	}
	if refused && s.copying.TryLock() {
		defer s.copying.Unlock()
		defer s.exclusively()()
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.nodes, func(_ string, n *node) bool { return !n.stored })
	}
}
