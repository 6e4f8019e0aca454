package storage

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/storage/internal/disk"
)

// settled is how long a day or a shard must go without samples to count as finished.
const settled = 15 * time.Minute

// Maintain merges the segments of finished days, frees the space of what has expired, and goes on checking a large store for damage.
// Call it every few minutes, from one goroutine, with the time that a monotonic clock has measured since the last call.
// History expires only once both that clock and now say so.
func (s *Store) Maintain(ctx context.Context, now time.Time, passed time.Duration) error {
	days := s.dayRecords()
	if err := errors.Join(s.advanceAges(days, passed), s.limitOutbox()); err != nil {
		return err
	}
	var raw, all, finished []day
	for d, record := range days {
		lastChange := later(d.end().Time(), record.Arrival)
		present := s.ages.presentFor(d, now)
		switch {
		case present.Sub(d.end().Time()) >= s.retention.Rollups:
			all = append(all, d)
		case record.Arrival.IsZero():
		case present.Sub(lastChange) >= s.retention.Raw && !s.outbox.holds(d):
			raw = append(raw, d)
		case now.Sub(lastChange) >= settled && !record.Packed:
			finished = append(finished, d)
		}
	}
	s.forgetHeads(now)
	// Expiry comes first, since it makes room.
	if len(raw)+len(all) > 0 || !s.swept {
		if err := s.expire(ctx, raw, all, now); err != nil {
			return err
		}
	}
	for began := time.Now(); len(finished) > 0 && time.Since(began) < packFor; finished = finished[1:] {
		if err := s.pack(ctx, finished[0]); err != nil {
			return err
		}
	}
	return s.db.Scrub()
}

// Packing the largest cluster's day takes half a minute of CPU. So it rests after each node, and leaves most of a core to calls.
const (
	restPerWork = 3
	// maxRest is for a node that took long because it had to wait.
	maxRest = 100 * time.Millisecond
	// After packFor, further days wait for the next Maintain, so that a long import does not put expiry off.
	packFor = time.Minute
)

// pack merges all fresh segments of a day that is finished.
func (s *Store) pack(ctx context.Context, d day) error {
	record := s.dayRecords()[d]
	for _, name := range s.Nodes() {
		gctune.Yield()
		began := time.Now()
		if err := s.packShard(nodeDay{name, d}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(restPerWork*time.Since(began), maxRest)):
		}
	}
	s.copying.RLock()
	defer s.copying.RUnlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.days[d].Day != record {
		return nil // More samples came meanwhile.
	}
	record.Packed = true
	if err := s.saveDay(d, record); err != nil {
		return err
	}
	s.opts.Logger.Info("a day's samples have been packed", "day", d)
	return nil
}

func (s *Store) packShard(id nodeDay) error {
	s.copying.RLock()
	defer s.copying.RUnlock()
	return s.update([]nodeDay{id}, func(b *disk.Batch, n *node, h *head, buffers *scratch) error {
		// Nothing more is likely to come for the day.
		delete(n.heads, id.day)
		return s.merge(b, h, &buffers.stored, math.MaxInt64)
	})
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
