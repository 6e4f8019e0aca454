package storage_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// Advance reads only the samples that it takes to be needed, so late ones and a midnight must not mislead it.
func TestAdvanceHasWhatARollupOfAllSamplesHas(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		followed := open(t, t.TempDir(), storage.Options{})
		var all []series.Sample
		var tail storage.Advance
		now := monday.Add(-7 * time.Minute)
		for ; now.Before(monday.Add(8 * time.Minute)); now = now.Add(20 * time.Second) {
			batch := []series.Sample{cpu("a", "web", now, units.Amount(100+random.IntN(100)))}
			if random.IntN(8) == 0 {
				batch = append(batch, cpu("a", "late", now.Add(-time.Duration(random.IntN(400))*time.Second), 900))
			}
			add(t, followed, now, batch...)
			all = append(all, batch...)
			var err error
			tail, err = followed.Advance("a", series.Latest, now)
			check(t, err)
		}
		whole := open(t, t.TempDir(), storage.Options{})
		add(t, whole, now, all...)
		stored, err := followed.NodeHistory("a", storage.Period{To: tail.TailFrom})
		check(t, err)
		if got, want := series.Join(stored, tail.Tail), history(t, whole, "a"); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}

func TestANodeThatIsCatchingUpIsPutOffOnceAtMost(t *testing.T) {
	now := monday.Add(62 * time.Minute)
	for name, c := range map[string]struct {
		age, sinceWrite time.Duration
		wantPutOff      bool
	}{
		"an old sample has just come":     {90 * time.Second, 0, true},
		"a current sample has just come":  {30 * time.Second, 0, false},
		"old samples have stopped coming": {90 * time.Second, 10 * time.Second, false},
	} {
		s := open(t, t.TempDir(), storage.Options{})
		add(t, s, now.Add(-c.sinceWrite), cpu("a", "web", now.Add(-c.age), 100))
		for call, wantTail := range []bool{!c.wantPutOff, true} {
			advance, err := s.Advance("a", series.Latest, now)
			check(t, err)
			if hasTail := len(advance.Tail.Pods) > 0; hasTail != wantTail {
				t.Errorf("%s: call %d has the sample: %t", name, call, hasTail)
			}
		}
	}
}

// An agent mostly reports the same containers, and Advance then goes by their sums. Anything else that comes must end that.
func TestAdvanceHasTheSameUsageAndPodsWhenItLeavesThePodsOut(t *testing.T) {
	for seed := range uint64(6) {
		agent := newRestlessAgent(seed)
		s := open(t, t.TempDir(), storage.Options{})
		var all []series.Sample
		withoutPods := 0
		for now := monday.Add(-25 * time.Minute); now.Before(monday.Add(25 * time.Minute)); now = now.Add(agent.pause()) {
			for _, batch := range agent.batches(now) {
				add(t, s, now, batch...)
				all = append(all, batch...)
			}
			advance, err := s.Advance("a", series.Latest, now)
			check(t, err)
			if advance.PodsUntil.IsZero() {
				continue
			}
			withoutPods++
			want := series.RollUpNode(rawsOf(all), advance.TailFrom, advance.TailFrom+1, nil)
			before := series.Presence(rawsOf(all), advance.TailFrom-3, advance.TailFrom)
			stayed := slices.DeleteFunc(before.Pods, func(p series.Placement) bool { return p.Until.Before(advance.TailFrom.Time()) })
			isSame := func(a, b series.Placement) bool { return a.Pod == b.Pod && b.Until.Equal(advance.PodsUntil) }
			if !slices.EqualFunc(stayed, want.Pods, isSame) {
				t.Fatalf("seed %d at %v: these would stay until %v:\n%v\nwant %v", seed, now, advance.PodsUntil, stayed, want.Pods)
			}
			want.Pods = nil
			if !reflect.DeepEqual(advance.Tail, want) {
				t.Fatalf("seed %d at %v:\ngot  %v\nwant %v", seed, now, advance.Tail, want)
			}
		}
		if withoutPods == 0 {
			t.Errorf("seed %d: the pods were never left out", seed)
		}
	}
}

// A restlessAgent now and then changes its pods, skips a report, or sends something besides it.
type restlessAgent struct {
	*rand.Rand
	oldestPod, pods int
}

func newRestlessAgent(seed uint64) *restlessAgent {
	return &restlessAgent{Rand: rand.New(rand.NewPCG(seed, 1)), pods: 3}
}

func (a *restlessAgent) rarely() bool { return a.IntN(200) == 0 }

func (a *restlessAgent) pause() time.Duration {
	if a.rarely() {
		return time.Minute
	}
	return time.Duration(15+a.IntN(2)) * time.Second
}

func (a *restlessAgent) batches(now time.Time) [][]series.Sample {
	if a.rarely() {
		a.oldestPod++
	}
	if a.rarely() {
		a.pods++
	}
	report := []series.Sample{cpu("a", "", now, units.Amount(500+a.IntN(300)))}
	for i := range a.pods {
		sample := cpu("a", fmt.Sprint("pod-", a.oldestPod+i), now, units.Amount(100+a.IntN(100)))
		sample.Batch = (a.oldestPod+i)%3 == 0
		report = append(report, sample)
	}
	switch {
	case a.rarely():
		return [][]series.Sample{append(report, report[1])}
	case a.rarely():
		return [][]series.Sample{report[:2], report[2:]}
	case a.rarely():
		return [][]series.Sample{report[1:]}
	case a.rarely():
		return [][]series.Sample{report, {cpu("a", "late", now.Add(-time.Duration(a.IntN(100))*time.Second), 900)}}
	}
	return [][]series.Sample{report}
}

// rawsOf takes samples of CPU usage.
func rawsOf(samples []series.Sample) (raws []series.Raw) {
	for _, s := range samples {
		i := slices.IndexFunc(raws, func(raw series.Raw) bool { return raw.Identity == s.Identity })
		if i < 0 {
			i = len(raws)
			raws = append(raws, series.Raw{Identity: s.Identity})
		}
		points := &raws[i].Usage[units.CPU]
		points.Times = append(points.Times, s.Time.Unix())
		points.Values = append(points.Values, units.CPU.ToSteps(s.Usage.Get(units.CPU)))
	}
	for i := range raws {
		raws[i].Usage[units.CPU] = raws[i].Usage[units.CPU].Sorted()
	}
	return raws
}

func TestAdvanceMergesSegmentsEvenIfTheirSourceAlwaysLags(t *testing.T) {
	const writes = 600
	for _, lag := range []time.Duration{0, 6 * time.Minute} {
		s := open(t, t.TempDir(), storage.Options{})
		for i := range writes {
			at := monday.Add(time.Duration(i) * 15 * time.Second)
			add(t, s, at.Add(lag), cpu("a", "web", at, 100))
			if i%4 == 0 {
				_, err := s.Advance("a", series.Latest, at.Add(lag+10*time.Second))
				check(t, err)
			}
		}
		segments, err := s.Segments()
		check(t, err)
		if stored := len(samples(t, s, storage.Selection{})); segments > writes*2/3 || stored != writes {
			t.Errorf("with a lag of %v, %d samples are in %d segments", lag, stored, segments)
		}
	}
}
