package scale

import (
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/bench/internal/synthetic"
	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/internal/process"
	"headroom.dev/headroom/server"
)

// A shiftedClock runs in real time, but shows another, so that a run can cross a midnight whenever it is made.
type shiftedClock time.Duration

func clockAt(t time.Time) shiftedClock { return shiftedClock(time.Until(t)) }

func (c shiftedClock) now() time.Time { return time.Now().Add(time.Duration(c)).Round(0) }

// TestMain makes this binary a server too, since "headroom serve" has no flag for its clock.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	opts := server.DefaultOptions()
	var shift time.Duration
	serve := &cobra.Command{Use: "serve", RunE: func(cmd *cobra.Command, _ []string) error {
		go gctune.CollectEarly(cmd.Context())
		opts.Clock = shiftedClock(shift).now
		opts.Logger = process.NewLogger(slog.LevelInfo)
		s, err := server.New(opts)
		if err != nil {
			return err
		}
		return s.Run(cmd.Context())
	}}
	f := serve.Flags()
	f.StringVar(&opts.DataDir, "data", "", "")
	f.StringVar(&opts.GRPCListen, "grpc-listen", "", "")
	f.StringVar(&opts.HTTPListen, "http-listen", "", "")
	f.DurationVar(&opts.RollupRetention, "rollup-retention", 0, "")
	f.DurationVar(&shift, "shift", 0, "")
	serve.SetArgs(os.Args[2:])
	process.Run(serve)
}

// startShifted starts a server that keeps 14 days, and goes by a clock.
func startShifted(b *testing.B, dir string, clock shiftedClock) *testbed.Server {
	self, err := os.Executable()
	check(b, err)
	return testbed.StartServerFrom(b, self, "--data", dir, "--rollup-retention", (14 * day).String(), fmt.Sprint("--shift=", time.Duration(clock)))
}

// startWithHistory starts a server that has a cluster's rollups of the last 14 days. Its nodes need not report for an hour.
func startWithHistory(b *testing.B, cluster synthetic.Cluster) *testbed.Server {
	dir := b.TempDir()
	now := time.Now().Truncate(5 * time.Minute)
	check(b, cluster.Store(dir, now.Add(-14*day), now))
	return testbed.StartServer(b, "--data", dir, "--stale-after", "1h")
}
