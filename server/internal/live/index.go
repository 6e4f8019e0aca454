package live

import (
	"time"
	"unique"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
)

// A stayIndex finds the stays of each workload on some hosts.
type stayIndex struct {
	positions map[series.Workload]*[]stayPosition
	// nodes are in the hosts' order.
	nodes        []*advice.Node
	historyStart time.Time
}

type stayPosition struct{ host, stay int32 }

func newStayIndex(hosts []*host) *stayIndex {
	index := &stayIndex{positions: map[series.Workload]*[]stayPosition{}, historyStart: series.Latest.Time()}
	// Kinds are quicker to look up than names.
	byKind := map[unique.Handle[kind]]*[]stayPosition{}
	for i, h := range hosts {
		var place int32
		for s := range h.stays.all {
			positions := byKind[s.kind]
			if positions == nil {
				positions = index.positionsOf(s.kind.Value().workload)
				byKind[s.kind] = positions
			}
			*positions = append(*positions, stayPosition{int32(i), place})
			if timeOf(s.first).Before(index.historyStart) {
				index.historyStart = timeOf(s.first)
			}
			place++
		}
		memory := borrowMemory()
		index.nodes = append(index.nodes, advice.NewNode(series.Node{Allocatable: h.allocatable}, h.heard, h.stays.current(h.heard, memory)))
		returnMemory(memory)
	}
	return index
}

// positionsOf adds the workload if it is new.
func (index *stayIndex) positionsOf(w series.Workload) *[]stayPosition {
	if index.positions[w] == nil {
		index.positions[w] = new([]stayPosition)
	}
	return index.positions[w]
}

// historyStart is that of the first stay.
func (c *catalog) historyStart() time.Time {
	start := series.Latest.Time()
	for _, group := range c.groups {
		if first := group.index().historyStart; first.Before(start) {
			start = first
		}
	}
	return start
}

// eachStay calls f with each of the workload's, its host, and what advice needs to know of that.
func (w *Workload) eachStay(f func(*stay, *host, *advice.Node)) {
	for _, group := range w.catalog.groups {
		index := group.index()
		positions := index.positions[w.Workload]
		if positions == nil {
			continue
		}
		for _, at := range *positions {
			h := group.hosts[at.host]
			f(h.stays.at(int(at.stay)), h, index.nodes[at.host])
		}
	}
}

// A Stay is the time of one pod on one node.
type Stay struct {
	series.Placement
	Node string
	// Running is true for the pods that the workload's Replicas counts.
	Running bool
}

// Stays gives those of all of the workload's pods, also on nodes that were deleted.
func (w *Workload) Stays() (all []Stay) {
	w.eachStay(func(s *stay, h *host, _ *advice.Node) {
		replaced := s.overdue(h.heard) && s.replacedBy(w.started)
		running := !h.stale && s.current(h.heard) && !replaced
		all = append(all, Stay{unpack([]stay{*s}, nil)[0], h.name, running})
	})
	return all
}
