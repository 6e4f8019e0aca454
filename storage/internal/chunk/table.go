package chunk

import (
	"math"
	"slices"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const kinds = series.ColumnKinds

// A Table collects the points of one node's series in any order, until they are sorted. It keeps its memory for the next use.
type Table struct {
	// points is indexed by series and then kind. used lists those that are not empty.
	points  []series.Points
	used    []int
	columns []Column
	raws    []series.Raw
	// times are those of the column that is being decoded.
	times []int64
}

// Reset empties the table.
func (t *Table) Reset() {
	for _, i := range t.used {
		p := &t.points[i]
		p.Times = p.Times[:0]
		p.Values = p.Values[:0]
	}
	t.used = t.used[:0]
}

// Get gives a column's points, which are valid until the next Reset.
func (t *Table) Get(id ColumnID) series.Points {
	if i := int(id.Series)*kinds + int(id.Kind); i < len(t.points) {
		return t.points[i]
	}
	return series.Points{}
}

// column must be added to.
func (t *Table) column(id ColumnID) *series.Points {
	i := int(id.Series)*kinds + int(id.Kind)
	if i >= len(t.points) {
		t.points = append(t.points, make([]series.Points, i+1-len(t.points))...)
	}
	if len(t.points[i].Times) == 0 {
		t.used = append(t.used, i)
	}
	return &t.points[i]
}

// Put adds one point.
func (t *Table) Put(id ColumnID, time int64, v units.Steps) {
	p := t.column(id)
	p.Times = append(p.Times, time)
	p.Values = append(p.Values, v)
}

// Columns orders each column's points, and lists the columns in order. The list is valid until the next call.
func (t *Table) Columns() []Column {
	slices.Sort(t.used)
	t.columns = slices.Grow(t.columns[:0], len(t.used))[:len(t.used)]
	for at, i := range t.used {
		if len(t.points[i].Times) > 1 {
			t.points[i] = t.points[i].Sorted()
		}
		t.columns[at].ColumnID = ColumnID{uint32(i / kinds), uint8(i % kinds)}
		t.columns[at].Points = t.points[i]
	}
	return t.columns
}

// Decode adds a segment's points. It passes over the series from some number on, which a reader may not know of yet.
func (t *Table) Decode(value []byte, known int) error {
	if len(value) > 0 && value[0] == arithmetic {
		columns, err := decodeDense(value[1:])
		for _, c := range columns {
			if int(c.Series) < known {
				p := t.column(c.ColumnID)
				p.Times = append(p.Times, c.Times...)
				p.Values = append(p.Values, c.Values...)
			}
		}
		return err
	}
	r := newReader(value)
	var id ColumnID
	var start int64
	var unknown series.Points
	times := t.times[:0]
	for range r.count() {
		seriesAhead, kind, sameTimes := r.columnHead()
		id = ColumnID{Series: id.Series + seriesAhead, Kind: kind}
		if !sameTimes {
			times = r.times(times[:0], start)
		}
		if len(times) == 0 || r.err != nil {
			r.fail("empty column")
			break
		}
		p := &unknown
		start = times[0]
		if int(id.Series) < known {
			p = t.column(id)
		}
		var v int64
		for _, at := range times {
			if id.Kind != Seen {
				v += r.int()
			}
			if v < 0 || v > math.MaxInt32 {
				r.fail("value out of range")
			}
			p.Times = append(p.Times, at)
			p.Values = append(p.Values, units.Steps(v))
		}
	}
	t.times = times
	return r.finish()
}

// Raws gives the points of sorted columns from some time on, by series. The result is valid until the next call.
func (t *Table) Raws(sorted []Column, entries []Series, from int64) []series.Raw {
	raws, last := t.raws[:0], -1
	for _, c := range sorted {
		first, _ := slices.BinarySearch(c.Times, from)
		if first == len(c.Times) {
			continue
		}
		if int(c.Series) != last {
			entry := &entries[c.Series]
			raws = append(raws, series.Raw{Identity: entry.Identity, Requests: entry.Requests, Limits: entry.Limits, Restarts: entry.Restarts})
			last = int(c.Series)
		}
		*raws[len(raws)-1].Columns()[c.Kind] = series.Points{Times: c.Times[first:], Values: c.Values[first:]}
	}
	t.raws = raws
	return raws
}
