package scale

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/synthetic"
)

// BenchmarkScrape reads /metrics of the largest cluster until it has the totals and the advice, and then measures a scrape.
func BenchmarkScrape(b *testing.B) {
	cluster := synthetic.Cluster{Nodes: largest, Life: podLife}
	server := startWithHistory(b, cluster)
	var page string
	scrape := func() (cpuSeconds, seconds float64) {
		before, began := server.Usage(b).CPUSeconds, time.Now()
		_, page = server.Get(b, "/metrics")
		return server.Usage(b).CPUSeconds - before, time.Since(began).Seconds()
	}
	var slowest float64
	for range 10 {
		_, seconds := scrape()
		slowest = max(slowest, seconds)
		time.Sleep(5 * time.Second)
	}
	// The cheapest of a few had no refresh beside it.
	cheapest, _ := scrape()
	for range 4 {
		cpuSeconds, _ := scrape()
		cheapest = min(cheapest, cpuSeconds)
	}
	totals, advice := strings.Count(page, "\nheadroom_workload_total_bound{"), strings.Count(page, "\nheadroom_container_")
	if totals == 0 || advice == 0 {
		b.Fatalf("there are %d totals, and %d series of advice", totals, advice)
	}
	b.ReportMetric(float64(len(cluster.Workloads())), "workloads")
	b.ReportMetric(float64(totals), "total-series")
	b.ReportMetric(float64(advice), "advice-series")
	b.ReportMetric(float64(strings.Count(page, "\nheadroom_")), "all-series")
	b.ReportMetric(float64(len(page))/(1<<20), "page-MiB")
	b.ReportMetric(cheapest, "scrape-cpu-s")
	b.ReportMetric(slowest, "slowest-scrape-s")
	for _, name := range []string{"totals", "advice"} {
		b.ReportMetric(renewalSeconds(b, page, name), name+"-s")
	}
	b.ReportMetric(0, "ns/op")
}

func renewalSeconds(b *testing.B, page, name string) float64 {
	_, rest, _ := strings.Cut(page, `headroom_metrics_renewal_seconds{of="`+name+`"} `)
	value, _, _ := strings.Cut(rest, "\n")
	seconds, err := strconv.ParseFloat(value, 64)
	check(b, err)
	return seconds
}
