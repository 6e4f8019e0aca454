package chunk

import (
	"cmp"
	"math"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Hour is the buckets in one.
const Hour = 12

// A Row is one hour of the rollups of a workload's container, or of its whole pods.
type Row struct {
	Workload  series.Workload
	Container string
	Cells     [3][Hour]series.Cell
}

// Compare orders rows by their names.
func (a *Row) Compare(b *Row) int {
	if a.Workload == b.Workload {
		return cmp.Compare(a.Container, b.Container)
	}
	return a.Workload.Compare(b.Workload)
}

// What a row has in common with the one before.
const (
	sameWorkload = 1 << iota
	sameCells
)

// EncodeRows packs rows. Compression is worth its time only for those that will not be replaced soon.
func EncodeRows(rows []*Row, compress bool) []byte {
	w := newWriter(64 * len(rows))
	w.uint(len(rows))
	previous := &Row{}
	for _, row := range rows {
		same := int(index(row.Workload == previous.Workload)*sameWorkload | index(row.Cells == previous.Cells)*sameCells)
		w.uint(same)
		if same&sameWorkload == 0 {
			w.string(row.Workload.Namespace)
			w.string(row.Workload.Name)
		}
		w.string(row.Container)
		if same&sameCells == 0 {
			for r := range row.Cells {
				w.hour(&row.Cells[r])
			}
		}
		previous = row
	}
	if compress {
		return w.finish()
	}
	return w.buf
}

// hour starts with a bit for each cell that is no gap, and one that says whether any has more than one replica.
func (w *writer) hour(cells *[Hour]series.Cell) {
	var mask uint32
	for i, cell := range cells {
		mask |= index(cell.Known())<<(i+1) | index(cell.Count > 1)
	}
	w.uint(int(mask))
	var last units.Steps
	for _, cell := range cells {
		if !cell.Known() {
			continue
		}
		w.int(int64(cell.Mean - last))
		w.uint(int(cell.Max - cell.Mean))
		last = cell.Mean
		if mask&1 == 1 {
			w.uint(int(cell.Count))
		}
	}
}

// DecodeRows calls f for each row, which is valid until f returns. Its names share their memory with all the others'.
func DecodeRows(value []byte, f func(*Row)) error {
	r := newReader(value)
	r.shareText()
	var row Row
	for range r.count() {
		same := r.uint(sameWorkload | sameCells)
		if same&sameWorkload == 0 {
			row.Workload = series.Workload{Namespace: r.string(), Name: r.string()}
		}
		row.Container = r.string()
		if same&sameCells == 0 {
			for res := range row.Cells {
				r.hour(&row.Cells[res])
			}
		}
		if r.err != nil {
			break
		}
		f(&row)
	}
	return r.finish()
}

func (r *reader) hour(cells *[Hour]series.Cell) {
	mask := r.uint(2<<Hour - 1)
	var mean units.Steps
	for i := range cells {
		cells[i] = (series.Cell{})
		if mask>>(i+1)&1 == 0 {
			continue
		}
		mean += units.Steps(r.int())
		cells[i] = (series.Cell{Mean: mean, Max: mean + units.Steps(r.uint(math.MaxInt32)), Count: 1})
		if mask&1 == 1 {
			cells[i].Count = int32(r.uint(math.MaxInt32))
		}
	}
}
