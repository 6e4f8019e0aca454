package scale

import (
	"fmt"
	"testing"
	"time"

	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/servertest"
)

// BenchmarkEnded gives the heap that a server keeps for each ownerless pod that has finished, and for each node of 30 pods that is silent.
func BenchmarkEnded(b *testing.B) {
	now := time.Now()
	for _, count := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("pods=", count), func(b *testing.B) {
			measureHeap(b, count, func(i int) []*headroomv1.Sample {
				at := now.Add(-day - time.Duration(i/100)*time.Minute)
				return []*headroomv1.Sample{podSampleOf(i%100, at, fmt.Sprint("task-", i), fmt.Sprint("pod/task-", i)), sampleOf(i%100, now)}
			})
		})
	}
	for _, count := range []int{1750, 17_500} {
		b.Run(fmt.Sprint("nodes=", count), func(b *testing.B) {
			measureHeap(b, count, func(i int) []*headroomv1.Sample {
				at := now.Add(-time.Duration(1+i/550) * day)
				samples := []*headroomv1.Sample{sampleOf(i, at)}
				for pod := range 30 {
					samples = append(samples, podSampleOf(i, at, fmt.Sprintf("web-%d-7d4b9c6f58-%05x", pod, i), fmt.Sprint("deployment/web-", pod)))
				}
				return samples
			})
		})
	}
}

// measureHeap compares the live heap of a restarted server with that of an empty one.
func measureHeap(b *testing.B, count int, samplesOf func(i int) []*headroomv1.Sample) {
	opts := servertest.Options(b)
	withServer := func(f func(*sdk.Client)) (heapMiB float64) {
		server := servertest.Start(b, opts)
		defer server.Stop()
		client, err := sdk.New(sdk.Options{Servers: []string{server.Options.GRPCListen}})
		check(b, err)
		defer client.Close()
		f(client)
		_, err = client.GetOverview(b.Context(), &headroomv1.GetOverviewRequest{})
		check(b, err)
		_, err = client.GetSavings(b.Context(), &headroomv1.GetSavingsRequest{})
		check(b, err)
		return liveHeap()
	}
	withServer(func(client *sdk.Client) {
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
	})
	// A server that has stopped is still held by the benchmark's clean-ups, so each is measured against the heap before its start.
	added := func() float64 {
		before := liveHeap()
		return withServer(func(*sdk.Client) {}) - before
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
