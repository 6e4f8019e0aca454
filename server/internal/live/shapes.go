package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// A shape covers a week, so it is kept for a while unless its pods or its history change.
	nodeShapeLife, workloadShapeLife = 5 * time.Minute, 15 * time.Minute
	// newPodFor is how long a shape names a pod, as new. That is longer than it can take for samples to include the pod.
	newPodFor = 10 * time.Minute
)

// Shapes are those of one snapshot. A shape is the same pointer for as long as it is kept.
type Shapes struct {
	Nodes     map[string]*headroomv1.NodeShape
	Workloads map[series.Workload]*headroomv1.WorkloadShape
}

// A Shaper works out shapes when someone asks, so a server without an extender pays nothing. The zero value is ready.
type Shaper struct {
	mu        sync.Mutex
	of        *Snapshot
	shapes    Shapes
	nodes     map[string]origin
	workloads map[series.Workload]origin
}

// An origin is what a shape was made from.
type origin struct {
	made    time.Time
	extent  int
	stale   bool
	amounts units.Amounts
	pods    uint64
}

func (o origin) holds(now origin, life time.Duration) bool {
	return now.made.Sub(o.made).Abs() < life && now.extent >= o.extent && now.extent <= o.extent+3*int(life/series.BucketLength+1) &&
		now.stale == o.stale && now.amounts == o.amounts && now.pods == o.pods
}

// extent grows by a bucket for each resource as time passes, and by more with an import. It shrinks with a deletion.
func (h *history) extent() (n int) {
	for r, c := range h.recent {
		n += int(c.End() - h.starts[r])
	}
	return n
}

func extentOf(curves [3]series.Packed) (n int) {
	for _, c := range curves {
		from, to := c.Span()
		n += int(to - from)
	}
	return n
}

// Latest gives the shapes of the latest snapshot, which must exist. They must not be changed.
func (s *Shaper) Latest(ctx context.Context, state *State) (Shapes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := state.Latest()
	if s.of == snapshot {
		return s.shapes, nil
	}
	all := s.of == nil || !slices.Equal(s.of.exclusions, snapshot.exclusions)
	next := Shapes{map[string]*headroomv1.NodeShape{}, map[series.Workload]*headroomv1.WorkloadShape{}}
	nodes, workloads := map[string]origin{}, map[series.Workload]origin{}
	for _, n := range snapshot.Nodes {
		o := origin{n.asOf, n.extent(), n.Stale, n.Capacity, n.podsHash}
		if old := s.nodes[n.Name]; !all && old.holds(o, nodeShapeLife) {
			nodes[n.Name], next.Nodes[n.Name] = old, s.shapes.Nodes[n.Name]
		} else if ctx.Err() == nil {
			nodes[n.Name] = o
			err := snapshot.WithHistory(n, func(h series.NodeHistory) { next.Nodes[n.Name] = snapshot.nodeShape(n, h) })
			if err != nil {
				return next, err
			}
		}
	}
	for _, w := range snapshot.Workloads {
		o := origin{made: snapshot.Now, extent: extentOf(snapshot.usage.corrected[w.Workload]), amounts: w.Newest.Requests()}
		if old := s.workloads[w.Workload]; !all && old.holds(o, workloadShapeLife) {
			workloads[w.Workload], next.Workloads[w.Workload] = old, s.shapes.Workloads[w.Workload]
		} else if ctx.Err() == nil && !w.Newest.Batch {
			workloads[w.Workload] = o
			next.Workloads[w.Workload] = snapshot.workloadShape(w)
		}
	}
	if ctx.Err() == nil {
		s.of = snapshot
		s.shapes = next
		s.nodes = nodes
		s.workloads = workloads
	}
	return next, ctx.Err()
}

func (s *Snapshot) nodeShape(n *Node, h series.NodeHistory) *headroomv1.NodeShape {
	var shape forecast.Shape
	for _, r := range units.Resources() {
		f := s.Forecast(n, h, r)
		shape[r] = f.Daily(s.Risk[r])
		f.Release()
	}
	heard := n.LastHeard
	m := &headroomv1.NodeShape{Name: n.Name, Capacity: wire.Resources(n.Capacity), Days: wire.Days(shape), SampleTime: timestamppb.New(heard)}
	for _, p := range h.Current() {
		if heard.Sub(p.First) < newPodFor {
			m.NewPods = append(m.NewPods, p.Workload.Namespace+"/"+p.Pod)
		}
	}
	return m
}

func (s *Snapshot) workloadShape(w *Workload) *headroomv1.WorkloadShape {
	var shape forecast.Shape
	usage := series.UnpackCurves(s.usage.corrected[w.Workload], series.Earliest, series.Latest)
	for _, r := range units.Resources() {
		shape[r] = forecast.ForWorkload(w.Workload, usage[r], w.Newest.Requests().Get(r), r, s.ForecastOptions()).Daily(s.Risk[r])
		// Where history is short, the requests that count are those of the pod to be placed.
		if shape[r].Basis < forecast.BasisWorkload {
			shape[r] = forecast.Daily{}
		}
	}
	return &headroomv1.WorkloadShape{Namespace: w.Namespace, Name: w.Name, Requests: wire.Resources(w.Newest.Requests()), Days: wire.Days(shape)}
}
