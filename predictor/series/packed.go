package series

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/units"
)

const bucketsPerDay = Bucket(24 * 60 * 60 / bucketSeconds)

// A Packed is a Curve in about a fifth of the memory, of which any part is quick to read. It is never changed.
// The zero value is empty.
type Packed struct {
	// blocks has one for each UTC day that is not all gaps, oldest first.
	blocks []block
	// memory keeps blocks valid that are not on the heap.
	memory any
}

// A block is a header, and then each cell as three numbers of fixed widths: its mean, its peak above that, and its count,
// each less the block's lowest.
type block []byte

const (
	headerBytes = 4 + 2 + 3*4 + 3
	// padding lets the last number be read as 64 bits.
	padding = 8
	// oneLoad is the most bits that such a read is sure to hold.
	oneLoad = 56
)

func (b block) start() Bucket { return Bucket(int32(binary.LittleEndian.Uint32(b))) }
func (b block) end() Bucket   { return b.start() + Bucket(binary.LittleEndian.Uint16(b[4:])) }

// hasGap goes by the lowest count.
func (b block) hasGap() bool { return binary.LittleEndian.Uint32(b[14:]) == 0 }

func numbersOf(c Cell) [3]int32 { return [...]int32{int32(c.Mean), int32(c.Max - c.Mean), c.Count} }

// rangeOf needs the first cell to be no gap.
func rangeOf(cells []Cell) (low, high [3]int32) {
	first := numbersOf(cells[0])
	// Unlike an array's elements, these stay in registers.
	l0, l1, l2, h0, h1, h2 := first[0], first[1], first[2], first[0], first[1], first[2]
	for _, cell := range cells {
		l2 = min(l2, cell.Count)
		h2 = max(h2, cell.Count)
		if cell.Known() {
			mean, excess := int32(cell.Mean), int32(cell.Max-cell.Mean)
			l0 = min(l0, mean)
			l1 = min(l1, excess)
			h0 = max(h0, mean)
			h1 = max(h1, excess)
		}
	}
	return [...]int32{l0, l1, l2}, [...]int32{h0, h1, h2}
}

// pack appends the block of a curve without gaps at its ends.
func pack(b block, c Curve) block {
	low, high := rangeOf(c.Cells)
	b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(b, uint32(c.Start)), uint16(len(c.Cells)))
	var widths [3]int
	for i := range widths {
		widths[i] = bits.Len32(uint32(high[i] - low[i]))
		b = binary.LittleEndian.AppendUint32(b, uint32(low[i]))
	}
	b = append(b, byte(widths[0]), byte(widths[1]), byte(widths[2]))
	w0 := uint(widths[0]) & 63
	w1 := uint(widths[1]) & 63
	width := uint(widths[0] + widths[1] + widths[2])
	size := len(b)
	b = append(b, make([]byte, uint(len(c.Cells))*width/8+padding)...)
	data, at := b[size:], uint(0)
	put := func(at uint, v uint64) {
		binary.LittleEndian.PutUint64(data[at>>3:], uint64(data[at>>3])|v<<(at&7))
	}
	for _, cell := range c.Cells {
		mean := uint64(uint32(int32(cell.Mean) - low[0]))
		excess := uint64(uint32(int32(cell.Max-cell.Mean) - low[1]))
		count := uint64(cell.Count - low[2])
		switch {
		case !cell.Known():
		case width <= oneLoad:
			put(at, mean|(excess|count<<w1)<<w0)
		default:
			put(at, mean)
			put(at+w0, excess)
			put(at+w0+w1, count)
		}
		at += width
	}
	return b
}

func load(data []byte, bit uint) uint64 {
	return binary.LittleEndian.Uint64(data[bit>>3:]) >> (bit & 7)
}

// A layout is the rest of a block's header.
type layout struct {
	lowMean, lowExcess, lowCount    int32
	meanBits, excessBits, countBits uint
}

func (b block) layout() layout {
	number := func(at int) int32 { return int32(binary.LittleEndian.Uint32(b[at:])) }
	return layout{number(6), number(10), number(14), uint(b[18]), uint(b[19]), uint(b[20])}
}

// width is the bits of a cell.
func (l layout) width() uint { return l.meanBits + l.excessBits + l.countBits }

func mask(bits uint) uint64 { return 1<<bits - 1 }

