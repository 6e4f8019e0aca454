package scale

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/synthetic"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/servertest"
)

var storageBytes = regexp.MustCompile(`(?m)^headroom_storage_bytes (\S+)`)

// BenchmarkChurn runs one server through twelve weeks by its own clock. Every pod is replaced each day, and each node runs 24 Jobs a day that never come back.
func BenchmarkChurn(b *testing.B) {
	const weeks = 12
	cluster, start := synthetic.Cluster{Nodes: 10, Life: day}, time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	var days atomic.Int64
	opts := servertest.Options(b)
	servertest.SetClock(&opts, func() time.Time { return start.Add(time.Duration(days.Load()) * day) })
	server := servertest.Start(b, opts)
	client, err := sdk.New(sdk.Options{Servers: []string{server.Options.GRPCListen}})
	check(b, err)
	defer client.Close()
	for days.Load() < 7*weeks {
		from := opts.Clock()
		days.Add(1)
		w, err := client.NewWriter(b.Context(), nil)
		check(b, err)
		for at := from; at.Before(from.Add(day)); at = at.Add(5 * time.Minute) {
			for batch := range batches(cluster, at) {
				check(b, w.Send(withJobs(batch)))
			}
		}
		check(b, w.Close())
		_, err = client.GetNode(b.Context(), &headroomv1.GetNodeRequest{Name: synthetic.NodeName(0)})
		check(b, err)
		// Retention follows the clock within half a second.
		time.Sleep(600 * time.Millisecond)
		if days.Load()%21 == 0 {
			time.Sleep(3 * time.Second)
			week := fmt.Sprintf("week-%02d", days.Load()/7)
			b.ReportMetric(liveHeap(), week+"-heap-MiB")
			b.ReportMetric(diskOf(b, server.Options.HTTPListen), week+"-disk-MiB")
		}
	}
	b.ReportMetric(0, "ns/op")
}

func withJobs(batch []*headroomv1.Sample) []*headroomv1.Sample {
	for _, s := range batch {
		if name := fmt.Sprint(s.GetNode(), "-", s.GetTime().GetSeconds()/3600); s.GetPod() == "" {
			batch = append(batch, &headroomv1.Sample{Time: s.Time, Node: s.Node, Pod: name, Workload: "job/" + name, Usage: &headroomv1.Resources{CpuCores: new(0.1)}})
		}
	}
	return batch
}

// liveHeap collects twice, which also empties the pools.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func metricsOf(b *testing.B, address string) string {
	resp, err := http.Get("http://" + address + "/metrics")
	check(b, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	check(b, err)
	return string(page)
}

func diskOf(b *testing.B, address string) float64 {
	bytes, err := strconv.ParseFloat(storageBytes.FindStringSubmatch(metricsOf(b, address))[1], 64)
	check(b, err)
	return bytes / (1 << 20)
}
