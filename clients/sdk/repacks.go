package sdk

import (
	"cmp"
	"context"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// ProposeRepack shows a plan on the dashboard of every server that answers. It fails if one does not.
func (c *Client) ProposeRepack(ctx context.Context, repack *headroomv1.Repack) (missed error) {
	for i, conn := range c.writers {
		if _, err := headroomv1.NewRepackServiceClient(conn).ProposeRepack(ctx, &headroomv1.ProposeRepackRequest{Repack: repack}); err != nil {
			missed = cmp.Or(missed, c.writeError(i, err))
		}
	}
	return missed
}
