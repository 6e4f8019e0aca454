package storage

import (
	"errors"
	"hash/maphash"
	"maps"
	"strings"
	"sync"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// A node is the lock on one node's shards, and a cache of what writes need to know of them.
// Samples are never held in memory: all of this can be read from disk again.
type node struct {
	mu     sync.Mutex
	record chunk.Node
	// stored says that the node is on disk, and saved that its record there is current.
	stored, saved bool
	heads         map[day]*head
}

// lock locks a node, which need not exist yet. The gate must be held.
func (s *Store) lock(name string) *node {
	s.mu.Lock()
	n := s.nodes[name]
	if n == nil {
		// Here and below, what is kept is copied, since a caller's names may be cut from a whole message.
		name = strings.Clone(name)
		n = &node{record: chunk.Node{Node: series.Node{Name: name}}}
		s.nodes[name] = n
	}
	s.mu.Unlock()
	n.mu.Lock()
	return n
}

// describe takes what a sample says of the whole node, and reports whether that was news.
func (n *node) describe(sample *series.Sample) bool {
	old := n.record.Node
	newer, older := series.Node{Capacity: sample.Capacity, Allocatable: sample.Allocatable, Labels: sample.Labels}, old
	if sample.Time.Before(n.record.AsOf) {
		newer, older = older, newer
	} else if sample.Capacity.Count()+sample.Allocatable.Count()+len(sample.Labels) > 0 {
		n.record.AsOf = sample.Time.Truncate(time.Second)
	}
	n.record.Capacity, n.record.Allocatable = newer.Capacity.Or(older.Capacity), newer.Allocatable.Or(older.Allocatable)
	if len(newer.Labels) == 0 {
		newer.Labels = older.Labels
	}
	relabelled := !maps.Equal(newer.Labels, old.Labels)
	if relabelled {
		n.record.Labels = make(map[string]string, len(newer.Labels))
		for key, value := range newer.Labels {
			n.record.Labels[unique.Make(key).Value()] = unique.Make(value).Value()
		}
	}
	changed := relabelled || n.record.Capacity != old.Capacity || n.record.Allocatable != old.Allocatable
	n.saved = n.saved && !changed
	return changed
}

func (n *node) save(b *disk.Batch) {
	if !n.saved {
		b.Set(nodeKey(n.record.Name), n.record.Encode())
		n.stored, n.saved = true, true
	}
}

// merge takes another store's description.
func (n *node) merge(b *disk.Batch, other chunk.Node) {
	n.describe(&series.Sample{Time: other.AsOf, Capacity: other.Capacity, Allocatable: other.Allocatable, Labels: other.Labels})
	n.save(b)
}

// describe does that in a commit of its own.
func (s *Store) describe(other chunk.Node) error {
	var b disk.Batch
	n := s.lock(other.Name)
	n.merge(&b, other)
	return s.commit(&b, []*node{n}, nil)
}

// A head indexes one shard.
type head struct {
	shard
	// series is indexed by series number. The node itself is the first.
	series []chunk.Series
	// numbers finds them by a hash of their identity. After a collision, the next hash is used.
	numbers map[uint32]uint32
	// last is the latest time of any point.
	last     int64
	sequence uint32
	// fresh is the number of segments that have not been merged.
	fresh int
	// pending is the first bucket whose rollup is out of date, or series.Latest.
	pending series.Bucket
	// final is what earlier generations rolled up. Their samples are gone, so those buckets cannot change.
	final series.NodeHistory
	late  chunk.Late
	used  time.Time
}

// lookupID leaves out the workload, which may be learnt late and must not make a container count twice.
func lookupID(id series.Identity) series.Identity {
	id.Workload = ""
	return id
}

var seed = maphash.MakeSeed()

func (h *head) is(number uint32, id *series.Identity) bool {
	if int(number) >= len(h.series) {
		return false
	}
	s := &h.series[number]
	return s.Pod == id.Pod && s.Container == id.Container && s.Namespace == id.Namespace && s.Batch == id.Batch
}

// find gives a series' number, or else the hash that is free for it.
func (h *head) find(id *series.Identity) (number, hash uint32, found bool) {
	for hash = uint32(maphash.Comparable(seed, lookupID(*id))); ; hash++ {
		if number, found = h.numbers[hash]; !found || h.is(number, id) {
			return number, hash, found
		}
	}
}

// owned copies the names into one piece of memory.
func owned(id series.Identity) series.Identity {
	text := strings.Clone(id.Namespace + id.Pod + id.Container + id.Workload)
	for _, name := range [...]*string{&id.Namespace, &id.Pod, &id.Container, &id.Workload} {
		*name, text = text[:len(*name)], text[len(*name):]
	}
	return id
}

// head needs the node's lock.
func (s *Store) head(n *node, d day) (*head, error) {
	if h := n.heads[d]; h != nil {
		return h, nil
	}
	h := &head{shard: s.shard(n.record.Name, d), numbers: map[uint32]uint32{}, pending: series.Latest}
	var err error
	if h.series, err = s.readSeries(h.shard); err != nil {
		return nil, err
	}
	for i := range h.series {
		_, hash, _ := h.find(&h.series[i].Identity)
		h.numbers[hash] = uint32(i)
	}
	err = s.db.Scan(h.rawKey(tagSegment), func(k, _ []byte) error {
		id := parseSegmentKey(k)
		h.last, h.sequence = max(h.last, id.last), max(h.sequence, id.sequence)
		if id.level == levelFresh {
			h.fresh++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if h.final, err = s.readHistory(h.shard, true); err != nil {
		return nil, err
	}
	h.final.Pods = nil
	if err := h.loadMarks(s.db); err != nil {
		return nil, err
	}
	if n.heads == nil {
		n.heads = map[day]*head{}
	}
	n.heads[d] = h
	return h, nil
}

func (h *head) loadMarks(db *disk.DB) error {
	return errors.Join(db.Read(h.pendingKey(), func(value []byte) error {
		bucket, err := chunk.DecodeNumber(value)
		h.pending = series.Bucket(bucket)
		return err
	}), db.Read(h.rawKey(tagLate), func(value []byte) (err error) {
		h.late, err = chunk.DecodeLate(value)
		return err
	}))
}

// lateAfter is the age at which a sample counts as late. A backup since some time finds the others by their own times.
const lateAfter = 5 * time.Minute

func (h *head) markLate(b *disk.Batch, earliest, now time.Time) {
	known := !h.late.Arrival.IsZero() && !earliest.Before(h.late.Earliest)
	if now.Sub(earliest) < lateAfter || known && now.Sub(h.late.Arrival) < arrivalPrecision {
		return
	}
	if h.late.Arrival = now.Truncate(time.Second); !known {
		h.late.Earliest = earliest
	}
	b.Set(h.rawKey(tagLate), h.late.Encode())
}

// markPending notes on disk that the rollups from a bucket on are out of date, so that a restart knows too.
func (h *head) markPending(b *disk.Batch, from series.Bucket) {
	if from < h.pending {
		h.pending = from
		b.Set(h.pendingKey(), chunk.EncodeNumber(int64(from)))
	}
}

func (h *head) hasFinal() bool { return !h.final.Protected.Empty() || !h.final.Batch.Empty() }

func (h *head) isFinal(r int, b series.Bucket) bool {
	return h.final.Protected[r].At(b).Known() || h.final.Batch[r].At(b).Known()
}

func (s *Store) readSeries(sh shard) (all []chunk.Series, err error) {
	err = s.db.Scan(sh.rawKey(tagSeries), func(k, value []byte) error {
		if int(key(k).lastNumber()) != len(all) {
			return chunk.ErrCorrupt
		}
		entry, err := chunk.DecodeSeries(value)
		all = append(all, entry)
		return err
	})
	return all, err
}
