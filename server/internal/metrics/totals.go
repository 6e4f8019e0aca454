package metrics

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/total"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
)

var totalDesc = prometheus.NewDesc("headroom_workload_total_bound",
	"The bound on the CPU of all replicas together, until new pods can be ready. Absent without a forecast.",
	[]string{"namespace", "workload_type", "workload", "resource", "unit"}, nil)

// workloadLabels keeps the kind apart from the name, since the selector of an HPA's metric cannot hold a slash.
func workloadLabels(w series.Workload) []string {
	kind, name, hasKind := strings.Cut(w.Name, "/")
	if !hasKind || kind == "" {
		kind, name = "", w.Name
	}
	return []string{w.Namespace, kind, name}
}

// Totals collects one series for each workload that has a total forecast. It leaves none out, since autoscalers depend on them.
func Totals(opts CacheOptions, lead time.Duration) *Cached {
	return newCached(opts, source{
		name:  "totals",
		descs: []*prometheus.Desc{totalDesc},
		compute: func(ctx context.Context, s *live.Snapshot) (prometheus.CollectorFunc, error) {
			return totalsOf(ctx, s, lead)
		},
		period: func(t time.Time) int64 { return int64(total.End(t)) },
		// A forecast is due every 5 minutes, so this allows for two that fail.
		maxAge: 15 * time.Minute,
	})
}

func totalsOf(ctx context.Context, s *live.Snapshot, lead time.Duration) (prometheus.CollectorFunc, error) {
	var workloads []series.Workload
	var bounds []units.Amounts
	for _, w := range s.Workloads {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if w.Scales() {
			workloads = append(workloads, w.Workload)
			bounds = append(bounds, units.Amounts{}.With(units.CPU, s.Total(w, lead, s.Risk[units.CPU]).Bound))
		}
	}
	return func(out chan<- prometheus.Metric) {
		for i, w := range workloads {
			collectAmounts(out, totalDesc, bounds[i], workloadLabels(w)...)
		}
	}, nil
}
