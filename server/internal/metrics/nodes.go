// Package metrics exposes the live state and the server's calls to Prometheus.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
)

var (
	nodesDesc     = prometheus.NewDesc("headroom_nodes", "Nodes with history, apart from those that were deleted from Kubernetes.", nil, nil)
	workloadsDesc = prometheus.NewDesc("headroom_workloads", "Workloads with history, apart from one-offs that are over.", nil, nil)
	refreshDesc   = prometheus.NewDesc("headroom_forecast_timestamp_seconds", "The time that the forecasts are as of.", nil, nil)
	staleDesc     = prometheus.NewDesc("headroom_node_stale", "1 if the node's last sample is too old to trust.", []string{"node"}, nil)

	byResource       = []string{"resource"}
	riskDesc         = prometheus.NewDesc("headroom_risk_ratio", "The probability with which a peak may exceed its bound.", byResource, nil)
	windowsDesc      = prometheus.NewDesc("headroom_scored_windows", "Hourly bounds of the last 28 days that have been scored.", byResource, nil)
	missesDesc       = prometheus.NewDesc("headroom_missed_windows", "Scored bounds that the real peak exceeded.", byResource, nil)
	missRateDesc     = prometheus.NewDesc("headroom_miss_ratio", "Missed windows as a share of scored ones. Absent without any.", byResource, nil)
	nodeMissRateDesc = prometheus.NewDesc("headroom_node_miss_ratio", "The share of the node's scored bounds that the real peak exceeded.", []string{"node", "resource"}, nil)
)

// Each amount has a series per node and resource, labelled with its unit as kube-state-metrics does.
var amounts = []struct {
	desc *prometheus.Desc
	get  func(*live.Summary) units.Amounts
}{
	{amountDesc("capacity", "The node's capacity."), func(s *live.Summary) units.Amounts { return s.NextHour.Capacity }},
	{amountDesc("requests", "The sum of the protected pods' requests."), func(s *live.Summary) units.Amounts { return s.Requests }},
	{amountDesc("usage", "Mean protected usage in the latest 5 minutes with samples."), func(s *live.Summary) units.Amounts { return s.Usage }},
	{amountDesc("bound", "The bound on protected usage in the next hour."), func(s *live.Summary) units.Amounts { return s.NextHour.Bound }},
	{amountDesc("idle_capacity", "What is safe to lend in the next hour."), func(s *live.Summary) units.Amounts { return s.NextHour.Idle }},
}

var unitNames = [...]string{"core", "byte", "byte"}

func amountDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_node_"+name, help+" Absent if unknown.", []string{"node", "resource", "unit"}, nil)
}

// Nodes collects the latest snapshot at each scrape.
func Nodes(state *live.State) prometheus.Collector { return nodeCollector{state} }

type nodeCollector struct{ state *live.State }

func (nodeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{nodesDesc, workloadsDesc, refreshDesc, staleDesc, riskDesc, windowsDesc, missesDesc, missRateDesc, nodeMissRateDesc} {
		out <- desc
	}
	for _, a := range amounts {
		out <- a.desc
	}
}

func (c nodeCollector) Collect(out chan<- prometheus.Metric) {
	snapshot := c.state.Latest()
	if snapshot == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, v float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, v, labels...)
	}
	gauge(nodesDesc, float64(len(snapshot.Nodes)))
	gauge(workloadsDesc, float64(len(snapshot.Workloads)))
	gauge(refreshDesc, float64(snapshot.Now.Unix()))
	for r, score := range snapshot.Scores() {
		name := units.Resource(r).String()
		gauge(riskDesc, score.Risk, name)
		gauge(windowsDesc, float64(score.Windows), name)
		gauge(missesDesc, float64(score.Misses), name)
		if score.Windows > 0 {
			gauge(missRateDesc, score.MissRate(), name)
		}
	}
	for _, n := range snapshot.Nodes {
		stale := 0.0
		if n.Stale {
			stale = 1
		}
		gauge(staleDesc, stale, n.Name)
		// Its last figures would count in every sum for weeks.
		if n.Gone {
			continue
		}
		for r, score := range n.Summary().Scores {
			if score.Windows > 0 {
				gauge(nodeMissRateDesc, score.MissRate(), n.Name, units.Resource(r).String())
			}
		}
		for _, a := range amounts {
			collectAmounts(out, a.desc, a.get(n.Summary()), n.Name)
		}
	}
}

func collectAmounts(out chan<- prometheus.Metric, desc *prometheus.Desc, amounts units.Amounts, labels ...string) {
	for _, r := range units.Resources() {
		if v := amounts.Get(r); v.Known() {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, r.ToBase(v), slices.Concat(labels, []string{r.String(), unitNames[r]})...)
		}
	}
}
