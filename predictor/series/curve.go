package series

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// BucketLength is the resolution of rollups.
const BucketLength = 5 * time.Minute

const bucketSeconds = int64(BucketLength / time.Second)

// A Bucket is a period of BucketLength, counted from the Unix epoch.
type Bucket int64

// BucketOf returns the bucket that holds t.
func BucketOf(t time.Time) Bucket {
	unix := t.Unix()
	if unix < 0 {
		unix -= bucketSeconds - 1
	}
	return Bucket(unix / bucketSeconds)
}

// BucketFrom returns the first bucket that starts at or after t.
func BucketFrom(t time.Time) Bucket { return BucketOf(t.Add(BucketLength - 1)) }

// Time is the start of the bucket.
func (b Bucket) Time() time.Time { return time.Unix(b.unix(), 0).UTC() }

func (b Bucket) unix() int64 { return int64(b) * bucketSeconds }

// A Cell is the usage of one resource in one bucket. The zero value is a gap.
type Cell struct {
	Mean, Max units.Steps
	// Count is the number of replicas behind a workload's cell. For a node's protected usage, it is one more than Pods.
	Count int32
}

// Pods is the number of pods whose samples were added up for a node's protected usage.
// It is 0 if the node was measured as a whole, which leaves none out.
func (c Cell) Pods() int32 { return max(c.Count-1, 0) }

// Known reports whether the cell is no gap.
func (c Cell) Known() bool { return c.Count > 0 }

// A Curve is the usage of one resource in consecutive buckets. Its cells are never changed once it is built.
type Curve struct {
	Start Bucket
	Cells []Cell
}

// Curves holds a curve for each resource.
type Curves [3]Curve

// End is the bucket after the last.
func (c Curve) End() Bucket { return c.Start + Bucket(len(c.Cells)) }

// At returns one cell. Outside the curve, all are gaps.
func (c Curve) At(b Bucket) Cell {
	if b < c.Start || b >= c.End() {
		return Cell{}
	}
	return c.Cells[b-c.Start]
}

// Slice returns the part in [from, to), without gaps at its ends.
func (c Curve) Slice(from, to Bucket) Curve {
	from = max(from, c.Start)
	to = min(to, c.End())
	for from < to && !c.At(from).Known() {
		from++
	}
	for from < to && !c.At(to-1).Known() {
		to--
	}
	if from >= to {
		return Curve{}
	}
	return Curve{Start: from, Cells: slices.Clip(c.Cells[from-c.Start : to-c.Start])}
}

// Summary gives the mean of the means and the highest peak in [from, to).
func (c Curve) Summary(from, to Bucket) Cell {
	var t Tally
	for _, cell := range c.Slice(from, to).Cells {
		// Each bucket weighs the same, however many pods are behind it.
		cell.Count = min(cell.Count, 1)
		t.Add(cell)
	}
	return t.Cell()
}

// Slice returns the part of each curve in [from, to).
func (c Curves) Slice(from, to Bucket) Curves {
	for r := range c {
		c[r] = c[r].Slice(from, to)
	}
	return c
}

// Clone gives the curves in memory of their own.
func (c Curves) Clone() Curves {
	for r := range c {
		c[r].Cells = slices.Clone(c[r].Cells)
	}
	return c
}

// Empty reports whether nothing is known of any resource.
func (c Curves) Empty() bool { return len(c[0].Cells)+len(c[1].Cells)+len(c[2].Cells) == 0 }

// Combine joins the curves of different periods or replicas.
// Where they overlap, it takes the mean per replica and the highest peak.
func Combine(parts ...Curves) Curves {
	var all Curves
	for r := range all {
		var curves []Curve
		for _, p := range parts {
			if len(p[r].Cells) > 0 {
				curves = append(curves, p[r])
			}
		}
		all[r] = combine(curves)
	}
	return all
}

func combine(curves []Curve) Curve {
	if len(curves) == 0 {
		return Curve{}
	}
	if len(curves) == 1 {
		return curves[0]
	}
	start, end, disjoint := curves[0].Start, curves[0].End(), true
	for _, c := range curves[1:] {
		disjoint = disjoint && c.Start >= end
		start = min(start, c.Start)
		end = max(end, c.End())
	}
	cells := make([]Cell, end-start)
	if disjoint {
		for _, c := range curves {
			copy(cells[c.Start-start:], c.Cells)
		}
		return Curve{start, cells}
	}
	tallies := make([]Tally, len(cells))
	for _, c := range curves {
		for i, cell := range c.Cells {
			tallies[int(c.Start-start)+i].Add(cell)
		}
	}
	for i, t := range tallies {
		cells[i] = t.Cell()
	}
	return Curve{start, cells}
}

// AddTo combines the curve into the cells that another one spans, as Combine would. That one must not be shared yet.
func (c Curve) AddTo(into Curve) {
	c = c.Slice(into.Start, into.End())
	if len(c.Cells) == 0 {
		return
	}
	cells := into.Cells[c.Start-into.Start:][:len(c.Cells)]
	for i, cell := range c.Cells {
		if cells[i].Known() {
			var t Tally
			t.Add(cells[i])
			t.Add(cell)
			cell = t.Cell()
		}
		cells[i] = cell
	}
}

// A Tally sums cells exactly, so that rounding happens once.
type Tally struct {
	sum   int64
	count int32
	peak  units.Steps
}

// Add counts a cell in.
func (t *Tally) Add(c Cell) {
	t.sum += int64(c.Mean) * int64(c.Count)
	t.count += c.Count
	t.peak = max(t.peak, c.Max)
}

// Cell gives the mean per replica, and the highest peak.
func (t *Tally) Cell() Cell {
	if t.count == 0 {
		return Cell{}
	}
	n := int64(t.count)
	return Cell{Mean: units.Steps((t.sum + n - 1) / n), Max: t.peak, Count: t.count}
}
