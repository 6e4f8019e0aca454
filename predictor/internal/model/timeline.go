// Package model turns a usage history into expected usage and bounds. docs/reference/forecast.md explains how.
package model

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
)

// Lengths in buckets.
const (
	hour = int(time.Hour / series.BucketLength)
	day  = 24 * hour
	week = 7 * day
	// Memory is how much history the model looks at.
	Memory = series.Bucket(4 * week)
)

// A Period is the buckets in [From, To).
type Period struct{ From, To series.Bucket }

// A Timeline is a history without gaps, laid out by the local wall clock, so that a day ago is always
// the same time of day.
type Timeline struct {
	history series.Curve
	zone    *time.Location
	exclude []Period
	// end is the wall-clock bucket after the last.
	end   int
	peaks []float32
	// Covered is the time with samples, counting a whole hour for each that has any.
	Covered time.Duration
	// Missing is the share of hours without samples, in the last day or in the last week, whichever is larger.
	Missing float64

	hours
}

// Marks for buckets that have yet to be filled.
const (
	gap      = -1
	excluded = -2
)

// NewTimeline returns nil if nothing of the history is left to learn from.
// If its last bucket is not over by now, that counts as at least as high as the one before.
func NewTimeline(history series.Curve, now time.Time, zone *time.Location, exclude []Period) *Timeline {
	history = history.Slice(history.End()-Memory, history.End())
	if len(history.Cells) == 0 {
		return nil
	}
	t := &Timeline{history: history, zone: zone, exclude: exclude}
	t.end = t.wall(history.End()-1) + 1
	t.peaks = t.lay()
	t.count()
	if t.Covered == 0 {
		return nil
	}
	t.peaks = pad(fill(t.peaks))
	if history.End() > series.BucketOf(now) {
		t.peaks[len(t.peaks)-1] = highest(tail(t.peaks, 2))
	}
	t.hours = hoursOf(t.peaks)
	return t
}

// Each has slices of about one length: a value for each bucket, or a few for each hour.
var bucketValues, hourValues recycle.Slices[float32]

// Release lets another timeline use this one's memory.
func (t *Timeline) Release() {
	bucketValues.Put(t.peaks)
	hourValues.Put(t.memory)
	*t = Timeline{}
}

// wall converts a bucket to the local wall clock.
func (t *Timeline) wall(b series.Bucket) int {
	_, offset := b.Time().In(t.zone).Zone()
	return int(b) + offset/int(series.BucketLength/time.Second)
}

// lay gives the peaks. It leaves a gap where the clock skips an hour, and takes the larger value where it repeats one.
func (t *Timeline) lay() []float32 {
	values := bucketValues.Get(len(t.history.Cells) + 2*hour)[:0]
	start := t.wall(t.history.Start)
	for from := t.history.Start; from < t.history.End(); {
		to := t.history.End()
		if _, change := from.Time().In(t.zone).ZoneBounds(); !change.IsZero() {
			to = min(to, max(series.BucketFrom(change), from+1))
		}
		at := max(t.wall(from)-start, 0)
		for len(values) < at {
			values = append(values, gap)
		}
		repeated := slices.Clone(values[at:])
		values = appendCells(values[:at], t.history.Cells[from-t.history.Start:to-t.history.Start])
		for i, v := range repeated[:min(len(repeated), len(values)-at)] {
			values[at+i] = max(values[at+i], v)
		}
		from = to
	}
	start = t.end - len(values)
	for _, p := range t.exclude {
		for i := max(t.wall(p.From)-start, 0); i < min(t.wall(p.To)-start, len(values)); i++ {
			values[i] = excluded
		}
	}
	return values
}

func appendCells(values []float32, cells []series.Cell) []float32 {
	values = slices.Grow(values, len(cells))[:len(values)+len(cells)]
	added := values[len(values)-len(cells):][:len(cells)]
	for i, cell := range cells {
		v := cell.Max
		if !cell.Known() {
			v = gap
		}
		added[i] = float32(v)
	}
	return values
}

func (t *Timeline) count() {
	var covered, missing int
	for end, age := len(t.peaks), 1; end > 0; end, age = end-hour, age+1 {
		block := t.peaks[max(end-hour, 0):end]
		switch {
		case block[0] >= 0 || highest(block) >= 0:
			covered += len(block)
		case block[0] == gap:
			missing++
		}
		if age == 24 || age == 7*24 || end <= hour && age < 7*24 {
			t.Missing = max(t.Missing, float64(missing)/float64(age))
		}
	}
	t.Covered = time.Duration(covered) * series.BucketLength
}

// fill makes a gap as high as either of its edges, and a long one also as high as the day before.
// An excluded period repeats the day before, or else its lower edge.
func fill(values []float32) []float32 {
	for from := nextMark(values, 0); from < len(values); from = nextMark(values, from) {
		to := from
		for to < len(values) && values[to] < 0 {
			to++
		}
		left, right := values[max(from-1, 0)], values[min(to, len(values)-1)]
		low, high := min(left, right), max(left, right)
		if low < 0 {
			low = high
		}
		for i := from; i < to; i++ {
			switch {
			case values[i] == excluded && i >= day:
				values[i] = values[i-day]
			case values[i] == excluded:
				values[i] = low
			case i >= day && to-from > hour:
				values[i] = max(high, values[i-day])
			default:
				values[i] = high
			}
		}
		from = to
	}
	return values
}

// nextMark gives the index of the next bucket to fill, or the length. Most histories have none, so it checks the signs of four at a time.
func nextMark(values []float32, from int) int {
	for ; from+4 <= len(values); from += 4 {
		four := (*[4]float32)(values[from:])
		if ordered(four[0])|ordered(four[1])|ordered(four[2])|ordered(four[3]) < 0 {
			break
		}
	}
	for from < len(values) && values[from] >= 0 {
		from++
	}
	return from
}

// pad extends a very short history backward by mirroring it, so that there are always two hours to compare.
func pad(values []float32) []float32 {
	for len(values) < 2*hour {
		mirrored := slices.Clone(values)
		slices.Reverse(mirrored)
		values = append(mirrored, values...)
	}
	return values
}

// A window is in buckets from the timeline's end.
type window struct{ lead, length int }

func (w window) reach() int { return w.lead + w.length }

func (t *Timeline) window(p Period) window {
	from, to := t.wall(p.From), t.wall(p.To-1)+1
	if to-from < int(p.To-p.From) {
		from = to - int(p.To-p.From) // The clock goes back, and the window holds an hour twice.
	}
	// The length comes from real time too, since the history may end in the first pass of an hour that the window repeats.
	return window{lead: max(from-t.end, 0), length: max(to-max(from, t.end), int(p.To-max(p.From, t.End())), 1)}
}

// End is the bucket after the last with samples.
func (t *Timeline) End() series.Bucket { return t.history.End() }

// Last is the newest peak.
func (t *Timeline) Last() float64 { return float64(t.peaks[len(t.peaks)-1]) }

// Highest is the highest peak.
func (t *Timeline) Highest() float64 { return float64(highest(t.peaks)) }

// weekend tells Saturdays and Sundays. The epoch was a Thursday.
func weekend(wall int) bool { return (wall/day+5)%7 < 2 }
