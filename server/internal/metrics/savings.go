package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/server/internal/savings"
)

var (
	offeredDesc = prometheus.NewDesc("headroom_offered_hours", "What agents have published, over time.", []string{"resource", "unit"}, nil)
	usedDesc    = prometheus.NewDesc("headroom_batch_used_hours", "What batch has used, over time.", []string{"resource", "unit"}, nil)
)

// Savings collects the totals of all days. They are gauges, since a late decision can lower one.
func Savings(ledger *savings.Ledger) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		offered, used := ledger.Totals()
		for r, labels := range [][]string{{"cpu", "core"}, {"memory", "gibibyte"}} {
			out <- prometheus.MustNewConstMetric(offeredDesc, prometheus.GaugeValue, offered[r], labels...)
			out <- prometheus.MustNewConstMetric(usedDesc, prometheus.GaugeValue, used[r], labels...)
		}
	})
}
