package series

import (
	"reflect"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/units"
)

var (
	noon  = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	first = BucketOf(noon)
)

// every gives n samples of CPU, 15 seconds apart, from some seconds after noon.
func every(id Identity, offset int64, n int, value func(i int) units.Steps) Raw {
	raw := Raw{Identity: id.WithDefaults()}
	for i := range n {
		p := &raw.Usage[units.CPU]
		p.Times, p.Values = append(p.Times, noon.Unix()+offset+15*int64(i)), append(p.Values, value(i))
	}
	return raw
}

func steady(v units.Steps) func(int) units.Steps { return func(int) units.Steps { return v } }

func spikeAt(tick int) func(int) units.Steps {
	return func(i int) units.Steps {
		if i == tick {
			return 1000
		}
		return 100
	}
}

func TestANodesPeakIsThePeakOfTheSum(t *testing.T) {
	for name, c := range map[string]struct {
		second Raw
		want   units.Steps
	}{
		"spikes apart":                   {every(Identity{Pod: "b"}, 0, 20, spikeAt(12)), 1100},
		"spikes together":                {every(Identity{Pod: "b"}, 0, 20, spikeAt(3)), 2000},
		"together, but scraped 9s later": {every(Identity{Pod: "b"}, 9, 20, spikeAt(3)), 2000},
	} {
		got := RollUp([]Raw{every(Identity{Pod: "a"}, 0, 20, spikeAt(3)), c.second}, first, first+1, nil)
		if cell := got.Protected[units.CPU].At(first); cell.Max != c.want || cell.Mean != 290 {
			t.Errorf("%s: got %+v, want a peak of %d and a mean of 290", name, cell, c.want)
		}
		if peak := got.Workloads[Workload{"default", "b"}][WholePod][units.CPU].At(first).Max; peak != 1000 {
			t.Errorf("%s: the workload peaks at %d, want 1000", name, peak)
		}
	}
}

func TestProtectedUsage(t *testing.T) {
	node, web := every(Identity{}, 0, 20, steady(3000)), every(Identity{Pod: "web"}, 0, 20, steady(500))
	job := every(Identity{Pod: "job", Batch: true}, 0, 20, steady(2000))
	for name, c := range map[string]struct {
		raws             []Raw
		protected, batch units.Steps
	}{
		"includes what runs outside pods": {[]Raw{node, web}, 3000, 0},
		"leaves batch out of the total":   {[]Raw{node, web, job}, 1000, 2000},
		"leaves batch out of the sum":     {[]Raw{web, job}, 500, 2000},
		"is never below its pods":         {[]Raw{every(Identity{}, 0, 20, steady(2100)), web, job}, 500, 2000},
	} {
		got := RollUp(c.raws, first, first+1, nil)
		if p, b := got.Protected[units.CPU].At(first).Max, got.Batch[units.CPU].At(first).Max; p != c.protected || b != c.batch {
			t.Errorf("%s: protected %d and batch %d, want %d and %d", name, p, b, c.protected, c.batch)
		}
	}
}

func TestASampleWithoutUsageDoesNotProlongAStay(t *testing.T) {
	// The four samples with usage end 45 seconds after noon.
	for seen, want := range map[int64]int64{-15: 75, 60: 75, 120: 120 + firstHold} {
		web := every(Identity{Pod: "web"}, 0, 4, steady(500))
		web.Seen = Points{Times: []int64{noon.Unix() + seen}, Values: []units.Steps{0}}
		if got := Presence([]Raw{web}, first-1, first+1).Pods[0].Until.Unix() - noon.Unix(); got != want {
			t.Errorf("seen at %d s, it stays until %d s, want %d", seen, got, want)
		}
	}
}

func TestAYoungPodsLifetimeIsNotItsInterval(t *testing.T) {
	// Without usage, the two points are all that says how often samples come.
	for samples, want := range map[int]int64{19: 330, 20: 330, 0: 750} {
		web := every(Identity{Pod: "web"}, 15, samples, steady(500))
		web.Seen = Points{Times: []int64{noon.Unix(), noon.Unix() + 300}, Values: []units.Steps{0, 0}}
		if got := Presence([]Raw{web}, first, first+3).Pods[0].Until.Unix() - noon.Unix(); got != want {
			t.Errorf("with %d samples of usage, it stays until %d s, want %d", samples, got, want)
		}
	}
}

func TestAGapIsNotZero(t *testing.T) {
	raw := Raw{Usage: [3]Points{{Times: []int64{noon.Unix(), noon.Unix() + 3600}, Values: []units.Steps{0, 700}}}}
	got := RollUp([]Raw{raw}, first, first+24, nil).Protected
	if cpu := got[units.CPU]; !cpu.At(first).Known() || cpu.At(first+6).Known() || cpu.At(first+12).Max != 700 {
		t.Errorf("got %+v, want a zero, a gap and 700", cpu)
	}
	if len(got[units.Memory].Cells) > 0 {
		t.Errorf("memory was never sampled, but is %+v", got[units.Memory])
	}
}

func TestAPodThatEndsStopsCounting(t *testing.T) {
	got := RollUp([]Raw{every(Identity{Pod: "stays"}, 0, 60, steady(100)), every(Identity{Pod: "ends"}, 0, 20, steady(900))}, first, first+3, nil)
	if peak := got.Protected[units.CPU].At(first + 2).Max; peak != 100 {
		t.Errorf("the last bucket peaks at %d, want 100", peak)
	}
	if current := got.Current(); len(got.Pods) != 2 || len(current) != 1 || current[0].Pod != "stays" {
		t.Errorf("pods %+v, of which current %+v", got.Pods, current)
	}
}

func TestAnInitContainerHoldsNoRequestsOnceItEnds(t *testing.T) {
	setup, app := every(Identity{Pod: "p", Container: "setup"}, 0, 2, steady(1)), every(Identity{Pod: "p", Container: "app"}, 30, 18, steady(1))
	setup.Requests, app.Requests = units.Amounts{}.With(units.CPU, 4000), units.Amounts{}.With(units.CPU, 250)
	if got := RollUp([]Raw{setup, app}, first, first+1, nil).Pods[0].Requests().Get(units.CPU); got != 250 {
		t.Errorf("requests %d, want 250", got)
	}
}

func TestRollingUpInPartsGivesTheWhole(t *testing.T) {
	raws := []Raw{every(Identity{Pod: "a"}, 0, 80, spikeAt(39)), every(Identity{Pod: "b"}, 7, 50, spikeAt(40))}
	parts := Join(RollUp(raws, first, first+2, nil).NodeHistory, RollUp(raws, first+2, first+4, nil).NodeHistory)
	if whole := RollUp(raws, first, first+4, nil).NodeHistory; !reflect.DeepEqual(parts, whole) {
		t.Errorf("parts %+v\nwhole %+v", parts, whole)
	}
}
