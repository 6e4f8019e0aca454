package chunk

import (
	"maps"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// EncodeHistory packs a node's rollups and placements.
func EncodeHistory(h series.NodeHistory) []byte {
	w := newWriter(12*len(h.Protected[units.CPU].Cells) + 160*len(h.Pods))
	w.curves(h.Protected)
	w.curves(h.Batch)
	for _, t := range h.Measured {
		w.time(t)
	}
	w.uint(len(h.Pods))
	for _, p := range h.Pods {
		w.string(p.Workload.Namespace)
		w.string(p.Workload.Name)
		w.string(p.Pod)
		w.bool(p.Batch)
		w.time(p.First)
		w.time(p.Until)
		for _, measured := range p.Measured {
			w.bool(measured)
		}
		w.uint(len(p.Containers))
		for _, c := range p.Containers {
			w.string(c.Name)
			w.amounts(c.Requests)
		}
	}
	w.time(h.Reported)
	if slices.ContainsFunc(h.Pods, hasDetails) {
		w.details(h.Pods)
	}
	return w.finish()
}

// hasDetails reports whether more is known of a pod's containers than their requests.
func hasDetails(p series.Placement) bool {
	return slices.ContainsFunc(p.Containers, func(c series.Container) bool { return c.Limits.Count() > 0 || c.Strained() })
}

func (w *writer) details(pods []series.Placement) {
	for _, p := range pods {
		for i := range p.Containers {
			c := &p.Containers[i]
			w.amounts(c.Limits)
			w.bool(c.Ended)
			w.buf = c.AppendStrain(w.buf)
		}
	}
}

func (r *reader) details(pods []series.Placement) {
	for _, p := range pods {
		for i := range p.Containers {
			c := &p.Containers[i]
			c.Limits = r.amounts()
			c.Ended = r.bool()
			rest, ok := c.ReadStrain(r.buf)
			if !ok {
				r.fail("bad container")
				return
			}
			r.buf = rest
		}
	}
}

// DecodeHistory reverses EncodeHistory. Its names share their memory.
func DecodeHistory(value []byte) (series.NodeHistory, error) {
	return new(HistoryDecoder).Decode(value)
}

// A HistoryDecoder decodes histories into memory that it keeps for the next use. The zero value is ready.
type HistoryDecoder struct {
	cells      []series.Cell
	pods       []series.Placement
	containers []series.Container
}

// Reset ends the life of all that has been decoded, apart from the names.
func (d *HistoryDecoder) Reset() {
	d.cells = d.cells[:0]
	d.pods = d.pods[:0]
	d.containers = d.containers[:0]
}

// Decode is DecodeHistory, with a result that is valid until Reset.
func (d *HistoryDecoder) Decode(value []byte) (series.NodeHistory, error) {
	r := newReader(value)
	r.cells = &d.cells
	h := series.NodeHistory{Protected: r.curves(), Batch: r.curves(), Measured: [...]time.Time{r.time(), r.time(), r.time()}}
	r.shareText()
	// A pod takes at least ten bytes.
	n := r.uint(len(r.buf) / 10)
	d.pods = slices.Grow(d.pods, n)
	d.containers = slices.Grow(d.containers, 2*n)
	firstPod := len(d.pods)
	for ; n > 0 && r.err == nil; n-- {
		p := series.Placement{
			Workload: series.Workload{Namespace: r.string(), Name: r.string()},
			Pod:      r.string(),
			Batch:    r.bool(),
			First:    r.time(),
			Until:    r.time(),
			Measured: [...]bool{r.bool(), r.bool(), r.bool()},
		}
		first := len(d.containers)
		for range r.count() {
			d.containers = append(d.containers, series.Container{Name: r.string(), Requests: r.amounts()})
			p.Containers = slices.Clip(d.containers[first:])
		}
		d.pods = append(d.pods, p)
		h.Pods = slices.Clip(d.pods[firstPod:])
	}
	h.Reported = r.time()
	// Format 3 ends here, and so does a history without details.
	if len(r.buf) > 0 {
		r.details(h.Pods)
	}
	return h, r.finish()
}

// DecodeProtected is DecodeHistory for the protected usage alone, which comes first. Its cells are appended to a list.
func DecodeProtected(value []byte, cells *[]series.Cell) (series.Curves, error) {
	r := newReader(value)
	r.cells = cells
	defer r.release()
	curves := r.curves()
	return curves, r.err
}

// EncodeProfile packs a workload's rollups. Those of a pod's only container are not repeated.
func EncodeProfile(p series.Profile) []byte {
	whole := p[series.WholePod]
	w := newWriter(len(p) * (32 + 5*(len(whole[units.CPU].Cells)+len(whole[units.Memory].Cells))))
	w.uint(len(p))
	var previous series.Curves
	for _, name := range slices.Sorted(maps.Keys(p)) {
		curves := p[name]
		same := slices.EqualFunc(curves[:], previous[:], func(a, b series.Curve) bool {
			return a.Start == b.Start && slices.Equal(a.Cells, b.Cells)
		})
		w.string(name)
		w.bool(same)
		if !same {
			w.curves(curves)
		}
		previous = curves
	}
	return w.finish()
}

// DecodeProfile reverses EncodeProfile.
func DecodeProfile(value []byte) (series.Profile, error) { return DecodeProfileInto(value, nil) }

// DecodeProfileInto appends the cells to a list, unless that is nil.
func DecodeProfileInto(value []byte, cells *[]series.Cell) (series.Profile, error) {
	r := newReader(value)
	r.cells = cells
	p := series.Profile{}
	var curves series.Curves
	for range r.count() {
		name := r.string()
		if !r.bool() {
			curves = r.curves()
		}
		p[name] = curves
	}
	return p, r.finish()
}

// DecodeWholePod is DecodeProfile for the curves of whole pods alone, which come first. Their cells are appended to a list.
func DecodeWholePod(value []byte, cells *[]series.Cell) (curves series.Curves, _ error) {
	r := newReader(value)
	r.cells = cells
	defer r.release()
	if r.count() > 0 && r.string() == series.WholePod && !r.bool() {
		curves = r.curves()
	}
	return curves, r.err
}

// curves writes counts, means and peaks apart, since like numbers compress better together.
func (w *writer) curves(curves series.Curves) {
	for _, c := range curves {
		w.uint(len(c.Cells))
		if len(c.Cells) == 0 {
			continue
		}
		w.int(int64(c.Start))
		for _, cell := range c.Cells {
			w.uint(int(cell.Count))
		}
		var last units.Steps
		for _, cell := range c.Cells {
			if cell.Known() {
				w.int(int64(cell.Mean - last))
				last = cell.Mean
			}
		}
		for _, cell := range c.Cells {
			if cell.Known() {
				w.uint(int(cell.Max - cell.Mean))
			}
		}
	}
}

func (r *reader) curves() (curves series.Curves) {
	for res := range curves {
		n := r.count()
		if n == 0 {
			continue
		}
		curves[res] = series.Curve{Start: series.Bucket(r.int()), Cells: r.newCells(n)}
		if rest, ok := readCells(curves[res].Cells, r.buf); ok {
			r.buf = rest
		} else {
			r.fail("bad cells")
		}
	}
	return curves
}

func (r *reader) newCells(n int) []series.Cell {
	if r.cells == nil {
		return make([]series.Cell, n)
	}
	*r.cells = append(*r.cells, make([]series.Cell, n)...)
	return slices.Clip((*r.cells)[len(*r.cells)-n:])
}

// readCells is most of the time that a large store takes to load.
func readCells(cells []series.Cell, data []byte) (rest []byte, ok bool) {
	var at int
	var v, all uint64
	for i := range cells {
		v, at = varintAt(data, at)
		cells[i].Count = int32(v)
		all |= v
	}
	var mean units.Steps
	for i := range cells {
		if cells[i].Known() {
			v, at = varintAt(data, at)
			mean += units.Steps(int64(v>>1) ^ -int64(v&1))
			cells[i].Mean = mean
		}
	}
	for i := range cells {
		if cells[i].Known() {
			v, at = varintAt(data, at)
			cells[i].Max = cells[i].Mean + units.Steps(v)
			all |= v
		}
	}
	if at > len(data) || all > math.MaxInt32 {
		return nil, false
	}
	return data[at:], true
}

// varintAt also gives the place after the number, which is past the end if that is cut short.
func varintAt(data []byte, at int) (v uint64, _ int) {
	for shift := uint(0); at < len(data); shift += 7 {
		b := data[at]
		v |= uint64(b&0x7f) << (shift & 63)
		at++
		if b < 0x80 {
			return v, at
		}
	}
	return 0, len(data) + 1
}
