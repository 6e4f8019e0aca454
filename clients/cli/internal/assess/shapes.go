package assess

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// This file gives a layout's forecasts as a server would send them. A plan adds each pod that a node's forecast does not list.

// shapesByNode gives the nodes' own forecasts, which count the pods that run there now.
func (a *assessment) shapesByNode(l *layout) sdk.ShapeUpdate {
	update := sdk.ShapeUpdate{Snapshot: true, Workloads: workloadShapes(l)}
	for _, n := range l.nodes {
		known := a.history.nodes[n.Name]
		if known == nil || !a.history.alive(known) {
			continue
		}
		shape := nodeShape(n.Name, known.shape)
		for _, pod := range n.pods {
			if !pod.started {
				shape.NewPods = append(shape.NewPods, pod.Namespace+"/"+pod.Name)
			}
		}
		update.Nodes = append(update.Nodes, shape)
	}
	return update
}

// shapesByPod gives only what the nodes use outside pods. It is for another time than now, whose pods a node's own forecast has in part.
func (a *assessment) shapesByPod(l *layout) sdk.ShapeUpdate {
	update := sdk.ShapeUpdate{Snapshot: true, Workloads: workloadShapes(l)}
	for _, n := range l.nodes {
		update.Nodes = append(update.Nodes, nodeShape(n.Name, a.outsidePods(n.Name)))
	}
	return update
}

// nodeShape has no time of a sample, so no pod counts as in it merely for its age.
func nodeShape(name string, shape forecast.Shape) *headroomv1.NodeShape {
	return &headroomv1.NodeShape{Name: name, Days: wire.Days(shape), SampleTime: timestamppb.New(time.Time{})}
}

// outsidePods is what a node used in the last hour beyond the mean replicas of its pods' workloads.
func (a *assessment) outsidePods(name string) (shape forecast.Shape) {
	var used, inPods units.Amounts
	if n := a.history.nodes[name]; n != nil {
		used = a.history.meanOfLastHour(n.history.Protected)
		for _, stay := range n.history.Current() {
			if w := a.history.workloads[stay.Workload]; w != nil {
				inPods = inPods.Add(w.lastHour)
			}
		}
	}
	for _, r := range a.sized {
		shape[r].Basis = forecast.BasisHistory
		for hour := range shape[r].Hours {
			shape[r].Hours[hour] = max(used.Get(r)-max(inPods.Get(r), 0), 0)
		}
	}
	return shape
}

func workloadShapes(l *layout) (shapes []*headroomv1.WorkloadShape) {
	sent := map[[2]string]bool{}
	for _, n := range l.nodes {
		for _, pod := range n.pods {
			// A made-up pod does not have the name of its workload.
			key := [2]string{pod.Namespace, workload.Of(pod.Pod)}
			if sent[key] {
				continue
			}
			sent[key] = true
			known := pod.of.known
			shapes = append(shapes, &headroomv1.WorkloadShape{Namespace: key[0], Name: key[1], Requests: wire.Resources(known.newest.Requests()), Days: wire.Days(known.shape)})
		}
	}
	return shapes
}
