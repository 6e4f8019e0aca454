package model

// The sizes of Inputs.
const (
	Guesses = 28
	Spreads = 14
	Clues   = Guesses + Spreads + 56
)

// Inputs are all that the network knows of one window.
type Inputs struct {
	// Guesses are what simple rules make of the window's peak. A bound is a weighted mean of them, plus a margin.
	Guesses [Guesses]float32
	// Spreads are measures of uncertainty. The margin is a weighted sum of them.
	Spreads [Spreads]float32
	// Clues decide the weights. They have no unit, so a node ten times the size gets ten times the bound.
	Clues [Clues]float32
}

// A study is what a timeline's past says about one window.
type study struct {
	*Timeline
	window  window
	earlier earlier
	past    records
	trial   trial

	// level and base are the latest of the hours'. size is the mean hourly peak of the last week.
	level, base, size, topEver float32
	// grownBy is what steady growth adds by the window's end.
	grownBy float32
	// weekJitter is the jitter of the last week. unit is the usual error of the best estimate, which clues are measured in.
	weekJitter, unit float32
}

// Describe works out the inputs for a window.
func (t *Timeline) Describe(p Period) Inputs {
	s := t.study(t.window(p))
	in := Inputs{Guesses: s.guesses(), Spreads: s.spreads()}
	clues := in.Clues[:0]
	centre := (s.level + s.earlier.usualRise + s.top(1)) / 2
	for _, v := range in.Guesses {
		clues = append(clues, squash((v-centre)/s.unit))
	}
	for _, v := range in.Spreads {
		clues = append(clues, s.inUnits(v)/2)
	}
	clues = s.appendCluesOfUsage(clues, centre)
	clues = s.appendCluesOfWindow(clues)
	clues = s.appendCluesOfPeaks(clues)
	in.Clues = [Clues]float32(s.appendCluesOfErrors(clues))

	// Only growth and the margin take a bound past the highest peak so far, since much usage has a ceiling.
	for i, v := range in.Guesses[:Guesses-1] {
		in.Guesses[i] = smaller(v, s.topEver)
	}
	return in
}

func (t *Timeline) study(w window) *study {
	s := &study{Timeline: t, window: w, level: t.levels[len(t.levels)-1], base: t.bases[len(t.bases)-1], topEver: highest(t.tops)}
	// Usage is rounded to whole steps, so even a constant series is uncertain by about one.
	s.size = mean(tail(t.tops, 7*24)) + 1
	s.earlier = t.earlier(w, s.level, s.size/20)
	rehearsal := t.rehearse(w)
	defer hourValues.Put(rehearsal.peaks)
	s.past = rehearsal.records()
	s.trial = rehearsal.tryRules()
	s.grownBy = t.growth * float32(w.reach()) / float32(hour)
	s.weekJitter = t.jitter(7 * 24)
	s.unit = min(s.past.stays.typical, s.past.rises.typical, s.past.same.typical, 1.5*s.weekJitter) + s.size/500 + 0.5
	return s
}

func (s *study) guesses() [Guesses]float32 {
	e, past := &s.earlier, &s.past
	return [...]float32{
		// The peak is like a recent one.
		s.peaks[len(s.peaks)-1], highest(tail(s.peaks, 3)), mean(tail(s.peaks, hour)), s.top(1), s.top(24), s.top(3 * 24), s.top(7 * 24), s.topEver,
		// It is among the highest of all, or what the rules with the least loss say.
		past.constant.rare, past.constant.unusual, past.alike, s.trial.mixture,
		// It is as on earlier days.
		e.latest, e.usual, e.top, e.second, e.around, e.weekTop, e.usual + e.shift, e.usual + past.same.unusual,
		// It rises from the present level as it has before.
		s.level + e.usualRise, s.level + e.topRise, s.level * e.usualRatio, s.level + e.usualRise + past.rises.rare,
		s.level + past.stays.rare, s.base + past.rareRise, s.base + past.unusualRise,
		// It keeps growing. This guess comes last.
		s.top(1) + s.grownBy,
	}
}

