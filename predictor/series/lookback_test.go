package series

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"headroom.dev/headroom/predictor/units"
)

const aBucket Bucket = 5_900_000

func pointsEvery(spacing, from, to int64, random *rand.Rand) (p Points) {
	for at := from; at < to; at += spacing + random.Int64N(3) {
		p.Times = append(p.Times, at)
		p.Values = append(p.Values, units.Steps(100+random.IntN(100)))
	}
	return p
}

func since(raws []Raw, unix int64) []Raw {
	raws = slices.Clone(raws)
	for i := range raws {
		for _, p := range raws[i].Columns() {
			first, _ := slices.BinarySearch(p.Times, unix)
			*p = Points{p.Times[first:], p.Values[first:]}
		}
	}
	return raws
}

func TestSamplesBeforeNeededFromChangeNoRollup(t *testing.T) {
	start := aBucket.unix()
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		spacing := func() int64 { return []int64{5, 15, 15, 15, 30, 60, 300}[random.IntN(7)] }
		raws := []Raw{{Usage: [3]Points{pointsEvery(spacing(), start-2000, start+300, random)}}}
		for i := range raws[0].Usage[0].Values {
			raws[0].Usage[0].Values[i] += 900
		}
		for pod := range 3 {
			from := start - 1500 + random.Int64N(1700)
			to := from + random.Int64N(2500)
			raws = append(raws, Raw{
				Identity: Identity{Pod: fmt.Sprint("pod-", pod), Workload: "deployment/web", Batch: pod == 0},
				Usage:    [3]Points{pointsEvery(spacing(), from, to, random), pointsEvery(spacing(), from, to, random)},
				Seen:     Points{[]int64{from, to + 1}, make([]units.Steps, 2)},
			})
		}
		raws = since(raws, aBucket.Time().Add(-Lookback).Unix())
		got, want := RollUp(since(raws, NeededFrom(raws, aBucket)), aBucket, aBucket+1, nil), RollUp(raws, aBucket, aBucket+1, nil)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\ngot  %+v\nwant %+v", seed, got, want)
		}
	}
}

func TestAnAgentsSamplesAreNeededForAboutAMinute(t *testing.T) {
	start := aBucket.unix()
	raws := []Raw{{Usage: [3]Points{pointsEvery(15, start-2000, start, rand.New(rand.NewPCG(1, 0)))}}}
	if needed := start - NeededFrom(raws, aBucket); needed < 30 || needed > 90 {
		t.Errorf("they are needed for %d s", needed)
	}
}
