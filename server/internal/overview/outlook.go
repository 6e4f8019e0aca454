package overview

import (
	"context"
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

const (
	outlookHours = 24
	// patience is how long a caller waits for a new outlook. One that takes less is made for every snapshot.
	patience = 300 * time.Millisecond
)

// An Outlook is the sum of the nodes' forecasts. That takes seconds in a large cluster, so it is made apart from calls, and kept.
type Outlook struct {
	// Stopwatch times the summing.
	Stopwatch func() time.Time

	mu sync.Mutex
	// latest is the last one that was started, and finished the last that is done.
	latest, finished *attempt
}

type attempt struct {
	// replaced stands for the snapshot, without keeping it in memory.
	replaced chan struct{}
	hour     time.Time
	nodes    int
	done     chan struct{}
	took     time.Duration
	points   []*headroomv1.ForecastPoint
}

// Points gives the newest outlook there is, and says whether a newer one is on its way.
func (o *Outlook) Points(ctx context.Context, s *live.Snapshot) (_ []*headroomv1.ForecastPoint, pending bool) {
	a := o.start(s)
	select {
	case <-a.done:
		return a.points, false
	case <-time.After(patience):
	case <-ctx.Done():
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.finished == nil || s.Now.Sub(o.finished.hour) > 3*time.Hour {
		return nil, true
	}
	return o.finished.points, true
}

func (o *Outlook) start(s *live.Snapshot) *attempt {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest != nil && (o.latest != o.finished || !o.finished.outdated(s)) {
		return o.latest
	}
	a := &attempt{replaced: s.Replaced, hour: s.Now.Truncate(time.Hour), nodes: len(s.Nodes), done: make(chan struct{})}
	o.latest = a
	go func() {
		began := o.Stopwatch()
		a.points = sumForecasts(s, a.hour.Add(time.Hour))
		a.took = o.Stopwatch().Sub(began)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.finished = a
		close(a.done)
	}()
	return a
}

func (a *attempt) outdated(s *live.Snapshot) bool {
	grown := max(a.nodes, len(s.Nodes)) > min(a.nodes, len(s.Nodes))*11/10
	return a.replaced != s.Replaced && (a.took < patience || grown || s.Now.Sub(a.hour) >= time.Hour)
}

func sumForecasts(s *live.Snapshot, start time.Time) (points []*headroomv1.ForecastPoint) {
	var expected, bounds [outlookHours]units.Amounts
	for _, n := range s.Nodes {
		if n.Stale {
			continue
		}
		err := s.WithHistory(n, func(history series.NodeHistory) {
			for _, r := range units.Resources() {
				f := s.Forecast(n, history, r)
				for i := range outlookHours {
					from := start.Add(time.Duration(i) * time.Hour)
					w := forecast.Window{Start: from, End: from.Add(time.Hour)}
					bound := f.Bound(w, s.Risk[r])
					bounds[i] = bounds[i].Add(units.Amounts{}.With(r, bound))
					expected[i] = expected[i].Add(units.Amounts{}.With(r, min(f.Expected(w), bound)))
				}
				f.Release()
			}
		})
		if err != nil {
			// A sum that lacks some nodes would look like a quiet day.
			return nil
		}
	}
	for i, bound := range bounds {
		if bound.Count() > 0 {
			points = append(points, &headroomv1.ForecastPoint{
				Time: timestamppb.New(start.Add(time.Duration(i) * time.Hour)), Expected: wire.Resources(expected[i]), Bound: wire.Resources(bound),
			})
		}
	}
	return points
}
