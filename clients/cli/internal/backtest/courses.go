package backtest

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// A Course is Headroom's bounds and the real peaks over time, for a chart.
type Course struct {
	// Node is empty for the sum over all nodes.
	Node   string
	Points []Point
}

// A Point is one scored hour, in cores or GiB.
type Point struct {
	Time                        time.Time
	Peak, Bound, Lent, Capacity float64
}

// Last keeps the last n points.
func (c Course) Last(n int) Course { return Course{c.Node, c.Points[max(len(c.Points)-n, 0):]} }

// Total sums the nodes' courses.
func (r *Replay) Total(res units.Resource) Course { return r.course(res, r.nodes) }

// Lenders sums the courses of the nodes whose capacity is known.
func (r *Replay) Lenders(res units.Resource) Course { return r.course(res, r.lenders(res)) }

func (r *Replay) lenders(res units.Resource) []*replayedNode {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *replayedNode) bool { return n.tracks[res].rows == nil || !n.Capacity.Get(res).Known() })
}

// Typical is the course of the node with the median loss, among those that lived longest.
func (r *Replay) Typical(res units.Resource) Course {
	type scored struct {
		node    *replayedNode
		loss    float64
		windows int
	}
	var nodes []scored
	longest := 0
	for _, n := range r.nodes {
		if s := n.tracks[res].score(0, r.opts.Risk[res]); s.missed.of > 0 {
			nodes = append(nodes, scored{n, s.loss / max(s.peaks, 1), s.missed.of})
			longest = max(longest, s.missed.of)
		}
	}
	nodes = slices.DeleteFunc(nodes, func(s scored) bool { return 2*s.windows < longest })
	if len(nodes) == 0 {
		return Course{}
	}
	slices.SortStableFunc(nodes, func(a, b scored) int { return cmp.Compare(a.loss, b.loss) })
	median := nodes[len(nodes)/2].node
	c := r.course(res, []*replayedNode{median})
	c.Node = median.Name
	return c
}

func (r *Replay) course(res units.Resource, nodes []*replayedNode) (c Course) {
	for i, at := range r.hours {
		p := Point{Time: at}
		scored := false
		for _, n := range nodes {
			if rows := n.tracks[res].rows; rows != nil && rows[i].scored {
				p.Peak += inUnits(res, rows[i].peak)
				p.Bound += inUnits(res, rows[i].bounds[0])
				p.Lent += inUnits(res, r.lent(n, res, &rows[i], 0, 1))
				p.Capacity += inUnits(res, float64(max(res.ToSteps(n.Capacity.Get(res)), 0)))
				scored = true
			}
		}
		if scored {
			c.Points = append(c.Points, p)
		}
	}
	return c
}
