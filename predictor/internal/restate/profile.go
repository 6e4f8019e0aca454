// Package restate rewrites a node's history as if the pods that it has now had always been on it.
package restate

import (
	"math"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Lengths in buckets.
const (
	hour = series.Bucket(time.Hour / series.BucketLength)
	day  = 24 * hour
	week = 7 * day
)

// A History is a series.Packed, or a Plain.
type History interface {
	Span() (from, to series.Bucket)
	CopyTo(series.Curve)
	// KnownUntil is the end of a period without gaps that begins at a bucket. It need not be the longest, so it may be that bucket.
	KnownUntil(series.Bucket) series.Bucket
}

// A Plain is a curve as a History.
type Plain series.Curve

// Span implements History.
func (p Plain) Span() (from, to series.Bucket) { return p.Start, series.Curve(p).End() }

// CopyTo implements History, but copies gaps too.
func (p Plain) CopyTo(c series.Curve) {
	if from, to := max(p.Start, c.Start), min(series.Curve(p).End(), c.End()); from < to {
		copy(c.Cells[from-c.Start:], p.Cells[from-p.Start:to-p.Start])
	}
}

// KnownUntil implements History. Looking for gaps would cost as much as copying them.
func (p Plain) KnownUntil(from series.Bucket) series.Bucket { return from }

// A Profile is what one replica of a workload uses of one resource. It is safe for concurrent use.
type Profile struct {
	// Started is the start of the workload's newest pod.
	Started time.Time

	history History
	// seen is the history's span before end, the bucket after the present one.
	seen    model.Period
	end     series.Bucket
	exclude []model.Period
	// enough says that the workload has been watched for long enough to count for more than its requests.
	enough bool
	// newest is the newest mean, if it is from the last few minutes.
	newest units.Steps

	once sync.Once
	// With the patches, the history runs from start to end without gaps, for a day at least.
	start   series.Bucket
	patches series.Packed
	// firstPatch is end if there is none.
	firstPatch series.Bucket
	// size is the mean of the last day.
	size float64
}

// NewProfile gives the profile as of the bucket before end.
func NewProfile(history History, end series.Bucket, exclude []model.Period) *Profile {
	p := &Profile{history: history, end: end, exclude: exclude}
	p.seen.From, p.seen.To = history.Span()
	p.seen.To = min(p.seen.To, end)
	var hours time.Duration
	scratch := cellLists.Get(int(hour))
	defer cellLists.Put(scratch)
	for to := p.seen.To; to > p.seen.From && hours < MinHistory; {
		clear(scratch)
		read := series.Curve{Start: to - hour, Cells: scratch}
		history.CopyTo(read)
		read = read.Slice(read.Start, to)
		if hours == 0 && read.End() != to {
			// The hours count back from the last cell.
			to = max(read.End(), to-hour)
			p.seen.To = to
			continue
		}
		if hours == 0 && to >= end-2 {
			p.newest = read.At(to - 1).Mean
		}
		if len(read.Cells) > 0 {
			hours += time.Duration(min(to-p.seen.From, hour)) * series.BucketLength
		}
		to -= hour
	}
	p.enough = hours >= MinHistory
	return p
}

func (p *Profile) known() bool { return p != nil && p.enough }
func (p *Profile) empty() bool { return p == nil || p.seen.From >= p.seen.To }

func (p *Profile) last() units.Steps {
	if p == nil {
		return 0
	}
	return p.newest
}

// regainedReplicas reports whether, after some pods fell silent, the workload had as many replicas with samples as before.
// Without this, one new pod would pass for the replacement of all of them.
func (p *Profile) regainedReplicas(silentFrom time.Time) bool {
	silent := series.BucketFrom(silentFrom)
	around := series.Curve{Start: silent - hour, Cells: make([]series.Cell, max(p.end-silent, 0)+hour)}
	p.history.CopyTo(around)
	// A rollout's surge adds replicas for a while, so the fewest of the last hour count.
	before := int32(math.MaxInt32)
	for _, cell := range around.Cells[:hour] {
		if cell.Known() {
			before = min(before, cell.Count)
		}
	}
	// Until a whole bucket has passed, only the newest can show the new pods.
	after := around.Cells[min(int(hour), len(around.Cells)-1):]
	return slices.ContainsFunc(after, func(cell series.Cell) bool { return cell.Count >= before })
}

var cellLists recycle.Slices[series.Cell]

func (p *Profile) prepare() *Profile {
	p.once.Do(func() {
		oldest := max(p.seen.From, p.seen.To-model.Memory)
		// A patch looks back a day at most, so nothing before that needs to be read.
		from := max(oldest, p.firstToPatch(oldest)-day)
		n := int(p.end - min(from, p.end-day))
		scratch := cellLists.Get(2 * n)
		defer cellLists.Put(scratch)
		whole := series.Curve{Start: p.end - series.Bucket(n), Cells: scratch[:n]}
		p.history.CopyTo(series.Curve{Start: from, Cells: whole.Cells[from-whole.Start:]})
		p.start = min(whole.Slice(from, p.end).Start, p.end-day)
		cells := whole.Cells[p.start-whole.Start:]
		var top units.Steps
		for _, cell := range cells {
			top = max(top, cell.Mean)
		}
		for _, e := range p.exclude {
			for b := max(e.From, p.start); b < min(e.To, p.end); b++ {
				cells[b-p.start] = series.Cell{}
			}
		}
		patches := series.Curve{Start: p.start, Cells: scratch[n:][:len(cells)]}
		fill(cells, patches.Cells, top)
		p.patches = p.patches.With(series.Earliest, series.Latest, patches)
		p.firstPatch = p.end
		if !p.patches.Empty() {
			p.firstPatch, _ = p.patches.Span()
		}
		for _, cell := range cells[len(cells)-int(day):] {
			p.size += float64(float32(cell.Mean)) / float64(day)
		}
		if from > oldest {
			p.start = oldest
		}
	})
	return p
}

// firstToPatch is no later than the first gap or exclusion from a bucket on.
func (p *Profile) firstToPatch(from series.Bucket) series.Bucket {
	first := min(p.history.KnownUntil(from), p.end)
	for _, e := range p.exclude {
		first = min(first, e.From)
	}
	return first
}

// fill holds the last value for an hour, and then repeats the day before. What comes before any value is top.
func fill(cells, patches []series.Cell, top units.Steps) {
	silent := 0
	for i, cell := range cells {
		silent++
		if cell.Known() {
			silent = 0
			continue
		}
		from := i - 1
		if silent > int(hour) && i >= int(day) {
			from = i - int(day)
		}
		cells[i] = (series.Cell{Mean: top, Max: top, Count: 1})
		if from >= 0 {
			cells[i] = cells[from]
		}
		patches[i] = cells[i]
	}
}

// addTo adds a number of replicas to the buckets in [from, to). Before its start, a profile repeats its first week or day.
func (p *Profile) addTo(c *change, from, to series.Bucket, replicas int) {
	p.prepare()
	cycle := day
	if p.end-p.start >= week {
		cycle = week
	}
	for from < to {
		at, n := from-p.start, to-from
		if at < 0 {
			at = (at%cycle + cycle) % cycle
			n = min(n, cycle-at)
		}
		p.addPart(c, from, p.start+at, n, float32(replicas))
		from += n
	}
}

// addPart adds so many buckets of the profile, from source on, to the change from target on.
func (p *Profile) addPart(c *change, target, source, length series.Bucket, replicas float32) {
	sums := c.Slice(int(target-c.start), int(target-c.start+length))
	if packed, ok := p.history.(series.Packed); ok && source < p.firstPatch {
		unpatched := min(length, p.firstPatch-source)
		sums.Slice(0, int(unpatched)).AddPacked(packed, source, replicas)
		sums = sums.Slice(int(unpatched), int(length))
		source += unpatched
	}
	for len(sums.Means) > 0 {
		part := series.Curve{Start: source, Cells: c.cells[:min(len(sums.Means), len(c.cells))]}
		p.history.CopyTo(part)
		p.patches.CopyTo(part)
		sums.Add(part.Cells, replicas)
		sums = sums.Slice(len(part.Cells), len(sums.Means))
		source = part.End()
	}
}

// A change is what has to be added to each bucket of a node's history.
type change struct {
	start series.Bucket
	series.Sums
	// cells is room to unpack a profile in.
	cells [2 * day]series.Cell
}

// changes saves a refresh from allocating hundreds of megabytes.
var changes = sync.Pool{New: func() any { return new(change) }}

// newChange is all zeros. Put it back in changes when done.
func newChange(p model.Period) *change {
	c, n := changes.Get().(*change), int(p.To-p.From)
	c.start = p.From
	c.Means = slices.Grow(c.Means[:0], n)[:n]
	c.Variances = slices.Grow(c.Variances[:0], n)[:n]
	clear(c.Means)
	clear(c.Variances)
	return c
}
