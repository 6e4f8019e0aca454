package scale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/synthetic"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// BenchmarkNewNode counts a server's CPU from one report until a call that waits for it is answered.
// It compares a new node's first report with one of a known node, and both with the first start, which reads every workload's history.
func BenchmarkNewNode(b *testing.B) {
	for _, nodes := range []int{largest / 10, largest} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			cluster := synthetic.Cluster{Nodes: nodes, Life: podLife}
			server := startWithHistory(b, cluster)
			client := connect(b, server)
			awaitNode := func(name string) (cpuSeconds float64) {
				_, err := client.GetNode(b.Context(), &headroomv1.GetNodeRequest{Name: name})
				check(b, err)
				return server.Usage(b).CPUSeconds
			}
			report := func(samples []*headroomv1.Sample) (cpuSeconds float64) {
				before := server.Usage(b).CPUSeconds
				server.Write(b, samples)
				return awaitNode(samples[0].GetNode()) - before
			}
			b.ReportMetric(awaitNode(synthetic.NodeName(0)), "first-start-cpu-s")
			whenIdle(b, server.PID())
			var ofKnown, ofNew []float64
			for slot := range 15 {
				ofKnown = append(ofKnown, report(cluster.Samples(slot, time.Now())))
				ofNew = append(ofNew, report(onNewNode(cluster.Samples(slot, time.Now()))))
			}
			b.ReportMetric(median(ofKnown), "known-node-cpu-s")
			b.ReportMetric(median(ofNew), "new-node-cpu-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// onNewNode turns a node's samples into those of a new node, with new pods of the same workloads.
func onNewNode(samples []*headroomv1.Sample) []*headroomv1.Sample {
	for _, s := range samples {
		s.Node += "-new"
		if s.GetPod() != "" {
			s.Pod += "-new"
		}
	}
	return samples
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
