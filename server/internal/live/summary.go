package live

import (
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A Summary is a node's figures as of one snapshot. It is never changed.
type Summary struct {
	// Usage is the mean of the latest 5 minutes with samples.
	Requests, Usage units.Amounts
	Pods            int
	NextHour        *IdleCapacity
	Scores          Scores
	Occupancy       share.Occupancy
}

// prepare gives a node that has been read its summary. earlier may be nil.
func (d *draft) prepare(n *Node, earlier *earlierPrediction) {
	n.replaced = d.catalog.replacedOn(n)
	b := d.basis
	if n.Gone {
		// Nobody may ask for days, and until then the summary would keep the profiles in memory. It has no use for them.
		b.profiles = forecast.Profiles{}
	}
	n.Summary = sync.OnceValue(func() *Summary { return b.summarise(n, earlier) })
}

func (b *basis) summarise(n *Node, earlier *earlierPrediction) *Summary {
	// It may have one from before a restart.
	o := n.prediction.Load()
	if o == nil {
		o = b.predict(n, earlier)
		n.prediction.Store(o)
	}
	memory := borrowMemory()
	defer returnMemory(memory)
	pods := n.stays.current(n.LastHeard, memory)
	summary := &Summary{NextHour: o.nextHour, Scores: o.scoring.scores, Occupancy: share.OccupancyOf(n.Name, pods, n.LastHeard)}
	summary.Pods, summary.Requests = n.running(pods)
	for _, r := range units.Resources() {
		if c := n.recent[r]; len(c.Cells) > 0 {
			summary.Usage = summary.Usage.With(r, r.FromSteps(c.At(c.End()-1).Mean))
		}
	}
	return summary
}

// Message describes the node for the API.
func (n *Node) Message() *headroomv1.Node {
	summary := n.Summary()
	m := &headroomv1.Node{
		Name: n.Name, Labels: n.Labels, Capacity: wire.Resources(n.Capacity), Allocatable: wire.Resources(n.Allocatable),
		Requests: wire.Resources(summary.Requests), Usage: wire.Resources(summary.Usage), Pods: uint32(summary.Pods), Stale: n.Stale,
		IdleCapacity: summary.NextHour.Message(), Scores: summary.Scores.Messages(),
	}
	if !n.LastMeasured.IsZero() {
		m.LastSampleTime = timestamppb.New(n.LastMeasured)
	}
	return m
}
