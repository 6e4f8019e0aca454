package storage

import (
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

func (r *restore) endShard(whole bool, value []byte) error {
	entries := r.shard
	r.shard = nil
	if len(entries) == 0 {
		return nil
	}
	from, err := chunk.DecodeNumber(value)
	// The day's final rollups come first, or the shards' own would leave them no gap.
	if err == nil && len(r.finals) > 0 {
		err = r.flush()
	}
	if err != nil {
		return err
	}
	_, rest := entries[0].key.cutDay()
	node, known := r.nodes[rest[4:].firstName()]
	if !known {
		return chunk.ErrCorrupt
	}
	var all []chunk.Series
	for len(all) < len(entries) && entries[len(all)].key[0] == tagSeries {
		s, _ := chunk.DecodeSeries(entries[len(all)].value) // It has been checked.
		if int(entries[len(all)].key.lastNumber()) != len(all) {
			return chunk.ErrCorrupt
		}
		all = append(all, s)
	}
	r.changes()
	if whole {
		if copied, err := r.copyShard(node, len(all), entries); copied || err != nil {
			return err
		}
	}
	return r.mergeShard(node, all, entries, from)
}

// mergeShard goes the way of all samples, which finds the duplicates.
func (r *restore) mergeShard(described chunk.Node, all []chunk.Series, entries []entry, from int64) error {
	var t chunk.Table
	for _, e := range entries {
		if e.key[0] != tagSegment {
			continue
		}
		if err := t.Decode(e.value, len(all)); err != nil {
			return err
		}
	}
	if err := r.describe(described); err != nil {
		return err
	}
	for sample := range interleave(series.Node{Name: described.Name}, t.Raws(t.Columns(), all, max(from, r.day.unix()))) {
		if dayOf(sample.Time.Unix()) != r.day {
			return chunk.ErrCorrupt
		}
		r.samples = append(r.samples, sample)
		if len(r.samples) < batchSamples {
			continue
		}
		if err := r.flush(); err != nil {
			return err
		}
	}
	return nil
}

// copyShard takes the entries as they are, if the store has nothing of that node and day.
func (r *restore) copyShard(described chunk.Node, count int, entries []entry) (copied bool, _ error) {
	r.rolling.Lock()
	defer r.rolling.Unlock()
	if err := r.CheckDiskSpace(); err != nil {
		return false, err
	}
	err := r.update([]nodeDay{{described.Name, r.day}}, func(b *disk.Batch, n *node, h *head, _ *scratch) (err error) {
		if len(h.series) > 0 || h.hasFinal() {
			return nil
		}
		copied, err = r.addSeries(r.day, count)
		if !copied || err != nil {
			return err
		}
		if err := r.noteArrival(r.day, later(r.record.Arrival, r.dayRecords()[r.day].Arrival)); err != nil {
			return err
		}
		n.merge(b, described)
		delete(n.heads, r.day)
		r.mu.Lock()
		r.noteChange(h.node, r.day)
		r.noteProfilesChange(r.day)
		r.mu.Unlock()
		return r.rekey(b, h.shard, entries)
	})
	return copied, err
}

// rekey writes a shard's entries under this store's generation. Until the last of them, all its rollups count as out of date.
func (r *restore) rekey(b *disk.Batch, sh shard, entries []entry) error {
	b.Set(sh.pendingKey(), chunk.EncodeNumber(int64(sh.day.start())))
	var pending []byte
	for _, e := range entries {
		_, rest := e.key.cutDay()
		switch e.key[0] {
		case tagSeries:
			b.Set(sh.rawKey(tagSeries).number(e.key.lastNumber()), e.value)
		case tagSegment:
			b.Set(parseSegmentKey(e.key).key(sh), e.value)
		case tagRows:
			at, _ := rest[4:].cutNumber()
			if err := r.noteUnpooled(hour(at)); err != nil {
				return err
			}
			b.Set(sh.rowsKey(hour(at)), e.value)
		case tagBatch:
			b.Set(sh.batchKey(e.key.workload()), e.value)
		case tagHistory:
			b.Set(sh.historyKey(), e.value)
		case tagPending:
			pending = e.value
		default:
			return chunk.ErrCorrupt
		}
	}
	b.Set(sh.pendingKey(), pending)
	return nil
}
