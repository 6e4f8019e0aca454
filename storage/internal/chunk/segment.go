package chunk

import (
	"slices"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Seen is the kind of a column that holds the times of samples without usage. The kinds before it are resources.
const Seen = series.SeenColumn

// A ColumnID names one kind of points of one series of a node.
type ColumnID struct {
	Series uint32
	Kind   uint8
}

// IsUsage reports whether the column is of a resource.
func (id ColumnID) IsUsage() bool { return id.Kind < Seen }

// A Column holds at least one point.
type Column struct {
	ColumnID
	series.Points
}

// EncodeSegment packs sorted columns quickly, as for a segment that will be merged. A node's series are mostly sampled together,
// so a column that has the times of the one before does not repeat them.
func EncodeSegment(columns []Column) []byte {
	w := newWriter(16 + 4*len(columns))
	w.uint(len(columns))
	var previous Column
	var start int64
	for _, c := range columns {
		same := slices.Equal(c.Times, previous.Times)
		w.columnHead(c.Series-previous.Series, c.Kind, same)
		if !same {
			w.times(c.Times, start)
			start = c.Times[0]
		}
		if c.Kind != Seen {
			var last units.Steps
			for _, v := range c.Values {
				w.int(int64(v) - int64(last))
				last = v
			}
		}
		previous = c
	}
	return w.buf
}

// headKinds is the kinds that a short head has room for. It is part of the format, so a column of any later kind needs the long head.
const headKinds = 8

// columnHead says how many series a column comes after the one before, its kind, and whether it has the same times.
// If it has, that is a short head of one odd number. A long head has three, of which the first is even.
func (w *writer) columnHead(seriesAhead uint32, kind uint8, sameTimes bool) {
	if sameTimes && kind < headKinds {
		w.uint((int(seriesAhead)*headKinds+int(kind))*2 + 1)
		return
	}
	w.uint(int(seriesAhead) * 2)
	w.uint(int(kind))
	w.bool(sameTimes)
}

func (r *reader) columnHead() (seriesAhead uint32, kind uint8, sameTimes bool) {
	first := r.varint()
	if first%2 == 1 {
		return uint32(first / 2 / headKinds), uint8(first / 2 % headKinds), true
	}
	// Format 3 has only long heads.
	return uint32(first / 2), uint8(r.uint(kinds - 1)), r.bool()
}

// times writes the changes in spacing, which are zero for a regular series.
func (w *writer) times(times []int64, base int64) {
	w.uint(len(times))
	w.int(times[0] - base)
	var spacing int64
	for i := 1; i < len(times); i++ {
		w.int(times[i] - times[i-1] - spacing)
		spacing = times[i] - times[i-1]
	}
}

func (r *reader) times(times []int64, base int64) []int64 {
	var spacing int64
	for i := range r.count() {
		if i == 0 {
			times = append(times, base+r.int())
			continue
		}
		spacing += r.int()
		if spacing <= 0 {
			r.fail("times out of order")
			return nil
		}
		times = append(times, times[i-1]+spacing)
	}
	return times
}
