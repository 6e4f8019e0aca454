package series

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// countPods notes, in each cell of a node's new curve that lacks the node's total, how many protected pods it adds up.
// That tells usage which has fallen from pods which monitoring has lost.
func countPods(c Curve, raws []Raw, pods [][]*Raw, r units.Resource) {
	measuredWhole := make([]bool, len(c.Cells))
	for i := range raws {
		if raws[i].IsNode() {
			c.mark(measuredWhole, raws[i].Usage[r])
		}
	}
	if !slices.Contains(measuredWhole, false) {
		return
	}
	measured := make([]bool, len(c.Cells))
	for _, containers := range pods {
		if containers[0].Batch {
			continue
		}
		clear(measured)
		for _, container := range containers {
			c.mark(measured, container.Usage[r])
		}
		for i := range c.Cells {
			if measured[i] && !measuredWhole[i] && c.Cells[i].Known() {
				c.Cells[i].Count++
			}
		}
	}
}

// mark sets the flag of each of the curve's buckets in which a series holds a value.
func (c Curve) mark(flags []bool, p Points) {
	for i, t := range p.Times {
		last := min(Bucket((p.heldUntil(i)-1)/bucketSeconds), c.End()-1)
		for b := max(Bucket(t/bucketSeconds), c.Start); b <= last; b++ {
			flags[b-c.Start] = true
		}
	}
}

// MaxSilence is the longest that monitoring is taken to lose a pod for.
const MaxSilence = 24 * time.Hour

// Resumes reports whether a placement is the same pod as the one before it, after a time without samples.
func (p *Placement) Resumes(before *Placement) bool {
	return p.Pod == before.Pod && p.Workload == before.Workload && p.Batch == before.Batch && p.First.Sub(before.Until) <= MaxSilence
}

// SumsPods is false for the usage of a node that was always measured as a whole. A source does not change often, so one look an hour is enough.
func (c Curve) SumsPods() bool {
	for i := len(c.Cells) - 1; i >= 0; i -= int(time.Hour / BucketLength) {
		if c.Cells[i].Pods() > 0 {
			return true
		}
	}
	return false
}
