package lending

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/plans"
)

const (
	previewHours = 7 * 24
	// maxReplayed keeps a preview to about a second.
	maxReplayed = 24
)

// Preview says what a valid plan would have lent in the last week, alone and enabled.
func Preview(ctx context.Context, s *live.Snapshot, p *plans.Plan) (*headroomv1.PreviewPlanResponse, error) {
	start := s.Now.Truncate(time.Hour).Add(-previewHours * time.Hour)
	selected := slices.DeleteFunc(slices.Clone(s.Nodes), func(n *live.Node) bool {
		return !p.Selector.Matches(labels.Set(n.Labels)) || n.LastMeasured.Before(start)
	})
	replayed := spread(selected)
	scale := capacityRatio(selected, replayed)
	var histories []series.NodeHistory
	for _, n := range replayed {
		h, err := s.History(n, series.Earliest)
		if err != nil {
			return nil, err
		}
		histories = append(histories, h)
	}
	rules := *p.Rules
	rules.Enabled = true

	resp := &headroomv1.PreviewPlanResponse{SelectedNodes: int32(len(selected)), ReplayedNodes: int32(len(replayed))}
	for i := range previewHours {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		at := start.Add(time.Duration(i) * time.Hour)
		verdicts := verdictsIn(&rules, at)
		var idle, lent units.Amounts
		for j, n := range replayed {
			free := s.IdleAt(n, histories[j], at, rules.Risk, rules.Target)
			idle = idle.Add(free)
			for _, v := range verdicts {
				lent = lent.Add(v.Cut(free, n.Capacity).Amount)
			}
		}
		for _, r := range [...]units.Resource{units.CPU, units.Memory} {
			if idle.Get(r).Known() {
				idle = idle.With(r, units.Amount(float64(idle.Get(r))*scale[r]))
			}
			lent = lent.With(r, units.Amount(float64(max(lent.Get(r), 0))*scale[r]/float64(len(verdicts))))
		}
		resp.CoreHours += float64(lent.Get(units.CPU)) / float64(units.Core)
		resp.GibHours += float64(lent.Get(units.Memory)) / float64(units.GiB)
		resp.Hours = append(resp.Hours, &headroomv1.PreviewHour{Time: timestamppb.New(at), Idle: wire.Resources(idle), Lent: wire.Resources(lent)})
	}
	return resp, nil
}

// verdictsIn gives one for each bucket of an hour, as a slot may start or end within it.
func verdictsIn(rules *share.Plan, hour time.Time) (verdicts []share.Verdict) {
	for at := hour; at.Sub(hour) < time.Hour; at = at.Add(series.BucketLength) {
		verdicts = append(verdicts, share.Decide([]*share.Plan{rules}, at))
	}
	return verdicts
}

// spread picks nodes at even steps from the idlest to the busiest, which stand for the rest better than chance would.
func spread(nodes []*live.Node) (picked []*live.Node) {
	if len(nodes) <= maxReplayed {
		return nodes
	}
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b *live.Node) int {
		return cmp.Compare(a.Summary().NextHour.Idle.Get(units.CPU), b.Summary().NextHour.Idle.Get(units.CPU))
	})
	for i := range maxReplayed {
		picked = append(picked, nodes[(2*i+1)*len(nodes)/(2*maxReplayed)])
	}
	return picked
}

func capacityRatio(all, some []*live.Node) (ratio [2]float64) {
	var sums [2]units.Amounts
	for i, nodes := range [...][]*live.Node{all, some} {
		for _, n := range nodes {
			sums[i] = sums[i].Add(n.Capacity)
		}
	}
	for r := range ratio {
		if part := sums[1].Get(units.Resource(r)); part > 0 {
			ratio[r] = float64(sums[0].Get(units.Resource(r))) / float64(part)
		}
	}
	return ratio
}
