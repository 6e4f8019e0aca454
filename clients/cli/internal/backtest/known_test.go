package backtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
)

func TestAKnownHistoryIsTheJoinOfItsUpdates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got knownHistory
	var want series.NodeHistory
	for hour := range 300 {
		at := time.Unix(int64(hour)*3600, 0)
		update := series.NodeHistory{Reported: at}
		for range random.IntN(8) {
			first := at.Add(time.Duration(random.IntN(50)) * time.Minute)
			update.Pods = append(update.Pods, series.Placement{
				Pod: fmt.Sprint(random.IntN(5)), Workload: series.Workload{Namespace: fmt.Sprint(random.IntN(2))}, Batch: random.IntN(4) == 0,
				First: first, Until: first.Add(10 * time.Minute),
			})
		}
		got.add(update)
		want = series.Join(want, update)
		same := func(a, b series.Placement) bool {
			return a.ComparePod(&b) == 0 && a.First.Equal(b.First) && a.Until.Equal(b.Until)
		}
		if !slices.EqualFunc(got.Pods, want.Pods, same) || !got.Reported.Equal(at) {
			t.Fatalf("at hour %d, got %v, want %v", hour, got.NodeHistory, want)
		}
	}
}
