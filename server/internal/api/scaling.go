package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

type scalingService struct {
	headroomv1.UnimplementedScalingServiceServer
	model readModel
	lead  time.Duration
}

func (s scalingService) ListTotals(ctx context.Context, req *headroomv1.ListTotalsRequest) (*headroomv1.ListTotalsResponse, error) {
	var args arguments
	lead := args.duration("lead", req.GetLead(), s.lead)
	args.risk(req.GetRisk())
	if args.err != nil {
		return nil, args.err
	}
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.model.listings.workloadsByName(snapshot, "totals", req, (*live.Workload).Scales)
	if err != nil {
		return nil, err
	}
	risk := cmp.Or(req.GetRisk(), snapshot.Risk[units.CPU])
	totals, next, err := page(req, snapshot, l, func(i int) (*headroomv1.Total, error) {
		w := snapshot.Workloads[i]
		f := snapshot.Total(w, lead, risk)
		return &headroomv1.Total{
			Namespace: w.Namespace, Workload: w.Name, Replicas: uint32(w.Replicas),
			Usage: wire.Resources(units.Amounts{}.With(units.CPU, f.Usage)), Bound: wire.Resources(units.Amounts{}.With(units.CPU, f.Bound)),
			Start: timestamppb.New(f.Window.Start), End: timestamppb.New(f.Window.End), Evidence: live.Evidence(f.Evidence, units.CPU, risk),
		}, nil
	})
	return &headroomv1.ListTotalsResponse{Totals: totals, NextPageToken: next, TotalSize: int32(len(l.entries))}, err
}
