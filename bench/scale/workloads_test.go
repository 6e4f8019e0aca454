package scale

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func sampleOf(node int, at time.Time) *headroomv1.Sample {
	return &headroomv1.Sample{
		Time: timestamppb.New(at), Node: fmt.Sprint("node-", node), Usage: &headroomv1.Resources{CpuCores: new(0.1), MemoryBytes: new(1e8)},
	}
}

func podSampleOf(node int, at time.Time, pod, workload string) *headroomv1.Sample {
	s := sampleOf(node, at)
	s.Namespace = "shop"
	s.Pod = pod
	s.Container = "app"
	s.Workload = workload
	s.Requests = &headroomv1.Resources{CpuCores: new(0.5), MemoryBytes: new(1e9)}
	return s
}

// roundLength is that of a large server's visits to all nodes.
const roundLength = 50 * time.Second

// backgroundCores is what a server takes without any calls. Some of that work comes once in 5 minutes, and is left in.
func backgroundCores(b *testing.B, server *testbed.Process) float64 {
	least := math.Inf(1)
	whenIdle(b, server.PID())
	for range 2 {
		before := server.Usage(b).CPUSeconds
		time.Sleep(roundLength)
		least = min(least, (server.Usage(b).CPUSeconds-before)/roundLength.Seconds())
	}
	return least
}

// BenchmarkLists counts the CPU that the server and the command take to list every workload. Each has one pod, and three hours of samples.
func BenchmarkLists(b *testing.B) {
	for _, workloads := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("workloads=", workloads), func(b *testing.B) {
			server := testbed.StartServer(b)
			now := time.Now()
			for ago := 3 * time.Hour; ago >= 0; ago -= 5 * time.Minute {
				samples := make([]*headroomv1.Sample, workloads)
				for i := range samples {
					samples[i] = podSampleOf(i/100, now.Add(-ago), fmt.Sprint("web-", i, "-x"), fmt.Sprint("deployment/web-", i))
				}
				server.Write(b, samples)
			}
			server.Run(b, "nodes")
			background := backgroundCores(b, server.Process)
			b.ReportMetric(background, "background-cores")
			for _, command := range []string{"workloads", "recommend"} {
				// Both sizes list as many in all, or the shorter list could fall between two collections and two refreshes.
				lists := 300_000 / workloads
				before := server.Usage(b).CPUSeconds
				began := time.Now()
				var ofCommand time.Duration
				for range lists {
					cmd := server.Command(b, command, "--output", "json")
					out, err := cmd.Output()
					check(b, err)
					if listed := strings.Count(string(out), "deployment/web-"); listed < workloads {
						b.Fatalf("%s lists %d", command, listed)
					}
					ofCommand += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				}
				ofServer := server.Usage(b).CPUSeconds - before - background*time.Since(began).Seconds()
				b.ReportMetric(ofServer/float64(lists), command+"-server-s")
				b.ReportMetric(ofCommand.Seconds()/float64(lists), command+"-command-s")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
