// Package backtest replays history through the forecasts and the advice, and compares their scores with those of other systems' rules.
//
// A window is scored if it has samples, ends within the history, and its node had a sample within StaleAfter before it. Excluded periods
// are scored too. A node has its last capacity throughout. A container has its first requests, or in a server's history its latest.
//
// A miss does harm only if it also crosses the gap between the target and the watermark. With a horizon under an hour, lending and harm are
// scaled up to whole hours.
//
// Only one node or workload is unpacked at a time on each core. So a replay takes these passes:
//  1. Each node is surveyed for what a server would have known of its pods at each hour.
//  2. Each workload gets its requests, day by day.
//  3. The cluster's correction is found for each hour.
//  4. Each node gets its forecasts, hour by hour.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// DefaultWarmUp is how much history comes before the first forecast.
const DefaultWarmUp = 72 * time.Hour

// A History is a Recording or a server's Rollups.
type History interface {
	Span() (start, end time.Time)
	Nodes() []series.Node
	// usedFrom is false if a workload has no usage from a bucket on.
	usedFrom(w series.Workload, from series.Bucket) bool

	// These cover the buckets [from, to) of the Span, and have the samples that cannot be true too.

	// usage has only the curves.
	usage(node string, from, to series.Bucket) series.NodeHistory
	past(node string, from, to series.Bucket) past
	// recordedProfile is by container, where the history has that.
	recordedProfile(w series.Workload, from, to series.Bucket) series.Profile
}

// past has one node's samples.
type past struct {
	// raws are what the other rules work on.
	raws []series.Raw
	// reported gives the pods and the times of samples in a period, without curves.
	reported func(from, to series.Bucket) series.NodeHistory
}

// Options say what to forecast.
type Options struct {
	Horizon, WarmUp time.Duration
	// StaleAfter is as in forecast.Options.
	StaleAfter time.Duration
	// Risk and Target are indexed by resource.
	Risk, Target [3]float64
	Zone         *time.Location
	Exclusions   []series.Exclusion
	// Calibrate also scores other horizons, which takes longer.
	Calibrate bool
	// Progress, if not nil, is told the share that is done.
	Progress func(done float64)
}

// DefaultOptions are those of a server.
func DefaultOptions() Options {
	opts := Options{Horizon: idle.DefaultWindow, WarmUp: DefaultWarmUp, StaleAfter: forecast.DefaultStaleAfter}
	for _, r := range units.Resources() {
		opts.Risk[r] = forecast.DefaultRisk(r)
		opts.Target[r] = idle.DefaultTarget(r)
	}
	return opts
}

// Validate returns all that is wrong, by the names of the flags.
func (o Options) Validate() error {
	var errs []error
	if o.Horizon <= 0 || o.Horizon > forecast.MaxHorizon || o.Horizon%series.BucketLength != 0 {
		errs = append(errs, fmt.Errorf("--horizon must be a multiple of 5m up to 7d, not %v", o.Horizon))
	}
	if o.WarmUp < time.Hour {
		errs = append(errs, fmt.Errorf("--warm-up must be at least 1h, not %v", o.WarmUp))
	}
	for _, risk := range o.Risk {
		if risk < forecast.MinRisk || risk > forecast.MaxRisk {
			errs = append(errs, fmt.Errorf("--risk must be from %g to %g, not %g", forecast.MinRisk, forecast.MaxRisk, risk))
			break
		}
	}
	return errors.Join(errs...)
}

// A Replay holds a bound by every rule, and the real peak, for each node, resource and hour.
type Replay struct {
	opts       Options
	start, end time.Time
	// The buckets [from, to) are those of the samples.
	from, to series.Bucket
	hours    []time.Time
	nodes    []*replayedNode
	// horizons are those that are calibrated. The first is that of the options.
	horizons []time.Duration
	requests []RequestSummary
}

type replayedNode struct {
	series.Node
	// days has what advice would have known of the node, each time that requests are set.
	days   []*advice.Node
	tracks [3]track
}

// A track is one resource of one node. It is empty if that has no usage.
type track struct {
	rows []row
	// calibration has a tally for each horizon and each of the CalibrationRisks.
	calibration [][len(CalibrationRisks)]tally
}

// A row is one hour of a track. Amounts are in steps.
type row struct {
	bounds Bounds
	// bound is Headroom's, exactly. It is unknown before the node's first sample.
	bound units.Amount
	// lends says that a server would have lent on this bound.
	lends bool
	// reporting says that the node was reporting, and scored that the window's peak is known too.
	reporting, scored bool
	peak              float64
	// heldPeak is that of the time for which the bound decides what is lent, and jobPeak that of a job's length. Each is a gap without samples.
	heldPeak, jobPeak units.Steps
}

// Run makes a forecast at each whole UTC hour after the warm-up, and advises requests once a day, from the samples before then.
func Run(ctx context.Context, history History, opts Options) (*Replay, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.Zone = cmp.Or(opts.Zone, time.UTC)
	r := &Replay{opts: opts, horizons: []time.Duration{opts.Horizon}}
	r.start, r.end = history.Span()
	if r.end.IsZero() {
		return nil, errors.New("there is no history to replay")
	}
	r.from, r.to = series.BucketOf(r.start), series.BucketOf(r.end)+1
	for at := r.start.Add(opts.WarmUp + time.Hour - 1).Truncate(time.Hour); !at.After(r.end); at = at.Add(time.Hour) {
		r.hours = append(r.hours, at.UTC())
	}
	if len(r.hours) == 0 || !r.holds(r.hours[0], opts.Horizon) {
		return nil, fmt.Errorf("the history covers %.1f hours, and a backtest needs more than the warm-up and the horizon, %.1f hours; give it more, or a shorter --warm-up",
			r.end.Sub(r.start).Hours(), (opts.WarmUp + opts.Horizon).Hours())
	}
	for _, horizon := range calibrationHorizons {
		if opts.Calibrate && horizon != opts.Horizon {
			r.horizons = append(r.horizons, horizon)
		}
	}
	workloads, err := r.surveyNodes(ctx, history)
	if err != nil {
		return nil, err
	}
	if err := r.scoreRequests(ctx, history, workloads); err != nil {
		return nil, err
	}
	workloads.stays = nil
	return r, r.forecastNodes(ctx, history, workloads)
}

// holds reports whether a window ends within the history.
func (r *Replay) holds(at time.Time, length time.Duration) bool {
	return series.BucketFrom(at.Add(length)) <= r.to
}
