package backtest

import (
	"context"
	"runtime"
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

// prepareShare is about how much of the work comes before Headroom's forecasts.
const prepareShare = 0.4

func (r *Replay) progress(done float64) {
	if r.opts.Progress != nil {
		r.opts.Progress(done)
	}
}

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

// prepare rolls each node up, and applies the other rules, which need no other node.
func (r *Replay) prepare(ctx context.Context, history History) error {
	for _, n := range history.Nodes() {
		r.nodes = append(r.nodes, &replayedNode{Node: n})
	}
	from := series.BucketOf(r.start)
	to := series.BucketOf(r.end) + 1
	var done atomic.Int64
	return Each(ctx, r.nodes, func(n *replayedNode) {
		n.past = history.past(n.Name, from, to, r.hours)
		n.excesses = series.NodeHistory{Protected: n.usage, Batch: n.batch}.Excesses(n.Capacity)
		n.recorded = n.usage
		n.usage = n.usage.Without(n.excesses)
		n.raws = withoutExcesses(n.raws, n.excesses)
		for _, res := range units.Resources() {
			if len(n.usage[res].Cells) == 0 {
				continue
			}
			rules := newBaselines(n.raws, res, from, to)
			t := track{make([]row, len(r.hours)), make([][len(CalibrationRisks)]tally, len(r.horizons))}
			for i, at := range r.hours {
				t.rows[i].bounds = rules.at(at, r.opts.Horizon)
			}
			n.tracks[res] = t
		}
		n.raws = nil
		r.progress(prepareShare * float64(done.Add(1)) / float64(len(r.nodes)))
	})
}

// forecastHourly goes hour by hour, as a server does. A bucket's rollup depends on no later sample, so it is enough to cut the curves off at each hour.
func (r *Replay) forecastHourly(ctx context.Context, workloads []*replayedWorkload) error {
	whole := map[series.Workload]series.Curves{}
	usage := map[series.Workload]series.Curves{}
	for _, w := range workloads {
		whole[w.Workload] = series.UnpackCurves(w.profile[series.WholePod], series.Earliest, series.Latest)
		w.profile = nil
	}
	known := make([]series.NodeHistory, len(r.nodes))
	pasts := make([]forecast.Past, len(r.nodes))
	var reviewer forecast.Reviewer
	for i, at := range r.hours {
		opts := forecast.Options{Now: at, Zone: r.opts.Zone, StaleAfter: r.opts.StaleAfter, Exclusions: r.opts.Exclusions}
		excesses := series.WorkloadExcesses{}
		for j, n := range r.nodes {
			n.known = series.Join(n.known, n.updates.between(i, i+1)[0])
			n.correct(series.BucketOf(at), excesses)
			known[j] = n.known
			pasts[j] = forecast.Past{Node: n.Name, Usage: forecast.Plain(n.known.Protected)}
		}
		for w, curves := range whole {
			usage[w] = curves.Slice(series.Earliest, series.BucketOf(at)).Without(excesses[w])
		}
		opts.Correction = reviewer.Review(pasts, opts)
		profiles := forecast.NewProfiles(known, usage, opts)
		if err := Each(ctx, r.nodes, func(n *replayedNode) { r.forecast(n, i, profiles, opts) }); err != nil {
			return err
		}
		r.progress(prepareShare + (1-prepareShare)*float64(i+1)/float64(len(r.hours)))
	}
	return nil
}

func (r *Replay) forecast(n *replayedNode, hour int, profiles forecast.Profiles, opts forecast.Options) {
	history, at := n.known, opts.Now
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
			peak, scored := peakOf(n.usage[res], at, horizon)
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
	peak := units.Gap
	for _, cell := range usage.Slice(series.BucketOf(at), series.BucketFrom(at.Add(length))).Cells {
		peak = max(peak, cell.Max)
	}
	return max(float64(peak), 0), peak >= 0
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
