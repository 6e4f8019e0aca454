package live

import (
	"errors"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A prediction is the part of a node's summary that takes its whole history. A round keeps it until a sample gives a reason not to.
type prediction struct {
	inputs   inputs
	nextHour *IdleCapacity
	scoring  scoring
	others   *planVariants
}

// An earlierPrediction is what a round knows of a node from the round before.
type earlierPrediction struct {
	// prediction is nil if nobody has asked for it.
	*prediction
	// onlyRecent says that nothing has changed since but the last two buckets.
	onlyRecent bool
}

// inputs are what a node's forecast is taken to depend on for 5 minutes. A bound goes by peaks, so a sample below the latest peak leaves it as it is.
type inputs struct {
	// turn changes every 5 minutes, at another time for each node, so that the rounds have equal work.
	turn                  series.Bucket
	stale                 bool
	capacity, allocatable units.Amounts
	pods, exclusions      uint64
	// current says which resources have recent samples, and peaks are the highest in their last buckets.
	current [3]bool
	peaks   [3]units.Steps
}

func (b *basis) inputsOf(n *Node) inputs {
	in := inputs{stale: n.Stale, capacity: n.Capacity, allocatable: n.Allocatable, pods: n.podsHash, exclusions: b.exclusionsHash}
	in.turn = series.BucketOf(n.asOf.Add(phaseOf(n.Name, series.BucketLength)))
	in.peaks = n.recentPeaks()
	for r, measured := range n.measured {
		in.current[r] = !b.ForecastOptions().Stale(measured)
	}
	return in
}

// slightRise is the share of the bound by which a peak may rise before the next turn. Memory creeps up with nearly every sample.
const slightRise = 0.01

// holdsFor reports whether the inputs are the same, apart from peaks that are within the bound, and have risen slightly at most.
func (o *prediction) holdsFor(now inputs) bool {
	for _, r := range units.Resources() {
		peak, bound := r.FromSteps(now.peaks[r]), o.nextHour.Bound.Get(r)
		if rise := peak - r.FromSteps(o.inputs.peaks[r]); peak <= bound && float64(rise) <= slightRise*float64(bound) {
			now.peaks[r] = o.inputs.peaks[r]
		}
	}
	return now == o.inputs
}

// predict makes a node's, unless the earlier one still holds. earlier may be nil.
func (b *basis) predict(n *Node, earlier *earlierPrediction) *prediction {
	next := &prediction{inputs: b.inputsOf(n), nextHour: unknownIdleCapacity(n, b.nextHour()), others: &planVariants{}}
	var before prediction
	if earlier != nil && earlier.prediction != nil {
		before = *earlier.prediction
		if earlier.onlyRecent && before.holdsFor(next.inputs) {
			return earlier.prediction
		}
	}
	var scoreErr error
	err := b.WithHistory(n, func(h series.NodeHistory) {
		next.nextHour = b.idleCapacity(n, h, b.nextHour(), settings{b.Risk, b.Target})
		for _, other := range before.others.inUse(b.Now) {
			other.idle = b.idleCapacity(n, h, b.nextHour(), other.settings)
			next.others.add(other)
		}
		next.scoring = before.scoring
		if !before.scoring.hour.Equal(b.Now.Truncate(time.Hour)) {
			next.scoring, scoreErr = b.score(n, h.Protected)
		}
	})
	b.logUnreadable(n, errors.Join(err, scoreErr))
	if err != nil {
		// The next round tries again.
		next.inputs = inputs{}
	}
	return next
}

// planVariants holds a node's idle capacity at the risks and targets that share plans set.
// Those in use are renewed with the prediction, so that a call for a quota does not have to.
type planVariants struct {
	mu  sync.Mutex
	all []planVariant
}

type planVariant struct {
	settings
	idle *IdleCapacity
	// used is the start of the last idle capacity that anyone has asked for.
	used time.Time
}

// use returns nil if there is none with those settings.
func (o *planVariants) use(at settings) *IdleCapacity {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range o.all {
		if other := &o.all[i]; other.settings == at {
			other.used = other.idle.Window.Start
			return other.idle
		}
	}
	return nil
}

func (o *planVariants) add(other planVariant) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.all = append(o.all, other)
}

// inUse lists those that were asked for lately. o may be nil.
func (o *planVariants) inUse(now time.Time) []planVariant {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.all), func(other planVariant) bool { return now.Sub(other.used) > 2*series.BucketLength })
}
