package assess

import (
	"context"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/price"
)

// replay runs the backtest. Its bounds also say what the nodes that stay could lend.
func (a *assessment) replay(ctx context.Context, recording *backtest.Recording, after *outcome, progress func(float64)) error {
	opts := backtest.DefaultOptions()
	opts.Zone = a.opts.Zone
	opts.Progress = progress
	// The first forecast is at a whole hour, and its window must end within the history.
	if a.history.end.Sub(a.history.start) < opts.WarmUp+opts.Horizon+time.Hour {
		return nil
	}
	replay, err := backtest.Run(ctx, recording, opts)
	if err != nil {
		return err
	}
	summary := replay.Summary()
	if len(summary.Resources) == 0 {
		return nil
	}
	a.result.Backtest = &summary

	size := sizeOf(after.staying)
	var lent [2]float64
	for _, r := range fit.Resources() {
		course := replay.Total(r)
		capacity := [...]float64{size.Cores, size.GiB}[r]
		for i := range course.Points {
			p := &course.Points[i]
			p.Capacity = capacity
			// The bounds are those of the nodes as they were. Fewer and fuller nodes have a lower sum, so this errs low.
			p.Lent = max(idle.DefaultTarget(r)*capacity-p.Bound, 0)
			lent[r] += p.Lent / float64(len(course.Points))
		}
		a.result.Courses[r] = course
	}
	mean := price.Size{Cores: lent[0], GiB: lent[1]}
	a.result.Lend.Idle = new(amountsOf(mean))
	a.result.Lend.Worth = a.monthly(a.meanRates(after.staying).Of(mean))
	return nil
}

// meanRates are the hourly prices of the nodes' cores, GiB and GPUs.
func (a *assessment) meanRates(machines []*machine) price.Rates {
	return a.prices.Split(hourlyCost(machines), sizeOf(machines))
}
