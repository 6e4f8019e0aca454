package live

import (
	"hash/maphash"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
)

// A history is a series.NodeHistory, packed.
type history struct {
	Protected, Batch [3]series.Packed
	// Reported is as in a series.NodeHistory. LastMeasured and LastHeard are what its methods give.
	Reported, LastMeasured, LastHeard time.Time

	measured [3]time.Time
	stays    []stay
	// podsHash stands for the pods that are there now.
	podsHash uint64
}

var seed = maphash.MakeSeed()

// splice replaces what is known from the start of a day on.
func (h *history) splice(from series.Bucket, tail series.NodeHistory) {
	for r, at := range tail.Measured {
		h.Protected[r] = h.Protected[r].With(from, series.Latest, tail.Protected[r])
		h.Batch[r] = h.Batch[r].With(from, series.Latest, tail.Batch[r])
		if !at.IsZero() || from == series.Earliest {
			h.measured[r] = at
		}
	}
	if !tail.Reported.IsZero() || from == series.Earliest {
		h.Reported = tail.Reported
	}
	h.stays = spliceStays(h.stays, from.Time(), tail.Pods)

	pods := h.presenceWithoutStrain()
	h.LastMeasured = pods.LastMeasured()
	h.LastHeard = pods.LastHeard()
	h.podsHash = 0
	for i := range pods.Pods {
		p := &pods.Pods[i]
		if !p.Current(h.LastHeard) {
			continue
		}
		h.podsHash += maphash.Comparable(seed, [...]string{p.Pod, p.Workload.Namespace, p.Workload.Name})
	}
}

// Presence unpacks the history without its curves.
func (h *history) Presence() series.NodeHistory {
	return series.NodeHistory{Measured: h.measured, Reported: h.Reported, Pods: unpack(h.stays)}
}

func (h *history) presenceWithoutStrain() series.NodeHistory {
	return series.NodeHistory{Measured: h.measured, Reported: h.Reported, Pods: unpackWithoutStrain(h.stays)}
}

// PodsOf gives the stays of one workload's pods.
func (h *history) PodsOf(w series.Workload) []series.Placement {
	var some []stay
	for _, s := range h.stays {
		if s.kind.Value().workload == w {
			some = append(some, s)
		}
	}
	return unpack(some)
}

// Unpacked is all that a forecast needs.
func (h *history) Unpacked() series.NodeHistory {
	all := h.Presence()
	all.Protected = series.UnpackCurves(h.Protected, series.Earliest, series.Latest)
	return all
}

// borrowed is Unpacked, without kills, restarts and throttling, in memory that is used again once done has been called.
func (h *history) borrowed() (_ series.NodeHistory, done func()) {
	all, scratch := h.presenceWithoutStrain(), scratchCurves.Get().(*series.Curves)
	for r, p := range h.Protected {
		from, to := p.Span()
		scratch[r] = series.Curve{Start: from, Cells: append(scratch[r].Cells[:0], make([]series.Cell, to-from)...)}
		p.CopyTo(scratch[r])
	}
	all.Protected = *scratch
	return all, func() { scratchCurves.Put(scratch) }
}

var scratchCurves = sync.Pool{New: func() any { return new(series.Curves) }}
