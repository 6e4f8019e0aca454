package live

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A Summary is a node's figures as of one snapshot. It is never changed.
type Summary struct {
	// Usage is the mean of the latest 5 minutes with samples.
	Requests, Usage units.Amounts
	NextHour        *IdleCapacity
	Scores          Scores
	Occupancy       share.Occupancy
	// Message is all this for the API. It is the same pointer in later snapshots for as long as nothing in it changes.
	Message *headroomv1.Node

	pods int
}

func (s *Snapshot) prepare(n *Node) {
	n.Stale = s.ForecastOptions().Stale(n.LastMeasured)
	n.Summary = sync.OnceValue(func() *Summary {
		summary := s.summarise(n)
		summary.Message = messageOf(n, summary)
		if proto.Equal(summary.Message, n.earlierMessage) {
			summary.Message = n.earlierMessage
		}
		n.earlierMessage = nil
		n.message.Store(summary.Message)
		return summary
	})
}

func (s *Snapshot) summarise(n *Node) *Summary {
	h, done := n.borrowed()
	defer done()
	summary := &Summary{NextHour: s.idleCapacity(n, h, s.nextHour(), s.Risk, s.Target), Scores: s.scores(n, h.Protected)}
	summary.pods, summary.Requests = n.running(h.Pods)
	summary.Occupancy = share.OccupancyOf(n.Name, h.Pods, n.LastHeard)
	for _, r := range units.Resources() {
		if c := h.Protected[r]; len(c.Cells) > 0 {
			summary.Usage = summary.Usage.With(r, r.FromSteps(c.At(c.End()-1).Mean))
		}
	}
	return summary
}

func messageOf(n *Node, summary *Summary) *headroomv1.Node {
	m := &headroomv1.Node{
		Name: n.Name, Labels: n.Labels, Capacity: wire.Resources(n.Capacity), Allocatable: wire.Resources(n.Allocatable),
		Requests: wire.Resources(summary.Requests), Usage: wire.Resources(summary.Usage), Pods: uint32(summary.pods), Stale: n.Stale,
		IdleCapacity: summary.NextHour.Message(), Scores: summary.Scores.Messages(),
	}
	if !n.LastMeasured.IsZero() {
		m.LastSampleTime = timestamppb.New(n.LastMeasured)
	}
	return m
}
