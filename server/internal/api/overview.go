package api

import (
	"cmp"
	"context"
	"time"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/overview"
)

const defaultHeatRows = 50

type overviewService struct {
	headroomv1.UnimplementedOverviewServiceServer
	model   readModel
	lender  *lending.Lender
	past    *overview.Past
	outlook *overview.Outlook
}

func (s overviewService) GetOverview(ctx context.Context, req *headroomv1.GetOverviewRequest) (*headroomv1.GetOverviewResponse, error) {
	var args arguments
	past := args.duration("past", req.GetPast(), forecast.MaxHorizon)
	if args.err != nil {
		return nil, args.err
	}
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	t := overview.Sum(snapshot, s.lender)
	resp := &headroomv1.GetOverviewResponse{
		Nodes: t.Nodes, StaleNodes: t.StaleNodes, RemovedNodes: t.RemovedNodes, LendingNodes: t.LendingNodes,
		Capacity: wire.Resources(t.Capacity), Requested: wire.Resources(t.Requested), Used: wire.Resources(t.Used), Bound: wire.Resources(t.Bound),
		Idle: wire.Resources(t.Idle), Lent: wire.Resources(t.Lent), BatchUsed: wire.Resources(t.BatchUsed),
		Scores: snapshot.Scores().Messages(), Hours: s.past.Hours(snapshot, past),
	}
	resp.Forecast, resp.ForecastPending = s.outlook.Points(ctx, snapshot)
	return resp, nil
}

func (s overviewService) GetHeatMap(ctx context.Context, req *headroomv1.GetHeatMapRequest) (*headroomv1.GetHeatMapResponse, error) {
	var args arguments
	resource := cmp.Or(req.GetResource(), headroomv1.Resource_RESOURCE_CPU)
	q := overview.HeatQuery{
		Resource: units.Resource(resource - 1), Past: args.duration("past", req.GetPast(), 48*time.Hour),
		Skip: int(req.GetSkip()), Size: min(int(cmp.Or(req.GetPageSize(), defaultHeatRows)), maxPageSize),
	}
	args.check(headroomv1.Resource_name[int32(resource)] != "", "resource must be RESOURCE_CPU, RESOURCE_MEMORY or RESOURCE_DISK")
	args.check(q.Skip >= 0 && q.Size > 0, "skip and page_size must not be negative")
	if args.err != nil {
		return nil, args.err
	}
	snapshot, nodes, err := s.model.matchingNodes(ctx, req)
	if err != nil {
		return nil, err
	}
	return overview.HeatMap(snapshot, nodes, q), nil
}
