package api

import (
	"context"

	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/access"
)

type inventoryService struct {
	headroomv1.UnimplementedInventoryServiceServer
	model  readModel
	store  decisionReader
	guard  *access.Guard
	info   *headroomv1.GetServerInfoResponse
	prices price.List
	briefs *briefs
}

func (s inventoryService) GetNode(ctx context.Context, req *headroomv1.GetNodeRequest) (*headroomv1.GetNodeResponse, error) {
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	n, err := findNode(ctx, snapshot, req.GetName())
	if err != nil {
		return nil, err
	}
	return &headroomv1.GetNodeResponse{Node: n.Message(), AsOf: asOf(snapshot)}, nil
}

func (s inventoryService) GetServerInfo(context.Context, *headroomv1.GetServerInfoRequest) (*headroomv1.GetServerInfoResponse, error) {
	return s.info, nil
}

func (s inventoryService) GetCaller(ctx context.Context, _ *headroomv1.GetCallerRequest) (*headroomv1.GetCallerResponse, error) {
	return s.guard.Describe(ctx, s.model.namespaces)
}

// namespaces lists those that have workloads, in order.
func (m readModel) namespaces(ctx context.Context) (names []string, _ error) {
	snapshot, err := m.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, w := range snapshot.Workloads {
		if len(names) == 0 || names[len(names)-1] != w.Namespace {
			names = append(names, w.Namespace)
		}
	}
	return names, nil
}
