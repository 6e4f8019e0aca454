package scale

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
	"headroom.dev/headroom/server/servertest"
)

// BenchmarkEnded gives what a server keeps for each ownerless pod that has finished, and for each node of 30 pods that is silent or deleted.
func BenchmarkEnded(b *testing.B) {
	for _, count := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("pods=", count), func(b *testing.B) {
			opts := servertest.Options(b)
			now := time.Now()
			fill(b, opts, count, func(i int) []*headroomv1.Sample {
				at := now.Add(-day - time.Duration(i/100)*time.Minute)
				return []*headroomv1.Sample{podSampleOf(i%100, at, fmt.Sprint("task-", i), fmt.Sprint("pod/task-", i)), sampleOf(i%100, now)}
			})
			measureHeap(b, opts, count)
		})
	}
	for _, count := range []int{1750, 17_500} {
		b.Run(fmt.Sprint("silent-nodes=", count), func(b *testing.B) { measureEndedNodes(b, servertest.Options(b), count, count) })
		b.Run(fmt.Sprint("deleted-nodes=", count), func(b *testing.B) {
			testbed.WithCluster(b, testbed.ClusterOptions{NoNode: true}, func(c *testbed.Cluster) {
				c.Install(b, testbed.Everything, "crds/*")
				c.Await(b, "get", "shareplans")
				opts := servertest.Options(b)
				opts.Kubeconfig = c.AdminKubeconfig
				opts.Plans = server.PlansKubernetes
				opts.PollInterval = 0
				measureEndedNodes(b, opts, count, 0)
			})
		})
	}
}

// measureEndedNodes gives a server nodes that have stopped reporting at 550 a day, and one that goes on.
func measureEndedNodes(b *testing.B, opts server.Options, count, wantListed int) {
	now := time.Now()
	fill(b, opts, count, func(i int) []*headroomv1.Sample {
		at := now.Add(-time.Duration(1+i/550) * day)
		samples := []*headroomv1.Sample{sampleOf(i, at)}
		for pod := range 30 {
			samples = append(samples, podSampleOf(i, at, fmt.Sprintf("web-%d-7d4b9c6f58-%05x", pod, i), fmt.Sprint("deployment/web-", pod)))
		}
		return samples
	})
	withServer(b, opts, func(s *servertest.Server, client *sdk.Client) {
		listEnded := func() int {
			report := &headroomv1.WriteSamplesRequest{Samples: []*headroomv1.Sample{sampleOf(count, time.Now())}}
			_, err := headroomv1.NewIngestServiceClient(s.Conn).WriteSamples(b.Context(), report)
			check(b, err)
			list, err := client.ListNodes(b.Context(), &headroomv1.ListNodesRequest{PageSize: 1})
			check(b, err)
			return int(list.GetTotalSize()) - 1
		}
		servertest.Eventually(b, fmt.Sprint(wantListed, " of them to be listed"), func() bool { return listEnded() == wantListed })
		// The server runs in this process. After an import, it first counts the savings of every day.
		whenIdle(b, os.Getpid())
		// A list after a write waits for a refresh.
		var refreshes latencies
		for range 11 {
			check(b, refreshes.time(func() error {
				listEnded()
				return nil
			}))
		}
		refreshes.report(b, "refresh")
		page := metricsOf(b, s.Options.HTTPListen)
		ofEnded := strings.Count(page, `node="node-`) - strings.Count(page, fmt.Sprintf(`node="node-%d"`, count))
		b.ReportMetric(float64(ofEnded)/float64(count), "series-each")
	})
	measureHeap(b, opts, count)
}

func withServer(b *testing.B, opts server.Options, use func(*servertest.Server, *sdk.Client)) {
	s := servertest.Start(b, opts)
	defer s.Stop()
	client, err := sdk.New(sdk.Options{Servers: []string{s.Options.GRPCListen}})
	check(b, err)
	defer client.Close()
	use(s, client)
}

// fill stores the samples of some pods or nodes.
func fill(b *testing.B, opts server.Options, count int, samplesOf func(i int) []*headroomv1.Sample) {
	withServer(b, opts, func(_ *servertest.Server, client *sdk.Client) {
		w, err := client.NewWriter(b.Context(), nil)
		check(b, err)
		var batch []*headroomv1.Sample
		for i := range count {
			batch = append(batch, samplesOf(i)...)
			if len(batch) >= 10_000 || i == count-1 {
				check(b, w.Send(batch))
				batch = nil
			}
		}
		check(b, w.Close())
		loadAll(b, client)
	})
}

// loadAll makes the calls that need every node and workload.
func loadAll(b *testing.B, client *sdk.Client) {
	_, err := client.GetOverview(b.Context(), &headroomv1.GetOverviewRequest{})
	check(b, err)
	_, err = client.GetSavings(b.Context(), &headroomv1.GetSavingsRequest{})
	check(b, err)
}

// measureHeap compares the live heap of a restarted server with that of an empty one.
func measureHeap(b *testing.B, opts server.Options, count int) {
	// A server that has stopped is still held by the benchmark's clean-ups, so each is measured against the heap before its start.
	added := func() (heapMiB float64) {
		before := liveHeap()
		withServer(b, opts, func(_ *servertest.Server, client *sdk.Client) {
			loadAll(b, client)
			heapMiB = liveHeap() - before
		})
		return heapMiB
	}
	// What the writing has left takes some collections to go.
	added()
	full := added()
	// Every few starts set off a compaction, whose buffers would count.
	full = min(full, added())
	opts.DataDir = b.TempDir()
	b.ReportMetric((full-added())*(1<<20)/float64(count), "bytes-each")
	b.ReportMetric(0, "ns/op")
}
