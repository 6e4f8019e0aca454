package gctune

import "testing"

func TestOnlyAHeapFarBelowItsGoalIsCollectedEarly(t *testing.T) {
	const mib = 1 << 20
	collected := heap{live: 400 * mib, allocated: 5000 * mib}
	for _, c := range []struct {
		spanMiB, allocatedMiB float64
		want                  bool
	}{{300, 0, false}, {300, 270, false}, {300, 280, true}, {60, 59, false}} {
		now := heap{live: collected.live, goal: collected.live + c.spanMiB*mib, allocated: collected.allocated + c.allocatedMiB*mib}
		if got := now.isNearGoal(collected.allocated); got != c.want {
			t.Errorf("after %g of %g MiB, a collection is due: %t", c.allocatedMiB, c.spanMiB, got)
		}
	}
}
