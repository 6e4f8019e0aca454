package api

import (
	"context"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/internal/labelselector"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

// maxSelectorBytes bounds a selector, whose every two bytes can be a requirement to hold and to try on each node.
const maxSelectorBytes = 64 << 10

func parseSelector(text string) (labels.Selector, error) {
	if len(text) > maxSelectorBytes {
		return nil, invalid("label selector: it may have %d KiB", maxSelectorBytes>>10)
	}
	selector, err := labelselector.Parse(text)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return selector, nil
}

type nodeFilter interface {
	GetNameContains() string
	GetLabelSelector() string
}

func nodeMatcher(req nodeFilter) (func(*live.Node) bool, error) {
	selector, err := parseSelector(req.GetLabelSelector())
	if err != nil {
		return nil, err
	}
	isNamed := containsFold(req.GetNameContains())
	return func(n *live.Node) bool { return isNamed(n.Name) && selector.Matches(labels.Set(n.Labels)) }, nil
}

var nodeOrders = []string{"pods", "capacity", "requested", "used", "bound", "idle"}

func (s inventoryService) ListNodes(ctx context.Context, req *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	matches, err := nodeMatcher(req)
	if err != nil {
		return nil, err
	}
	o, err := orderOf(req, nodeOrders)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	q := listQuery{list: "nodes", filters: [3]string{req.GetNameContains(), req.GetLabelSelector(), fmt.Sprint(req.Stale != nil, req.GetStale())}, order: o}
	l, err := s.model.listings.get(snapshot, q, func() (listing, error) {
		return listNodes(snapshot, o, func(n *live.Node) bool { return matches(n) && (req.Stale == nil || req.GetStale() == n.Stale) }), nil
	})
	if err != nil {
		return nil, err
	}
	nodes, next, err := page(req, snapshot, l, func(i int) (*headroomv1.Node, error) { return snapshot.Nodes[i].Message(), nil })
	return &headroomv1.ListNodesResponse{Nodes: nodes, NextPageToken: next, TotalSize: int32(len(l.entries)), AsOf: asOf(snapshot)}, err
}

func listNodes(s *live.Snapshot, o order, matches func(*live.Node) bool) listing {
	l := listing{order: o, nameAt: nodeNameAt}
	asShares := slices.ContainsFunc(s.Nodes, func(n *live.Node) bool { return n.Capacity.Get(o.resource) > 0 && matches(n) })
	for i, n := range s.Nodes {
		if matches(n) {
			l.entries = append(l.entries, entry{i, nodeValue(n, o, asShares)})
		}
	}
	return l.sorted()
}

func nodeValue(n *live.Node, o order, asShare bool) float64 {
	if o.field == byName {
		return 0
	}
	summary := n.Summary()
	amount := func(of units.Amounts) float64 { return sortValue(wire.Value(wire.Resources(of), o.resource)) }
	switch o.field {
	case "pods":
		return float64(summary.Pods)
	case "capacity":
		return amount(n.Capacity)
	case "idle":
		return amount(summary.NextHour.Idle)
	}
	load := amount(loadOf(summary, o.field))
	switch {
	case !asShare:
		return load
	case n.Capacity.Get(o.resource) <= 0:
		return math.NaN()
	}
	return load / amount(n.Capacity)
}

func loadOf(summary *live.Summary, field string) units.Amounts {
	switch field {
	case "requested":
		return summary.Requests
	case "used":
		return summary.Usage
	}
	return summary.NextHour.Bound
}
