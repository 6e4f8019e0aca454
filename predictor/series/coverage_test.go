package series

import (
	"testing"

	"headroom.dev/headroom/predictor/units"
)

func TestANodesCellsCountThePodsThatTheyAddUp(t *testing.T) {
	pods := []Raw{
		every(Identity{Pod: "a", Container: "app"}, 0, 80, steady(1)), every(Identity{Pod: "a", Container: "proxy"}, 0, 80, steady(1)),
		every(Identity{Pod: "lost"}, 0, 10, steady(1)), every(Identity{Pod: "job", Batch: true}, 0, 80, steady(1)),
		every(Identity{}, 900, 20, steady(9)),
	}
	got := RollUp(pods, first, first+4, nil).Protected[units.CPU]
	for i, want := range []int32{2, 1, 1, 0} {
		if got.Cells[i].Pods() != want {
			t.Errorf("bucket %d has %d pods, want %d", i, got.Cells[i].Pods(), want)
		}
	}
}
