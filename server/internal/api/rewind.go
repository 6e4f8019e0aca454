package api

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/server/internal/live"
)

// A viewRequest is one that only looks, and so may ask for a silent cluster as it was at its last sample.
type viewRequest interface {
	GetFromLastSample() bool
}

// view gives the snapshot that a request asks for.
func (m readModel) view(ctx context.Context, req viewRequest) (*live.Snapshot, error) {
	snapshot, err := m.snapshot(ctx)
	if err != nil || !req.GetFromLastSample() {
		return snapshot, err
	}
	return snapshot.AtLastSample(), nil
}

// asOf marks an answer that is not of the present.
func asOf(s *live.Snapshot) *timestamppb.Timestamp {
	if !s.Rewound {
		return nil
	}
	return timestamppb.New(s.Now)
}
