package live

import (
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
)

// GetsAdvice is false for batch workloads, and for those that will not run again.
func (s *Snapshot) GetsAdvice(w *Workload) bool {
	if !advice.MayEnd(w.Workload) {
		return !w.Newest.Batch
	}
	return w.subject().GetsAdvice(s.Now)
}

// Advice advises a workload, given its stored profile. A risk of zero stands for each resource's own rule.
func (s *Snapshot) Advice(w *Workload, stored series.Profile, horizon time.Duration, risk float64) advice.Advice {
	subject := w.subject()
	subject.Profile = s.Corrected(w.Workload, stored)
	return advice.For(subject, advice.Options{Now: s.Now, HistoryStart: w.catalog.historyStart(), Horizon: horizon, Risk: risk, Exclusions: s.exclusions})
}

// subject has no profile.
func (w *Workload) subject() advice.Workload {
	var packed []stay
	var nodes []*advice.Node
	w.eachStay(func(s *stay, _ *host, node *advice.Node) {
		packed = append(packed, *s)
		nodes = append(nodes, node)
	})
	stays := make([]advice.Stay, len(packed))
	for i, p := range unpack(packed, nil) {
		stays[i] = advice.Stay{Placement: p, Node: nodes[i]}
	}
	return advice.Workload{Workload: w.Workload, Stays: stays}
}
