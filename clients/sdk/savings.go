package sdk

import (
	"context"

	"google.golang.org/grpc"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// SetBaseline records the savings' baseline at every server. It fails if any does; trying again is safe.
func (c *Client) SetBaseline(
	ctx context.Context, req *headroomv1.SetBaselineRequest, opts ...grpc.CallOption,
) (resp *headroomv1.SetBaselineResponse, err error) {
	for i, conn := range c.writers {
		resp, err = headroomv1.NewSavingsServiceClient(conn).SetBaseline(ctx, req, opts...)
		if err != nil {
			return nil, c.writeError(i, err)
		}
	}
	return resp, nil
}
