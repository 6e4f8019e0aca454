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
	WrittenMiB     float64
}

// Usage reads the program's.
func (p *Process) Usage(t testing.TB) Usage {
	t.Helper()
	return UsageOf(t, p.PID())
}

// UsageOf is Usage for any process, such as the test's own.
func UsageOf(t testing.TB, pid int) Usage {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	check(t, err)
	stat, err := proc.Stat()
	check(t, err)
	status, err := proc.NewStatus()
	check(t, err)
	disk, err := proc.IO()
	check(t, err)
	const mib = 1 << 20
	return Usage{
		CPUSeconds: stat.CPUTime(),
		MiB:        float64(status.RssAnon) / mib,
		MappedMiB:  float64(status.RssFile+status.RssShmem) / mib,
		WrittenMiB: float64(disk.WriteBytes) / mib,
	}
}
