package api

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/writes"
	"headroom.dev/headroom/storage"
)

const maxReasonBytes = 500

type exclusionStore interface {
	Exclusions() []series.Exclusion
	AddExclusion(e series.Exclusion) error
	RemoveExclusion(id string) (found bool, err error)
}

type exclusionService struct {
	headroomv1.UnimplementedExclusionServiceServer
	model     readModel
	store     exclusionStore
	notifier  writes.Notifier
	clock     func() time.Time
	retention time.Duration
}

func (s exclusionService) CreateExclusion(ctx context.Context, req *headroomv1.CreateExclusionRequest) (*headroomv1.CreateExclusionResponse, error) {
	m := req.GetExclusion()
	e := wire.FromExclusion(m)
	e.Start, e.End = e.Start.Truncate(time.Second), e.End.Truncate(time.Second)
	var args arguments
	args.check(m.GetStart().IsValid() && m.GetEnd().IsValid(), "an exclusion needs a start and an end")
	args.check(e.Start.Before(e.End), "start must be before end")
	args.check(e.Start.After(series.Earliest.Time()) && e.End.Before(s.clock().AddDate(1, 0, 0)), "an exclusion must start after 1970 and end within a year")
	args.check(s.clock().Sub(e.End) < s.retention, "the period is older than the history that the server keeps")
	args.check(e.Node == "" || e.Workload == series.Workload{}, "name a node or a workload, not both")
	args.check(e.Workload.Namespace == "" || e.Workload.Name != "", "a namespace needs a workload")
	args.check(len(e.Reason) <= maxReasonBytes && !strings.ContainsFunc(e.Reason, unicode.IsControl), "the reason must be printable text of at most 500 bytes")
	if args.err != nil {
		return nil, args.err
	}
	workload, err := s.model.resolve(ctx, e.Node, e.Workload)
	if err != nil {
		return nil, err
	}
	e.Workload = workload
	if err := s.store.AddExclusion(e); errors.Is(err, storage.ErrTooManyExclusions) {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	} else if err != nil {
		return nil, failed(err)
	}
	s.notifier.Wrote(writes.Write{Awaited: true})
	return &headroomv1.CreateExclusionResponse{Exclusion: wire.Exclusion(e)}, nil
}

func (s exclusionService) ListExclusions(context.Context, *headroomv1.ListExclusionsRequest) (*headroomv1.ListExclusionsResponse, error) {
	resp := &headroomv1.ListExclusionsResponse{}
	for _, e := range s.store.Exclusions() {
		resp.Exclusions = append(resp.Exclusions, wire.Exclusion(e))
	}
	return resp, nil
}

func (s exclusionService) DeleteExclusion(_ context.Context, req *headroomv1.DeleteExclusionRequest) (*headroomv1.DeleteExclusionResponse, error) {
	found, err := s.store.RemoveExclusion(req.GetId())
	if err != nil {
		return nil, failed(err)
	}
	if !found {
		return nil, status.Errorf(codes.NotFound, `there is no exclusion %.80q; "headroom exclusions" lists them`, req.GetId())
	}
	s.notifier.Wrote(writes.Write{Awaited: true})
	return &headroomv1.DeleteExclusionResponse{}, nil
}
