package api

import (
	"context"
	"math"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/overview"
)

var workloadOrders = []string{"replicas", "requested", "used", "recommended", "freed", "saving"}

func (s inventoryService) ListWorkloads(ctx context.Context, req *headroomv1.ListWorkloadsRequest) (*headroomv1.ListWorkloadsResponse, error) {
	o, err := orderOf(req, workloadOrders)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	q := listQuery{list: "workloads", filters: [3]string{req.GetNamespace(), req.GetNameContains()}, order: o}
	l, err := s.model.listings.get(snapshot, q, func() (listing, error) { return s.listWorkloads(ctx, snapshot, req, o) })
	if err != nil {
		return nil, err
	}
	resp := &headroomv1.ListWorkloadsResponse{TotalSize: int32(len(l.entries)), AsOf: asOf(snapshot)}
	var cost overview.Cost
	if req.GetWithAdvice() {
		cost = overview.CostOf(snapshot, s.prices)
		resp.Currency = s.prices.Currency
	}
	resp.Workloads, resp.NextPageToken, err = page(req, snapshot, l, func(i int) (*headroomv1.Workload, error) {
		m := describeWorkload(snapshot, snapshot.Workloads[i])
		if !req.GetWithAdvice() {
			return m, nil
		}
		brief, err := s.briefs.current(ctx, snapshot, snapshot.Workloads[i])
		m.Advice = brief.message(cost)
		return m, err
	})
	return resp, err
}

func (s inventoryService) listWorkloads(ctx context.Context, snapshot *live.Snapshot, req *headroomv1.ListWorkloadsRequest, o order) (listing, error) {
	l := listing{order: o, nameAt: workloadNameAt}
	isNamed := containsFold(req.GetNameContains())
	var matches []*live.Workload
	for i, w := range snapshot.Workloads {
		if (req.GetNamespace() == "" || w.Namespace == req.GetNamespace()) && isNamed(w.Name) {
			matches = append(matches, w)
			l.entries = append(l.entries, entry{i, workloadValue(snapshot, w, o)})
		}
	}
	if o.field != "recommended" && o.field != "freed" && o.field != "saving" {
		return l.sorted(), nil
	}
	briefs, err := s.briefs.recent(ctx, snapshot, matches)
	if err != nil {
		return l, err
	}
	cost := overview.CostOf(snapshot, s.prices)
	for i, brief := range briefs {
		l.entries[i].value = adviceValue(brief.message(cost), o)
	}
	return l.sorted(), nil
}

// workloadValue gives the values that need no advice.
func workloadValue(snapshot *live.Snapshot, w *live.Workload, o order) float64 {
	switch o.field {
	case "replicas":
		return float64(w.Replicas)
	case "requested":
		return sortValue(wire.Value(wire.Resources(w.Newest.Requests()), o.resource))
	case "used":
		return sortValue(wire.Value(wire.Resources(snapshot.MeanUsage(w)), o.resource))
	}
	return 0
}

func adviceValue(m *headroomv1.WorkloadAdvice, o order) float64 {
	switch {
	case m == nil:
		return math.NaN()
	case o.field == "recommended":
		return sortValue(wire.Value(m.GetRecommended(), o.resource))
	case o.field == "freed":
		return sortValue(wire.Value(m.GetFreed(), o.resource))
	case m.Saving != nil:
		return m.GetSaving()
	}
	// Without prices, this is the order of "headroom recommend".
	return price.Worth(sizeOf(m.GetFreed()))
}
