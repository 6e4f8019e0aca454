package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/overview"
)

const (
	// Sorting by advice reads every workload's history. If that takes longer than slowBriefs, the results are kept for briefsKept.
	slowBriefs = 300 * time.Millisecond
	briefsKept = 10 * time.Minute
)

// A brief is the little of a workload's advice that a list shows. It is nil for a workload that gets none.
type brief struct {
	recommended, freed *headroomv1.Resources
	held               []headroomv1.Resource
}

func (b *brief) message(cost overview.Cost) *headroomv1.WorkloadAdvice {
	if b == nil {
		return nil
	}
	m := &headroomv1.WorkloadAdvice{Recommended: b.recommended, Freed: b.freed, Held: b.held}
	if cost.Rates != (price.Rates{}) {
		m.Saving = new(cost.Rates.Of(sizeOf(b.freed)))
	}
	return m
}

func sizeOf(m *headroomv1.Resources) price.Size {
	return price.Size{Cores: m.GetCpuCores(), GiB: m.GetMemoryBytes() / (1 << 30)}
}

// briefs makes them from the same recommendations that ListRecommendations gives.
type briefs struct {
	model     readModel
	stopwatch func() time.Time

	mu   sync.Mutex
	kept map[series.Workload]keptBrief
}

type keptBrief struct {
	brief *brief
	made  time.Time
}

func (c *briefs) current(ctx context.Context, s *live.Snapshot, w *live.Workload) (*brief, error) {
	if !s.GetsAdvice(w) {
		return nil, nil
	}
	m, err := c.model.recommend(ctx, s, w, advice.DefaultHorizon, 0)
	if err != nil {
		return nil, err
	}
	b := &brief{recommended: m.GetRecommended(), freed: m.GetFreed()}
	for _, container := range m.GetContainers() {
		for r, e := range container.GetEvidence() {
			hasRequest := wire.Value(container.GetRequests(), units.Resource(r)) != nil
			if hasRequest && e.GetBasis() == headroomv1.Basis_BASIS_REQUESTS && !slices.Contains(b.held, e.GetResource()) {
				b.held = append(b.held, e.GetResource())
			}
		}
	}
	return b, nil
}

// recent gives a brief for each workload, which may be of an earlier snapshot. A caller who gives up leaves its work to the next.
func (c *briefs) recent(ctx context.Context, s *live.Snapshot, workloads []*live.Workload) ([]*brief, error) {
	began := c.stopwatch()
	kept := c.keptAt(began)
	made := map[series.Workload]keptBrief{}
	defer func() {
		if c.stopwatch().Sub(began) > slowBriefs {
			c.keep(made)
		}
	}()
	all := make([]*brief, len(workloads))
	for i, w := range workloads {
		k, found := kept[w.Workload]
		if !found {
			b, err := c.current(ctx, s, w)
			if err != nil {
				return nil, err
			}
			k = keptBrief{b, began}
			made[w.Workload] = k
		}
		all[i] = k.brief
	}
	return all, nil
}

func (c *briefs) keptAt(now time.Time) map[series.Workload]keptBrief {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.kept, func(_ series.Workload, k keptBrief) bool { return now.Sub(k.made) > briefsKept })
	return maps.Clone(c.kept)
}

func (c *briefs) keep(made map[series.Workload]keptBrief) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(made, c.kept)
	c.kept = made
}
