// Package freeing lets Headroom, the descheduler and Karpenter free the nodes of the same cluster, on a real control plane.
package freeing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// A tool frees nodes until it has settled or the context ends.
type tool struct {
	name string
	// packs says that the scheduler prefers full nodes. Otherwise it has its default profile.
	packs bool
	run   func(context.Context, *bed)
}

func tools() []tool {
	all := []tool{{"headroom", false, runHeadroom}, {"karpenter", true, runKarpenter}}
	for _, threshold := range []int{30, 50, 70, 90} {
		all = append(all, tool{fmt.Sprint("descheduler-", threshold), true, func(ctx context.Context, b *bed) { runDescheduler(ctx, b, threshold) }})
	}
	return all
}

// BenchmarkFreeNodes has a run for each cluster and tool, such as RUN=FreeNodes/generated/karpenter. Each has a sandbox of its own,
// so several commands may run side by side. $HEADROOM_TIME_LIMIT is how long a tool may work.
func BenchmarkFreeNodes(b *testing.B) {
	limit, err := time.ParseDuration(cmp.Or(os.Getenv("HEADROOM_TIME_LIMIT"), "45m"))
	check(b, err)
	for _, name := range []string{"generated", "tianchi-blue-50", "tianchi-own-200", "roadef-b09-200"} {
		b.Run(name, func(b *testing.B) {
			start := generate(1)
			if name != "generated" {
				start = readSnapshot(b, filepath.Join(testbed.Traces(b), "..", "clusters", name+".json.gz"))
			}
			for _, tool := range tools() {
				b.Run(tool.name, func(b *testing.B) {
					testbed.WithCluster(b, testbed.ClusterOptions{FakeNodes: true}, func(c *testbed.Cluster) {
						measure(newBed(b, c, start, tool.packs), tool, limit)
					})
				})
			}
		})
	}
}

func measure(b *bed, tool tool, limit time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), limit)
	defer cancel()
	first := b.meter.begin()
	tool.run(ctx, b)
	best, last := b.meter.results()
	if ctx.Err() != nil {
		b.Logf("the limit of %s cut it short", limit)
	}
	b.Logf("it began with %d nodes in use; it ended after %.0f s and %d evictions, with %d replicas missing",
		len(first.nodes), last.elapsed.Seconds(), last.evictions, last.missing)
	b.ReportMetric(float64(len(first.nodes)-len(best.nodes)), "freed-nodes")
	b.ReportMetric(b.coresOf(first.nodes)-b.coresOf(best.nodes), "freed-cores")
	b.ReportMetric(float64(best.evictions), "evictions")
	b.ReportMetric(best.lost.Seconds(), "lost-replica-s")
	b.ReportMetric(best.elapsed.Seconds(), "elapsed-s")
	b.ReportMetric(float64(last.breaches), "budget-breaches")
	if last.breaches > 0 && tool.name == "headroom" {
		b.Errorf("a workload went below its budget %d times", last.breaches)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
