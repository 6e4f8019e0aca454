package gctune

import "testing"

func TestAHeapGrowsByItsDataWithPointers(t *testing.T) {
	for _, c := range []struct {
		liveMiB, scannedMiB float64
		want                int
	}{{1, 0, 100}, {60, 40, 100}, {160, 10, 20}, {160, 40, 50}, {320, 200, 100}, {640, 400, 50}, {4000, 3000, 40}, {4000, 10, 5}} {
		if got := growthAt(c.liveMiB*(1<<20), c.scannedMiB*(1<<20)); got != c.want {
			t.Errorf("%g MiB, of which %g have pointers, may grow by %d%%, want %d%%", c.liveMiB, c.scannedMiB, got, c.want)
		}
	}
}
