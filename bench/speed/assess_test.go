package speed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// BenchmarkAssess times the whole command on a real Prometheus, with 30 pods on each node. The last two cases show how the cost grows.
func BenchmarkAssess(b *testing.B) {
	for _, c := range []struct{ nodes, days, scrape string }{{"100", "14", "30s"}, {"100", "4", "1m"}, {"1000", "4", "1m"}} {
		b.Run(fmt.Sprintf("%s-nodes-%s-days", c.nodes, c.days), func(b *testing.B) {
			end := time.Now()
			prometheus := testbed.StartPrometheus(b, testbed.PrometheusOptions{
				WriteBlocks: func(dir string) {
					testbed.Run(b, "go", "run", "-C", testbed.Path(b, "bench", "encoders"), "./pastblocks", "-nodes", c.nodes, "-days", c.days, "-scrape", c.scrape, dir)
				},
				// Prometheus would otherwise merge the blocks while it is measured.
				Flags: []string{"--storage.tsdb.max-block-duration=2h"},
			})
			cmd := exec.CommandContext(b.Context(), testbed.Headroom(b), "assess", "--prometheus", prometheus.String(), "--until", end.Format(time.RFC3339))
			cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
			b.ResetTimer()
			out := must(cmd.Output())(b)
			b.StopTimer()
			b.Log(strings.SplitN(string(out), "\n\n", 2)[0])
			reportCost(b, cmd)
		})
	}
}
