// Package overview sums the nodes up for people.
package overview

import (
	"time"

	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
)

// Totals are the sums over the nodes that are not stale.
type Totals struct {
	Nodes, StaleNodes, RemovedNodes, LendingNodes, UnsizedNodes int32
	// Lent is unknown while the plans cannot be read, and in a snapshot of the past.
	Capacity, Requested, Used, Bound, Idle, Lent, BatchUsed units.Amounts
	// LastMeasured is the time of the latest sample of any node, stale or not.
	LastMeasured time.Time
}

// removedAfter is the silence from which a stale node is taken to have been removed, as after a repack.
const removedAfter = 7 * 24 * time.Hour

// Sum gives the state of the moment.
func Sum(s *live.Snapshot, lender *lending.Lender) (t Totals) {
	set, unreadable := lender.Plans.Current()
	for _, n := range s.Nodes {
		if n.LastMeasured.After(t.LastMeasured) {
			t.LastMeasured = n.LastMeasured
		}
		if n.Stale {
			t.StaleNodes++
			if s.Now.Sub(n.LastHeard) >= removedAfter {
				t.RemovedNodes++
			}
			continue
		}
		t.Nodes++
		if !n.Capacity.Get(units.CPU).Known() {
			t.UnsizedNodes++
		}
		summary := n.Summary()
		t.Capacity = t.Capacity.Add(n.Capacity)
		t.Requested = t.Requested.Add(summary.Requests)
		t.Used = t.Used.Add(summary.Usage)
		t.Bound = t.Bound.Add(summary.NextHour.Bound)
		t.Idle = t.Idle.Add(summary.NextHour.Idle)
		t.BatchUsed = t.BatchUsed.Add(n.BatchUsage)
		// A cluster that has gone silent lends nothing, whatever was idle at its last sample.
		if unreadable == nil && !s.Rewound {
			q := lender.QuotaBy(set, s, n.Name)
			t.Lent = t.Lent.Add(q.Amount)
			if q.Lends() {
				t.LendingNodes++
			}
		}
	}
	return t
}
