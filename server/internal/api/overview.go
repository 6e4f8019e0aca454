package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/overview"
	"headroom.dev/headroom/storage"
)

const defaultHeatRows = 50

type overviewService struct {
	headroomv1.UnimplementedOverviewServiceServer
	model   readModel
	lender  *lending.Lender
	records storage.Records
	prices  price.List
	// Each keeps its sums for a while, so those of the present and those of the last sample must not mix.
	present, rewound *trends
}

type trends struct {
	past    overview.Past
	outlook overview.Outlook
}

func newTrends(days *overview.Days, stopwatch func() time.Time) *trends {
	return &trends{overview.Past{Days: days, Stopwatch: stopwatch}, overview.Outlook{Stopwatch: stopwatch}}
}

func (s overviewService) GetOverview(ctx context.Context, req *headroomv1.GetOverviewRequest) (*headroomv1.GetOverviewResponse, error) {
	var args arguments
	past := args.duration("past", req.GetPast(), forecast.MaxHorizon)
	if args.err != nil {
		return nil, args.err
	}
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	assessment, err := readAssessment(s.records)
	if err != nil {
		return nil, err
	}
	trend := s.present
	if snapshot.Rewound {
		trend = s.rewound
	}
	hours, err := trend.past.Hours(snapshot, past)
	if err != nil {
		return nil, failed(err)
	}
	t := overview.Sum(snapshot, s.lender)
	cost := overview.CostOf(snapshot, s.prices)
	resp := &headroomv1.GetOverviewResponse{
		Nodes: t.Nodes, StaleNodes: t.StaleNodes, RemovedNodes: t.RemovedNodes, LendingNodes: t.LendingNodes,
		Capacity: wire.Resources(t.Capacity), Requested: wire.Resources(t.Requested), Used: wire.Resources(t.Used), Bound: wire.Resources(t.Bound),
		Idle: wire.Resources(t.Idle), Lent: wire.Resources(t.Lent), BatchUsed: wire.Resources(t.BatchUsed),
		Scores: snapshot.Scores().Messages(), Hours: hours, Comparable: overview.Comparable(snapshot),
		MonthlyCost: cost.Monthly, Currency: s.prices.Currency, UnpricedNodes: cost.Unpriced, Assessment: assessment.GetSummary(),
		UnsizedNodes: t.UnsizedNodes, AsOf: asOf(snapshot),
	}
	if !t.LastMeasured.IsZero() {
		resp.LastSampleTime = timestamppb.New(t.LastMeasured)
	}
	resp.Forecast, resp.ForecastPending = trend.outlook.Points(ctx, snapshot)
	return resp, nil
}

func (s overviewService) GetHeatMap(ctx context.Context, req *headroomv1.GetHeatMapRequest) (*headroomv1.GetHeatMapResponse, error) {
	var args arguments
	q := overview.HeatQuery{
		Resource: args.resource(req.GetResource()), Past: args.duration("past", req.GetPast(), 48*time.Hour),
		Skip: int(req.GetSkip()), Size: min(int(cmp.Or(req.GetPageSize(), defaultHeatRows)), maxPageSize),
	}
	args.check(q.Skip >= 0 && q.Size > 0, "skip and page_size must not be negative")
	if args.err != nil {
		return nil, args.err
	}
	matches, err := nodeMatcher(req)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	nodes := slices.DeleteFunc(slices.Clone(snapshot.Nodes), func(n *live.Node) bool { return !matches(n) })
	resp, err := overview.HeatMap(snapshot, nodes, q)
	if err != nil {
		return nil, failed(err)
	}
	resp.AsOf = asOf(snapshot)
	return resp, nil
}
