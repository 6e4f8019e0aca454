package backtest

import (
	"errors"
	"slices"
	"time"

	"headroom.dev/headroom/clients/cli/internal/usagefile"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Rollups is the history that a server keeps. It has no pod's own usage, so the other rules see a node as one pod.
type Rollups struct {
	nodes     []series.Node
	histories map[string]*series.NodeHistory
	workloads map[series.Workload]series.Curves
	from, to  series.Bucket
	// span tells strays among the buckets in [from, to) from the rest.
	span usagefile.Span
}

// NewRollups starts the history of some nodes, which are sorted by name.
func NewRollups(nodes []*headroomv1.Node) *Rollups {
	r := &Rollups{histories: map[string]*series.NodeHistory{}, workloads: map[series.Workload]series.Curves{}, from: series.Latest}
	for _, n := range nodes {
		r.nodes = append(r.nodes, series.Node{Name: n.GetName(), Capacity: wire.Amounts(n.GetCapacity()), Allocatable: wire.Amounts(n.GetAllocatable())})
		r.histories[n.GetName()] = &series.NodeHistory{}
	}
	return r
}

// Add takes one part of the server's stream.
func (r *Rollups) Add(part *headroomv1.ReadRollupsResponse) error {
	curves := curvesOf(part.GetPoints())
	if part.GetNode() == "" {
		w := series.Workload{Namespace: part.GetNamespace(), Name: part.GetWorkload()}
		r.workloads[w] = series.Combine(r.workloads[w], curves)
	}
	h := r.histories[part.GetNode()]
	if h == nil {
		return nil
	}
	h.Protected = series.Combine(h.Protected, curves)
	for _, p := range part.GetPods() {
		h.Pods = append(h.Pods, wire.FromPlacement(p))
	}
	for _, p := range part.GetPoints() {
		if wire.Amounts(p.GetMean()).Count() > 0 {
			r.span.Add(p.GetTime().AsTime())
		}
	}
	for _, c := range curves {
		if len(c.Cells) > 0 {
			r.from = min(r.from, c.Start)
			r.to = max(r.to, c.End())
		}
	}
	if r.to > r.from && r.to.Time().Sub(r.from.Time()) > maxSpan {
		return errors.New("a backtest takes up to 400 days; give it a shorter period with --since")
	}
	return nil
}

func curvesOf(points []*headroomv1.HistoryPoint) (curves series.Curves) {
	for _, p := range points {
		b := series.BucketOf(p.GetTime().AsTime())
		mean := wire.Amounts(p.GetMean())
		peak := wire.Amounts(p.GetMax())
		for _, res := range units.Resources() {
			c := &curves[res]
			if len(c.Cells) == 0 {
				c.Start = b
			}
			if mean.Get(res).Known() && b >= c.End() {
				cell := series.Cell{Mean: res.ToSteps(mean.Get(res)), Max: res.ToSteps(peak.Get(res)), Count: max(int32(p.GetReplicas()), 1)}
				if int(res) < len(p.GetMeasuredPods()) {
					cell.Count += int32(p.GetMeasuredPods()[res])
				}
				c.Cells = append(append(c.Cells, make([]series.Cell, b-c.End())...), cell)
			}
		}
	}
	return curves
}

// Span gives the times of the first and the last bucket, without strays. They are zero without any.
func (r *Rollups) Span() (start, end time.Time) { return r.span.Bounds(r.to.Time()) }

// Nodes lists the nodes by name.
func (r *Rollups) Nodes() []series.Node { return r.nodes }

func (r *Rollups) recordedProfile(w series.Workload, from, to series.Bucket) series.Profile {
	return series.Profile{series.WholePod: r.workloads[w].Slice(from, to)}
}

func (r *Rollups) usedFrom(w series.Workload, from series.Bucket) bool {
	return !r.workloads[w].Slice(from, series.Latest).Empty()
}

func (r *Rollups) usage(node string, from, to series.Bucket) series.NodeHistory {
	return series.NodeHistory{Protected: r.histories[node].Protected.Slice(from, to)}
}

func (r *Rollups) past(node string, from, to series.Bucket) past {
	h := r.histories[node]
	p := past{raws: make([]series.Raw, 1)}
	for res, c := range h.Protected.Slice(from, to) {
		points := &p.raws[0].Usage[res]
		for i, cell := range c.Cells {
			if cell.Known() {
				points.Times = append(points.Times, (c.Start + series.Bucket(i)).Time().Unix())
				points.Values = append(points.Values, cell.Max)
			}
		}
	}
	p.reported = func(from, to series.Bucket) series.NodeHistory {
		hour := to.Time()
		updates := series.Presence(p.raws, from, to)
		updates.Pods = slices.DeleteFunc(slices.Clone(h.Pods), func(p series.Placement) bool { return !p.First.Before(hour) || p.Until.Before(from.Time()) })
		for i := range updates.Pods {
			// At that hour, a server could not know how much longer the pod would stay.
			if updates.Pods[i].Until.After(hour) {
				updates.Pods[i].Until = hour
			}
		}
		return updates
	}
	return p
}
