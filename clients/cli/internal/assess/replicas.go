package assess

import (
	"slices"
	"strings"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// rolloutBuckets is how long the old and the new pods of a rollout may both seem to run, since a sample covers the minutes before it.
const rolloutBuckets = 4

// replicaCounts has the number of a workload's pods in consecutive buckets.
type replicaCounts struct {
	start  series.Bucket
	counts []int32
}

// countReplicas leaves out rises that are as brief as a rollout, if told to.
func countReplicas(usage series.Curves, withoutRollouts bool) replicaCounts {
	curve := usage[units.Memory]
	if len(curve.Cells) == 0 {
		curve = usage[units.CPU]
	}
	c := replicaCounts{start: curve.Start, counts: make([]int32, len(curve.Cells))}
	for i, cell := range curve.Cells {
		c.counts[i] = cell.Count
	}
	for i := 0; i < len(c.counts) && withoutRollouts; i++ {
		c.counts[i] = slices.Min(c.counts[i:min(i+rolloutBuckets, len(c.counts))])
	}
	return c
}

func (c replicaCounts) at(b series.Bucket) int {
	if i := int(b - c.start); i >= 0 && i < len(c.counts) {
		return int(c.counts[i])
	}
	return 0
}

// endsAndReturns reports whether the workload had pods in separate spells. It looks only at times with samples, since a gap is no end.
func (c replicaCounts) endsAndReturns(times []series.Bucket) bool {
	spells, wasRunning := 0, false
	for _, b := range times {
		running := c.at(b) > 0
		if running && !wasRunning {
			spells++
		}
		wasRunning = running
	}
	return spells > 1
}

// isJob reports whether a workload's pods come and go by their nature.
func isJob(w series.Workload) bool { return advice.MayEnd(w) || strings.HasPrefix(w.Name, "cronjob/") }
