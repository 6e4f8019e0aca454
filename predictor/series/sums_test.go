package series

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"headroom.dev/headroom/predictor/units"
)

func TestAPackedCurveAddsWhatItsCellsDo(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := Curve{Start: aBucket + Bucket(random.IntN(300)), Cells: make([]Cell, 1+random.IntN(1000))}
		size, counts := int32(1)<<random.IntN(30), []int32{1, 1, 900}[random.IntN(3)]
		for i := range c.Cells {
			mean := units.Steps(7 + random.Int32N(size))
			c.Cells[i] = Cell{Mean: mean, Max: mean + units.Steps(3+random.Int32N(size)), Count: 5 + random.Int32N(counts)}
		}
		first := random.IntN(len(c.Cells))
		length, replicas := 1+random.IntN(len(c.Cells)-first), float32(random.IntN(7)-3)
		got, want := Sums{make([]float32, length), make([]float32, length)}, Sums{make([]float32, length), make([]float32, length)}
		got.AddPacked(Packed{}.With(Earliest, Latest, c), c.Start+Bucket(first), replicas)
		want.Add(c.Cells[first:][:length], replicas)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}
