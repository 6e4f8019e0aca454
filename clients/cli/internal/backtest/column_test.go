package backtest

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

func TestAColumnGivesBackAnyPoints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var c column
		var want series.Points
		var at int64
		for range 1 + random.IntN(20) {
			at += []int64{0, 1, 64, 300, 300, 300, -300, 1 << 33}[random.IntN(8)]
			value := []units.Steps{0, 0, 1, 63, 64, 128, math.MaxInt32, units.Steps(random.Int32())}[random.IntN(8)]
			c.add(at, value)
			want.Times = append(want.Times, at)
			want.Values = append(want.Values, value)
		}
		if got := c.unpack(); !reflect.DeepEqual(got, want.Sorted()) {
			t.Fatalf("got %v from %v", got, want)
		}
	}
}

func TestEvenlySpacedSmallChangesTakeAByteEach(t *testing.T) {
	var c column
	for i := range int64(1000) {
		c.add(1_800_000_000+300*i, units.Steps(5000+i%60))
	}
	if len(c.packed) > 1020 {
		t.Errorf("1000 points take %d bytes", len(c.packed))
	}
}
