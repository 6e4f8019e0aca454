package series

import (
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"headroom.dev/headroom/predictor/units"
)

func TestAPackedCurveReadsLikeAPlainOne(t *testing.T) {
	const first = 20_000 * bucketsPerDay
	curve := rapid.Custom(func(t *rapid.T) (c Curve) {
		c.Start = first + Bucket(rapid.IntRange(0, 900).Draw(t, "start"))
		top := rapid.SampledFrom([]int32{1, 300, 1 << 20, math.MaxInt32 / 2}).Draw(t, "top")
		for _, v := range rapid.SliceOfN(rapid.Int32Range(0, top), 0, 60).Draw(t, "values") {
			c.Cells = append(c.Cells, make([]Cell, rapid.SampledFrom([]int{0, 0, 0, 0, 1, 100, 600}).Draw(t, "gap"))...)
			c.Cells = append(c.Cells, Cell{Mean: units.Steps(v), Max: units.Steps(v + v/3), Count: 1 + v/2})
		}
		return c
	})
	rapid.Check(t, func(t *rapid.T) {
		old, news := curve.Draw(t, "old"), curve.Draw(t, "news")
		from := first + Bucket(rapid.IntRange(0, 5).Draw(t, "first day"))*bucketsPerDay
		to := from + Bucket(rapid.IntRange(0, 5).Draw(t, "days"))*bucketsPerDay
		packed := Packed{}.With(Earliest, Latest, old).With(from, to, news)
		plain := Combine(Curves{old.Slice(Earliest, from)}, Curves{news.Slice(from, to)}, Curves{old.Slice(to, Latest)})[0]
		start := first + Bucket(rapid.IntRange(0, 3000).Draw(t, "from"))
		for _, part := range [][2]Bucket{{Earliest, Latest}, {start, start + 40}, {start, Latest}} {
			if got, want := packed.Summary(part[0], part[1]), plain.Summary(part[0], part[1]); got != want {
				t.Fatalf("the summary of %v is %v, want %v", part, got, want)
			}
			if got, want := packed.Slice(part[0], part[1]), plain.Slice(part[0], part[1]); !reflect.DeepEqual(got, want) {
				t.Fatalf("in %v\n got %v\nwant %v", part, got, want)
			}
		}
		if got, want := packed.Slice(start, start+1).At(start), plain.At(start); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
