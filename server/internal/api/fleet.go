package api

import (
	"context"
	"sync/atomic"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

type fleetService struct {
	headroomv1.UnimplementedFleetServiceServer
	latest atomic.Pointer[headroomv1.Fleet]
}

func (s *fleetService) GetFleet(context.Context, *headroomv1.GetFleetRequest) (*headroomv1.GetFleetResponse, error) {
	return &headroomv1.GetFleetResponse{Fleet: s.latest.Load()}, nil
}

func (s *fleetService) ReportFleet(_ context.Context, req *headroomv1.ReportFleetRequest) (*headroomv1.ReportFleetResponse, error) {
	if !req.GetFleet().GetTime().IsValid() {
		return nil, invalid("a report on a fleet needs a time")
	}
	s.latest.Store(req.GetFleet())
	return &headroomv1.ReportFleetResponse{}, nil
}
