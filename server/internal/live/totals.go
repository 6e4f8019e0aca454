package live

import (
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/total"
	"headroom.dev/headroom/predictor/units"
)

// Scales reports whether the workload has a total forecast, given enough history.
func (w *Workload) Scales() bool { return !w.Newest.Batch && total.Scales(w.Workload) }

// Total forecasts the CPU of all of a workload's replicas together.
func (s *Snapshot) Total(w *Workload, lead time.Duration, risk float64) total.Forecast {
	subject := total.Workload{Workload: w.Workload, Usage: s.usage.corrected[w.Workload][units.CPU].Slice(series.Earliest, series.Latest)}
	w.eachStay(func(one *stay, h *host, _ *advice.Node) {
		subject.Stays = append(subject.Stays, total.NewStay(one.outline(), h.heard))
	})
	return total.For(subject, total.Options{Options: s.ForecastOptions(), Lead: lead, Risk: risk})
}
