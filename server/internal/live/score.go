package live

import (
	"context"
	"slices"
	"time"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// scoredFor is how long a past bound counts.
const scoredFor = 28 * 24 * time.Hour

// A PastBound is a bound that a node was given for the hour from Start.
type PastBound struct {
	Start  time.Time
	Bound  units.Amounts
	atRisk [3]bool
}

// Bounds reads those that a node was given since some time, one an hour, oldest first.
func (b *basis) Bounds(n *Node, since time.Time) ([]PastBound, error) {
	if oldest := b.Now.Add(-scoredFor); since.Before(oldest) {
		since = oldest
	}
	stored, err := b.store.Bounds(n.Name, storage.Period{From: max(series.BucketOf(since), slices.Min(n.starts[:2])), To: presentEnd(n.asOf)})
	bounds := make([]PastBound, 0, len(stored))
	for _, past := range stored {
		if !past.Start.Before(since) {
			bounds = append(bounds, PastBound{past.Start, past.Bound, [...]bool{past.Risk[0] == b.Risk[0], past.Risk[1] == b.Risk[1], past.Risk[2] == b.Risk[2]}})
		}
	}
	return bounds, err
}

// EachBound calls f with the bounds that all nodes were given on some UTC days.
func (s *Snapshot) EachBound(days storage.Period, f func(start time.Time, bound units.Amounts)) error {
	return s.store.EachBound(days, func(b storage.PastBound) { f(b.Start, b.Bound) })
}

// A recorder collects the first bound that each node is given in an hour.
type recorder struct {
	hour time.Time
	// recorded has the nodes with a bound in that hour, and unsaved the bounds that the store has yet to get.
	recorded map[string]bool
	unsaved  map[string]storage.PastBound
}

func (rec *recorder) add(n *Node, risk [3]float64) {
	if n.Gone {
		return
	}
	terms := n.Summary().NextHour
	hour := terms.Window.Start.Truncate(time.Hour)
	// Its forecast is still from the hour before, which has its bound.
	if hour.Before(n.asOf.Truncate(time.Hour)) {
		return
	}
	if !hour.Equal(rec.hour) {
		rec.hour = hour
		rec.recorded = map[string]bool{}
	}
	if rec.recorded[n.Name] || !n.prediction.Load().scoring.lastBound.Before(hour) {
		return
	}
	past := storage.PastBound{Start: terms.Window.Start.UTC(), Risk: risk}
	for r, e := range terms.Evidence {
		// A bound that only repeats the requests is not scored: it would make the forecasts look better than they are.
		if e.Basis >= forecast.BasisWorkload {
			past.Bound = past.Bound.With(units.Resource(r), terms.Bound.Get(units.Resource(r)))
		}
	}
	if past.Bound.Count() == 0 {
		return
	}
	if rec.unsaved == nil {
		rec.unsaved = map[string]storage.PastBound{}
	}
	rec.recorded[n.Name] = true
	rec.unsaved[n.Name] = past
}

func (s *State) saveBounds(ctx context.Context) {
	// A full disk must not stop the forecasts.
	if err := s.store.SaveBounds(s.recorder.unsaved); err != nil {
		s.logger.WarnContext(ctx, "this hour's bounds will not be scored", "error", err)
	}
	s.recorder.unsaved = nil
}

// end is the first bucket after the bound's hour.
func (b PastBound) end() series.Bucket { return series.BucketFrom(b.Start.Add(idle.DefaultWindow)) }

// Miss finds the bucket with the highest usage in the bound's hour, if that is above the bound. The hour need not be over.
func (b PastBound) Miss(usage series.Curve, r units.Resource) (at series.Bucket, missed bool) {
	highest := b.Bound.Get(r)
	if !highest.Known() || !b.atRisk[r] {
		return 0, false
	}
	for bucket, end := series.BucketOf(b.Start), b.end(); bucket < end; bucket++ {
		if c := usage.At(bucket); c.Known() && r.FromSteps(c.Max) > highest {
			highest = r.FromSteps(c.Max)
			at = bucket
			missed = true
		}
	}
	return at, missed
}

// outcome compares the bound with the node's usage as it is known now, so samples that came late count too.
func (b PastBound) outcome(usage series.Curve, r units.Resource, now time.Time) (scored, missed bool) {
	bound, end := b.Bound.Get(r), b.end()
	if !bound.Known() || !b.atRisk[r] || end > series.BucketOf(now) {
		return false, false
	}
	peak := usage.Summary(series.BucketOf(b.Start), end)
	return peak.Known(), peak.Known() && r.FromSteps(peak.Max) > bound
}

// A Score counts the past bounds that could be checked, and those of them that the real peak passed.
type Score struct {
	Risk            float64
	Windows, Misses uint32
}

// MissRate needs some windows.
func (s Score) MissRate() float64 { return float64(s.Misses) / float64(s.Windows) }

// Scores are indexed by resource.
type Scores [3]Score

// Messages converts them for the API.
func (all Scores) Messages() []*headroomv1.Score {
	messages := make([]*headroomv1.Score, len(all))
	for r, s := range all {
		messages[r] = &headroomv1.Score{Resource: wire.Resource(units.Resource(r)), Risk: s.Risk, Windows: s.Windows, Misses: s.Misses}
		if s.Windows > 0 {
			messages[r].MissRate = new(s.MissRate())
		}
	}
	return messages
}

// A scoring is a node's scores as of some hour.
type scoring struct {
	scores Scores
	// lastBound is the start of the newest bound that the store had.
	hour, lastBound time.Time
}

func (b *basis) score(n *Node, usage series.Curves) (scoring, error) {
	s := scoring{hour: b.Now.Truncate(time.Hour)}
	bounds, err := b.Bounds(n, time.Time{})
	for _, r := range units.Resources() {
		s.scores[r].Risk = b.Risk[r]
		for _, past := range bounds {
			s.lastBound = past.Start
			scored, missed := past.outcome(usage[r], r, b.Now)
			if scored {
				s.scores[r].Windows++
			}
			if missed {
				s.scores[r].Misses++
			}
		}
	}
	return s, err
}

// Scores sums the scores of all nodes.
func (s *Snapshot) Scores() (sums Scores) {
	for r := range sums {
		sums[r].Risk = s.Risk[r]
	}
	for _, n := range s.Nodes {
		for r, score := range n.Summary().Scores {
			sums[r].Windows += score.Windows
			sums[r].Misses += score.Misses
		}
	}
	return sums
}
