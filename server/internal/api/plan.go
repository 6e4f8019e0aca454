package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/plans"
)

type planService struct {
	headroomv1.UnimplementedPlanServiceServer
	model    readModel
	plans    *plans.Service
	lender   *lending.Lender
	readOnly bool
	previews *semaphore.Weighted
}

var errReadOnly = status.Error(codes.FailedPrecondition, "share plans are read-only on this server; change them where they are kept, such as in git")

func (s planService) CreatePlan(ctx context.Context, req *headroomv1.CreatePlanRequest) (*headroomv1.CreatePlanResponse, error) {
	plan, err := s.write(ctx, req.GetPlan(), plans.Change{Create: true})
	return &headroomv1.CreatePlanResponse{Plan: plan, Shared: s.plans.Shared()}, planError(err)
}

func (s planService) UpdatePlan(ctx context.Context, req *headroomv1.UpdatePlanRequest) (*headroomv1.UpdatePlanResponse, error) {
	plan, err := s.write(ctx, req.GetPlan(), plans.Change{Replace: true, Create: req.GetAllowMissing(), Version: req.GetPlan().GetVersion()})
	return &headroomv1.UpdatePlanResponse{Plan: plan, Shared: s.plans.Shared()}, planError(err)
}

func (s planService) DeletePlan(ctx context.Context, req *headroomv1.DeletePlanRequest) (*headroomv1.DeletePlanResponse, error) {
	if s.readOnly {
		return nil, errReadOnly
	}
	return &headroomv1.DeletePlanResponse{Shared: s.plans.Shared()}, planError(s.plans.Delete(ctx, req.GetName(), req.GetVersion()))
}

func (s planService) GetPlan(ctx context.Context, req *headroomv1.GetPlanRequest) (*headroomv1.GetPlanResponse, error) {
	plan, err := s.get(ctx, req.GetName())
	return &headroomv1.GetPlanResponse{Plan: plan}, planError(err)
}

func (s planService) ListPlans(ctx context.Context, _ *headroomv1.ListPlansRequest) (*headroomv1.ListPlansResponse, error) {
	all, err := s.list(ctx)
	return &headroomv1.ListPlansResponse{Plans: all}, planError(err)
}

func (s planService) PreviewPlan(ctx context.Context, req *headroomv1.PreviewPlanRequest) (*headroomv1.PreviewPlanResponse, error) {
	spec, err := wire.FromPlanSpec[v1alpha1.SharePlanSpec](cmp.Or(req.GetSpec(), &headroomv1.PlanSpec{}))
	if err != nil {
		return nil, invalid("spec: %v", err)
	}
	plan, err := s.plans.Draft(spec)
	if err != nil {
		return nil, planError(err)
	}
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	// Any viewer may ask for a preview, so previews run one at a time and leave CPU for the agents' calls.
	if err := s.previews.Acquire(ctx, 1); err != nil {
		return nil, failed(err)
	}
	defer s.previews.Release(1)
	resp, err := lending.Preview(ctx, snapshot, plan)
	return resp, failed(err)
}

func (s planService) write(ctx context.Context, m *headroomv1.Plan, c plans.Change) (_ *headroomv1.Plan, err error) {
	if s.readOnly {
		return nil, errReadOnly
	}
	// An empty spec lends every node at all times, which must not happen by leaving it out.
	c.Name = m.GetName()
	if m.GetSpec() == nil {
		return nil, invalid("a share plan needs a name and a spec")
	}
	c.Spec, err = wire.FromPlanSpec[v1alpha1.SharePlanSpec](m.GetSpec())
	if err != nil {
		return nil, invalid("spec: %v", err)
	}
	if err := s.plans.Write(ctx, c); err != nil {
		return nil, err
	}
	return s.get(ctx, c.Name)
}

func (s planService) get(ctx context.Context, name string) (*headroomv1.Plan, error) {
	all, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(p *headroomv1.Plan) bool { return p.GetName() == name }); i >= 0 {
		return all[i], nil
	}
	return nil, plans.Named(name, plans.ErrNotFound)
}

func (s planService) list(ctx context.Context) (all []*headroomv1.Plan, err error) {
	set, err := s.plans.Read(ctx)
	if err != nil {
		return nil, err
	}
	// Switching a plan off must not wait for history to load, or fail with the forecasts.
	snapshot := s.model.state.Latest()
	if snapshot != nil {
		if current, err := s.model.state.Current(ctx); err == nil {
			snapshot = current
		}
	}
	statuses := s.lender.Statuses(set, snapshot)
	for _, p := range set.Plans {
		spec, err := wire.PlanSpec(p.Object.Spec)
		if err != nil {
			return nil, err
		}
		all = append(all, &headroomv1.Plan{Name: p.Object.Name, Spec: spec, Version: plans.Version(p.Object.Spec), Status: statusMessage(statuses[p])})
	}
	return all, nil
}

func statusMessage(s *lending.Status) *headroomv1.PlanStatus {
	m := &headroomv1.PlanStatus{State: s.State, Reason: s.Reason, SelectedNodes: s.SelectedNodes, LendingNodes: s.LendingNodes}
	if !s.NextChange.IsZero() {
		m.NextChange = timestamppb.New(s.NextChange)
	}
	return m
}

// planError keeps UNAVAILABLE for the server itself. A cluster that is out of reach is a failed precondition.
func planError(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	for cause, code := range map[error]codes.Code{
		plans.ErrNotFound: codes.NotFound, plans.ErrExists: codes.AlreadyExists, plans.ErrChanged: codes.Aborted,
		plans.ErrInvalid: codes.InvalidArgument, context.Canceled: codes.Canceled,
	} {
		if errors.Is(err, cause) {
			return status.Error(code, err.Error())
		}
	}
	return status.Error(codes.FailedPrecondition, err.Error())
}
