package backtest

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// CalibrationRisks are scored in every backtest.
var CalibrationRisks = [...]float64{0.05, 0.01, 0.001}

var calibrationHorizons = []time.Duration{15 * time.Minute, time.Hour, 6 * time.Hour, day}

// surveyShare is about how much of the work comes before Headroom's forecasts.
const surveyShare = 0.2

// Each calls f for all items, on all cores.
func Each[T any](ctx context.Context, items []T, f func(T)) error {
	var group errgroup.Group
	var next atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for i := next.Add(1); i <= int64(len(items)) && ctx.Err() == nil; i = next.Add(1) {
				f(items[i-1])
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// eachNode is Each for the nodes, as the part of the work between two shares.
func (r *Replay) eachNode(ctx context.Context, fromShare, toShare float64, f func(*replayedNode)) error {
	var done atomic.Int64
	return Each(ctx, r.nodes, func(n *replayedNode) {
		f(n)
		if r.opts.Progress != nil {
			r.opts.Progress(fromShare + (toShare-fromShare)*float64(done.Add(1))/float64(len(r.nodes)))
		}
	})
}

// hourlyOptions gives those that a server would have forecast with at each hour.
func (r *Replay) hourlyOptions(ctx context.Context, history History) (all []forecast.Options, _ error) {
	usages := make([]recordedUsage, len(r.nodes))
	for i, n := range r.nodes {
		usages[i] = r.usageOf(history, n)
	}
	pasts := make([]forecast.Past, len(r.nodes))
	var reviewer forecast.Reviewer
	for _, at := range r.hours {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for i, n := range r.nodes {
			pasts[i] = forecast.Past{Node: n.Name, Usage: forecast.Plain(usages[i].knownAt(at))}
		}
		opts := forecast.Options{Now: at, Zone: r.opts.Zone, StaleAfter: r.opts.StaleAfter, Exclusions: r.opts.Exclusions}
		opts.Correction = reviewer.Review(pasts, opts)
		all = append(all, opts)
	}
	return all, nil
}

func (r *Replay) forecastNodes(ctx context.Context, history History, workloads *workloadFacts) error {
	options, err := r.hourlyOptions(ctx, history)
	if err != nil {
		return err
	}
	return r.eachNode(ctx, surveyShare, 1, func(n *replayedNode) { r.forecastNode(ctx, n, history, workloads, options) })
}

// forecastNode takes one through the hours. A bucket's rollup depends on no later sample, so it is enough to cut the curves off at each hour.
func (r *Replay) forecastNode(ctx context.Context, n *replayedNode, history History, workloads *workloadFacts, options []forecast.Options) {
	recorded := r.usageOf(history, n)
	// Forecasts are scored on the usage without the short excesses, which are faults of the measurement.
	actual := recorded.curves.Protected.Without(recorded.excesses)
	p := history.past(n.Name, r.from, r.to)
	r.startTracks(n, actual, withoutExcesses(slices.Clone(p.raws), recorded.excesses))

	var known knownHistory
	var profiles forecast.Profiles
	var tenants []*tenant
	seen := map[series.Workload]bool{}
	for hour, update := range r.updates(p) {
		if ctx.Err() != nil {
			return
		}
		for _, pod := range update.Pods {
			if !seen[pod.Workload] {
				seen[pod.Workload] = true
				tenants = append(tenants, r.newTenant(history, workloads, pod.Workload))
			}
		}
		for _, t := range tenants {
			t.addTo(&profiles, hour, options[hour])
		}
		known.add(update)
		known.Protected = recorded.knownAt(r.hours[hour])
		r.forecast(n, hour, known.NodeHistory, actual, profiles, options[hour])
	}
}

// startTracks fills in all that needs no forecast of Headroom's.
func (r *Replay) startTracks(n *replayedNode, actual series.Curves, raws []series.Raw) {
	for _, res := range units.Resources() {
		if len(actual[res].Cells) == 0 {
			continue
		}
		rules := newBaselines(raws, res, r.from, r.to)
		t := track{make([]row, len(r.hours)), make([][len(CalibrationRisks)]tally, len(r.horizons))}
		for i, at := range r.hours {
			t.rows[i] = row{bounds: rules.at(at, r.opts.Horizon), heldPeak: highest(actual[res], at, r.held()), jobPeak: highest(actual[res], at, jobLength)}
		}
		n.tracks[res] = t
	}
}

func (r *Replay) forecast(n *replayedNode, hour int, history series.NodeHistory, actual series.Curves, profiles forecast.Profiles, opts forecast.Options) {
	at := opts.Now
	for _, res := range units.Resources() {
		t := &n.tracks[res]
		if t.rows == nil {
			continue
		}
		f := forecast.ForNode(n.Node, history, profiles, res, opts)
		row := &t.rows[hour]
		row.reporting = !opts.Stale(history.Measured[res])
		row.lends = f.Evidence(r.opts.Risk[res]).Basis != forecast.BasisNone
		for h, horizon := range r.horizons {
			bounds := f.Bounds(forecast.Window{Start: at, End: at.Add(horizon)}, append(CalibrationRisks[:], r.opts.Risk[res])...)
			peak, scored := peakOf(actual[res], at, horizon)
			scored = scored && row.reporting && r.holds(at, horizon) && bounds[0].Known()
			if h == 0 {
				row.bound = bounds[len(CalibrationRisks)]
				row.peak = peak
				row.scored = scored
				row.bounds[0] = float64(res.ToSteps(row.bound))
			}
			for k := range CalibrationRisks {
				t.calibration[h][k].add(scored, peak > float64(res.ToSteps(bounds[k])))
			}
		}
	}
}

// peakOf is the real peak in a window, and false if there are no samples in it.
func peakOf(usage series.Curve, at time.Time, length time.Duration) (float64, bool) {
	peak := highest(usage, at, length)
	return max(float64(peak), 0), peak >= 0
}

// highest is the peak in a window, or a gap.
func highest(usage series.Curve, at time.Time, length time.Duration) units.Steps {
	peak := units.Gap
	for _, cell := range usage.Slice(series.BucketOf(at), series.BucketFrom(at.Add(length))).Cells {
		peak = max(peak, cell.Max)
	}
	return peak
}

// A tally counts how often something happened.
type tally struct{ hits, of int }

func (t *tally) add(counts, hit bool) {
	if counts {
		t.of++
		if hit {
			t.hits++
		}
	}
}

func (t tally) share() float64 { return float64(t.hits) / float64(max(t.of, 1)) }
