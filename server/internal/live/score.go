package live

import (
	"slices"
	"time"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// scoredFor is how long a past bound counts.
const scoredFor = 28 * 24 * time.Hour

// record notes the node's bound if it has none in this hour yet. It is called before the snapshot is shared.
func (s *Snapshot) record(n *Node) (storage.PastBound, bool) {
	past := storage.PastBound{Start: s.Now.UTC(), Risk: s.Risk}
	if len(n.bounds) > 0 && !n.bounds[len(n.bounds)-1].Start.Before(s.Now.Truncate(time.Hour)) {
		return past, false
	}
	terms := n.Summary.GetIdleCapacity()
	for r, e := range terms.GetEvidence() {
		// A bound at requests is no forecast, and would flatter the score.
		if e.GetBasis() == headroomv1.Basis_BASIS_HISTORY || e.GetBasis() == headroomv1.Basis_BASIS_WORKLOAD {
			past.Bound = past.Bound.With(units.Resource(r), wire.Amounts(terms.GetBound()).Get(units.Resource(r)))
		}
	}
	if past.Bound.Count() == 0 {
		return past, false
	}
	n.bounds = append(slices.DeleteFunc(slices.Clone(n.bounds), func(b storage.PastBound) bool { return s.Now.Sub(b.Start) > scoredFor }), past)
	return past, true
}

// Bounds are those that the node was given, one an hour, oldest first. They must not be changed.
func (n *Node) Bounds() []storage.PastBound { return n.bounds }

// Outcome compares a bound with the history as it is now, so samples that came late count too.
func (s *Snapshot) Outcome(n *Node, past storage.PastBound, r units.Resource) (scored, missed bool) {
	bound, end := past.Bound.Get(r), series.BucketFrom(past.Start.Add(idle.DefaultWindow))
	if !bound.Known() || past.Risk[r] != s.Risk[r] || end > series.BucketOf(s.Now) || s.Now.Sub(past.Start) > scoredFor {
		return false, false
	}
	usage := n.History.Protected[r].Summary(series.BucketOf(past.Start), end)
	return usage.Known(), usage.Known() && r.FromSteps(usage.Max) > bound
}

func (s *Snapshot) scores(n *Node) []*headroomv1.Score {
	var scores []*headroomv1.Score
	for _, r := range units.Resources() {
		var windows, misses uint32
		for _, past := range n.bounds {
			if scored, missed := s.Outcome(n, past, r); scored {
				if windows++; missed {
					misses++
				}
			}
		}
		scores = append(scores, s.score(r, windows, misses))
	}
	return scores
}

func (s *Snapshot) score(r units.Resource, windows, misses uint32) *headroomv1.Score {
	score := &headroomv1.Score{Resource: wire.Resource(r), Risk: s.Risk[r], Windows: windows, Misses: misses}
	if windows > 0 {
		score.MissRate = new(float64(misses) / float64(windows))
	}
	return score
}

// Scores sums the scores of all nodes, by resource.
func (s *Snapshot) Scores() []*headroomv1.Score {
	var scores []*headroomv1.Score
	for _, r := range units.Resources() {
		var windows, misses uint32
		for _, n := range s.Nodes {
			windows, misses = windows+n.Summary.GetScores()[r].GetWindows(), misses+n.Summary.GetScores()[r].GetMisses()
		}
		scores = append(scores, s.score(r, windows, misses))
	}
	return scores
}
