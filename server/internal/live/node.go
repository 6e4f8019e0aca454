package live

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// A Node is all that is known of one node.
type Node struct {
	series.Node
	History series.NodeHistory
	// Summary is the same pointer in later snapshots for as long as nothing in it changes.
	Summary *headroomv1.Node
	current []series.Placement
	// bounds are those that it was given, one an hour.
	bounds []storage.PastBound
}

// Node finds a node, or returns nil.
func (s *Snapshot) Node(name string) *Node {
	i, ok := slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return cmp.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return s.Nodes[i]
}

// Forecast forecasts a node's protected usage.
func (s *Snapshot) Forecast(n *Node, r units.Resource) *forecast.Forecast {
	return forecast.ForNode(n.Node, n.History, s.profiles, r, s.ForecastOptions())
}

// IdleCapacity works out what a node can lend. A risk of zero stands for the server's.
func (s *Snapshot) IdleCapacity(n *Node, w forecast.Window, risk float64) *headroomv1.IdleCapacity {
	if risk == 0 {
		return s.idleCapacity(n, w, s.Risk, s.Target)
	}
	return s.idleCapacity(n, w, [...]float64{risk, risk, risk}, s.Target)
}

type nextHourKey struct {
	node         string
	risk, target [3]float64
}

// NextHour is the idle capacity in a node's summary, at any risk and target. It must not be changed.
func (s *Snapshot) NextHour(n *Node, risk, target [3]float64) *headroomv1.IdleCapacity {
	if risk == s.Risk && target == s.Target {
		return n.Summary.GetIdleCapacity()
	}
	key := nextHourKey{n.Name, risk, target}
	c, ok := s.nextHours.Load(key)
	if !ok {
		c, _ = s.nextHours.LoadOrStore(key, s.idleCapacity(n, s.nextHour(), risk, target))
	}
	return c.(*headroomv1.IdleCapacity)
}

// IdleAt is the idle CPU and memory that a node had in a past hour, by its own samples before that. It is unknown if they were stale.
func (s *Snapshot) IdleAt(n *Node, hour time.Time, risk, target [3]float64) (free units.Amounts) {
	opts, history := s.ForecastOptions(), n.History.Slice(series.Earliest, series.BucketOf(hour))
	// The workloads' profiles are not kept as they were then, and without them every pod would count as new.
	history.Pods = nil
	if opts.Now = hour; opts.Stale(history.LastMeasured()) {
		return free
	}
	for _, r := range [...]units.Resource{units.CPU, units.Memory} {
		terms := idle.Capacity(n.Capacity.Get(r), forecast.ForNode(n.Node, history, forecast.Profiles{}, r, opts),
			idle.Options{Window: forecast.Window{Start: hour, End: hour.Add(idle.DefaultWindow)}, Risk: risk[r], Target: target[r]})
		free = free.With(r, terms.Idle)
	}
	return free
}

func (s *Snapshot) nextHour() forecast.Window {
	return forecast.Window{Start: s.Now, End: s.Now.Add(idle.DefaultWindow)}
}

func (s *Snapshot) idleCapacity(n *Node, w forecast.Window, risks, target [3]float64) *headroomv1.IdleCapacity {
	var free, reserve, bound, overshoot, expected units.Amounts
	var evidence []*headroomv1.Evidence
	for _, r := range units.Resources() {
		f, risk := s.Forecast(n, r), risks[r]
		t := idle.Capacity(n.Capacity.Get(r), f, idle.Options{Window: w, Risk: risk, Target: target[r]})
		free, reserve = free.With(r, t.Idle), reserve.With(r, t.Reserve)
		bound, overshoot = bound.With(r, t.Bound), overshoot.With(r, t.Overshoot)
		expected = expected.With(r, min(f.Expected(w), t.Bound))
		e := Evidence(f.Evidence(risk), r, risk)
		if t.Bound.Known() && !t.Capacity.Known() {
			e.Notes = append(e.Notes, "the node's capacity is not known")
		}
		evidence = append(evidence, e)
	}
	return &headroomv1.IdleCapacity{
		Start: timestamppb.New(w.Start), End: timestamppb.New(w.End),
		Idle: wire.Resources(free), Capacity: wire.Resources(n.Capacity), Reserve: wire.Resources(reserve),
		Bound: wire.Resources(bound), Overshoot: wire.Resources(overshoot), Expected: wire.Resources(expected),
		Evidence: evidence,
	}
}

// Evidence converts what a forecast's bounds rest on.
func Evidence(e forecast.Evidence, r units.Resource, risk float64) *headroomv1.Evidence {
	return &headroomv1.Evidence{
		Resource: wire.Resource(r), Risk: risk, Basis: wire.Basis(e.Basis), History: durationpb.New(e.History), Notes: e.Notes,
	}
}

func (s *Snapshot) summarise(n Node) *Node {
	n.current = n.History.Current()
	var requests, usage units.Amounts
	for _, p := range n.current {
		if !p.Batch {
			requests = requests.Add(p.Requests())
		}
	}
	for _, r := range units.Resources() {
		if c := n.History.Protected[r]; len(c.Cells) > 0 {
			usage = usage.With(r, r.FromSteps(c.At(c.End()-1).Mean))
		}
	}
	measured := n.History.LastMeasured()
	summary := &headroomv1.Node{
		Name: n.Name, Labels: n.Labels, Capacity: wire.Resources(n.Capacity), Allocatable: wire.Resources(n.Allocatable),
		Requests: wire.Resources(requests), Usage: wire.Resources(usage), Pods: uint32(len(n.current)),
		Stale:        s.ForecastOptions().Stale(measured),
		IdleCapacity: s.IdleCapacity(&n, s.nextHour(), 0),
		Scores:       s.scores(&n),
	}
	if !measured.IsZero() {
		summary.LastSampleTime = timestamppb.New(measured)
	}
	if !proto.Equal(summary, n.Summary) {
		n.Summary = summary
	}
	return &n
}
