package overview

import (
	"slices"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

// Comparable sums each resource over one set of nodes, so that a share of capacity, or a bound beside usage, means something.
func Comparable(s *live.Snapshot) (all []*headroomv1.ComparableTotals) {
	current := slices.DeleteFunc(slices.Clone(s.Nodes), func(n *live.Node) bool { return n.Stale })
	for _, r := range units.Resources() {
		all = append(all, comparableOf(current, r))
	}
	return all
}

func comparableOf(nodes []*live.Node, r units.Resource) *headroomv1.ComparableTotals {
	type figure func(*live.Node) units.Amounts
	usage := func(n *live.Node) units.Amounts { return n.Summary().Usage }
	bound := func(n *live.Node) units.Amounts { return n.Summary().NextHour.Bound }
	capacity := func(n *live.Node) units.Amounts { return n.Capacity }
	requests := func(n *live.Node) units.Amounts { return n.Summary().Requests }

	// A figure that no node has leaves none out. Its total is then unknown.
	leaveOutWithout := func(of figure) int32 {
		having := slices.DeleteFunc(slices.Clone(nodes), func(n *live.Node) bool { return !of(n).Get(r).Known() })
		if len(having) == 0 {
			return 0
		}
		leftOut := len(nodes) - len(having)
		nodes = having
		return int32(leftOut)
	}
	sum := func(of figure) *float64 {
		var total units.Amounts
		for _, n := range nodes {
			total = total.Add(of(n))
		}
		return wire.Value(wire.Resources(total), r)
	}

	m := &headroomv1.ComparableTotals{Resource: wire.Resource(r)}
	m.WithoutUsage = leaveOutWithout(usage)
	m.WithoutBound = leaveOutWithout(bound)
	m.WithoutCapacity = leaveOutWithout(capacity)
	m.Nodes = int32(len(nodes))
	m.Capacity = sum(capacity)
	m.Requested = sum(requests)
	m.Used = sum(usage)
	m.Bound = sum(bound)
	return m
}
