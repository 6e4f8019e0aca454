package testbed

import (
	"testing"

	"github.com/prometheus/procfs"
)

// Usage is what a process has used.
type Usage struct {
	CPUSeconds float64
	// MiB is its own resident memory, and MappedMiB that of files, which the kernel takes back when it needs to.
	MiB, MappedMiB float64
}

// Usage reads the program's.
func (p *Process) Usage(t testing.TB) Usage {
	t.Helper()
	proc, err := procfs.NewProc(p.PID())
	check(t, err)
	stat, err := proc.Stat()
	check(t, err)
	status, err := proc.NewStatus()
	check(t, err)
	return Usage{stat.CPUTime(), float64(status.RssAnon) / (1 << 20), float64(status.RssFile+status.RssShmem) / (1 << 20)}
}
