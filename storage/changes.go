package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// The calls in this file are for the one reader that follows the store. Each change is reported once, as the start of the first UTC day
// that it has touched.

// noteChange needs s.mu.
func (s *Store) noteChange(name string, d day) {
	if first, ok := s.changed[name]; !ok || d.start() < first {
		s.changed[name] = d.start()
	}
}

func (s *Store) noteShardChange(sh shard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteChange(sh.node, sh.day)
}

// noteProfilesChange needs s.mu.
func (s *Store) noteProfilesChange(d day) { s.workloadsChanged = min(s.workloadsChanged, d.start()) }

// NodeChanges gives the nodes whose rollups have changed. The expiry of the oldest days is no change: FirstKept tells of that.
func (s *Store) NodeChanges() map[string]series.Bucket {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.changed
	s.changed = map[string]series.Bucket{}
	return changes
}

// FirstKept is the start of the oldest day, or series.Latest if there is none.
func (s *Store) FirstKept() series.Bucket {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := series.Latest
	for d := range s.days {
		kept = min(kept, d.start())
	}
	return kept
}

// WorkloadChanges adds the nodes' rollups up into the workloads'. It gives the first bucket that has changed in any of those,
// or series.Latest. With ErrFull, that is still true.
func (s *Store) WorkloadChanges(ctx context.Context, now time.Time) (series.Bucket, error) {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	err := s.poolHours(ctx, now)
	if err != nil && !errors.Is(err, ErrFull) {
		return series.Latest, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.workloadsChanged
	s.workloadsChanged = series.Latest
	return changed, err
}

// Backlog gives the first bucket of each node that has samples which are not rolled up.
func (s *Store) Backlog() (map[string]series.Bucket, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	backlog := map[string]series.Bucket{}
	err := s.db.Scan(key{tagPending}, func(k, value []byte) error {
		_, rest := key(k).cutDay()
		name := rest.firstName()
		bucket, err := chunk.DecodeNumber(value)
		// The days come in order.
		if _, ok := backlog[name]; !ok {
			backlog[name] = series.Bucket(bucket)
		}
		return err
	})
	return backlog, err
}

// An Advance is what is new of one node.
type Advance struct {
	// Changed is as in NodeChanges, or series.Latest if the stored rollups have changed only within the tail.
	Changed series.Bucket
	// Tail is the rollup of the bucket that is under way, and of the one before if that has just been stored.
	// It replaces what NodeHistory gives from the bucket TailFrom on. Without new samples, that is series.Latest.
	Tail     series.NodeHistory
	TailFrom series.Bucket
	// PodsUntil is zero unless the tail leaves its pods out. They are then those that were there at its start, and all stay until that time.
	// Their throttling then waits for the bucket's rollup.
	PodsUntil time.Time
}

func (a *Advance) extend(from series.Bucket, rollup series.NodeHistory) {
	if a.TailFrom == series.Latest {
		a.Tail, a.TailFrom = rollup, from
	} else {
		a.Tail = series.Join(a.Tail, rollup)
	}
}

// Advance is the cheap way to follow a node closely. It stores the rollups only when a bucket has ended.
// backlog is the node's bucket in the last Backlog, or series.Latest. The result is valid until the next call.
func (s *Store) Advance(name string, backlog series.Bucket, now time.Time) (Advance, error) {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	s.tailMemory.Reset()
	a := Advance{Changed: series.Latest, TailFrom: series.Latest}
	shards := s.shardsToAdvance(name, backlog, now)
	for i := range shards {
		err := s.update(shards[i:i+1], func(b *disk.Batch, n *node, h *head, buffers *scratch) error {
			// After midnight, every node would have two heads for a while.
			if h.day < dayOf(now.Unix()) {
				delete(n.heads, h.day)
			}
			return s.advanceShard(&a, b, h, now, buffers)
		})
		if err != nil {
			return a, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, ok := s.changed[name]; ok {
		a.Changed = first
		delete(s.changed, name)
	}
	return a, nil
}

func (s *Store) advanceShard(a *Advance, b *disk.Batch, h *head, now time.Time, buffers *scratch) error {
	from := h.pending
	if from >= series.BucketOf(now) {
		if err := s.peek(a, h, now, buffers); err != nil {
			return err
		}
		return s.mergeOlder(b, h, &buffers.stored, h.mergeDue())
	}
	rollup, err := s.rollUp(b, h, series.Present(now), buffers, &s.tailMemory)
	if err != nil {
		s.noteShardChange(h.shard)
		return err
	}
	if from == series.BucketOf(now)-1 {
		a.extend(from, rollup)
	} else {
		s.noteShardChange(h.shard)
	}
	// All nodes are rolled up in the same round, so merges are left to the other rounds.
	// But a source that always lags is rolled up at every call, so its merges come here.
	return s.mergeOlder(b, h, &buffers.stored, overdueFresh)
}

// shardsToAdvance lists, in order, the days up to the present one that may have samples to roll up.
func (s *Store) shardsToAdvance(name string, backlog series.Bucket, now time.Time) (shards []nodeDay) {
	s.mu.Lock()
	n := s.nodes[name]
	s.mu.Unlock()
	if n == nil {
		return nil
	}
	days := map[day]bool{}
	// After a restart, only the disk knows of them.
	for _, d := range s.daysIn(backlog, series.Latest) {
		days[d] = true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// Never twice in a row, or a source that always lags would have no forecasts.
	n.putOff = !n.putOff && n.isCatchingUp(now)
	if n.putOff {
		return nil
	}
	for d, h := range n.heads {
		days[d] = h.pending != series.Latest
	}
	for _, d := range slices.Sorted(maps.Keys(days)) {
		if days[d] && d <= dayOf(now.Unix()) {
			shards = append(shards, nodeDay{name, d})
		}
	}
	return shards
}

// isCatchingUp is true while old samples pour in and no current one has come, as after an outage. Their rollups would be out of date at once.
func (n *node) isCatchingUp(now time.Time) bool {
	const pouringWithin, currentWithin = 2 * time.Second, time.Minute
	pouring := false
	for _, h := range n.heads {
		if now.Sub(time.Unix(h.last, 0)) <= currentWithin {
			return false
		}
		pouring = pouring || now.Sub(h.used) < pouringWithin
	}
	return pouring
}

// peek rolls up the node's own usage and its pods' stays, and stores nothing.
func (s *Store) peek(a *Advance, h *head, now time.Time, buffers *scratch) error {
	present := series.Present(now)
	if h.pending > series.BucketOf(present) {
		return nil
	}
	// The samples are read at least once in each bucket. That finds the lookback, which spares the bucket's rollup a longer read.
	if a.TailFrom == series.Latest && h.lookback.bucket == h.pending {
		if tail, podsUntil, ok := h.streak.RollUp(h.pending, present); ok {
			a.extend(h.pending, tail)
			a.PodsUntil = podsUntil
			return nil
		}
	}
	raws, err := s.readWithLookback(h, h.pending, buffers)
	if err != nil {
		return err
	}
	cutAfter(raws, present)
	a.extend(h.pending, series.RollUpNode(raws, h.pending, min(series.BucketOf(present)+1, h.day.end()), &s.tailMemory))
	return nil
}
