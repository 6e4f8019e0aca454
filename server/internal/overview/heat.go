package overview

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

// A HeatQuery selects the rows of a heat map.
type HeatQuery struct {
	Resource   units.Resource
	Past       time.Duration
	Skip, Size int
}

// HeatMap ranks some nodes, and gives the hours of those asked for.
func HeatMap(s *live.Snapshot, nodes []*live.Node, q HeatQuery) (*headroomv1.GetHeatMapResponse, error) {
	start, count := hoursOf(s, q.Past)
	first := series.BucketOf(start)
	highest := make(map[*live.Node]float64, len(nodes))
	end := first + series.Bucket(count)*bucketsPerHour
	var scratch series.Curves
	for _, n := range nodes {
		usage, err := s.Usage(n, first, &scratch)
		if err != nil {
			return nil, err
		}
		highest[n] = peakPercent(n, q.Resource, usage[q.Resource].Summary(first, end))
	}
	ranked := slices.SortedStableFunc(slices.Values(nodes), func(a, b *live.Node) int { return cmp.Compare(highest[b], highest[a]) })
	ranked = ranked[min(q.Skip, len(ranked)):]

	resp := &headroomv1.GetHeatMapResponse{Start: timestamppb.New(start), TotalSize: int32(len(nodes))}
	for _, n := range ranked[:min(q.Size, len(ranked))] {
		curves, usageErr := s.Usage(n, first, &scratch)
		// A bound from the hour before may be missed in the first hour.
		bounds, boundsErr := s.Bounds(n, start.Add(-time.Hour))
		if err := errors.Join(usageErr, boundsErr); err != nil {
			return nil, err
		}
		usage := curves[q.Resource].Slice(first, end)
		row := &headroomv1.HeatRow{Node: n.Name}
		for b := first; len(row.Peaks) < count; b += bucketsPerHour {
			row.Peaks = append(row.Peaks, int32(math.Round(peakPercent(n, q.Resource, usage.Summary(b, b+bucketsPerHour)))))
		}
		for _, b := range bounds {
			if at, missed := b.Miss(usage, q.Resource); missed {
				row.Misses = append(row.Misses, int32((at-first)/bucketsPerHour))
			}
		}
		row.Misses = slices.Compact(row.Misses)
		resp.Rows = append(resp.Rows, row)
	}
	return resp, nil
}

// peakPercent is -1 if it is unknown.
func peakPercent(n *live.Node, r units.Resource, usage series.Cell) float64 {
	capacity := n.Capacity.Get(r)
	if !usage.Known() || capacity <= 0 {
		return -1
	}
	return min(100*float64(r.FromSteps(usage.Max))/float64(capacity), math.MaxInt32)
}
