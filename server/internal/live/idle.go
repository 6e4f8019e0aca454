package live

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// An IdleCapacity is what a node can lend in a window, with the terms that it is made of. It is never changed.
type IdleCapacity struct {
	Window                                              forecast.Window
	Idle, Capacity, Reserve, Bound, Overshoot, Expected units.Amounts
	// Risk and Evidence are indexed by resource.
	Risk     [3]float64
	Evidence [3]forecast.Evidence
}

// IdleCapacity works out what a node can lend. A risk of zero stands for the server's.
func (s *Snapshot) IdleCapacity(n *Node, w forecast.Window, risk float64) (c *IdleCapacity, _ error) {
	risks := [...]float64{risk, risk, risk}
	if risk == 0 {
		risks = s.Risk
	}
	if next := s.nextHour(); risk == 0 && !n.Gone && w.Start.Equal(next.Start) && w.End.Equal(next.End) {
		return n.Summary().NextHour, nil
	}
	err := s.WithHistory(n, func(h series.NodeHistory) { c = s.idleCapacity(n, h, w, settings{risks, s.Target}) })
	return c, err
}

// settings are a risk and a target for each resource.
type settings struct{ risk, target [3]float64 }

// NextHour is the idle capacity in a node's summary, at any risk and target.
func (s *Snapshot) NextHour(n *Node, risk, target [3]float64) *IdleCapacity {
	summary := n.Summary()
	if n.Gone || risk == s.Risk && target == s.Target {
		return summary.NextHour
	}
	wanted := settings{risk, target}
	others := n.prediction.Load().others
	if c := others.use(wanted); c != nil {
		return c
	}
	c := unknownIdleCapacity(n, s.nextHour())
	s.logUnreadable(n, s.WithHistory(n, func(h series.NodeHistory) { c = s.idleCapacity(n, h, s.nextHour(), wanted) }))
	others.add(planVariant{wanted, c, s.Now})
	return c
}

// unknownIdleCapacity is that of a node whose history cannot be read.
func unknownIdleCapacity(n *Node, w forecast.Window) *IdleCapacity {
	unreadable := forecast.Evidence{Notes: []string{"the node's history cannot be read"}}
	return &IdleCapacity{Window: w, Capacity: n.Capacity, Evidence: [...]forecast.Evidence{unreadable, unreadable, unreadable}}
}

func (b *basis) logUnreadable(n *Node, err error) {
	if err != nil {
		b.logger.Error("a node's history cannot be read, so it lends nothing", "node", n.Name, "error", err)
	}
}

// IdleAt is the idle CPU and memory that a node had in a past hour, by its own samples before that. It is unknown if they were stale.
func (s *Snapshot) IdleAt(n *Node, unpacked series.NodeHistory, hour time.Time, risk, target [3]float64) (free units.Amounts) {
	// The workloads' profiles are not kept as they were then, and without them every pod would count as new.
	unpacked.Pods = nil
	opts := s.ForecastOptions()
	history := unpacked.Slice(series.Earliest, series.BucketOf(hour))
	opts.Now = hour
	if opts.Stale(history.LastMeasured()) {
		return free
	}
	for _, r := range [...]units.Resource{units.CPU, units.Memory} {
		terms := idle.Capacity(n.Capacity.Get(r), forecast.ForNode(n.Node, history, forecast.Profiles{}, r, opts),
			idle.Options{Window: forecast.Window{Start: hour, End: hour.Add(idle.DefaultWindow)}, Risk: risk[r], Target: target[r]})
		free = free.With(r, terms.Idle)
	}
	return free
}

func (b *basis) nextHour() forecast.Window {
	return forecast.Window{Start: b.Now, End: b.Now.Add(idle.DefaultWindow)}
}

func (b *basis) idleCapacity(n *Node, h series.NodeHistory, w forecast.Window, at settings) *IdleCapacity {
	risks, target := at.risk, at.target
	c := &IdleCapacity{Window: w, Capacity: n.Capacity, Risk: risks}
	for _, r := range units.Resources() {
		f := b.Forecast(n, h, r)
		terms := idle.Capacity(n.Capacity.Get(r), f, idle.Options{Window: w, Risk: risks[r], Target: target[r]})
		// Its agent gets no quota, so nothing on a stale node may look idle.
		if !n.Stale {
			c.Idle = c.Idle.With(r, terms.Idle)
		}
		c.Reserve = c.Reserve.With(r, terms.Reserve)
		c.Bound = c.Bound.With(r, terms.Bound)
		c.Overshoot = c.Overshoot.With(r, terms.Overshoot)
		c.Expected = c.Expected.With(r, min(f.Expected(w), terms.Bound))
		c.Evidence[r] = f.Evidence(risks[r])
		f.Release()
		if terms.Bound.Known() && !terms.Capacity.Known() {
			c.Evidence[r].Notes = append(c.Evidence[r].Notes, "the node's capacity is not known")
		}
	}
	return c
}

// Message converts it for the API.
func (c *IdleCapacity) Message() *headroomv1.IdleCapacity {
	m := &headroomv1.IdleCapacity{
		Start: timestamppb.New(c.Window.Start), End: timestamppb.New(c.Window.End),
		Idle: wire.Resources(c.Idle), Capacity: wire.Resources(c.Capacity), Reserve: wire.Resources(c.Reserve),
		Bound: wire.Resources(c.Bound), Overshoot: wire.Resources(c.Overshoot), Expected: wire.Resources(c.Expected),
	}
	for _, r := range units.Resources() {
		m.Evidence = append(m.Evidence, Evidence(c.Evidence[r], r, c.Risk[r]))
	}
	return m
}

// Evidence converts what a forecast's bounds rest on.
func Evidence(e forecast.Evidence, r units.Resource, risk float64) *headroomv1.Evidence {
	return &headroomv1.Evidence{
		Resource: wire.Resource(r), Risk: risk, Basis: wire.Basis(e.Basis), History: durationpb.New(e.History), Notes: e.Notes,
	}
}
