package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/labels"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

// WatchNodes compares the latest snapshot with what it has sent, so a slow reader costs no queue.
func (s inventoryService) WatchNodes(req *headroomv1.WatchNodesRequest, stream headroomv1.InventoryService_WatchNodesServer) error {
	selector, err := parseSelector(req.GetLabelSelector())
	if err != nil {
		return err
	}
	w := watcher{stream: stream}
	return s.model.follow(stream.Context(), func(snapshot *live.Snapshot) func() error {
		nodes := snapshot.Nodes
		if req.GetName() != "" {
			nodes = nil
			if snapshot.Node(req.GetName()) != nil {
				nodes = append(nodes, snapshot.Node(req.GetName()))
			}
		}
		matches := map[string]watched{}
		for _, n := range nodes {
			if selector.Matches(labels.Set(n.Labels)) {
				matches[n.Name] = w.see(n)
			}
		}
		return func() error { return w.update(matches) }
	})
}

// follow calls prepare with the latest snapshot whenever there is a new one, and then the function that it gives.
// That must not keep the snapshot, or each reader that stalls would hold one in memory.
func (m readModel) follow(ctx context.Context, prepare func(*live.Snapshot) (send func() error)) error {
	_, err := m.snapshot(ctx)
	for err == nil {
		snapshot := m.state.Latest()
		replaced := snapshot.Replaced
		if err = prepare(snapshot)(); err != nil {
			break
		}
		select {
		case <-replaced:
		case <-m.stopping:
			err = errStopping
		case <-ctx.Done():
			err = failed(ctx.Err())
		}
	}
	return err
}

type watcher struct {
	stream headroomv1.InventoryService_WatchNodesServer
	sent   map[string]watched
	synced bool
}

// A watched is a node's message, with the summary that it was last found to match.
type watched struct {
	summary *live.Summary
	message *headroomv1.Node
}

// see keeps the message that was sent if nothing in it has changed.
func (w *watcher) see(n *live.Node) watched {
	sent := w.sent[n.Name]
	if sent.summary == n.Summary() {
		return sent
	}
	message := n.Message()
	if proto.Equal(message, sent.message) {
		message = sent.message
	}
	return watched{n.Summary(), message}
}

func (w *watcher) update(next map[string]watched) error {
	var changed []*headroomv1.Node
	for name, n := range next {
		if w.sent[name].message != n.message {
			changed = append(changed, n.message)
		}
	}
	slices.SortFunc(changed, func(a, b *headroomv1.Node) int { return cmp.Compare(a.GetName(), b.GetName()) })
	var removed []string
	for name := range w.sent {
		if next[name].message == nil {
			removed = append(removed, name)
		}
	}
	slices.Sort(removed)
	for w.sent = next; len(changed)+len(removed) > 0 || !w.synced; removed = nil {
		n := fitting(changed, partBytes)
		w.synced = w.synced || n == len(changed)
		if err := w.stream.Send(&headroomv1.WatchNodesResponse{Nodes: changed[:n], Removed: removed, Synced: w.synced}); err != nil {
			return err
		}
		changed = changed[n:]
	}
	return nil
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
