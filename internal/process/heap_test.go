package process

import "testing"

func TestASmallHeapMayDoubleAndALargeOneMayNot(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 100, 60: 100, 160: 100, 320: 50, 400: 40, 4000: 40} {
		if got := growthAt(liveMiB << 20); got != want {
			t.Errorf("%d MiB may grow by %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
