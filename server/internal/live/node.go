package live

import (
	"context"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// A Node is what is kept in memory of one node.
type Node struct {
	series.Node
	history
	// Stale says that its last sample is too old to trust, and Gone that it has been silent for hours.
	Stale, Gone bool
	// Summary is worked out once, when it is first asked for.
	Summary func() *Summary

	// asOf is the time of the basis that it was renewed with.
	asOf time.Time
	// excesses are corrected wherever its usage is read.
	excesses []series.Excess
	// forgotten says that the store no longer has it.
	forgotten bool
	// replaced are the pods that count as current only because their samples may be late, and that have a successor.
	replaced []podName
	// prediction is the costly part of the summary, once that has been made.
	prediction atomic.Pointer[prediction]
}

// copy leaves out what follows from the rest.
func (n *Node) copy() *Node { return &Node{Node: n.Node, history: n.history, excesses: n.excesses} }

// Forecast forecasts a node's protected usage, from its history.
func (b *basis) Forecast(n *Node, h series.NodeHistory, r units.Resource) *forecast.Forecast {
	return b.ForecastAt(n, h, r, b.Now)
}

// ForecastAt is Forecast as of an earlier time, but with the snapshot's profiles and correction.
func (b *basis) ForecastAt(n *Node, h series.NodeHistory, r units.Resource, at time.Time) *forecast.Forecast {
	opts := b.ForecastOptions()
	opts.Now = at
	return forecast.ForNode(n.Node, h, b.profiles, r, opts).WithNotes(n.excessNotes(r))
}

// date places a node at the basis' time.
func (b *basis) date(n *Node) {
	n.asOf = b.Now
	n.Stale = b.ForecastOptions().Stale(n.LastMeasured)
	n.Gone = b.ForecastOptions().Gone(n.LastHeard)
}

// A nodeReader brings nodes that are not shared yet up to date.
type nodeReader struct {
	*basis
	// running reports whether a one-off workload is still going on somewhere.
	running func(series.Workload) bool
}

var noTail = storage.Advance{TailFrom: series.Latest}

// read takes in the stored rollups from some bucket on, and after them the tail of an advance.
func (r nodeReader) read(ctx context.Context, n *Node, from series.Bucket, advance storage.Advance) error {
	defer r.date(n)
	described, stored := r.store.Node(n.Name)
	from = min(from, advance.TailFrom)
	if from > series.Earliest && n.startsBefore(r.kept) {
		from = min(from, n.expire(r.kept))
	}
	tail, err := r.tail(n.Name, from, advance)
	if err == nil && from > series.Earliest && from < series.Latest && n.needsWholeHistory(described.Capacity, from, tail) {
		from = series.Earliest
		tail, err = r.tail(n.Name, from, advance)
	}
	if err != nil {
		return err
	}
	if from == series.Earliest {
		excesses := tail.Excesses(described.Capacity)
		r.logExcesses(ctx, n, excesses)
		n.excesses = excesses
		tail = tail.Corrected(excesses)
	}
	if from < series.Latest && stored {
		n.Node = described
	}
	n.spliceUsage(from, tail)
	// An advance without pods must not replace the stays. Only stored rollups before it can have new ones.
	if from < advance.TailFrom || advance.PodsUntil.IsZero() {
		n.stays = n.stays.spliced(from, tail.Pods, splitOf(n.Name, r.Now), r.droppable(n.LastHeard, r.running))
	}
	if !advance.PodsUntil.IsZero() {
		n.stays = n.stays.prolonged(advance.TailFrom.Time(), advance.PodsUntil)
	}
	n.podsHash = n.stays.hashOfCurrent(n.LastHeard)
	n.forgotten = !stored
	return nil
}

func (r nodeReader) tail(name string, from series.Bucket, advance storage.Advance) (series.NodeHistory, error) {
	if from == advance.TailFrom {
		return advance.Tail, nil
	}
	stored, err := r.store.NodeHistory(name, storage.Period{From: from, To: min(presentEnd(r.Now), advance.TailFrom)})
	if advance.TailFrom == series.Latest {
		return stored, err
	}
	return series.Join(stored, advance.Tail), err
}

// presentEnd is where the history of some minute stops, since a clock that ran ahead may have left more.
func presentEnd(minute time.Time) series.Bucket {
	return series.BucketOf(series.Present(minute.Add(roundLength+time.Minute))) + 1
}
