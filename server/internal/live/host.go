package live

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// A host is a node as a place where pods have run. It has what workloads and past days need, and nothing that a forecast does.
// It is never changed.
type host struct {
	name string
	// allocatable falls back to the capacity.
	allocatable units.Amounts
	heard       time.Time
	stale       bool
	stays       stays
	excesses    []series.Excess
	// measured covers all of its usage.
	measured storage.Period
}

func (n *Node) host() host {
	measured := storage.Period{From: series.Latest, To: series.Earliest}
	for r, c := range n.recent {
		if len(c.Cells) > 0 {
			measured.From = min(measured.From, n.starts[r])
			measured.To = max(measured.To, c.End())
		}
	}
	return host{n.Name, n.Allocatable.Or(n.Capacity), n.LastHeard, n.Stale, n.stays, n.excesses, measured}
}

func hostsOf(nodes []*Node) []*host {
	hosts := make([]*host, len(nodes))
	for i, n := range nodes {
		hosts[i] = new(n.host())
	}
	return hosts
}

func compareHosts(a, b *host) int { return cmp.Compare(a.name, b.name) }

func searchHosts(hosts []*host, name string) (int, bool) {
	return slices.BinarySearchFunc(hosts, name, func(h *host, name string) int { return cmp.Compare(h.name, name) })
}

// A hostGroup is some hosts, sorted by name. It is never changed.
type hostGroup struct {
	hosts []*host
	// index is made when someone first asks for a workload's stays, so a server that nobody asks pays nothing.
	index func() *stayIndex
}

func newHostGroup(hosts []*host) hostGroup {
	return hostGroup{hosts, sync.OnceValue(func() *stayIndex { return newStayIndex(hosts) })}
}

// find returns nil if the group lacks the host.
func (g hostGroup) find(name string) *host {
	i, ok := searchHosts(g.hosts, name)
	if !ok {
		return nil
	}
	return g.hosts[i]
}

// eachHost yields the snapshot's nodes, and then the deleted ones.
func (s *Snapshot) eachHost(yield func(host) bool) {
	for _, n := range s.Nodes {
		if !yield(n.host()) {
			return
		}
	}
	for _, h := range s.deleted.hosts {
		if !yield(*h) {
			return
		}
	}
}

// NamesWithDeleted gives the sorted names of all nodes that have history.
func (s *Snapshot) NamesWithDeleted() (names []string) {
	for h := range s.eachHost {
		names = append(names, h.name)
	}
	slices.Sort(names)
	return names
}
