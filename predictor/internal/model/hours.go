package model

import "slices"

// hours sums up a timeline in whole hours, counted back from its end.
type hours struct {
	// tops are the hours' peaks, and levels the usage at their ends.
	tops, levels []float32
	// bases are the medians of each hour's peak and the two before it, which a spike does not move.
	bases []float32
	// moves are the mean changes from one bucket to the next.
	moves []float32
	// growth is the typical rise per hour, and steadiness how consistently usage rises, from -1 to 1.
	growth, steadiness float32
	// memory holds the four lists.
	memory []float32
}

func hoursOf(peaks []float32) hours {
	n := len(peaks) / hour
	values := hourValues.Get(4 * n)
	h := hours{tops: values[:n:n], levels: values[n : 2*n : 2*n], bases: values[2*n : 3*n : 3*n], moves: values[3*n:], memory: values}
	peaks = tail(peaks, n*hour)
	previous := peaks[0]
	for i := range n {
		block := (*[hour]float32)(peaks[i*hour:])
		// Two at a time lets the processor work on both at once.
		var top int32
		var moved float32
		for j := 0; j < hour; j += 2 {
			first, second := block[j], block[j+1]
			top = max(top, max(ordered(first), ordered(second)))
			moved += abs(first-previous) + abs(second-first)
			previous = second
		}
		h.tops[i] = fromOrdered(top)
		h.levels[i] = (block[hour-2] + block[hour-1]) / 2
		h.moves[i] = moved / float32(hour)
		h.bases[i] = medianOfThree(h.tops[i], h.tops[max(i-1, 0)], h.tops[max(i-2, 0)])
	}
	h.growth, h.steadiness = trend(tail(h.levels, 48))
	return h
}

// trend takes the median rise over a few hours, which a step or a restart does not move.
func trend(levels []float32) (growth, steadiness float32) {
	lag := min(max(len(levels)/4, 1), 4)
	rises := make([]float32, 0, 48)
	for i := lag; i < len(levels); i++ {
		rise := levels[i] - levels[i-lag]
		rises = append(rises, rise)
		if rise > 0 {
			steadiness++
		} else if rise < 0 {
			steadiness--
		}
	}
	slices.Sort(rises)
	// The addend keeps a few hours that happen to rise from counting as steady.
	return max(rises[len(rises)/2], 0) / float32(lag), steadiness / float32(len(rises)+2)
}

// top is the peak of the last hours.
func (h *hours) top(hours int) float32 { return highest(tail(h.tops, hours)) }

// jitter is the usual change from one hour's peak to the next, over the last hours, with little weight on spikes and steps.
func (h *hours) jitter(hours int) float32 {
	var buffer [7 * 24]float32
	tops, changes := tail(h.tops, hours+1), buffer[:0]
	for i := 1; i < len(tops); i++ {
		changes = append(changes, abs(tops[i]-tops[i-1]))
	}
	usual := mean(changes)
	for range 3 {
		var sum float32
		for _, v := range changes {
			sum += smaller(v, 2.5*usual)
		}
		usual = sum / float32(len(changes))
	}
	return usual
}

// upperSpread is how far the higher of the last day's hourly peaks lie above their median.
func (h *hours) upperSpread() float32 {
	var buffer [24]float32
	tops := append(buffer[:0], tail(h.tops, 24)...)
	slices.Sort(tops)
	return tops[len(tops)*85/100] - tops[len(tops)/2]
}

// bursts are the separate times that usage passed some height.
type bursts struct {
	count float32
	// share is the part of all hours that they took, and since the hours since the last.
	share, since float32
}

func (h *hours) burstsAbove(height float32) bursts {
	b := bursts{since: float32(len(h.tops))}
	wasAbove := false
	for i, top := range h.tops {
		above := top > height
		if above {
			b.count += flag(!wasAbove)
			b.share++
			b.since = float32(len(h.tops) - i)
		}
		wasAbove = above
	}
	b.share /= float32(len(h.tops))
	return b
}

// hoursAtCeiling counts the last week's hours that came close to its peak. Many of them mean that something limits usage.
func (h *hours) hoursAtCeiling() (count float32) {
	top := h.top(7 * 24)
	near := top - (top-h.bases[len(h.bases)-1])/20
	for _, v := range tail(h.tops, 7*24) {
		if v >= near {
			count++
		}
	}
	return count
}

// hoursSince counts the hours back to the last that reached a height.
func (h *hours) hoursSince(height float32) int {
	i := len(h.tops) - 1
	for i > 0 && h.tops[i] < height {
		i--
	}
	return len(h.tops) - i
}