func (s *study) spreads() [Spreads]float32 {
	// Steady growth alone puts the top this far above the mean, which is no sign of bursts.
	grown := s.growth * max(s.steadiness, 0) * float32(min(len(s.tops), 7*24)) / 2
	return [...]float32{
		// Past errors.
		s.past.rises.typical, s.past.rises.lately, max(s.past.rises.unusual, 0), s.trial.scores[lastThreeDays].shortfall,
		// Noise.
		s.moves[len(s.moves)-1], mean(tail(s.moves, 6)), s.weekJitter, s.jitter(24), s.upperSpread(),
		// Bursts, and growth that may not be steady.
		max(s.topEver-s.size-grown, 0), max(s.top(24)-s.base, 0), s.grownBy * (1 - s.steadiness*s.steadiness),
		// What even flat usage may do.
		(s.size + s.level) / 200, 1,
	}
}

// Clues are logarithms, shifted and scaled so that most lie between -2 and 2.

func (s *study) inUnits(v float32) float32 { return logOf((v + s.unit/20) / s.unit) }

// appendCluesOfUsage says where usage stands, and how it moves.
func (s *study) appendCluesOfUsage(clues []float32, centre float32) []float32 {
	offset := func(v float32) float32 { return squash((v - centre) / s.unit) }
	lastTwo := tail(s.peaks, 2)
	return append(clues,
		offset(s.base), offset(lowest(tail(s.peaks, hour))), offset(lowest(tail(s.levels, 24))), squash((lastTwo[1]-lastTwo[0])/s.unit),
		s.inUnits(mean(tail(s.moves, 7*24)))/2, logOf(s.unit/s.size)/2+1.5, logOf((s.level+s.size/20)/s.size), s.steadiness*2,
	)
}

// appendCluesOfWindow says how long and how far off the window is, and how much history there is for it.
func (s *study) appendCluesOfWindow(clues []float32) []float32 {
	w, history := s.window, float32(len(s.peaks))
	return append(clues,
		logOf(float32(w.length)/float32(hour))/2-0.5, logOf(1+float32(w.lead)/float32(hour))/2,
		logOf(history/float32(week))/1.5, logOf(1+float32(w.reach())/history*4),
		flag(s.earlier.days == 0), flag(s.earlier.weeks > 0), flag(s.earlier.otherKind),
		logOf(s.earlier.highShare+0.05)+1,
	)
}

// appendCluesOfPeaks tells a ceiling from bursts that come again, and those from one that does not.
func (s *study) appendCluesOfPeaks(clues []float32) []float32 {
	span := s.topEver - lowest(s.levels) + s.unit
	for _, v := range [...]float32{s.level, s.past.constant.unusual, s.past.alike, s.top(24), s.earlier.top} {
		clues = append(clues, logOf(max(s.topEver-v, 0)/span+0.02)+1.5)
	}
	room := s.topEver - s.base
	for _, height := range [...]float32{s.base + room/2, s.base + min(8*s.unit, room/4)} {
		b := s.burstsAbove(height)
		clues = append(clues, logOf(b.count+0.5)-1, logOf(b.share+0.002)/2+1.5, logOf(b.since)/2-1)
	}
	return append(clues,
		logOf(float32(s.hoursSince(s.level+(s.topEver-s.level)/2)))/2-1, logOf(float32(s.hoursSince(s.topEver)))/2-1,
		logOf(s.hoursAtCeiling()/20+0.05)+1, s.past.alikeShare*2-1,
	)
}

// appendCluesOfErrors says how wrong each estimate and each rule has been on this history.
func (s *study) appendCluesOfErrors(clues []float32) []float32 {
	past := &s.past
	for _, r := range [...]*record{&past.stays, &past.rises, &past.same} {
		clues = append(clues, logOf((r.cost+s.unit/20)/(past.constant.cost+s.unit/20))*1.5)
	}
	slight := s.unit / 200
	best := s.trial.best + slight
	for _, score := range s.trial.scores {
		clues = append(clues, logOf(score.misses+0.005)/1.5+2, logOf((score.loss+slight)/best)-0.5, logOf((score.shortfall+slight)/s.unit)/2+1)
	}
	return append(clues,
		s.inUnits(past.stays.typical), s.inUnits(past.same.typical), s.inUnits(past.weekly), s.inUnits(past.stays.lately)/2, s.inUnits(past.same.lately)/2,
		s.inUnits(past.constant.cost)-1, logOf(best/s.unit)+2,
	)
}
