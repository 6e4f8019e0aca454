package storage

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// RollUp brings the rollups up to date with every Append that has returned. Samples after series.Present(now) wait
// until their time has come. It leaves half of the cores to other work.
func (s *Store) RollUp(ctx context.Context, now time.Time) error {
	return s.RollUpOn(ctx, max(runtime.GOMAXPROCS(0)/2, 1), now)
}

// RollUpOn is RollUp on so many cores.
func (s *Store) RollUpOn(ctx context.Context, cores int, now time.Time) error {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	pending, err := s.pending()
	if err != nil {
		return err
	}
	// The hours in memory are summed up even if the disk is full or ctx has ended.
	return errors.Join(s.rollUpShards(ctx, cores, pending, series.Present(now)), s.poolHours(ctx, now))
}

// pending lists the shards whose rollups are out of date, by day and node.
func (s *Store) pending() (all []nodeDay, _ error) {
	err := s.db.Scan(key{tagPending}, func(k, _ []byte) error {
		d, rest := key(k).cutDay()
		all = append(all, nodeDay{rest.firstName(), d})
		return nil
	})
	return all, err
}

// finishDays rolls up all samples of some days, and leaves nothing of them in memory. It needs s.rolling.
func (s *Store) finishDays(ctx context.Context, cores int, days []day) error {
	pending, err := s.pending()
	if err != nil {
		return err
	}
	pending = slices.DeleteFunc(pending, func(p nodeDay) bool { return !slices.Contains(days, p.day) })
	return errors.Join(s.rollUpShards(ctx, cores, pending, series.Latest.Time()), s.closeDays(ctx, days))
}

// rollUpShards takes the samples up to some time. It needs s.rolling.
func (s *Store) rollUpShards(ctx context.Context, cores int, shards []nodeDay, until time.Time) error {
	rollUp := func(b *disk.Batch, _ *node, h *head, buffers *scratch) error {
		if h.pending == series.Latest {
			return nil
		}
		defer buffers.placements.Reset()
		_, err := s.rollUp(b, h, until, buffers, &buffers.placements)
		s.noteShardChange(h.shard)
		if err != nil {
			return err
		}
		return s.mergeOlder(b, h, &buffers.stored, h.mergeDue())
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(cores)
	for _, part := range parts(shards) {
		group.Go(func() error {
			if err := working.Err(); err != nil {
				return err
			}
			return s.update(part, rollUp)
		})
	}
	return group.Wait()
}

// parts cuts a sorted list into a few nodes of one day each.
func parts(shards []nodeDay) (all [][]nodeDay) {
	const most = 16
	for len(shards) > 0 {
		n := 1
		for n < min(len(shards), most) && shards[n].day == shards[0].day {
			n++
		}
		all = append(all, shards[:n])
		shards = shards[n:]
	}
	return all
}

// update does something to the shards of a part, with as few commits as it can without keeping appends waiting.
func (s *Store) update(shards []nodeDay, f func(*disk.Batch, *node, *head, *scratch) error) (err error) {
	const patience = 20 * time.Millisecond
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	for len(shards) > 0 && err == nil {
		var b disk.Batch
		var locked []*node
		for began := time.Now(); len(shards) > 0 && err == nil && (locked == nil || time.Since(began) < patience); shards = shards[1:] {
			n := s.lock(shards[0].node)
			locked = append(locked, n)
			var h *head
			h, err = s.head(n, shards[0].day)
			if err == nil {
				err = f(&b, n, h, buffers)
			}
		}
		err = s.commit(&b, locked, err)
	}
	return err
}

// rollUp replaces a shard's rollups from its first pending bucket on, and gives the node's new ones. Samples after some time stay pending.
func (s *Store) rollUp(b *disk.Batch, h *head, until time.Time, buffers *scratch, memory *series.Placements) (series.NodeHistory, error) {
	from := h.pending
	raws, err := s.readWithLookback(h, from, buffers)
	if err != nil {
		return series.NodeHistory{}, err
	}
	waiting := cutAfter(raws, until)
	rollup := series.RollUp(raws, from, max(from, series.BucketOf(time.Unix(h.last, 0)))+1, memory)
	if err := s.spliceRollup(b, h, from, rollup, buffers); err != nil {
		return series.NodeHistory{}, err
	}
	b.Delete(h.pendingKey())
	h.pending = series.Latest
	h.markPending(b, max(waiting, from))
	return rollup.NodeHistory, nil
}

// spliceRollup stores the rollups of a node and its workloads, in place of the ones from some bucket on.
func (s *Store) spliceRollup(b *disk.Batch, h *head, from series.Bucket, rollup series.Rollup, buffers *scratch) error {
	var old series.NodeHistory
	buffers.history.Reset()
	if err := s.db.Read(h.historyKey(), func(value []byte) (err error) { old, err = buffers.history.Decode(value); return err }); err != nil {
		return err
	}
	if err := s.spliceRows(b, h, from, rollup.Workloads, buffers); err != nil {
		return err
	}
	for w := range batchWorkloads(from, old.Pods, rollup.Pods) {
		if err := s.spliceBatch(b, h, w, from, rollup.Batches[w]); err != nil {
			return err
		}
	}
	b.Set(h.historyKey(), chunk.EncodeHistory(series.Join(old.Slice(h.day.start(), from), rollup.NodeHistory)))
	return nil
}

// cutAfter removes the points after some time. It gives the bucket of the first of them, or series.Latest.
func cutAfter(raws []series.Raw, until time.Time) series.Bucket {
	first := series.Latest
	for i := range raws {
		for _, p := range raws[i].Columns() {
			kept, _ := slices.BinarySearch(p.Times, until.Unix()+1)
			if kept < len(p.Times) {
				first = min(first, series.BucketOf(time.Unix(p.Times[kept], 0)))
				p.Times, p.Values = p.Times[:kept], p.Values[:kept]
			}
		}
	}
	return first
}

// batchWorkloads finds those that had batch pods after the start of a bucket.
// A rollup asks for its old pods too, since a workload may have lost its pods to another.
func batchWorkloads(from series.Bucket, lists ...[]series.Placement) map[series.Workload]bool {
	found := map[series.Workload]bool{}
	for _, pods := range lists {
		for i := range pods {
			if pods[i].Batch && pods[i].Until.After(from.Time()) {
				found[pods[i].Workload] = true
			}
		}
	}
	return found
}

// spliceBatch keeps what a workload with batch pods used on this node, which the savings need.
func (s *Store) spliceBatch(b *disk.Batch, h *head, w series.Workload, from series.Bucket, tail series.Profile) error {
	value, err := s.db.Get(h.batchKey(w))
	if err != nil {
		return err
	}
	var old series.Profile
	if value != nil {
		old, err = chunk.DecodeProfile(value)
		if err != nil {
			return err
		}
	}
	for name, curves := range old {
		old[name] = curves.Slice(h.day.start(), from)
	}
	if profile := series.CombineProfiles(old, tail); len(profile) > 0 {
		b.Set(h.batchKey(w), chunk.EncodeProfile(profile))
	} else if value != nil {
		b.Delete(h.batchKey(w))
	}
	return nil
}
