package series

import (
	"maps"
	"slices"

	"headroom.dev/headroom/predictor/units"
)

// AllBatchPods is the key, in a Profile of Rollup.Batches, of what the workload's batch pods used together.
// Its cells hold steps times seconds, so that a small pod which ran briefly is not rounded away. No container has this name.
const AllBatchPods = "\x00"

// batches adds AllBatchPods to a copy of the profile of each workload that has batch pods.
func (s span) batches(raws []Raw, profiles map[Workload]Profile) map[Workload]Profile {
	containers := map[Workload][]*Raw{}
	for i := range raws {
		if raws[i].Batch && profiles[raws[i].Owner()] != nil {
			containers[raws[i].Owner()] = append(containers[raws[i].Owner()], &raws[i])
		}
	}
	if len(containers) == 0 {
		return nil
	}
	nodeTicks := s.ticksOfNode(raws)
	batches := make(map[Workload]Profile, len(containers))
	for w, own := range containers {
		var total Curves
		for _, r := range units.Resources() {
			total[r] = s.consumption(own, r, nodeTicks)
		}
		batches[w] = maps.Clone(profiles[w])
		batches[w][AllBatchPods] = total
	}
	return batches
}

// ticksOfNode lists the ticks with any usage, from early enough to tell the spacing of the span's first samples.
func (s span) ticksOfNode(raws []Raw) []int64 {
	var all []Points
	for i := range raws {
		all = append(all, raws[i].Usage[:]...)
	}
	return appendTicks(nil, s.from-maxHold, s.to, all...)
}

// consumption counts each sample for the time since the one before it.
func (s span) consumption(containers []*Raw, r units.Resource, nodeTicks []int64) Curve {
	stepSeconds := map[Bucket]int64{}
	for _, c := range containers {
		p := c.Usage[r]
		first, end := s.within(p)
		for i := first; i < end; i++ {
			stepSeconds[Bucket(p.Times[i]/bucketSeconds)] += int64(p.Values[i]) * p.secondsOf(i, nodeTicks)
		}
	}
	if len(stepSeconds) == 0 {
		return Curve{}
	}
	buckets := slices.Sorted(maps.Keys(stepSeconds))
	total := Curve{Start: buckets[0], Cells: make([]Cell, buckets[len(buckets)-1]-buckets[0]+1)}
	for b, sum := range stepSeconds {
		used := units.ClampSteps(sum)
		total.Cells[b-total.Start] = Cell{Mean: used, Max: used, Count: 1}
	}
	return total
}

// secondsOf is the time that point i stands for. The first of a series is taken to be spaced as its node's samples are,
// just before it or else just after.
func (p Points) secondsOf(i int, nodeTicks []int64) int64 {
	if i > 0 && p.Times[i]-p.Times[i-1] <= maxHold {
		return p.Times[i] - p.Times[i-1]
	}
	at, _ := slices.BinarySearch(nodeTicks, tickOf(p.Times[i]))
	for _, end := range [...]int{at, at + 1} {
		if end > 0 && end < len(nodeTicks) && nodeTicks[end]-nodeTicks[end-1] <= maxHold {
			return nodeTicks[end] - nodeTicks[end-1]
		}
	}
	return tickSeconds
}
