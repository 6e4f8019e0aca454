package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/savings"
)

var (
	offeredDesc   = prometheus.NewDesc("headroom_offered_hours", "What agents have published, over time.", []string{"resource", "unit"}, nil)
	usedDesc      = prometheus.NewDesc("headroom_batch_used_hours", "What batch has used, over time.", []string{"resource", "unit"}, nil)
	earnedDesc    = prometheus.NewDesc("headroom_batch_earned", "What batch has used, at its nodes' prices.", []string{"currency"}, nil)
	costDesc      = prometheus.NewDesc("headroom_savings_cost", "The terms of the savings, in money.", []string{"term", "currency"}, nil)
	nodeHoursDesc = prometheus.NewDesc("headroom_savings_node_hours", "The terms of the savings, in node-hours.", []string{"term"}, nil)
)

// Savings collects the totals of all days. They are gauges, since a late decision or another baseline can lower one.
func Savings(ledger *savings.Ledger) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		}
		total := ledger.Total()
		gauge(offeredDesc, total.GetOfferedCoreHours(), "cpu", "core")
		gauge(offeredDesc, total.GetOfferedGibHours(), "memory", "gibibyte")
		gauge(usedDesc, total.GetUsedCoreHours(), "cpu", "core")
		gauge(usedDesc, total.GetUsedGibHours(), "memory", "gibibyte")
		if total.Earned != nil {
			gauge(earnedDesc, total.GetEarned(), ledger.Currency())
		}
		for term, value := range termsOf(total.GetMoney()) {
			gauge(costDesc, value, term, ledger.Currency())
		}
		for term, value := range termsOf(total.GetNodeHours()) {
			gauge(nodeHoursDesc, value, term)
		}
	})
}

// termsOf leaves out those that are sums of others.
func termsOf(c *headroomv1.Costs) map[string]float64 {
	if c == nil {
		return nil
	}
	return map[string]float64{"baseline": c.GetBaseline(), "growth": c.GetGrowth(), "fit": c.GetFit(), "repack": c.GetRepack(), "actual": c.GetActual()}
}
