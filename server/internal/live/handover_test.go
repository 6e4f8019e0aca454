package live

import (
	"fmt"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// largeBed has had a round. The node "a" has hours of history, and the others one sample.
func largeBed(t *testing.T) *bed {
	b := newBed(t)
	var samples []series.Sample
	for i := range largeFrom + 1 {
		samples = append(samples, series.Sample{Time: b.now, Node: fmt.Sprint("node-", i), Usage: cores(1000)})
	}
	_, err := b.store.Append(samples, b.now)
	b.check(err)
	b.write("a", period{26 * time.Hour, 0}, 2000)
	b.check(b.store.RollUp(t.Context(), b.now))
	b.refreshed()
	b.round()
	return b
}

func TestAStartTakesOverTheLastRoundsForecastsWhileTheyHold(t *testing.T) {
	for _, c := range []struct {
		name      string
		change    func(*bed)
		takenOver bool
	}{
		{"nothing", func(*bed) {}, true},
		{"a long stop", func(b *bed) { b.now = b.now.Add(maxAge) }, false},
		{"a clock that was set back", func(b *bed) { b.now = b.now.Add(-3 * time.Minute) }, false},
		{"an import", func(b *bed) { b.write("a", period{50 * time.Hour, 30 * time.Hour}, 7000) }, false},
		{"an import that a read has waited for", func(b *bed) {
			b.write("a", period{50 * time.Hour, 30 * time.Hour}, 7000)
			b.refreshed()
		}, false},
		{"a spike that a round has stored", func(b *bed) {
			b.write("a", period{}, 9000)
			b.check(b.store.RollUp(b.Context(), b.now))
			b.store.NodeChanges()
		}, false},
		{"a pod that a round has stored", func(b *bed) {
			b.write("a", period{}, 10, "db-0", "statefulset/db")
			b.check(b.store.RollUp(b.Context(), b.now))
			b.store.NodeChanges()
		}, false},
		{"an exclusion", func(b *bed) {
			b.check(b.store.AddExclusion(series.Exclusion{Node: "a", Start: b.now.Add(-9 * time.Hour), End: b.now.Add(-3 * time.Hour)}))
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := largeBed(t)
			before := b.Latest().Node("a").Summary().NextHour
			b.now = b.now.Add(time.Minute)
			c.change(b)
			b.restart()
			after := b.current().Node("a").Summary().NextHour
			if takenOver := fmt.Sprint(after) == fmt.Sprint(before); takenOver != c.takenOver {
				t.Errorf("before the restart it was %v, and then %v", before, after)
			}
			if start := b.round().Node("a").Summary().NextHour.Window.Start; !start.Equal(b.now) {
				t.Errorf("after a round at %v, the forecast is from %v", b.now, start)
			}
		})
	}
}

func TestAStartAtAnotherRiskTakesNothingOver(t *testing.T) {
	b := largeBed(t)
	b.restart()
	b.policy.Risk[units.CPU] = 0.001
	if risk := b.current().Node("a").Summary().NextHour.Risk[units.CPU]; risk != 0.001 {
		t.Errorf("the bound is at a risk of %v", risk)
	}
}
