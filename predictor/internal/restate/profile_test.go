package restate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Of a packed history, a profile skips the days before the first gap. Of a plain one, it reads all.
func TestAPackedHistoryGivesTheProfileOfAPlainOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		c := series.Curve{Start: 20_000*day + series.Bucket(random.IntN(int(day))), Cells: make([]series.Cell, 2+random.IntN(int(32*day)))}
		for i := range c.Cells {
			mean := units.Steps(random.IntN(1000))
			c.Cells[i] = series.Cell{Mean: mean, Max: mean + 7, Count: 1}
		}
		for range random.IntN(3) {
			rest := c.Cells[1+random.IntN(len(c.Cells)-1) : len(c.Cells)-1]
			clear(rest[:min(len(rest), 1<<random.IntN(10))])
		}
		var exclude []model.Period
		if from := c.Start + series.Bucket(random.IntN(4*len(c.Cells))); from < c.End() {
			exclude = append(exclude, model.Period{From: from, To: from + 2*hour})
		}
		end := c.End() + series.Bucket(random.IntN(2)*random.IntN(int(2*day)))
		whole := model.Period{From: end - 30*day, To: end}
		got, want := newChange(whole), newChange(whole)
		packed := NewProfile(series.Curves{c}.Pack()[0], end, exclude)
		plain := NewProfile(Plain(c), end, exclude)
		packed.addTo(got, whole.From, whole.To, 1)
		plain.addTo(want, whole.From, whole.To, 1)
		if !slices.Equal(got.Means, want.Means) || !slices.Equal(got.Variances, want.Variances) || packed.size != plain.size {
			t.Fatalf("they differ for %d cells from %d, as of %d, without %v", len(c.Cells), c.Start, end, exclude)
		}
	}
}
