package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/repackreader"
)

type repackService struct {
	headroomv1.UnimplementedRepackServiceServer
	repacks *repackreader.Reader
	clock   func() time.Time
}

func (s repackService) ListRepacks(ctx context.Context, _ *headroomv1.ListRepacksRequest) (*headroomv1.ListRepacksResponse, error) {
	all, err := s.repacks.List(ctx)
	for _, listed := range all {
		listed.Report = nil
	}
	resp := &headroomv1.ListRepacksResponse{Repacks: all}
	if err != nil {
		resp.ClusterProblem = err.Error()
	}
	return resp, nil
}

func (s repackService) GetRepack(ctx context.Context, req *headroomv1.GetRepackRequest) (*headroomv1.GetRepackResponse, error) {
	m, err := s.repacks.Get(ctx, req.GetName())
	switch {
	case errors.Is(err, repackreader.ErrNotFound):
		return nil, status.Errorf(codes.NotFound, "%.80q: %v", req.GetName(), err)
	case err != nil:
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &headroomv1.GetRepackResponse{Repack: m}, nil
}

func (s repackService) ProposeRepack(_ context.Context, req *headroomv1.ProposeRepackRequest) (*headroomv1.ProposeRepackResponse, error) {
	if goal := req.GetRepack().GetGoal(); goal != "free" && goal != "balance" {
		return nil, invalid("a repack needs the goal free or balance, not %.80q", goal)
	}
	s.repacks.Propose(req.GetRepack(), s.clock())
	return &headroomv1.ProposeRepackResponse{}, nil
}
