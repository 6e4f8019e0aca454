package live

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// recentBuckets covers what the store may not have rolled up yet: the present bucket, and the next for a clock that is a little ahead.
const recentBuckets = 2

// A history is the part of a series.NodeHistory that is kept in memory: the pods' stays, and the two ends of the usage.
type history struct {
	// Reported is as in a series.NodeHistory. LastMeasured and LastHeard are what its methods give.
	Reported, LastMeasured, LastHeard time.Time
	// BatchUsage is the mean in the bucket of LastMeasured.
	BatchUsage units.Amounts

	measured [3]time.Time
	// The protected usage begins at starts, and ends with recent. The store has what lies between.
	starts [3]series.Bucket
	recent series.Curves
	stays  stays
	// podsHash stands for the pods that are there now, and their requests.
	podsHash uint64
}

var seed = maphash.MakeSeed()

// spliceUsage replaces what is known from some bucket on, apart from the stays. With series.Earliest, it forgets the stays too.
func (h *history) spliceUsage(from series.Bucket, tail series.NodeHistory) {
	if from == series.Earliest {
		*h = history{}
	}
	for r, c := range tail.Protected {
		if !tail.Measured[r].IsZero() {
			h.measured[r] = tail.Measured[r]
		}
		if len(h.recent[r].Cells) == 0 || len(c.Cells) > 0 && c.Start < h.starts[r] {
			h.starts[r] = c.Start
		}
	}
	h.recent = lastBuckets(series.Combine(h.recent.Slice(series.Earliest, from), lastBuckets(tail.Protected)))
	if !tail.Reported.IsZero() {
		h.Reported = tail.Reported
	}
	h.LastMeasured = series.NodeHistory{Measured: h.measured}.LastMeasured()
	if heard := tail.LastHeard(); heard.After(h.LastHeard) {
		h.LastHeard = heard
	}
	if last := series.BucketOf(h.LastMeasured); last >= from {
		h.BatchUsage = batchUsage(tail, last)
	}
}

func (h *history) recentPeaks() (peaks [3]units.Steps) {
	for r, c := range h.recent {
		peaks[r] = c.Summary(c.Start, c.End()).Max
	}
	return peaks
}

// lastBuckets copies the end of each curve.
func lastBuckets(curves series.Curves) series.Curves {
	for r, c := range curves {
		curves[r] = c.Slice(c.End()-recentBuckets, c.End())
	}
	return curves.Clone()
}

// batchUsage takes a gap as no batch while the node itself has samples, since all its pods are reported along with it.
func batchUsage(h series.NodeHistory, at series.Bucket) (mean units.Amounts) {
	for _, r := range units.Resources() {
		if h.Protected[r].At(at).Known() {
			mean = mean.With(r, r.FromSteps(h.Batch[r].At(at).Mean))
		}
	}
	return mean
}

// Usage reads a node's protected usage from some bucket on. It reuses the memory of scratch.
func (b *basis) Usage(n *Node, from series.Bucket, scratch *series.Curves) (series.Curves, error) {
	var stored series.Curves
	for r, recent := range n.recent {
		start := max(from, n.starts[r])
		length := int(max(recent.End()-start, 0))
		scratch[r] = series.Curve{Start: start, Cells: slices.Grow(scratch[r].Cells[:0], length)[:length]}
		clear(scratch[r].Cells)
		stored[r] = series.Curve{Start: start, Cells: scratch[r].Cells[:max(length-len(recent.Cells), 0)]}
		recent.AddTo(scratch[r])
	}
	err := b.store.CopyProtected(n.Name, stored)
	return series.NodeHistory{Protected: *scratch}.Corrected(n.excesses).Protected.Slice(from, series.Latest), err
}

// History reads all that is known of a node from some bucket on, with the stays that are no longer in memory.
func (b *basis) History(n *Node, from series.Bucket) (series.NodeHistory, error) {
	stored, err := b.store.NodeHistory(n.Name, storage.Period{From: from, To: presentEnd(n.asOf)})
	for r, recent := range n.recent {
		stored.Protected[r] = stored.Protected[r].Slice(from, recent.Start)
	}
	newest := series.NodeHistory{Protected: n.recent, Pods: unpack(n.stays.latest, nil)}
	h := series.Join(stored, newest).Corrected(n.excesses)
	h.Measured = n.measured
	h.Reported = n.Reported
	return h, err
}

var scratchCurves = sync.Pool{New: func() any { return new(series.Curves) }}

// historySlots has a place for each history that may be in memory at one time. After a restart, thousands of agents ask for a forecast at once.
var historySlots = make(chan struct{}, allCores())

// WithHistory calls f with as much of a node's history as a forecast needs, which is quicker than History. f must not keep it.
func (b *basis) WithHistory(n *Node, f func(series.NodeHistory)) error {
	historySlots <- struct{}{}
	defer func() { <-historySlots }()
	scratch := scratchCurves.Get().(*series.Curves)
	defer scratchCurves.Put(scratch)
	usage, err := b.Usage(n, series.Earliest, scratch)
	h := series.NodeHistory{Protected: usage, Measured: n.measured, Reported: n.Reported}
	// Where usage is the sum of some pods, it takes every stay to tell whether any of them was missing.
	sumsPods := slices.ContainsFunc(usage[:], series.Curve.SumsPods)
	memory := borrowMemory()
	defer returnMemory(memory)
	switch {
	case err != nil:
	case sumsPods && n.stays.incomplete:
		h, err = b.History(n, series.Earliest)
	case sumsPods || len(b.exclusions) > 0:
		h.Pods = unpackWithoutStrain(n.stays.sorted(), memory)
	default:
		h.Pods = unpackWithoutStrain(n.stays.withoutPassed(n.LastHeard), memory)
	}
	if err == nil {
		f(h)
	}
	return err
}
