package live

import (
	"cmp"
	"iter"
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

// A bound is a storage.PastBound in less memory.
type bound struct {
	amounts units.Amounts
	start   uint32
	// atRisk says for each resource whether it was made at the server's present risk.
	atRisk [3]bool
}

// A PastBound is a bound that a node was given for the hour from Start.
type PastBound struct {
	Start  time.Time
	Bound  units.Amounts
	atRisk [3]bool
}

func (s *Snapshot) readBounds(store Store) error {
	all := map[string]*[]bound{}
	var last string
	var list *[]bound
	err := store.EachBound(func(node string, b storage.PastBound) {
		if node != last {
			last = node
			list = cmp.Or(all[node], new([]bound))
			all[node] = list
		}
		if s.Now.Sub(b.Start) <= scoredFor {
			*list = append(*list, bound{b.Bound, uint32(b.Start.Unix()), [...]bool{b.Risk[0] == s.Risk[0], b.Risk[1] == s.Risk[1], b.Risk[2] == s.Risk[2]}})
		}
	})
	for _, n := range s.Nodes {
		n.bounds = nil
		if list := all[n.Name]; list != nil {
			n.bounds = slices.Clone(*list)
		}
	}
	return err
}

// record notes the node's bound if it has none in this hour yet. It is called before the snapshot is shared.
func (s *Snapshot) record(n *Node) (storage.PastBound, bool) {
	past := storage.PastBound{Start: s.Now.UTC(), Risk: s.Risk}
	terms := n.Summary().NextHour
	if len(n.bounds) > 0 && int64(n.bounds[len(n.bounds)-1].start) >= s.Now.Truncate(time.Hour).Unix() {
		return past, false
	}
	for r, e := range terms.Evidence {
		// A bound that only repeats the requests is not scored: it would make the forecasts look better than they are.
		if e.Basis >= forecast.BasisWorkload {
			past.Bound = past.Bound.With(units.Resource(r), terms.Bound.Get(units.Resource(r)))
		}
	}
	if past.Bound.Count() == 0 {
		return past, false
	}
	kept := slices.DeleteFunc(slices.Clone(n.bounds), func(b bound) bool { return int64(b.start) < s.Now.Add(-scoredFor).Unix() })
	n.bounds = slices.Concat(kept, []bound{{past.Bound, uint32(s.Now.Unix()), [...]bool{true, true, true}}})
	return past, true
}

// Bounds are those that the node was given, one an hour, oldest first.
func (n *Node) Bounds() iter.Seq[PastBound] {
	return func(yield func(PastBound) bool) {
		for _, b := range n.bounds {
			if !yield(PastBound{time.Unix(int64(b.start), 0).UTC(), b.amounts, b.atRisk}) {
				return
			}
		}
	}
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

// outcome compares a bound with the node's usage as it is known now, so samples that came late count too.
func (s *Snapshot) outcome(usage series.Curve, past PastBound, r units.Resource) (scored, missed bool) {
	bound, start := past.Bound.Get(r), past.Start.Unix()
	end := past.end()
	if !bound.Known() || !past.atRisk[r] || end > series.BucketOf(s.Now) || s.Now.Unix()-start > int64(scoredFor/time.Second) {
		return false, false
	}
	peak := usage.Summary(series.BucketOf(past.Start), end)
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

func (s *Snapshot) scores(n *Node, usage series.Curves) (scores Scores) {
	for _, r := range units.Resources() {
		scores[r].Risk = s.Risk[r]
		for past := range n.Bounds() {
			scored, missed := s.outcome(usage[r], past, r)
			if scored {
				scores[r].Windows++
			}
			if missed {
				scores[r].Misses++
			}
		}
	}
	return scores
}

// Scores sums the scores of all nodes.
func (s *Snapshot) Scores() (sums Scores) {
	for r := range sums {
		sums[r].Risk = s.Risk[r]
		for _, n := range s.Nodes {
			sums[r].Windows += n.Summary().Scores[r].Windows
			sums[r].Misses += n.Summary().Scores[r].Misses
		}
	}
	return sums
}
