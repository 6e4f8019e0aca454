// Package speed holds the benchmarks of speed targets.
package speed

import (
	"io"
	"os/exec"
	"path/filepath"
	"testing"

	"headroom.dev/headroom/bench/internal/testbed"
)

// BenchmarkBacktest runs the command, which also scores the peers' rules, on the largest trace.
func BenchmarkBacktest(b *testing.B) {
	dir := filepath.Join(testbed.Traces(b), "bitbrains-rnd")
	for b.Loop() {
		cmd := exec.CommandContext(b.Context(), testbed.Path(b, "bin", "headroom"), "backtest", dir, "--risk", "0.01")
		cmd.Stdout = io.Discard
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
	}
}
