package storage

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/disk"
)

// nodesAtOnce is how many nodes lose their samples of a day while all other use of the store waits.
const nodesAtOnce = 32

// Deleted says what a deletion has removed, or would.
type Deleted struct {
	Nodes     map[string]bool
	Workloads map[series.Workload]bool
	// Days are the starts of UTC days.
	Days []time.Time
	// Values counts those of samples.
	Values int
	// Rollups without samples cannot be taken apart. MixedWorkloads still have some of the node's usage in theirs,
	// and MixedNodes some of the workload's.
	MixedWorkloads map[series.Workload]bool
	MixedNodes     map[string]bool
}

// Delete carries a deletion out, and then records it. After an error, it can be repeated. It waits for backups and restores to end.
// A dry run only counts.
func (s *Store) Delete(ctx context.Context, order series.Deletion, dryRun bool, now time.Time) (Deleted, error) {
	// Waiting in Lock would hold up new backups too, which a peer's restore may be waiting for.
	for !s.copying.TryLock() {
		select {
		case <-ctx.Done():
			return Deleted{}, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	defer s.copying.Unlock()
	d := &deleter{Store: s, order: order, dryRun: dryRun, now: now, result: Deleted{
		Nodes: map[string]bool{}, Workloads: map[series.Workload]bool{}, MixedNodes: map[string]bool{}, MixedWorkloads: map[series.Workload]bool{},
	}}
	if d.isRecorded() {
		return d.result, nil
	}
	if !dryRun {
		// The cached files hold history too.
		if err := s.db.RemoveCaches("*"); err != nil {
			return d.result, err
		}
	}
	nodes := slices.DeleteFunc(s.Nodes(), func(name string) bool { return !order.HasNode(name) })
	for _, day := range s.daysIn(series.BucketOf(order.Start), series.BucketOf(order.End)) {
		if err := d.deleteDay(ctx, day, nodes); err != nil {
			return d.result, err
		}
	}
	if dryRun {
		return d.result, nil
	}
	// A checkpoint may have been written meanwhile.
	return d.result, errors.Join(d.locked(d.finish), s.db.RemoveCaches(readersCache+"*"))
}

// A deleter is one run of Delete.
type deleter struct {
	*Store
	order  series.Deletion
	dryRun bool
	now    time.Time
	result Deleted
}

func (d *deleter) isRecorded() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, recorded := d.deletions[d.order.ID]
	return recorded
}

// locked runs one step while nothing else uses the store. The step may take the disk space that is kept for making room.
func (d *deleter) locked(step func() error) error {
	defer d.exclusively()()
	defer d.db.FreeingSpace()()
	return step()
}

// apply commits a batch, unless this is a dry run.
func (d *deleter) apply(b *disk.Batch) error {
	if d.dryRun {
		*b = disk.Batch{}
	}
	return d.db.Commit(b)
}

func (d *deleter) deleteDay(ctx context.Context, day day, nodes []string) error {
	for some := range slices.Chunk(nodes, nodesAtOnce) {
		if err := d.locked(func() error { return d.deleteSamples(ctx, day, some) }); err != nil {
			return err
		}
	}
	return d.locked(func() error { return d.deleteRollups(day) })
}

// noteLoss records that a node or a workload loses history. Either may be empty.
func (d *deleter) noteLoss(day day, node string, w series.Workload) {
	if node != "" {
		d.result.Nodes[node] = true
	}
	if w.Name != "" {
		d.result.Workloads[w] = true
	}
	if !slices.Contains(d.result.Days, day.start().Time()) {
		d.result.Days = append(d.result.Days, day.start().Time())
	}
}

// forgetCapacities removes the capacities that a deleted import gave. Such a node lends nothing until a sample gives its capacity again.
func (d *deleter) forgetCapacities() error {
	for name := range d.result.Nodes {
		var b disk.Batch
		n := d.lock(name)
		if d.order.Workload == "" && d.order.Overlaps(n.record.AsOf, n.record.AsOf.Add(time.Second)) {
			n.forgetCapacity()
			n.save(&b)
		}
		if err := d.commit(&b, []*node{n}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (d *deleter) finish() error {
	if err := d.forgetCapacities(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.result.Days) > 0 {
		if err := d.removeEmptyNodes(); err != nil {
			return err
		}
	}
	// A store that had only a wrong import is free for another cluster.
	if len(d.result.Days) > 0 && len(d.nodes) == 0 {
		if err := d.saveCluster(nil); err != nil {
			return err
		}
	}
	return d.saveDeletion(d.order)
}

// Deletions lists those that were carried out, oldest first. Each is kept until all of its period has expired.
func (s *Store) Deletions() []series.Deletion {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []series.Deletion
	for _, id := range slices.Sorted(maps.Keys(s.deletions)) {
		all = append(all, s.deletions[id])
	}
	return all
}

// RecordDeletion records one without carrying it out, for a store that has nothing from before it.
func (s *Store) RecordDeletion(order series.Deletion) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saveDeletion(order)
}

func deletionKey(id string) key { return key{tagDeletion}.name(id) }

// saveDeletion needs s.mu.
func (s *Store) saveDeletion(order series.Deletion) error {
	if err := s.saveJSON(deletionKey(order.ID), order); err != nil {
		return err
	}
	s.deletions[order.ID] = order
	return nil
}

func (s *Store) loadDeletions() error {
	s.deletions = map[string]series.Deletion{}
	return s.db.Scan(key{tagDeletion}, func(_, value []byte) error {
		var order series.Deletion
		err := json.Unmarshal(value, &order)
		s.deletions[order.ID] = order
		return err
	})
}
