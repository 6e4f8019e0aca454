package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
)

// A node that was deleted from Kubernetes leaves the state: refreshes, rounds and lists pass it by. Its pods are part of
// their workloads' past, which advice needs, so they stay as a host. If the node's rollups change, it is read like a new node.

// deletedAfter is the silence after which a node that the cluster lacks counts as deleted. A new node's samples may come before the node does.
const deletedAfter = 15 * time.Minute

// A Cluster knows which nodes Kubernetes has.
type Cluster interface {
	// HasNode reports false for known while it cannot tell.
	HasNode(name string) (has, known bool)
}

// deletedHosts are what is left of the deleted nodes. Snapshots share them, so their stays are added up only when a node joins or leaves.
type deletedHosts struct {
	hostGroup
	sums func() deletedSums
	// lastTidied says when they were last rid of what has expired or is over.
	lastTidied dayRange
}

// A dayRange is the first buckets of the oldest day that is kept, and of today. It changes at midnight, and with each expiry.
type dayRange struct{ oldest, today series.Bucket }

// deletedSums are what the stays on deleted nodes add up to at any time.
type deletedSums struct {
	tallies tallies
	// oneOffs have to be looked at again each time, since they may be over by then.
	oneOffs []*stay
}

func newDeletedHosts(hosts []*host, lastTidied dayRange) *deletedHosts {
	return &deletedHosts{newHostGroup(hosts), sync.OnceValue(func() deletedSums { return sumDeleted(hosts) }), lastTidied}
}

func sumDeleted(hosts []*host) deletedSums {
	sums := deletedSums{tallies: tallies{}}
	sums.tallies.add(hosts, func(_ *host, s *stay) bool { return !s.kind.Value().oneOff })
	for _, h := range hosts {
		for s := range h.stays.all {
			if s.kind.Value().oneOff {
				sums.oneOffs = append(sums.oneOffs, s)
			}
		}
	}
	return sums
}

// talliesAt gives a copy, in which one-off workloads go on only if they do so at the basis' time.
func (sums deletedSums) talliesAt(b *basis) tallies {
	all := make(tallies, len(sums.tallies))
	for w, t := range sums.tallies {
		all[w] = new(*t)
	}
	for _, s := range sums.oneOffs {
		if !b.isOverOnDeleted(s) {
			all[s.kind.Value().workload].goesOn = true
		}
	}
	return all
}

// isOverOnDeleted is isOver for a node whose last pods cannot still be running, as those of a silent node may.
func (b *basis) isOverOnDeleted(s *stay) bool { return b.isOver(new(s.outline()), b.Now) }

// isDeleted leaves a node as it was while the cluster cannot tell.
func (s *State) isDeleted(n *Node, now time.Time) bool {
	// A trace that was moved in time is of some other cluster.
	if s.Cluster == nil || now.Sub(n.LastHeard) < deletedAfter || s.store.Shifted(n.Name) {
		return false
	}
	has, known := s.Cluster.HasNode(n.Name)
	if !known {
		return s.deleted.find(n.Name) != nil
	}
	return !has
}

// retireDeleted looks at some nodes. It takes the deleted ones out of a draft, and keeps their hosts. The others lose any host that they had.
func (s *State) retireDeleted(d *draft, nodes []*Node) {
	var returned []string
	var retired []*host
	leaves := map[*Node]bool{}
	for _, n := range nodes {
		if !n.forgotten && s.isDeleted(n, d.Now) {
			h := n.host()
			h.stale = true
			retired = append(retired, &h)
			leaves[n] = true
		} else if d.deleted.find(n.Name) != nil {
			returned = append(returned, n.Name)
		}
	}
	if len(returned)+len(retired) > 0 {
		d.nodes = slices.DeleteFunc(d.nodes, func(n *Node) bool { return leaves[n] })
		d.deleted = d.deleted.changed(returned, retired)
	}
}

// changed gives a copy without some hosts, and with others added or replaced.
func (d *deletedHosts) changed(without []string, with []*host) *deletedHosts {
	hosts := slices.Clone(d.hosts)
	for _, name := range without {
		at, _ := searchHosts(hosts, name)
		hosts = slices.Delete(hosts, at, at+1)
	}
	for _, h := range with {
		at, known := searchHosts(hosts, h.name)
		if known {
			hosts[at] = h
		} else {
			hosts = slices.Insert(hosts, at, h)
		}
	}
	return newDeletedHosts(hosts, d.lastTidied)
}

// noteRecreated has the deleted nodes read again that the cluster has after all. They are then listed, even if they stay silent.
// It asks only once in each bucket, since there may be tens of thousands.
func (s *State) noteRecreated() {
	bucket := series.BucketOf(s.clock())
	if s.Cluster == nil || bucket == s.askedCluster {
		return
	}
	s.askedCluster = bucket
	for _, h := range s.deleted.hosts {
		has, known := s.Cluster.HasNode(h.name)
		if has && known {
			s.noteBehind(h.name, series.Earliest)
		}
	}
}

// newNode makes one that has yet to be read. A deleted one gets its excesses, so that they are not logged again.
func (d *deletedHosts) newNode(name string) *Node {
	n := &Node{Node: series.Node{Name: name}}
	if h := d.find(name); h != nil {
		n.excesses = h.excesses
	}
	return n
}

// tidyHosts gives the deleted ones without what has expired, and without the one-off workloads that have left the catalog.
func (d *draft) tidyHosts() (hosts []*host) {
	for _, h := range d.deleted.hosts {
		gctune.Yield()
		hosts = append(hosts, d.tidyHost(*h))
	}
	return hosts
}

func (d *draft) tidyHost(h host) *host {
	if h.stays.startsBefore(d.kept.Time()) {
		h.stays = h.stays.since(d.kept.Time())
	}
	h.stays = h.stays.without(func(s stay) bool { return s.kind.Value().oneOff && d.catalog.find(s.kind.Value().workload) == nil })
	h.excesses = slices.DeleteFunc(slices.Clone(h.excesses), func(e series.Excess) bool { return e.To <= d.kept })
	return &h
}

// NodeOrDeleted is Node, but reads one that was deleted from the store.
func (s *Snapshot) NodeOrDeleted(ctx context.Context, name string) (*Node, error) {
	if s.deleted.find(name) == nil {
		return s.Node(name), nil
	}
	n := s.deleted.newNode(name)
	reader := nodeReader{&s.basis, func(series.Workload) bool { return true }}
	if err := reader.read(ctx, n, series.Earliest, noTail); err != nil || n.forgotten {
		return nil, err
	}
	n.Stale = true
	d := draft{basis: s.basis, catalog: s.catalog}
	d.prepare(n, nil)
	return n, nil
}
