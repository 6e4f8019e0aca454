package sdk

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// ProposeRepack shows a plan on the dashboard of every server that answers. It fails if one does not.
func (c *Client) ProposeRepack(ctx context.Context, repack *headroomv1.Repack) error {
	return c.tellAll(func(conn *grpc.ClientConn) error {
		_, err := headroomv1.NewRepackServiceClient(conn).ProposeRepack(ctx, &headroomv1.ProposeRepackRequest{Repack: repack})
		return err
	})
}

// ReportFleet does the same with a report on many clusters.
func (c *Client) ReportFleet(ctx context.Context, fleet *headroomv1.Fleet) error {
	return c.tellAll(func(conn *grpc.ClientConn) error {
		_, err := headroomv1.NewFleetServiceClient(conn).ReportFleet(ctx, &headroomv1.ReportFleetRequest{Fleet: fleet})
		return err
	})
}

// PublishAssessment does the same with an assessment.
func (c *Client) PublishAssessment(ctx context.Context, assessment *headroomv1.Assessment) error {
	return c.tellAll(func(conn *grpc.ClientConn) error {
		_, err := headroomv1.NewAssessmentServiceClient(conn).PublishAssessment(ctx, &headroomv1.PublishAssessmentRequest{Assessment: assessment})
		return err
	})
}

// RecordOnAll stores decisions on every server that answers. It fails if one does not, and may then be repeated.
func (c *Client) RecordOnAll(ctx context.Context, decisions []*headroomv1.Decision) error {
	return c.tellAll(func(conn *grpc.ClientConn) error {
		_, err := headroomv1.NewLendingServiceClient(conn).RecordDecisions(ctx, &headroomv1.RecordDecisionsRequest{Decisions: decisions})
		return err
	})
}

func (c *Client) tellAll(send func(*grpc.ClientConn) error) (missed error) {
	for i, conn := range c.writers {
		if err := send(conn); err != nil {
			missed = cmp.Or(missed, c.writeError(i, err))
		}
	}
	return missed
}
