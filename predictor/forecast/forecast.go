// Package forecast says how much of a resource a node or a workload will use. docs/reference/forecast.md explains the model.
package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/internal/restate"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// The limits of a forecast.
const (
	MaxHorizon = 7 * 24 * time.Hour
	MinRisk    = 0.0001
	MaxRisk    = 0.5
)

// DefaultStaleAfter is three missed samples of a 5-minute series.
const DefaultStaleAfter = 15 * time.Minute

// goneAfter is the silence after which not even a node's list of pods is trusted.
const goneAfter = 2 * time.Hour

// DefaultRisk is lower for memory and disk, which cannot be throttled.
func DefaultRisk(r units.Resource) float64 {
	if r == units.CPU {
		return 0.01
	}
	return 0.001
}

// Options say when and where a forecast is made.
type Options struct {
	Now time.Time
	// Zone is the time zone that daily and weekly cycles follow; UTC if nil.
	Zone *time.Location
	// StaleAfter is the age at which a node's last sample is no longer trusted; DefaultStaleAfter if zero.
	StaleAfter time.Duration
	// Exclusions are not learned from.
	Exclusions []series.Exclusion
	// Correction is what a Reviewer has found for the cluster.
	Correction Correction
}

// Stale reports whether a node that was last measured then is too old to trust.
func (o Options) Stale(measured time.Time) bool {
	return o.Now.Sub(measured) > cmp.Or(o.StaleAfter, DefaultStaleAfter)
}

// Gone reports whether a node that was last heard of then has been silent for so long that nothing about it can be relied on.
func (o Options) Gone(heard time.Time) bool {
	return !heard.IsZero() && o.Now.Sub(heard) > max(goneAfter, o.StaleAfter)
}

// HasPassed reports whether a pod's stay is a thing of the past at some time. A workload that has only such stays has no effect
// on the forecast of a node that is measured as a whole, unless it is excluded.
func HasPassed(first, until, at time.Time) bool { return restate.HasPassed(first, until, at) }

// A Window is the period [Start, End).
type Window struct{ Start, End time.Time }

func (w Window) period() model.Period {
	return model.Period{From: series.BucketOf(w.Start), To: series.BucketFrom(w.End)}
}

// end is the bucket after the present one. Later samples are from a clock that runs ahead.
func (o Options) end() series.Bucket { return series.BucketOf(o.Now) + 1 }

// excluded lists the periods that are excluded for a node or a workload.
func (o Options) excluded(node string, w series.Workload) []model.Period {
	var periods []model.Period
	for _, e := range o.Exclusions {
		p := Window{e.Start, e.End}.period()
		if (e.Node == "" || e.Node == node) && (e.Workload == series.Workload{} || e.Workload == w) && p.To < o.end() {
			periods = append(periods, p)
		}
	}
	return periods
}

// A Forecast is for one resource of one node or workload, at one moment. It is safe for concurrent use.
type Forecast struct {
	resource   units.Resource
	now        series.Bucket
	timeline   *model.Timeline
	restated   restate.Result
	arrivals   restate.Arrivals
	correction Correction
	// floor is the least that the bound can be, and extra is usage that the history does not show.
	floor, extra units.Amount
	// capacity is 0 or less if there is none, as for a workload.
	capacity units.Amount
	evidence Evidence
}

// ForNode forecasts a node's protected usage. Without profiles, it cannot follow the node's pods.
func ForNode(node series.Node, h series.NodeHistory, profiles Profiles, r units.Resource, opts Options) *Forecast {
	h.Protected[r] = h.Protected[r].Slice(series.Earliest, opts.end())
	var pods restate.Result
	if len(h.Protected[r].Cells) > 0 {
		pods = (&restate.Node{History: h, Resource: r, Profile: profiles.of(r)}).Restate()
	}
	f := newForecast(pods.Usage, append(pods.Exclude, opts.excluded(node.Name, series.Workload{})...), r, opts)
	f.restated = pods
	f.capacity = node.Capacity.Get(r)
	f.correction = opts.Correction
	heard := h.LastHeard()
	switch {
	case opts.Gone(heard):
		f.floor = requestsOf(node, h, r)
		f.evidence.Basis = BasisNone
		f.note("nothing has been heard of the node since %s", heard.UTC().Format(time.RFC3339))
		return f
	case f.tooShort() != "":
		f.fallBack(requestsOf(node, h, r), f.tooShort())
		return f
	case opts.Stale(h.Measured[r]):
		f.fallBack(requestsOf(node, h, r), "the last sample is from "+h.Measured[r].UTC().Format(time.RFC3339))
	case pods.Borrowed:
		f.evidence.Basis = BasisWorkload
		f.note("the node is new, so its forecast comes from its workloads' pods on other nodes")
	}
	f.arrivals, f.extra = pods.Arrivals, pods.Extra
	if pods.ByRequests > 0 {
		f.note("the requests of %s with under 2 hours of history count as used in full, which adds %s", units.Counted(pods.ByRequests, "pod"), r.Format(pods.Extra))
	}
	if pods.Silent > 0 {
		f.note("samples of %s have stopped, and nothing says that they have left, so they count as before", units.Counted(pods.Silent, "pod"))
	}
	if pods.ByProfile > 0 {
		f.note("the usage of %s is not known yet, and is taken from other pods of the same workload", units.Counted(pods.ByProfile, "pod"))
	}
	return f
}