// copyTo starts at a cell of the block, and must not pass its end.
func (b block) copyTo(cells []Cell, first int) {
	l := b.layout()
	lowMean, lowExcess, lowCount := l.lowMean, l.lowExcess, l.lowCount
	w0, w1, width := l.meanBits&63, l.excessBits&63, l.width()
	m0, m1, m2 := mask(w0), mask(w1), mask(l.countBits)
	data, at := b[headerBytes:], uint(first)*width
	if width <= oneLoad && lowCount > 0 {
		// Most blocks have no gap. The lowest numbers come last, so that the loop needs fewer registers.
		for i := range cells {
			v := load(data, at)
			cells[i] = Cell{Mean: units.Steps(v & m0), Max: units.Steps(v >> w0 & m1), Count: int32(v >> w0 >> w1 & m2)}
			at += width
		}
		for i := range cells {
			c := &cells[i]
			c.Mean += units.Steps(lowMean)
			c.Max += c.Mean + units.Steps(lowExcess)
			c.Count += lowCount
		}
		return
	}
	for i := range cells {
		if n := lowCount + int32(load(data, at+w0+w1)&m2); n > 0 {
			mean := lowMean + int32(load(data, at)&m0)
			cells[i] = Cell{Mean: units.Steps(mean), Max: units.Steps(mean + lowExcess + int32(load(data, at+w0)&m1)), Count: n}
		}
		at += width
	}
}

// With gives a copy whose UTC days in [from, to) are those of a curve. It shares the days that are the same.
// The ends must be those of days, Earliest or Latest.
func (p Packed) With(from, to Bucket, c Curve) Packed {
	first, end := p.find(from), p.find(to)
	c = c.Slice(from, to)
	blocks := append(make([]block, 0, len(p.blocks)-(end-first)+len(c.Cells)/int(bucketsPerDay)+1), p.blocks[:first]...)
	var scratch [headerBytes + 12*bucketsPerDay + padding]byte
	for at := c.Start - c.Start%bucketsPerDay; at < c.End(); at += bucketsPerDay {
		day := c.Slice(at, at+bucketsPerDay)
		if len(day.Cells) == 0 {
			continue
		}
		if b, i := pack(scratch[:0], day), p.find(at); i < end && bytes.Equal(b, p.blocks[i]) {
			blocks = append(blocks, p.blocks[i])
		} else {
			blocks = append(blocks, append(make(block, 0, len(b)), b...))
		}
	}
	return Packed{append(blocks, p.blocks[end:]...), p.memory}
}

// find gives the first block that ends after a bucket. It guesses first, since each block that it looks at is a cache miss.
func (p Packed) find(b Bucket) int {
	if len(p.blocks) == 0 || b >= Latest {
		return len(p.blocks)
	}
	i := int(min(max(b/bucketsPerDay-p.blocks[0].start()/bucketsPerDay, 0), Bucket(len(p.blocks)-1)))
	if p.blocks[i].start() > b {
		i, _ = slices.BinarySearchFunc(p.blocks[:i], b, func(x block, b Bucket) int { return int(min(x.end()-1-b, math.MaxInt32)) })
	} else if p.blocks[i].end() <= b {
		i++
	}
	return i
}

// Span is the buckets from the first cell that is no gap to the last. Of an empty curve, both ends are 0.
func (p Packed) Span() (from, to Bucket) {
	if len(p.blocks) == 0 {
		return 0, 0
	}
	return p.blocks[0].start(), p.blocks[len(p.blocks)-1].end()
}

// KnownUntil is the end of a period without gaps that begins at a bucket. It stops before any day that has a gap between two cells.
func (p Packed) KnownUntil(from Bucket) Bucket {
	for _, b := range p.blocks[p.find(from):] {
		if b.start() > from || b.hasGap() {
			break
		}
		from = b.end()
	}
	return from
}

// CopyTo sets the cells of a curve that this one has, and leaves the others as they are.
func (p Packed) CopyTo(c Curve) {
	for _, b := range p.blocks[p.find(c.Start):] {
		from, to := max(b.start(), c.Start), min(b.end(), c.End())
		if from >= to {
			return
		}
		b.copyTo(c.Cells[from-c.Start:to-c.Start], int(from-b.start()))
		if to == c.End() {
			return
		}
	}
}

// Slice unpacks the part in [from, to), as Curve.Slice gives it.
func (p Packed) Slice(from, to Bucket) Curve {
	start, end := p.Span()
	from = max(from, start)
	to = min(to, end)
	c := Curve{from, make([]Cell, max(to-from, 0))}
	p.CopyTo(c)
	return c.Slice(from, to)
}

// Summary is that of the unpacked curve, but leaves no garbage.
func (p Packed) Summary(from, to Bucket) Cell {
	start, end := p.Span()
	from = max(from, start)
	c := Curve{from, cellLists.Get(int(max(min(to, end)-from, 0)))}
	defer cellLists.Put(c.Cells)
	p.CopyTo(c)
	return c.Summary(from, to)
}

var cellLists recycle.Slices[Cell]

// Pack packs each curve.
func (c Curves) Pack() (packed [3]Packed) {
	for r, curve := range c {
		packed[r] = Packed{}.With(Earliest, Latest, curve)
	}
	return packed
}

// UnpackCurves gives the part of each in [from, to).
func UnpackCurves(packed [3]Packed, from, to Bucket) (c Curves) {
	for r, p := range packed {
		c[r] = p.Slice(from, to)
	}
	return c
}
