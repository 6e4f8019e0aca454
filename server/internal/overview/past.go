package overview

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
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
	Days *Days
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
		hours, err := p.sum(s)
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

// sum includes deleted nodes, or the past would seem smaller than it was.
func (p *Past) sum(s *live.Snapshot) (all []*headroomv1.OverviewHour, _ error) {
	start, count := hoursOf(s, forecast.MaxHorizon)
	week, err := p.Days.hoursSince(s, start)
	if err != nil {
		return nil, err
	}
	for i, h := range week[:count] {
		if h.Used.Count() > 0 {
			all = append(all, &headroomv1.OverviewHour{
				Time:      timestamppb.New(start.Add(time.Duration(i) * time.Hour)),
				Requested: wire.Resources(h.Requested), Used: wire.Resources(h.Used), BatchUsed: wire.Resources(h.Batch), Bound: wire.Resources(h.Bound),
			})
		}
	}
	return all, nil
}
