package storage

import (
	"bytes"
	"context"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// deleteSamples deletes from some nodes' current shards of a day, and makes their rollups again from what is left.
func (d *deleter) deleteSamples(ctx context.Context, day day, nodes []string) error {
	// The outbox comes first, since it needs the shards' series.
	if err := d.deleteUnsent(day, nodes); err != nil {
		return err
	}
	var changed []nodeDay
	for _, name := range nodes {
		if err := ctx.Err(); err != nil {
			return err
		}
		lost, err := d.deleteFromNode(name, day)
		if err != nil {
			return err
		}
		if lost {
			changed = append(changed, nodeDay{name, day})
		}
	}
	if d.dryRun {
		return nil
	}
	return d.rollUpShards(ctx, 1, changed, series.Present(d.now))
}

func (d *deleter) deleteFromNode(name string, day day) (lost bool, _ error) {
	n := d.lock(name)
	defer n.mu.Unlock()
	// The cached heads are out of date afterwards.
	defer func() { n.heads = nil }()
	h, err := d.head(n, day)
	if err != nil {
		return false, err
	}
	all, oldKeys, err := d.readColumns(new(chunk.Table), h.shard, len(h.series), 0, func(segmentID) bool { return true })
	if err != nil {
		return false, err
	}
	entries := h.appendSeries(nil)
	kept, cut := d.cut(all, entries)
	if len(cut) == 0 {
		return false, nil
	}
	for id, points := range cut {
		d.noteLoss(day, name, entries[id.Series].Owner())
		if id.IsUsage() {
			d.result.Values += points
		}
	}
	if d.dryRun {
		return true, nil
	}
	return true, d.rewriteShard(n, h, kept, oldKeys)
}

// cut gives the columns that are left, and how many points each of the others has lost.
func (d *deleter) cut(all []chunk.Column, entries []chunk.Series) (kept []chunk.Column, lost map[chunk.ColumnID]int) {
	lost = map[chunk.ColumnID]int{}
	for _, c := range all {
		before := len(c.Times)
		if d.order.HasWorkload(entries[c.Series].Owner()) {
			c.Points = c.Without(series.BucketOf(d.order.Start), series.BucketOf(d.order.End))
		}
		if len(c.Times) < before {
			lost[c.ColumnID] = before - len(c.Times)
		}
		if len(c.Times) > 0 {
			kept = append(kept, c)
		}
	}
	return kept, lost
}

// rewriteShard orders its batch so that a crash loses nothing that was to be kept.
func (d *deleter) rewriteShard(n *node, h *head, kept []chunk.Column, oldKeys [][]byte) error {
	var b disk.Batch
	h.markPending(&b, h.day.start())
	// The end of a day is held into the next.
	next, err := d.head(n, h.day+1)
	if err != nil {
		return err
	}
	if len(next.series) > 0 {
		next.markPending(&b, next.day.start())
	}
	if err := d.dropRollups(&b, h.shard); err != nil {
		return err
	}
	for id, value := range h.segments(kept, levelMerged) {
		b.Set(id.key(h.shard), value)
	}
	for _, k := range oldKeys {
		b.Delete(k)
	}
	if len(kept) > 0 {
		d.forgetRequests(&b, h, kept)
	} else {
		dropShard(&b, h)
	}
	d.mu.Lock()
	d.dayState(h.day).series = -1
	d.mu.Unlock()
	return d.db.Commit(&b)
}

// dropRollups removes all that was rolled up from a shard.
func (d *deleter) dropRollups(b *disk.Batch, sh shard) error {
	for at := hourOf(sh.day.start()); at.day() == sh.day; at++ {
		err := d.db.Read(sh.rowsKey(at), func([]byte) error {
			b.Delete(sh.rowsKey(at))
			return d.noteUnpooled(at)
		})
		if err != nil {
			return err
		}
	}
	return d.db.Read(sh.historyKey(), func(value []byte) error {
		history, err := chunk.DecodeHistory(value)
		for w := range batchWorkloads(series.Earliest, history.Pods) {
			b.Delete(sh.batchKey(w))
		}
		b.Delete(sh.historyKey())
		return err
	})
}

// forgetRequests keeps the requests, limits and restarts of deleted samples from overruling those of the samples that replace them.
func (d *deleter) forgetRequests(b *disk.Batch, h *head, kept []chunk.Column) {
	hasPoints := map[uint32]bool{}
	for _, c := range kept {
		hasPoints[c.Series] = true
	}
	for number, entry := range h.appendSeries(nil) {
		if !d.order.HasWorkload(entry.Owner()) || !d.order.Overlaps(entry.AsOf, entry.AsOf.Add(time.Second)) {
			continue
		}
		entry.AsOf = time.Time{}
		if !hasPoints[uint32(number)] {
			entry = chunk.Series{Identity: entry.Identity}
		}
		b.Set(h.rawKey(tagSeries).number(uint32(number)), entry.Encode())
	}
}

// dropShard removes what is left of a shard without samples. Series go from the last, so that their numbers never have a gap.
func dropShard(b *disk.Batch, h *head) {
	for number := range slices.Backward(h.series) {
		b.Delete(h.rawKey(tagSeries).number(uint32(number)))
	}
	b.Delete(h.rawKey(tagLate))
	b.Delete(h.pendingKey())
}

// deleteUnsent keeps deleted samples from reaching the remote storage.
func (d *deleter) deleteUnsent(day day, nodes []string) error {
	if d.dryRun || !d.outbox.holds(day) {
		return nil
	}
	var b disk.Batch
	var before, after []unsentWrite
	entriesOf := map[shard][]chunk.Series{}
	for _, name := range nodes {
		sh := d.shard(name, day)
		entries, err := d.readSeries(sh)
		if err != nil {
			return err
		}
		entriesOf[sh] = entries
	}
	var t chunk.Table
	err := d.db.Scan(key{tagUnsent}, func(k, value []byte) error {
		_, sh := parseUnsentKey(k)
		entries := entriesOf[sh]
		if entries == nil {
			return nil
		}
		t.Reset()
		err := t.Decode(value, len(entries))
		kept, lost := d.cut(t.Columns(), entries)
		if err != nil || len(lost) == 0 {
			return err
		}
		before = append(before, unsentWrite{day, len(value)})
		if len(kept) == 0 {
			b.Delete(bytes.Clone(k))
			return nil
		}
		rest := chunk.EncodeSegment(kept)
		b.Set(bytes.Clone(k), rest)
		after = append(after, unsentWrite{day, len(rest)})
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.db.Commit(&b); err != nil {
		return err
	}
	d.outbox.count(after, 1)
	d.outbox.count(before, -1)
	return nil
}
