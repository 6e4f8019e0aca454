package model

// A fall is a lasting drop: each hour since peaked lower than that hour of the day did on any day of the week before.
// That week has a weekend, so a weekly cycle is no fall.
type fall struct {
	// hours is how long it has lasted, and depth the least by which an hour was lower.
	hours int
	depth float32
}

// lastFall finds a fall that is between a day and a week old. After that, the networks need no help.
func (h *hours) lastFall() (f fall, found bool) {
	const weekHours = 7 * 24
	n := len(h.tops)
	if n < weekHours+24 {
		return fall{}, false
	}
	belowLastWeek := func(i int) float32 { return h.tops[i-weekHours] - h.tops[i] }
	leastDrop := belowLastWeek(n - 1)
	for i := n - 24; i < n; i++ {
		leastDrop = min(leastDrop, belowLastWeek(i))
	}
	if leastDrop <= 0 {
		return fall{}, false
	}

	// Half the drop tells the hours since the fall from those before it that were low by chance.
	start := n - 24
	for start > weekHours && belowLastWeek(start-1) > leastDrop/2 {
		start--
	}
	f = fall{hours: n - start, depth: leastDrop}
	for i := start; i < n; i++ {
		for before := start - weekHours + (i-start)%24; before < start; before += 24 {
			f.depth = min(f.depth, h.tops[before]-h.tops[i])
		}
	}
	return f, f.depth > 0
}

// afterFall lowers a peak toward that of a history which had always been at the new level.
// The networks alone give a bound between the two levels for days, which is too high for one and too low for the other.
func (t *Timeline) afterFall(f fall, p Period, peak Peak) Peak {
	lowered := *t
	lowered.peaks = bucketValues.Get(len(t.peaks))
	defer lowered.Release()
	copy(lowered.peaks, t.peaks)
	start := len(t.peaks) - f.hours*hour
	// The hour in which it fell has usage at both levels, and the new one must stay as it is.
	floor := lowest(t.peaks[start:])
	for i, v := range t.peaks[:start] {
		lowered.peaks[i] = max(v-f.depth, min(v, floor))
	}
	lowered.hours = hoursOf(lowered.peaks)

	// A level is expected to last as long again as it has, and then to change up or down with equal chance.
	chanceOfReturn := float64(t.window(p).reach()) / float64(f.hours*hour) / 2
	for k, bound := range lowered.peakByNetworks(p) {
		trust := min(Risks[k]/chanceOfReturn, 1)
		peak[k] -= trust * max(peak[k]-bound, 0)
	}
	return peak
}
