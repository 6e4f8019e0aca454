package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/labels"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/access"
	"headroom.dev/headroom/server/internal/live"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
	// maxPageBytes ends a page of nodes with many labels before gRPC clients would refuse it.
	maxPageBytes = 3 * partBytes
	tokenPrefix  = "after:"
)

type inventoryService struct {
	headroomv1.UnimplementedInventoryServiceServer
	model readModel
	store decisionReader
	guard *access.Guard
	info  *headroomv1.GetServerInfoResponse
}

// maxSelectorBytes bounds a selector, whose every two bytes can be a requirement to hold and to try on each node.
const maxSelectorBytes = 64 << 10

func parseSelector(text string) (labels.Selector, error) {
	if len(text) > maxSelectorBytes {
		return nil, invalid("label selector: it may have %d KiB", maxSelectorBytes>>10)
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, invalid("label selector: %.300s", err)
	}
	return selector, nil
}

type nodeFilter interface {
	GetNameContains() string
	GetLabelSelector() string
}

func (m readModel) matchingNodes(ctx context.Context, req nodeFilter) (_ *live.Snapshot, matches []*live.Node, _ error) {
	selector, err := parseSelector(req.GetLabelSelector())
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := m.snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, n := range snapshot.Nodes {
		if strings.Contains(n.Name, req.GetNameContains()) && selector.Matches(labels.Set(n.Labels)) {
			matches = append(matches, n)
		}
	}
	return snapshot, matches, nil
}

func (s inventoryService) ListNodes(ctx context.Context, req *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	_, found, err := s.model.matchingNodes(ctx, req)
	if err != nil {
		return nil, err
	}
	matches := make([]*headroomv1.Node, len(found))
	for i, n := range found {
		matches[i] = n.Summary().Message
	}
	nodes, next, err := page(req, matches, (*headroomv1.Node).GetName)
	return &headroomv1.ListNodesResponse{Nodes: nodes, NextPageToken: next, TotalSize: int32(len(matches))}, err
}

func (s inventoryService) GetNode(ctx context.Context, req *headroomv1.GetNodeRequest) (*headroomv1.GetNodeResponse, error) {
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	n, err := findNode(snapshot, req.GetName())
	if err != nil {
		return nil, err
	}
	return &headroomv1.GetNodeResponse{Node: n.Summary().Message}, nil
}

func (s inventoryService) ListWorkloads(ctx context.Context, req *headroomv1.ListWorkloadsRequest) (*headroomv1.ListWorkloadsResponse, error) {
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var matches []*headroomv1.Workload
	for _, w := range snapshot.Workloads {
		if req.GetNamespace() != "" && w.Namespace != req.GetNamespace() || !strings.Contains(w.Name, req.GetNameContains()) {
			continue
		}
		matches = append(matches, describeWorkload(w))
	}
	workloads, next, err := page(req, matches, func(w *headroomv1.Workload) string { return w.GetNamespace() + "\x00" + w.GetName() })
	return &headroomv1.ListWorkloadsResponse{Workloads: workloads, NextPageToken: next, TotalSize: int32(len(matches))}, err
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

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// page cuts one page from items that are sorted by key. A token names the last item of the page before,
// so items that come and go do not shift the others.
func page[T proto.Message](req pageRequest, items []T, key func(T) string) (_ []T, next string, _ error) {
	if req.GetPageSize() < 0 {
		return nil, "", invalid("page size must not be negative")
	}
	if req.GetPageToken() != "" {
		token, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
		last, ok := strings.CutPrefix(string(token), tokenPrefix)
		if err != nil || !ok {
			return nil, "", invalid("page token is not the next_page_token of a page")
		}
		first, found := slices.BinarySearchFunc(items, last, func(item T, last string) int { return cmp.Compare(key(item), last) })
		if found {
			first++
		}
		items = items[first:]
	}
	n := fitting(items[:min(len(items), int(cmp.Or(req.GetPageSize(), defaultPageSize)), maxPageSize)], maxPageBytes)
	if n < len(items) {
		next = base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + key(items[n-1])))
	}
	return items[:n], next, nil
}

// fitting is the number of leading items that it takes to reach a size, or all of them.
func fitting[T proto.Message](items []T, bytes int) int {
	for i, item := range items {
		bytes -= proto.Size(item)
		if bytes <= 0 {
			return i + 1
		}
	}
	return len(items)
}
