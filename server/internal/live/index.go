package live

import (
	"time"
	"unique"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
)

// A stayIndex finds the stays of each workload in one catalog.
type stayIndex struct {
	positions map[series.Workload]*[]stayPosition
	// nodes are in the catalog's order.
	nodes        []*advice.Node
	historyStart time.Time
}

type stayPosition struct{ node, stay int32 }

func (c *catalog) newIndex() *stayIndex {
	index := &stayIndex{positions: make(map[series.Workload]*[]stayPosition, len(c.workloads))}
	for _, w := range c.workloads {
		index.positions[w.Workload] = new([]stayPosition)
	}
	// Kinds are quicker to look up than names.
	byKind := map[unique.Handle[kind]]*[]stayPosition{}
	first := series.Latest.Time()
	for i, n := range c.nodes {
		var place int32
		for s := range n.stays.all {
			positions := byKind[s.kind]
			if positions == nil {
				positions = index.positions[s.kind.Value().workload]
				byKind[s.kind] = positions
			}
			// A workload that is over leaves the catalog before its stays leave their nodes.
			if positions != nil {
				*positions = append(*positions, stayPosition{int32(i), place})
			}
			if timeOf(s.first).Before(first) {
				first = timeOf(s.first)
			}
			place++
		}
		memory := borrowMemory()
		index.nodes = append(index.nodes, advice.NewNode(n.Node, n.LastHeard, n.stays.current(n.LastHeard, memory)))
		returnMemory(memory)
	}
	index.historyStart = first
	return index
}

// eachStay calls f with each of the workload's, and the number of its node in the catalog.
func (w *Workload) eachStay(f func(s *stay, node int32)) {
	for _, at := range *w.catalog.index().positions[w.Workload] {
		f(w.catalog.nodes[at.node].stays.at(int(at.stay)), at.node)
	}
}

// A Stay is the time of one pod on one node.
type Stay struct {
	series.Placement
	Node *Node
}

// Stays gives those of all of the workload's pods, also on nodes that were deleted.
func (w *Workload) Stays() (all []Stay) {
	w.eachStay(func(s *stay, node int32) { all = append(all, Stay{unpack([]stay{*s}, nil)[0], w.catalog.nodes[node]}) })
	return all
}
