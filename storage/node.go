package storage

import (
	"maps"
	"strings"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// A node is the lock on one node's shards, and a cache of what writes need to know of them.
// All of this can be dropped, since the disk has every sample.
type node struct {
	mu     sync.Mutex
	record chunk.Node
	// stored says that the node is on disk, and saved that its record there is current.
	stored, saved bool
	// savedAsOf is the time of the record on disk, which is not written again for every sample that repeats it.
	savedAsOf time.Time
	heads     map[day]*head
	// putOff says that the last Advance has left the node for the next.
	putOff bool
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

// doubtfulAsOf is the time given to a node's description when it comes from a sample that is shifted, or ahead of the clock.
// It is before any real time, so that a sample of the present always overrules them.
var doubtfulAsOf = time.Unix(1, 0)

// describedAt is the time that a sample's descriptions count for. It is never in the future, where it would overrule the present.
func describedAt(sample *series.Sample, now time.Time) time.Time {
	if sample.IsNode() && (sample.Shifted || sample.Time.After(series.Present(now))) {
		return doubtfulAsOf
	}
	return earlier(sample.Time, now).Truncate(time.Second)
}

func isShifted(record chunk.Node) bool { return record.AsOf.Equal(doubtfulAsOf) }

// noteShifted tells a trace's node from a real one, even if no sample gives its capacity or labels.
func (n *node) noteShifted() {
	if n.record.AsOf.IsZero() {
		n.record.AsOf = doubtfulAsOf
		n.saved = false
	}
}

// contradicts reports whether a shifted sample is of another machine than the one that has reported under this name.
func (n *node) contradicts(sample *series.Sample) bool {
	if !sample.Shifted || !n.record.AsOf.After(doubtfulAsOf) {
		return false
	}
	for _, r := range units.Resources() {
		own, given := n.record.Capacity.Get(r), sample.Capacity.Get(r)
		if own.Known() && given.Known() && r.ToSteps(own) != r.ToSteps(given) {
			return true
		}
	}
	return false
}

// describe merges a sample's description of the node, and reports whether that changed anything.
func (n *node) describe(description series.Node, asOf time.Time) bool {
	old := n.record.Node
	newer, older := description, old
	if asOf.Before(n.record.AsOf) {
		newer, older = older, newer
	} else if description.Capacity.Count()+description.Allocatable.Count()+len(description.Labels) > 0 {
		n.record.AsOf = asOf
	}
	n.record.Capacity = newer.Capacity.Or(older.Capacity)
	n.record.Allocatable = newer.Allocatable.Or(older.Allocatable)
	if len(newer.Labels) == 0 {
		newer.Labels = older.Labels
	}
	relabelled := !maps.Equal(newer.Labels, old.Labels)
	if relabelled {
		n.record.Labels = chunk.SharedLabels(newer.Labels)
	}
	changed := relabelled || n.record.Capacity != old.Capacity || n.record.Allocatable != old.Allocatable
	n.saved = n.saved && !changed && n.record.AsOf.Sub(n.savedAsOf) < time.Hour
	return changed
}

// forgetCapacity keeps the labels, and the mark of a trace's node.
func (n *node) forgetCapacity() {
	wasShifted := isShifted(n.record)
	n.record = chunk.Node{Node: series.Node{Name: n.record.Name, Labels: n.record.Labels}}
	n.saved = false
	if wasShifted {
		n.noteShifted()
	}
}

func (n *node) save(b *disk.Batch) {
	if !n.saved {
		b.Set(nodeKey(n.record.Name), n.record.Encode())
		n.stored = true
		n.saved = true
		n.savedAsOf = n.record.AsOf
	}
}

// merge takes another store's description.
func (n *node) merge(b *disk.Batch, other chunk.Node) {
	if isShifted(other) {
		n.noteShifted()
	}
	n.describe(other.Node, other.AsOf)
	n.save(b)
}

// describe does that in a commit of its own.
func (s *Store) describe(other chunk.Node) error {
	var b disk.Batch
	n := s.lock(other.Name)
	n.merge(&b, other)
	return s.commit(&b, []*node{n}, nil)
}
