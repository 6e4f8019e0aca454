package model

// A rehearsal is the same window as seen from every past hour, with the peak that it then had.
type rehearsal struct {
	*hours
	// peaks is indexed by the last hour before each. It ends with the last window that is over.
	peaks []float32
	// length is in hours. So is back: the whole days to the latest window at the same time of day that is over.
	length, back int
}

func (h *hours) rehearse(w window) rehearsal {
	// A history holds too few long windows to learn from, so those are rehearsed by shorter ones.
	most := max(len(h.tops)/4, 1)
	length := min(max((w.length+hour/2)/hour, 1), most, 48)
	lead := min(w.lead/hour, most-length)
	r := rehearsal{hours: h, peaks: hourValues.Get(len(h.tops) - lead - length), length: length, back: (lead + length + 23) / 24 * 24}
	for i := range r.peaks {
		r.peaks[i] = highest(h.tops[i+1+lead:][:length])
	}
	return r
}

// A record is how far real peaks passed one estimate of them.
type record struct {
	// typical is the mean absolute error, and lately the same over the last day.
	typical, lately float32
	// rare is passed once in a hundred times, and unusual once in twenty.
	rare, unusual float32
	// cost is how far the largest errors lie above the mean error, which is what a bound on them would have wasted.
	cost float32
}

// records holds the record of each estimate.
type records struct {
	// The peak is always the same, stays at the present level, rises as on earlier days, or is as on earlier days.
	constant, stays, rises, same record
	// weekly is the typical error of a rise as a week ago.
	weekly float32
	// alike is the peak that is rare after hours at about the present level, and alikeShare the share of those hours.
	alike, alikeShare float32
	// rareRise and unusualRise are above the base, and leave out the largest burst.
	rareRise, unusualRise float32
}

func (r *rehearsal) records() records {
	n := len(r.peaks)
	values := hourValues.Get(5 * n)
	defer hourValues.Put(values)
	rises, usualPeak, usualRise, byRise, byPeak := values[:n], values[n:2*n], values[2*n:3*n], values[3*n:4*n], values[4*n:]
	for i, peak := range r.peaks {
		rises[i] = peak - r.levels[i]
		usualPeak[i], usualRise[i] = peak, rises[i]
		if i >= 24 {
			weight := [...]float32{1, 1.0 / 2, 1.0 / 3, 1.0 / 4}[min(i/24, 3)]
			usualPeak[i] = usualPeak[i-24] + weight*(peak-usualPeak[i-24])
			usualRise[i] = usualRise[i-24] + weight*(rises[i]-usualRise[i-24])
		}
		if i >= r.back {
			byRise[i], byPeak[i] = rises[i]-usualRise[i-r.back], peak-usualPeak[i-r.back]
		}
	}
	all := records{constant: recordOf(r.peaks), stays: recordOf(rises)}
	all.rises, all.same = all.stays, all.stays
	if n > r.back+3 {
		all.rises = recordOf(byRise[r.back:])
		all.same = recordOf(byPeak[r.back:])
	}
	scratch := usualPeak[:0:n]
	all.weekly = all.rises.typical
	if n > 7*24+3 {
		errors := scratch
		for i := max(7*24, n-7*24); i < n; i++ {
			errors = append(errors, rises[i]-rises[i-7*24])
		}
		all.weekly = meanAbs(errors)
	}
	all.alike, all.alikeShare = r.alike(scratch)
	all.rareRise, all.unusualRise = r.risesAboveBase(scratch)
	return all
}

// alike looks at the past hours that ended near the present level. It suits usage that has a ceiling.
func (r *rehearsal) alike(scratch []float32) (rare, share float32) {
	level := r.levels[len(r.levels)-1]
	near := (highest(r.levels) - lowest(r.levels)) / 6
	for i, peak := range r.peaks {
		if abs(r.levels[i]-level) <= near {
			scratch = append(scratch, peak+(level-r.levels[i])/2)
		}
	}
	if len(scratch) == 0 {
		return level, 0
	}
	var buffer [maxHours/100 + 1]float32
	top := largest(scratch, buffer[:0:len(scratch)/100+1])
	return top[len(top)-1], float32(len(scratch)) / float32(len(r.peaks))
}

// risesAboveBase goes by the last two weeks. One burst is in as many windows as they are long, so it skips some of those.
func (r *rehearsal) risesAboveBase(scratch []float32) (rare, unusual float32) {
	for i := max(len(r.peaks)-14*24, 0); i < len(r.peaks); i++ {
		scratch = append(scratch, r.peaks[i]-r.bases[i])
	}
	var buffer [64]float32
	top := largest(scratch, buffer[:0:len(scratch)/20+1+r.length/2])
	return top[min(len(scratch)/100+r.length/2, len(top)-1)], top[len(top)-1]
}

// maxHours allows for changes of the clock.
const maxHours = int(Memory)/hour + 24

func recordOf(errors []float32) record {
	var buffer [maxHours/20 + 1]float32
	top := largest(errors, buffer[:0:len(errors)/20+1])
	return record{
		typical: meanAbs(tail(errors, 7*24)), lately: meanAbs(tail(errors, 24)),
		rare: top[len(errors)/100], unusual: top[len(top)-1],
		cost: max(mean(top[:len(errors)/50+1])-mean(errors), 0),
	}
}
