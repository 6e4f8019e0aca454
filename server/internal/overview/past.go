package overview

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

const bucketsPerHour = series.Bucket(time.Hour / series.BucketLength)

// restFactor keeps an open page from costing more than a hundredth of a core.
const restFactor = 100

// hoursOf gives the start and the number of the hours that cover some of the past, up to the one under way.
func hoursOf(s *live.Snapshot, past time.Duration) (start time.Time, count int) {
	count = int((past + time.Hour - 1) / time.Hour)
	return s.Now.Truncate(time.Hour).Add(-time.Duration(count-1) * time.Hour), count
}

// A Past is the sums of the last week's hours. It is kept for a while, as every open page asks for it.
type Past struct {
	// Stopwatch times the summing. After a slow one, the sums are kept for a while.
	Stopwatch func() time.Time

	mu sync.Mutex
	// replaced stands for the snapshot, without keeping it in memory.
	replaced chan struct{}
	rested   time.Time
	hours    []*headroomv1.OverviewHour
}

// Hours gives those that have samples.
func (p *Past) Hours(s *live.Snapshot, past time.Duration) ([]*headroomv1.OverviewHour, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := p.Stopwatch()
	if p.replaced != s.Replaced && !began.Before(p.rested) {
		hours, err := sumHours(s)
		if err != nil {
			return nil, err
		}
		p.replaced = s.Replaced
		p.hours = hours
		ended := p.Stopwatch()
		if ended.Sub(began) > patience {
			p.rested = ended.Add(restFactor * ended.Sub(began))
		}
	}
	start, _ := hoursOf(s, past)
	return slices.DeleteFunc(slices.Clone(p.hours), func(h *headroomv1.OverviewHour) bool { return h.GetTime().AsTime().Before(start) }), nil
}

type hour struct{ requested, used, batch, bound units.Amounts }

// sumHours includes deleted nodes, or the past would seem smaller than it was.
func sumHours(s *live.Snapshot) (all []*headroomv1.OverviewHour, _ error) {
	start, count := hoursOf(s, forecast.MaxHorizon)
	hours := make([]hour, count)
	changes := make([]units.Amount, series.Bucket(count)*bucketsPerHour+1)
	first := series.BucketOf(start)
	for _, n := range s.NodesWithDeleted {
		if n.LastHeard.Before(start) {
			continue
		}
		h, err := s.History(n, first)
		if err != nil {
			return nil, err
		}
		for _, r := range units.Resources() {
			addUsage(hours, first, n, &h, r, changes)
		}
	}
	err := s.EachBound(start, func(at time.Time, bound units.Amounts) {
		if i := int(at.Sub(start) / time.Hour); !at.Before(start) && i < count {
			hours[i].bound = hours[i].bound.Add(bound)
		}
	})
	for i, h := range hours {
		if h.used.Count() > 0 {
			all = append(all, &headroomv1.OverviewHour{
				Time:      timestamppb.New(start.Add(time.Duration(i) * time.Hour)),
				Requested: wire.Resources(h.requested), Used: wire.Resources(h.used), BatchUsed: wire.Resources(h.batch), Bound: wire.Resources(h.bound),
			})
		}
	}
	return all, err
}

// addUsage takes every mean over the buckets in which the node has samples, so that they can be compared.
func addUsage(hours []hour, first series.Bucket, n *live.Node, h *series.NodeHistory, r units.Resource, changes []units.Amount) {
	known := requestChanges(changes, first, n, h.Pods, r)
	var requests units.Amount
	for i := range hours {
		var requested, used, batch, count units.Amount
		for b := series.Bucket(i) * bucketsPerHour; b < series.Bucket(i+1)*bucketsPerHour; b++ {
			requests += changes[b]
			if c := h.Protected[r].At(first + b); c.Known() {
				requested += requests
				used += r.FromSteps(c.Mean)
				batch += r.FromSteps(h.Batch[r].At(first + b).Mean)
				count++
			}
		}
		if count == 0 {
			continue
		}
		add := func(to *units.Amounts, sum units.Amount) { *to = to.With(r, max(to.Get(r), 0)+sum/count) }
		add(&hours[i].used, used)
		add(&hours[i].batch, batch)
		if known {
			add(&hours[i].requested, requested)
		}
	}
}

// requestChanges counts a pod in the buckets at whose end it ran, so that it and its replacement do not both count.
func requestChanges(changes []units.Amount, first series.Bucket, n *live.Node, pods []series.Placement, r units.Resource) (known bool) {
	clear(changes)
	last := series.Bucket(len(changes) - 1)
	for i := range pods {
		p := &pods[i]
		v, end := p.Requests().Get(r), series.BucketOf(p.Until)-first
		if p.Batch || !v.Known() {
			continue
		}
		known = true
		if n.Runs(p) {
			end = last
		}
		changes[min(max(series.BucketOf(p.First)-first, 0), last)] += v
		changes[min(max(end, 0), last)] -= v
	}
	return known
}
