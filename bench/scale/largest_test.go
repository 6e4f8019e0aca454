// Package scale holds the benchmarks of the server's size and speed.
package scale

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"path"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/synthetic"
	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	day      = 24 * time.Hour
	interval = 15 * time.Second
	// largest is the most nodes that Kubernetes supports.
	largest = 5000
	// podLife replaces a tenth of the pods each day.
	podLife = 10 * day
	// warmUp is how long the load runs before its calls and CPU are measured.
	warmUp = time.Minute
	// briefly is how long the smaller clusters are measured at most. It covers the midnight and the expiry.
	briefly = 8 * time.Minute
	// wholeRun goes on until the day before the midnight is packed. That starts at 00:17.
	wholeRun = 27 * time.Minute
)

// The store ends just before a midnight. The run from there has an expiry, the end of an hour's pooling, and the packing of the whole day.
var (
	storeEnd = time.Date(2026, 3, 11, 23, 55, 0, 0, time.UTC)
	measured = flag.Duration("measured", wholeRun, "how long BenchmarkLargest measures the largest cluster")
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkLargest runs a server in real time, with two weeks of history, three days of samples, and nodes and pods that come and go.
func BenchmarkLargest(b *testing.B) {
	for _, size := range []struct {
		nodes  int
		length time.Duration
	}{{200, min(briefly, *measured)}, {500, min(briefly, *measured)}, {largest, *measured}} {
		b.Run(fmt.Sprint("nodes=", size.nodes), func(b *testing.B) {
			cluster := synthetic.Cluster{Nodes: size.nodes, Life: podLife, Churn: true}
			dir := b.TempDir()
			check(b, cluster.StoreWithSamples(b.Context(), dir, storeEnd.Truncate(day).Add(-14*day), storeEnd, 2))
			settle(b, dir)
			runCluster(b, cluster, dir, size.length)
		})
	}
}

// settle does the work of a first start, such as adding up two weeks of savings and filling the cache, and adds a plan.
func settle(b *testing.B, dir string) {
	server := startShifted(b, dir, clockAt(storeEnd.Add(-5*time.Minute)))
	_, err := connect(b, server).CreatePlan(b.Context(), &headroomv1.Plan{Name: "always", Spec: &headroomv1.PlanSpec{}})
	check(b, err)
	time.Sleep(warmUp)
	whenIdle(b, server.PID())
	server.Stop(b)
}

func runCluster(b *testing.B, cluster synthetic.Cluster, dir string, length time.Duration) {
	// The chart sets no limit. The largest cluster gets about what the server sets for itself in a container with a limit of 1140Mi.
	if cluster.Nodes == largest {
		b.Setenv("GOMEMLIMIT", "1GiB")
	}
	clock := clockAt(storeEnd)
	server := startShifted(b, dir, clock)
	l := &load{address: server.GRPC, cluster: cluster, clock: clock, control: connect(b, startShifted(b, b.TempDir(), clock))}
	awaitQuota(b, server, l)
	// The agents share one heap here, and a collection of that would pass for the server's delay.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- l.run(ctx) }()

	peak := peakUsage(b, server, ended, warmUp, testbed.Usage{})
	l.quotas.take()
	l.idles.take()
	l.controls.take()
	before := peak.CPUSeconds
	peak = peakUsage(b, server, ended, length, peak)
	b.ReportMetric((peak.CPUSeconds-before)/length.Seconds(), "cores")
	b.ReportMetric(peak.MiB, "MiB")
	b.ReportMetric(peak.MappedMiB, "mapped-MiB")
	stop()
	check(b, <-ended)
	l.quotas.report(b, "quota")
	l.idles.report(b, "idle")
	l.controls.report(b, "control")
	waits := l.waits.take()
	b.ReportMetric(waits[len(waits)/2].Seconds(), "forecast-p50-s")
	b.ReportMetric(waits[len(waits)-1].Seconds(), "forecast-max-s")
	checkLog(b, server.Log(), length)
	b.ReportMetric(diskOf(b, server.HTTP), "disk-MiB")
	timeRestart(b, server, l)
	b.ReportMetric(0, "ns/op")
}

// checkLog makes sure that a run has had the work that its length is meant to cover.
func checkLog(b *testing.B, log string, length time.Duration) {
	switch {
	case strings.Contains(log, "level=ERROR"):
		b.Errorf("the server has logged an error:\n%s", log)
	case length >= briefly && strings.Count(log, " expired") != 2:
		b.Errorf("a day's samples and a day's history should have expired:\n%s", log)
	case length >= wholeRun && !strings.Contains(log, " packed"):
		b.Errorf("a day's samples should have been packed:\n%s", log)
	}
}

// peakUsage watches a server for some time.
func peakUsage(b *testing.B, server *testbed.Server, loadEnded <-chan error, d time.Duration, peak testbed.Usage) testbed.Usage {
	for began := time.Now(); time.Since(began) < d; time.Sleep(250 * time.Millisecond) {
		if len(loadEnded) > 0 {
			b.Fatal(<-loadEnded)
		}
		now := server.Usage(b)
		peak = testbed.Usage{CPUSeconds: now.CPUSeconds, MiB: max(peak.MiB, now.MiB), MappedMiB: max(peak.MappedMiB, now.MappedMiB)}
	}
	return peak
}

// timeRestart makes one call of each kind after another. The overview and /metrics come last, since they need every node's forecast.
func timeRestart(b *testing.B, server *testbed.Server, l *load) {
	node := l.lastingNode(0)
	w := synthetic.WorkloadName(0)
	ofWorkload := "?namespace=" + w.Namespace + "&workload=" + w.Name
	workload := "/v1/namespaces/" + w.Namespace + "/workloads/" + path.Base(w.Name)
	server.Kill()
	began := time.Now()
	server.Restart(b)
	get := func(metric string, paths ...string) {
		for _, page := range paths {
			if code, body := server.Get(b, page); code != http.StatusOK {
				b.Fatalf("%s: %s", page, body)
			}
		}
		b.ReportMetric(time.Since(began).Seconds(), metric)
	}
	awaitQuota(b, server, l)
	get("restart-quota-s")
	get("restart-calls-s", "/v1/nodes/"+node, "/v1/nodes/"+node+"/forecast", "/v1/nodes/"+node+"/history", workload, workload+"/forecast",
		"/v1/nodes?page_size=100", "/v1/workloads?page_size=100", "/v1/recommendations"+ofWorkload, "/v1/totals"+ofWorkload)
	get("restart-all-s", "/v1/savings", "/v1/overview", "/metrics")
	b.ReportMetric(server.Usage(b).MiB, "restart-MiB")
}

func connect(b *testing.B, server *testbed.Server) *sdk.Client {
	client, err := sdk.New(sdk.Options{Servers: []string{server.GRPC}})
	check(b, err)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// awaitQuota waits until the server is ready, and lends by a node's history.
func awaitQuota(b *testing.B, server *testbed.Server, l *load) {
	client := connect(b, server)
	// The first few have had spikes.
	node := l.lastingNode(l.cluster.Nodes - 1)
	server.Await(b, "a quota", func() error {
		if code, body := server.Get(b, "/readyz"); code != http.StatusOK {
			return fmt.Errorf("%s", body)
		}
		resp, err := client.GetQuota(b.Context(), &headroomv1.GetQuotaRequest{Node: node})
		if q := resp.GetQuota(); err == nil && (q.GetAmount().GetMemoryBytes() == 0 || q.GetIdleCapacity().GetEvidence()[0].GetHistory().AsDuration() < 4*time.Hour) {
			b.Fatalf("the quota is %v", q)
		}
		return err
	})
}
