package sdk

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Plans lists the share plans. It asks the replica that would decide a write, since the others may have missed one.
func (c *Client) Plans(ctx context.Context) ([]*headroomv1.Plan, error) {
	resp := &headroomv1.ListPlansResponse{}
	err := invokeInOrder(ctx, c.writers, headroomv1.PlanService_ListPlans_FullMethodName, &headroomv1.ListPlansRequest{}, resp)
	return resp.GetPlans(), err
}

// Plan gives one share plan, from the same replica.
func (c *Client) Plan(ctx context.Context, name string) (*headroomv1.Plan, error) {
	resp := &headroomv1.GetPlanResponse{}
	err := invokeInOrder(ctx, c.writers, headroomv1.PlanService_GetPlan_FullMethodName, &headroomv1.GetPlanRequest{Name: name}, resp)
	return resp.GetPlan(), err
}

// CreatePlan adds a share plan. Where replicas keep their own plans, it writes to all that answer,
// and fails if one does not; trying again is safe.
func (c *Client) CreatePlan(ctx context.Context, plan *headroomv1.Plan) (*headroomv1.Plan, error) {
	return c.writePlan(ctx, func(service headroomv1.PlanServiceClient) (writtenPlan, error) {
		return service.CreatePlan(ctx, &headroomv1.CreatePlanRequest{Plan: plan})
	})
}

// UpdatePlan replaces a share plan's spec, and treats replicas as CreatePlan does.
// It fails with codes.Aborted if the plan has a version, and that is not the latest.
func (c *Client) UpdatePlan(ctx context.Context, plan *headroomv1.Plan) (*headroomv1.Plan, error) {
	return c.writePlan(ctx, func(service headroomv1.PlanServiceClient) (writtenPlan, error) {
		return service.UpdatePlan(ctx, &headroomv1.UpdatePlanRequest{Plan: plan})
	})
}

type writtenPlan interface {
	GetPlan() *headroomv1.Plan
	GetShared() bool
}

// writePlan lets the first replica that answers decide, and copies its plan to the rest, whatever they have missed.
func (c *Client) writePlan(ctx context.Context, write func(headroomv1.PlanServiceClient) (writtenPlan, error)) (plan *headroomv1.Plan, missed error) {
	for i, conn := range c.writers {
		service := headroomv1.NewPlanServiceClient(conn)
		var resp writtenPlan
		var err error
		if plan == nil {
			resp, err = write(service)
		} else {
			resp, err = service.UpdatePlan(ctx, &headroomv1.UpdatePlanRequest{Plan: &headroomv1.Plan{Name: plan.GetName(), Spec: plan.GetSpec()}, AllowMissing: true})
		}
		switch {
		case err == nil && resp.GetShared():
			return resp.GetPlan(), nil
		case err == nil:
			plan = cmp.Or(plan, resp.GetPlan())
		case plan == nil && status.Code(err) != codes.Unavailable:
			return nil, c.writeError(i, err)
		default:
			missed = cmp.Or(missed, c.writeError(i, err))
		}
	}
	return plan, missed
}

// DeletePlan removes a share plan from every replica that has it. It fails if none has, or if one may still have it.
func (c *Client) DeletePlan(ctx context.Context, name string) error {
	return c.DeletePlanVersion(ctx, name, "")
}

// DeletePlanVersion is DeletePlan, but fails with codes.Aborted if the plan no longer has a version. An empty one stands for any.
// The first replica that has the plan decides, and the rest follow, whatever they have missed.
func (c *Client) DeletePlanVersion(ctx context.Context, name, version string) error {
	var missed, notFound error
	deleted := false
	for i, conn := range c.writers {
		switch resp, err := headroomv1.NewPlanServiceClient(conn).DeletePlan(ctx, &headroomv1.DeletePlanRequest{Name: name, Version: version}); {
		case resp.GetShared():
			return nil
		case err == nil:
			deleted = true
			version = ""
		case status.Code(err) == codes.Aborted && !deleted:
			return c.writeError(i, err)
		case status.Code(err) == codes.NotFound:
			notFound = err
		default:
			missed = cmp.Or(missed, c.writeError(i, err))
		}
	}
	if deleted {
		return missed
	}
	return cmp.Or(missed, notFound)
}
