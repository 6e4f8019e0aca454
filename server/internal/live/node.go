package live

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A Node is all that is known of one node.
type Node struct {
	series.Node
	history
	// Stale says that its last sample is too old to trust.
	Stale bool
	// Summary is worked out once, when it is first asked for.
	Summary func() *Summary

	// excesses have been corrected in its history.
	excesses []series.Excess
	gone     bool
	// replaced are the pods that count as current only because their samples may be late, and that have a successor.
	replaced []podName
	// message is the summary as the API gives it, once it has been made. earlierMessage is that of the snapshot before.
	message        atomic.Pointer[headroomv1.Node]
	earlierMessage *headroomv1.Node
	// bounds are those that it was given, one an hour.
	bounds []bound
}

func byName(n *Node, name string) int { return cmp.Compare(n.Name, name) }

// Node finds a node, or returns nil.
func (s *Snapshot) Node(name string) *Node {
	i, ok := slices.BinarySearchFunc(s.Nodes, name, byName)
	if !ok {
		return nil
	}
	return s.Nodes[i]
}

// Forecast forecasts a node's protected usage, from its unpacked history.
func (s *Snapshot) Forecast(n *Node, h series.NodeHistory, r units.Resource) *forecast.Forecast {
	return s.ForecastAt(n, h, r, s.Now)
}

// ForecastAt is Forecast as of an earlier time, but with the snapshot's profiles and correction.
func (s *Snapshot) ForecastAt(n *Node, h series.NodeHistory, r units.Resource, at time.Time) *forecast.Forecast {
	opts := s.ForecastOptions()
	opts.Now = at
	return forecast.ForNode(n.Node, h, s.profiles, r, opts).WithNotes(n.excessNotes(r))
}
