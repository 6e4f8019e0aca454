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
	for _, d := range finished {
		if err := s.pack(ctx, d); err != nil {
			return err
		}
	}
	return s.db.Scrub()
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
		gctune.Yield()
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.update(part, func(b *disk.Batch, n *node, h *head, buffers *scratch) error {
			// Nothing more is likely to come for the day.
			delete(n.heads, d)
			return s.merge(b, h, &buffers.stored, math.MaxInt64)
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
