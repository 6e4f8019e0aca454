package restate

import (
	"slices"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// edge is how many buckets on each side of a change are averaged to measure it.
const edge = 3

// withSilentPods adds, wherever a node's usage is the sum of fewer pods than it had, as much as it fell when they went silent.
// The node's own fall is a better measure than the pods' profiles, since replicas may be unlike.
func withSilentPods(own series.Curve, tenants []tenant) series.Curve {
	if !own.SumsPods() {
		return own
	}
	silent := silentPods(own, tenants)
	if !slices.ContainsFunc(silent, func(n int32) bool { return n > 0 }) {
		return own
	}
	cells := slices.Clone(own.Cells)
	var added units.Steps
	var before int32
	var silentFrom int
	for i := range cells {
		if !cells[i].Known() {
			continue
		}
		if silent[i] == 0 {
			added, silentFrom = 0, i+1
		} else if silent[i] != before {
			same := 1
			for i+same < len(cells) && same < edge && silent[i+same] == silent[i] {
				same++
			}
			fall := max(lastMean(cells[:i])-lastMean(cells[i:i+same]), 0)
			if silent[i] > before {
				added = max(added, fall)
			} else {
				added = min(added, fall)
			}
		}
		before = silent[i]
		missing := int64(added) + int64(unseenRise(own.Cells, cells, silentFrom, i))
		cells[i].Mean = units.ClampSteps(int64(cells[i].Mean) + missing)
		cells[i].Max = units.ClampSteps(int64(cells[i].Max) + missing)
	}
	return series.Curve{Start: own.Start, Cells: cells}
}

// unseenRise is how much more the node's usage rose on the day before, between the start of a silence and cell i, than its measured pods
// have risen today. That rise is most likely the silent pods'. Pods that have only finished are silent for an hour at most, and get none.
func unseenRise(measured, filled []series.Cell, silentFrom, i int) units.Steps {
	if i-silentFrom < int(hour) || silentFrom < int(day) {
		return 0
	}
	today := lastMean(measured[:i+1]) - lastMean(measured[:silentFrom+edge])
	// The lowest of an hour shows a wave, and not a burst, which is unlikely to come again at the same minute.
	yesterday := lowestOfLastHour(filled[:i+1-int(day)]) - lastMean(filled[:silentFrom+edge-int(day)])
	return max(yesterday-max(today, 0), 0)
}

// lowestOfLastHour is 0 if the hour has no samples.
func lowestOfLastHour(cells []series.Cell) units.Steps {
	var lowest units.Steps
	for _, cell := range cells[len(cells)-int(hour):] {
		if cell.Known() && (lowest == 0 || cell.Mean < lowest) {
			lowest = cell.Mean
		}
	}
	return lowest
}

// silentPods counts, for each bucket, the pods that its usage lacks.
// A cell counts every pod that was measured, so jobs and new pods have to be expected too, or each would hide a silent pod.
func silentPods(own series.Curve, tenants []tenant) []int32 {
	counts := make([]int32, len(own.Cells)+1)
	index := func(b series.Bucket) int { return int(min(max(b, own.Start), own.End()) - own.Start) }
	expect := func(p model.Period) {
		counts[index(p.From)]++
		counts[index(p.To)]--
	}
	for i := range tenants {
		for _, s := range tenants[i].stays {
			expect(s.Period)
		}
		for _, p := range tenants[i].warming {
			expect(p)
		}
	}
	var expected int32
	for i, cell := range own.Cells {
		expected += counts[i]
		counts[i] = 0
		if cell.Pods() > 0 {
			counts[i] = max(expected-cell.Pods(), 0)
		}
	}
	return counts[:len(own.Cells)]
}

// lastMean is the mean of the last few cells that are no gaps.
func lastMean(cells []series.Cell) units.Steps {
	var sum, n int64
	for i := len(cells) - 1; i >= 0 && n < edge; i-- {
		if cells[i].Known() {
			sum += int64(cells[i].Mean)
			n++
		}
	}
	return units.Steps(sum / max(n, 1))
}
