package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/access"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/storage"
)

// latest is how many stays and decisions a workload is given with.
const latest = 100

func describeWorkload(snapshot *live.Snapshot, w *live.Workload) *headroomv1.Workload {
	m := &headroomv1.Workload{
		Namespace: w.Namespace, Name: w.Name, Replicas: uint32(w.Replicas),
		Requests: wire.Resources(w.Newest.Requests()), Batch: w.Newest.Batch,
		Limits: wire.Resources(w.Newest.Limits()), Restarts: uint32(w.Restarts), Usage: wire.Resources(snapshot.MeanUsage(w)),
	}
	if !w.OOMKilled.IsZero() {
		m.LastOomKill = timestamppb.New(w.OOMKilled)
	}
	if w.KnowsThrottling {
		m.ThrottledShare = new(w.Throttled)
	}
	for _, c := range w.Newest.Containers {
		if c.Name != "" {
			m.Containers = append(m.Containers, c.Name)
		}
	}
	return m
}

func (s inventoryService) GetWorkload(ctx context.Context, req *headroomv1.GetWorkloadRequest) (*headroomv1.GetWorkloadResponse, error) {
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	w, err := findWorkload(ctx, snapshot, req.GetNamespace(), req.GetWorkload())
	if err != nil {
		return nil, err
	}
	resp := &headroomv1.GetWorkloadResponse{Workload: describeWorkload(snapshot, w), Pods: staysOf(w), AsOf: asOf(snapshot)}
	resp.Decisions, err = s.decisionsAbout(w.Namespace, resp.Pods)
	if access.AsTeam(ctx) {
		for i, d := range resp.GetDecisions() {
			resp.Decisions[i] = partIn(w.Namespace, d)
		}
	}
	return resp, failed(err)
}

// partIn is what a decision says of one namespace. An agent's reason and figures are about the whole node, so they are left out.
func partIn(namespace string, d *headroomv1.Decision) *headroomv1.Decision {
	part := &headroomv1.Decision{Time: d.GetTime(), Node: d.GetNode(), Kind: d.GetKind()}
	for _, pod := range d.GetPods() {
		if pod.GetNamespace() == namespace {
			part.Pods = append(part.Pods, pod)
		}
	}
	if d.GetKind() == headroomv1.DecisionKind_DECISION_KIND_RESIZE && len(part.GetPods()) == len(d.GetPods()) {
		part.Reason = d.GetReason()
	}
	return part
}

func staysOf(w *live.Workload) (stays []*headroomv1.WorkloadPod) {
	for _, p := range w.Stays() {
		stay := &headroomv1.WorkloadPod{Name: p.Pod, Node: p.Node, Batch: p.Batch, Start: timestamppb.New(p.First), Containers: wire.Containers(p.Containers)}
		if !p.Running {
			stay.End = timestamppb.New(p.Until)
		}
		stays = append(stays, stay)
	}
	slices.SortStableFunc(stays, func(a, b *headroomv1.WorkloadPod) int { return b.GetStart().AsTime().Compare(a.GetStart().AsTime()) })
	return stays[:min(len(stays), latest)]
}

func (s inventoryService) decisionsAbout(namespace string, stays []*headroomv1.WorkloadPod) (all []*headroomv1.Decision, _ error) {
	asked := map[string]bool{}
	for _, stay := range stays {
		if asked[stay.GetName()] {
			continue
		}
		asked[stay.GetName()] = true
		var problem error
		left := latest
		err := s.store.Decisions(storage.DecisionQuery{Pod: podNamed(namespace, stay.GetName()), Until: lastDecision}, func(record storage.Decision) bool {
			d := &headroomv1.Decision{}
			problem = proto.Unmarshal(record.Data, d)
			all = append(all, d)
			left--
			return problem == nil && left > 0
		})
		if err = cmp.Or(err, problem); err != nil {
			return nil, err
		}
	}
	newestFirst := func(a, b *headroomv1.Decision) int {
		return cmp.Or(b.GetTime().AsTime().Compare(a.GetTime().AsTime()), cmp.Compare(a.GetNode(), b.GetNode()))
	}
	slices.SortFunc(all, newestFirst)
	// One decision may be about several of the pods.
	all = slices.CompactFunc(all, func(a, b *headroomv1.Decision) bool { return newestFirst(a, b) == 0 })
	return all[:min(len(all), latest)], nil
}