func requestsOf(node series.Node, h series.NodeHistory, r units.Resource) units.Amount {
	requests := units.Unknown
	for _, p := range h.Current() {
		if v := p.Requests().Get(r); v.Known() && !p.Batch {
			requests = max(requests, 0) + v
		}
	}
	// What is kept back from pods stands for the requests of system daemons.
	if allocatable := node.Allocatable.Get(r); requests.Known() && allocatable.Known() {
		requests += max(node.Capacity.Get(r)-allocatable, 0)
	}
	return requests
}

// ForWorkload forecasts the usage of one replica, or of one of its containers, which has the given requests.
func ForWorkload(w series.Workload, history series.Curve, requests units.Amount, r units.Resource, opts Options) *Forecast {
	f := newForecast(history.Slice(series.Earliest, opts.end()), opts.excluded("", w), r, opts)
	if f.tooShort() != "" {
		f.fallBack(requests, f.tooShort())
	}
	return f
}

func newForecast(history series.Curve, exclude []model.Period, r units.Resource, opts Options) *Forecast {
	f := &Forecast{resource: r, now: series.BucketOf(opts.Now), floor: units.Unknown}
	f.timeline = model.NewTimeline(history, opts.Now, cmp.Or(opts.Zone, time.UTC), exclude)
	if f.timeline != nil {
		f.evidence = Evidence{Basis: BasisHistory, History: f.timeline.Covered}
	}
	return f
}

// Release lets the next forecast use this one's memory, which is worth it for those who make thousands. It must not be used afterwards.
func (f *Forecast) Release() {
	if f.timeline != nil {
		f.timeline.Release()
	}
	f.restated.Release()
}

// Expected is the mean usage in a window, or unknown.
func (f *Forecast) Expected(w Window) units.Amount {
	if f.timeline == nil {
		return f.floor
	}
	return f.capped(f.amount(f.timeline.Expected(w.period())))
}

// Bound is the limit that the window's peak exceeds with the given probability, or unknown.
func (f *Forecast) Bound(w Window, risk float64) units.Amount { return f.Bounds(w, risk)[0] }

// Bounds gives the bound at several risks, for about the cost of one.
func (f *Forecast) Bounds(w Window, risks ...float64) []units.Amount {
	bounds := slices.Repeat([]units.Amount{f.floor}, len(risks))
	if f.timeline == nil {
		return bounds
	}
	p, least := w.period(), 0.0
	if p.From <= f.now {
		// Whatever happened since the last sample may still be going on.
		p.From = min(p.From, f.timeline.End())
		least = f.timeline.Last()
	}
	peak := f.timeline.Peak(p)
	jumps := f.arrivals.Jumps(max(p.From-f.timeline.End(), 0), p.To-p.From)
	median := peak.Bound(MaxRisk)
	for i, risk := range risks {
		// A review counts the misses that arriving pods caused. The jumps allow for those too, so the two are not added.
		corrected := f.correction.applied(f.resource, risk)
		margin := max(peak.Bound(corrected), peak.BoundWith(jumps, max(corrected, risk))) - median
		bound := f.amount(max(median+margin*f.widening(risk), least))
		bounds[i] = max(f.capped(bound), f.floor)
	}
	return bounds
}

// capped keeps a bound within what the history makes possible. On under two hours of it, the model's margin means little.
// A node uses no more than its capacity, unless it has before: then the capacity is given too low, or its pods want more than there is.
func (f *Forecast) capped(v units.Amount) units.Amount {
	if f.tooShort() != "" {
		v = min(v, f.amount(2*f.timeline.Highest()))
	}
	switch {
	case f.capacity <= 0 || v <= f.capacity:
		return v
	case f.amount(f.timeline.Highest()) <= f.capacity:
		return f.capacity
	default:
		return min(v, f.amount(2*f.timeline.Highest()))
	}
}

func (f *Forecast) amount(steps float64) units.Amount {
	return f.resource.FromSteps(units.Steps(math.Ceil(min(max(steps, 0), math.MaxInt32)))) + f.extra
}
