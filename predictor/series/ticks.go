package series

import (
	"cmp"
	"math/bits"
	"slices"

	"headroom.dev/headroom/predictor/units"
)

// Series are not sampled at the same instants, so each is moved to the start of its tick, and holds its
// value until the next sample is overdue. All of these are in seconds.
const (
	tickSeconds = 15
	minHold     = 2 * tickSeconds
	// maxHold bridges one missing sample of a 5-minute series.
	maxHold = 450
	// firstHold serves a series whose spacing is not known yet, up to a sample a minute.
	firstHold = 90
)

// Points are the values of one series, at Unix times that ascend.
type Points struct {
	Times  []int64
	Values []units.Steps
}

// Sorted makes points of values that came in any order. Of several for one time, it keeps the largest.
func (p Points) Sorted() Points {
	ascending := true
	for i := 1; i < len(p.Times) && ascending; i++ {
		ascending = p.Times[i-1] < p.Times[i]
	}
	if ascending {
		return p
	}
	order := make([]int32, len(p.Times))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(cmp.Compare(p.Times[i], p.Times[j]), cmp.Compare(p.Values[j], p.Values[i]))
	})
	sorted := Points{make([]int64, 0, len(order)), make([]units.Steps, 0, len(order))}
	for n, i := range order {
		if n == 0 || p.Times[i] != p.Times[order[n-1]] {
			sorted.Times = append(sorted.Times, p.Times[i])
			sorted.Values = append(sorted.Values, p.Values[i])
		}
	}
	return sorted
}

// Without gives the points outside the buckets [from, to), in new memory.
func (p Points) Without(from, to Bucket) Points {
	first, end := span{from.unix(), to.unix()}.within(p)
	return Points{slices.Concat(p.Times[:first], p.Times[end:]), slices.Concat(p.Values[:first], p.Values[end:])}
}

// heldUntil is the time at which point i stops counting, unless another follows. It looks only backward,
// so that a later sample never changes an earlier rollup.
func (p Points) heldUntil(i int) int64 {
	hold := int64(firstHold)
	if p.hasSpacing(i) {
		hold = min(max((p.Times[i]-p.Times[i-1])*3/2, minHold), maxHold)
	}
	return p.Times[i] + hold
}

// hasSpacing reports whether the point before i is near enough to say how often points come.
func (p Points) hasSpacing(i int) bool { return i > 0 && p.Times[i]-p.Times[i-1] <= maxHold }

func tickOf(unix int64) int64 { return unix - unix%tickSeconds }

// lastTickBefore gives the first point of the last tick before a time that has any. Earlier ones hold no longer.
func (p Points) lastTickBefore(t int64) int {
	i, _ := slices.BinarySearch(p.Times, t)
	for i = max(i-1, 0); i > 0 && tickOf(p.Times[i-1]) == tickOf(p.Times[i]); {
		i--
	}
	return i
}

// appendTicks adds the ticks in [from, to) in which any of the series has a sample.
func appendTicks(ticks []int64, from, to int64, series ...Points) []int64 {
	var buffer [4]uint64
	used, n := append(buffer[:0], make([]uint64, (to-from)/tickSeconds/64+1)...), 0
	for _, p := range series {
		first, end := span{from, to}.within(p)
		for _, t := range p.Times[first:end] {
			i := uint64(t-from) / tickSeconds
			used[i/64] |= 1 << (i % 64)
		}
	}
	for _, word := range used {
		n += bits.OnesCount64(word)
	}
	ticks = slices.Grow(ticks, n)
	for w, word := range used {
		for ; word != 0; word &= word - 1 {
			ticks = append(ticks, from+int64(w*64+bits.TrailingZeros64(word))*tickSeconds)
		}
	}
	return ticks
}

// sumAt adds up the series at each tick. The sum is a gap where none of them holds a value.
// It uses the memory of scratch, which may be nil.
func sumAt(scratch []units.Steps, ticks []int64, series ...Points) Points {
	sum := Points{Times: ticks, Values: slices.Grow(scratch[:0], len(ticks))[:len(ticks)]}
	for i := range sum.Values {
		sum.Values[i] = units.Gap
	}
	for _, p := range series {
		if len(ticks) == 0 || len(p.Times) == 0 {
			continue
		}
		next, value, until := p.lastTickBefore(ticks[0]), units.Gap, int64(0)
		for i, tick := range ticks {
			for ; next < len(p.Times) && p.Times[next] < tick+tickSeconds; next++ {
				if next == 0 || tickOf(p.Times[next-1]) != tickOf(p.Times[next]) {
					value = units.Gap
				}
				value = max(value, p.Values[next])
				until = p.heldUntil(next)
			}
			if tick < until {
				sum.Values[i] = units.ClampSteps(int64(max(sum.Values[i], 0)) + int64(value))
			}
		}
	}
	return sum
}

// Curve rolls points without gaps up into buckets.
func (p Points) Curve() Curve {
	if len(p.Times) == 0 {
		return Curve{}
	}
	start := p.Times[0] / bucketSeconds
	c := Curve{Start: Bucket(start), Cells: make([]Cell, p.Times[len(p.Times)-1]/bucketSeconds-start+1)}
	for i := 0; i < len(p.Times); {
		var t Tally
		bucket := p.Times[i] / bucketSeconds
		for end := (bucket + 1) * bucketSeconds; i < len(p.Times) && p.Times[i] < end; i++ {
			t.Add(Cell{p.Values[i], p.Values[i], 1})
		}
		cell := t.Cell()
		cell.Count = 1
		c.Cells[bucket-start] = cell
	}
	return c
}
