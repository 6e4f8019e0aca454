package series

import (
	"math"
	"runtime"
)

// Sums are what some replicas use together in consecutive buckets. Peaks do not add, so their heights above the mean add as variances do.
type Sums struct{ Means, Variances []float32 }

// Slice gives those of the buckets with the indexes [from, to).
func (s Sums) Slice(from, to int) Sums { return Sums{s.Means[from:to], s.Variances[from:to]} }

// Add adds replicas that each use as much as some cells, one for each bucket. A negative number takes their means away.
func (s Sums) Add(cells []Cell, replicas float32) {
	means, variances := s.Means[:len(cells)], s.Variances[:len(cells)]
	count, weight := int32(1), max(replicas, 0)
	for i, cell := range cells {
		if cell.Count != count && replicas > 0 {
			count = cell.Count
			weight = replicas / squaredDeviations(count)
		}
		excess := float32(cell.Max - cell.Mean)
		means[i] += replicas * float32(cell.Mean)
		variances[i] += weight * excess * excess
	}
}

// squaredDeviations is the square of how many deviations the highest of some replicas lies above their mean.
func squaredDeviations(replicas int32) float32 {
	if replicas <= 1 {
		return 1
	}
	return float32(2 * math.Log(float64(replicas)))
}

// AddPacked is Add for a curve from some bucket on, which must have no gap there. It takes most of the time of a node's forecast,
// and is twice as quick as unpacking the curve first.
func (s Sums) AddPacked(p Packed, from Bucket, replicas float32) {
	to := from + Bucket(len(s.Means))
	blocks := p.blocks[p.find(from):]
	blocks = blocks[:min(len(blocks), int((to-1)/bucketsPerDay-from/bucketsPerDay+1))]
	prefetch(blocks)
	for _, b := range blocks {
		first, end := max(b.start(), from), min(b.end(), to)
		s.Slice(int(first-from), int(end-from)).addBlock(b, int(first-b.start()), replicas)
	}
}

// prefetch reads from every cache line. Each day is somewhere else in memory, and this lets the processor wait for them all at once.
func prefetch(blocks []block) {
	var sum byte
	for _, b := range blocks {
		for i := 0; i < len(b); i += 64 {
			sum += b[i]
		}
	}
	runtime.KeepAlive(sum)
}

// addBlock starts at a cell of the block.
func (s Sums) addBlock(b block, first int, replicas float32) {
	l := b.layout()
	switch {
	case replicas <= 0:
		s.addMeans(b[headerBytes:], l, uint(first), replicas)
	case l.countBits == 0 && l.width() <= oneLoad:
		s.addEvenCells(b[headerBytes:], l, uint(first), replicas)
	default:
		var day [bucketsPerDay]Cell
		cells := day[:len(s.Means)]
		b.copyTo(cells, first)
		s.Add(cells, replicas)
	}
}

func (s Sums) addMeans(data []byte, l layout, first uint, replicas float32) {
	width, meanMask, lowMean := l.width(), mask(l.meanBits), l.lowMean
	at := first * width
	for i := range s.Means {
		s.Means[i] += replicas * float32(lowMean+int32(load(data, at)&meanMask))
		at += width
	}
}

// addEvenCells takes cells that all have the same count.
func (s Sums) addEvenCells(data []byte, l layout, first uint, replicas float32) {
	width, meanBits := l.width(), l.meanBits&63
	meanMask, excessMask := mask(l.meanBits), mask(l.excessBits)
	lowMean, lowExcess := l.lowMean, l.lowExcess
	weight := replicas / squaredDeviations(l.lowCount)
	means, variances := s.Means, s.Variances[:len(s.Means)]
	at := first * width
	for i := range means {
		cell := load(data, at)
		excess := float32(lowExcess + int32(cell>>meanBits&excessMask))
		means[i] += replicas * float32(lowMean+int32(cell&meanMask))
		variances[i] += weight * excess * excess
		at += width
	}
}
