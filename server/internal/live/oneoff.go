package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// A large cluster ends 100,000 Jobs and ownerless pods a day, each a workload of its own. Once one is over, it leaves the memory.
// The store keeps its history, where it can still be found by name.

// isOver reports whether a stay has no bearing on forecasts or advice any more, provided that its workload has no other that does.
// heard is when its node's last sample came.
func (b *basis) isOver(p *series.Placement, heard time.Time) bool {
	if !p.Workload.IsOneOff(p.Pod) || p.Current(heard) {
		return false
	}
	if b.ForecastOptions().Gone(heard) {
		heard = b.Now
	}
	isExcluded := func(e series.Exclusion) bool { return e.Workload == p.Workload }
	return forecast.HasPassed(p.First, p.Until, heard) && !slices.ContainsFunc(b.exclusions, isExcluded)
}

// droppable tells the stays of a node that need not be kept.
func (b *basis) droppable(heard time.Time, running func(series.Workload) bool) func(*series.Placement) bool {
	return func(p *series.Placement) bool { return b.isOver(p, heard) && !running(p.Workload) }
}

// StoredWorkloads finds the workloads in a namespace, or in any if that is empty, including the one-offs that are over.
func (s *Snapshot) StoredWorkloads(ctx context.Context, namespace string, matches func(series.Workload) bool) (map[series.Workload]storage.Period, error) {
	return s.store.Workloads(ctx, namespace, matches)
}

// Recall reads a workload that is not in memory, and that ran in some period. It returns nil if no node had a pod of it.
func (s *Snapshot) Recall(ctx context.Context, w series.Workload, p storage.Period) (*Workload, error) {
	var hosts []*host
	for h := range s.eachHost {
		history, err := s.store.NodeHistory(h.name, p)
		if err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		pods := slices.DeleteFunc(history.Pods, func(p series.Placement) bool { return p.Workload != w })
		if len(pods) > 0 {
			h.stays = stays{}.spliced(series.Earliest, pods, s.Now, func(*series.Placement) bool { return false })
			hosts = append(hosts, new(h))
		}
	}
	slices.SortFunc(hosts, compareHosts)
	all := tallies{}
	all.add(hosts, func(*host, *stay) bool { return true })
	return all.catalog(newHostGroup(hosts)).find(w), nil
}
