package model

// The simple rules that are tried as bounds on each node's own past: the peak of the last hours or days,
// and the highest peak of the same window on the last seven days.
const (
	lastHours = iota
	lastDay
	lastThreeDays
	lastWeek
	sameWindow
	rules
)

// A score is how a rule has done as a bound in the last week. A window counts half as much after three days.
type score struct {
	// misses is the share of peaks that passed it, and shortfall by how much, as a mean over all windows.
	misses, shortfall float32
	// loss is the pinball loss at a risk of 1%.
	loss float32
}

// A trial holds the rules' scores.
type trial struct {
	scores [rules]score
	// best is the lowest loss, and mixture a mean of the rules' present bounds whose weights fall with their losses.
	best, mixture float32
}

func (r *rehearsal) tryRules() trial {
	// The first hours have too little before them to say anything.
	from := max(len(r.peaks)-7*24, min(3, len(r.peaks)-1))
	bounds := hourValues.Get(len(r.tops))
	defer hourValues.Put(bounds)
	var t trial
	var present, losses [rules]float32
	for rule := range rules {
		if rule == sameWindow {
			r.sameWindowPeaks(bounds, from)
		} else {
			r.recentPeaks(bounds, from, [...]int{lastHours: 6, lastDay: 24, lastThreeDays: 3 * 24, lastWeek: 7 * 24}[rule])
		}
		t.scores[rule] = scoreOf(bounds[from:], r.peaks[from:])
		// The addend, a hundredth of a step, keeps a rule without any loss from dividing by zero.
		present[rule] = bounds[len(bounds)-1]
		losses[rule] = t.scores[rule].loss + 0.01
	}
	t.best = lowest(losses[:])
	var total float32
	for rule, loss := range losses {
		ratio := t.best / loss
		weight := ratio * ratio * ratio * ratio
		t.mixture += weight * present[rule]
		total += weight
	}
	t.mixture /= total
	return t
}

// recentPeaks sets each bound from some hour on to the peak of so many hours up to it.
func (h *hours) recentPeaks(bounds []float32, from, hours int) {
	// The history is cut into blocks of that length, so that each span is the end of one block and the start of the next.
	var ends [7 * 24]float32
	for start := from; start < len(h.tops); start += hours {
		top := float32(0)
		for i := hours - 1; i >= 0; i-- {
			ends[i] = top
			top = larger(top, h.tops[max(start-hours+i, 0)])
		}
		top = 0
		for i := start; i < min(start+hours, len(h.tops)); i++ {
			top = larger(top, h.tops[i])
			bounds[i] = larger(top, ends[i-start])
		}
	}
}

// sameWindowPeaks sets each bound from some hour on to the highest peak of its window on the seven days before.
// Without an earlier day, that is the peak so far.
func (r *rehearsal) sameWindowPeaks(bounds []float32, from int) {
	for i := from; i < len(bounds); i++ {
		if i < r.back {
			bounds[i] = highest(r.tops[:i+1])
			continue
		}
		top := float32(0)
		for earlier := i - r.back; earlier >= max(i-r.back-6*24, 0); earlier -= 24 {
			top = larger(top, r.peaks[earlier])
		}
		bounds[i] = top
	}
}

func scoreOf(bounds, peaks []float32) score {
	const fading = 0.99
	var s score
	var total, margin float32
	for i, peak := range peaks {
		excess := peak - bounds[i]
		s.misses = fading*s.misses + flag(excess > 0)
		s.shortfall = fading*s.shortfall + larger(excess, 0)
		margin = fading*margin - excess
		total = fading*total + 1
	}
	return score{misses: s.misses / total, shortfall: s.shortfall / total, loss: larger(s.shortfall+0.01*margin, 0) / total}
}
