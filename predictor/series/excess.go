package series

import (
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// briefExcess is the most buckets that one wrong sample, or a short burst of them, can spoil.
const briefExcess = 3

// FarAbove reports whether usage is more than half as much again as a capacity. Less than that may be jitter in the measurement.
func FarAbove(usage, capacity units.Amount) bool { return capacity > 0 && usage > capacity+capacity/2 }

// An Excess is a run of buckets in which a node's protected or batch usage of one resource was far above its capacity.
// Samples stay stored, and are judged against the node's latest capacity, even one that became known later.
type Excess struct {
	Resource units.Resource
	// The buckets are [From, To).
	From, To       Bucket
	Peak, Capacity units.Amount
	// Lasting says that it is too long, or the node's are too many, for wrong samples. The capacity or the unit may be wrong instead.
	Lasting bool
	// Ongoing says that no later usage is known, so it may yet turn out to last.
	Ongoing bool
}

// LastsByFrequency reports whether it is brief, and counts as lasting only while the node's are too many for its history.
func (e Excess) LastsByFrequency() bool { return e.Lasting && e.To-e.From <= briefExcess }

// String tells people what was found, and what is made of it.
func (e Excess) String() string {
	found := fmt.Sprintf("%s usage reached %s from %s on, far above the node's capacity of %s",
		e.Resource, e.Resource.Format(e.Peak), e.From.Time().Format(time.RFC3339), e.Resource.Format(e.Capacity))
	switch {
	case e.Lasting:
		return found + ". It lasts, so the node counts as full then; check the capacity and the unit"
	case e.Ongoing:
		return found + ", so the node counts as full until later samples come"
	default:
		return found + ", so it counts as unknown"
	}
}

// Excesses finds a node's, by resource and time. It needs the node's whole history to tell which of them last.
func (h NodeHistory) Excesses(capacity units.Amounts) []Excess {
	var all []Excess
	for _, r := range units.Resources() {
		all = append(all, excessesOf(h.Protected[r], h.Batch[r], r, capacity.Get(r))...)
	}
	return all
}

func excessesOf(protected, batch Curve, r units.Resource, capacity units.Amount) []Excess {
	var runs []Excess
	spoiled := 0
	for b := range spanOfCurves(protected, batch) {
		peak := r.FromSteps(max(protected.At(b).Max, batch.At(b).Max))
		if !FarAbove(peak, capacity) {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].To < b {
			runs = append(runs, Excess{Resource: r, From: b, Capacity: capacity})
		}
		run := &runs[len(runs)-1]
		run.To = b + 1
		run.Peak = max(run.Peak, peak)
		spoiled++
	}
	if len(runs) == 0 {
		return nil
	}
	known := max(knownCells(protected), knownCells(batch))
	frequent := spoiled > max(briefExcess, known/100)
	for i := range runs {
		runs[i].Lasting = frequent || runs[i].To-runs[i].From > briefExcess
		runs[i].Ongoing = runs[i].To >= protected.End()
	}
	return runs
}

// spanOfCurves yields the buckets from the first of either curve to the last.
func spanOfCurves(a, b Curve) func(yield func(Bucket) bool) {
	from := Latest
	for _, c := range [...]Curve{a, b} {
		if len(c.Cells) > 0 {
			from = min(from, c.Start)
		}
	}
	return func(yield func(Bucket) bool) {
		for at := from; at < max(a.End(), b.End()); at++ {
			if !yield(at) {
				return
			}
		}
	}
}

func knownCells(c Curve) (n int) {
	for _, cell := range c.Cells {
		if cell.Known() {
			n++
		}
	}
	return n
}

// Corrected makes gaps of a node's brief excesses. In those that last or go on, the node counts as full:
// protected usage is what batch leaves of the node's total, so an excess of batch would make it look idle.
func (h NodeHistory) Corrected(excesses []Excess) NodeHistory {
	h.Batch = h.Batch.Without(excesses)
	for _, r := range units.Resources() {
		h.Protected[r] = h.Protected[r].rewritten(r, excesses, correctProtected)
	}
	return h
}

func correctProtected(e Excess, cell Cell) Cell {
	full := e.Resource.ToSteps(e.Capacity)
	switch {
	case e.Lasting && cell.Max >= full:
		return cell
	case cell.Known() && (e.Lasting || e.Ongoing):
		return Cell{Mean: full, Max: full, Count: 1}
	default:
		return Cell{}
	}
}

// Without makes gaps of the excesses that do not last.
func (c Curves) Without(excesses []Excess) Curves {
	for _, r := range units.Resources() {
		c[r] = c[r].rewritten(r, excesses, blankUnlessLasting)
	}
	return c
}

func blankUnlessLasting(e Excess, cell Cell) Cell {
	if e.Lasting {
		return cell
	}
	return Cell{}
}

// Without makes gaps of the excesses that do not last. It copies the profile only if there are any.
func (p Profile) Without(excesses []Excess) Profile {
	if len(excesses) == 0 {
		return p
	}
	corrected := make(Profile, len(p))
	for name, curves := range p {
		corrected[name] = curves.Without(excesses)
	}
	return corrected
}

// Without makes gaps of one resource's excesses that do not last. It unpacks only their days.
func (p Packed) Without(r units.Resource, excesses []Excess) Packed {
	for _, e := range excesses {
		if e.Resource != r || e.Lasting {
			continue
		}
		from := e.From - e.From%bucketsPerDay
		to := (e.To-1)/bucketsPerDay*bucketsPerDay + bucketsPerDay
		p = p.With(from, to, p.Slice(from, to).rewritten(r, []Excess{e}, blankUnlessLasting))
	}
	return p
}

// rewritten changes the cells in one resource's excesses, in a copy of the curve.
func (c Curve) rewritten(r units.Resource, excesses []Excess, change func(Excess, Cell) Cell) Curve {
	if !slices.ContainsFunc(excesses, func(e Excess) bool { return e.Resource == r }) {
		return c
	}
	c.Cells = slices.Clone(c.Cells)
	for _, e := range excesses {
		for b := max(e.From, c.Start); e.Resource == r && b < min(e.To, c.End()); b++ {
			c.Cells[b-c.Start] = change(e, c.Cells[b-c.Start])
		}
	}
	return c.Slice(Earliest, Latest)
}

// WorkloadExcesses holds, for each workload, the brief excesses of the nodes that it ran on at the time.
// Any of a node's pods may have had the wrong sample.
type WorkloadExcesses map[Workload][]Excess

// Add takes one node's excesses and pods.
func (all WorkloadExcesses) Add(excesses []Excess, pods []Placement) {
	for _, e := range excesses {
		if e.Lasting {
			continue
		}
		for _, p := range pods {
			stayed := p.First.Before(e.To.Time()) && p.Until.After(e.From.Time())
			if stayed && !slices.Contains(all[p.Workload], e) {
				all[p.Workload] = append(all[p.Workload], e)
			}
		}
	}
}
