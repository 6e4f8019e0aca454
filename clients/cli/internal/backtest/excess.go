package backtest

import (
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// excessesOf finds a node's periods of impossible usage. It skips the costly rollup unless the series' peaks add up to far more than the capacity.
func (r *Recording) excessesOf(n *recordedNode) []series.Excess {
	for _, res := range units.Resources() {
		var most units.Amount
		for _, rs := range n.series {
			if int(res) < len(rs.columns) {
				most += res.FromSteps(rs.columns[res].highest)
			}
		}
		if series.FarAbove(most, n.Capacity.Get(res)) {
			return series.NodeUsage(r.unpack(n.series), series.BucketOf(r.start), series.BucketOf(r.end)+1).Excesses(n.Capacity)
		}
	}
	return nil
}

// excessNotes counts the excesses, and describes the first.
func (r *Recording) excessNotes() []string {
	count, first := 0, ""
	for _, n := range r.Nodes() {
		excesses := r.nodes[n.Name].excesses
		if first == "" && len(excesses) > 0 {
			first = fmt.Sprintf("on %s, %s", n.Name, excesses[0])
		}
		count += len(excesses)
	}
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Periods with impossible usage: %d. The first: %s.", count, first)}
}

// withoutExcesses removes a node's samples in those of its excesses that do not last.
func withoutExcesses(raws []series.Raw, excesses []series.Excess) []series.Raw {
	for _, e := range excesses {
		for i := 0; i < len(raws) && !e.Lasting; i++ {
			raws[i].Usage[e.Resource] = raws[i].Usage[e.Resource].Without(e.From, e.To)
		}
	}
	return raws
}

// recordedUsage is a node's as it was read, with its excesses: periods far above the node's capacity.
type recordedUsage struct {
	// curves has no pods.
	curves   series.NodeHistory
	capacity units.Amounts
	excesses []series.Excess
}

func (r *Replay) usageOf(history History, n *replayedNode) recordedUsage {
	curves := history.usage(n.Name, r.from, r.to)
	return recordedUsage{curves, n.Capacity, curves.Excesses(n.Capacity)}
}

// excessesBefore finds those that a server would have found, from only the usage before some time.
func (u recordedUsage) excessesBefore(now time.Time) []series.Excess {
	if !slices.ContainsFunc(u.excesses, func(e series.Excess) bool { return e.From < series.BucketOf(now) }) {
		return nil
	}
	return u.curves.Slice(series.Earliest, series.BucketOf(now)).Excesses(u.capacity)
}

// knownAt is the protected usage that the node's forecast at some time is based on.
func (u recordedUsage) knownAt(now time.Time) series.Curves {
	return u.curves.Slice(series.Earliest, series.BucketOf(now)).Corrected(u.excessesBefore(now)).Protected
}
