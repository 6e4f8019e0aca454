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
			if !agent.describedAt.Before(advance.TailFrom.Time()) {
				t.Fatalf("seed %d at %v: the kill or the request of %v is missing", seed, now, agent.describedAt)
			}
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

// A restlessAgent now and then changes its pods, has one killed, skips a report, or sends something besides it.
type restlessAgent struct {
	*rand.Rand
	oldestPod, pods int
	// Its first pod has these, since describedAt.
	kill        series.Kill
	request     units.Amount
	describedAt time.Time
}

func newRestlessAgent(seed uint64) *restlessAgent {
	return &restlessAgent{Rand: rand.New(rand.NewPCG(seed, 1)), pods: 3}
}

// Each oddity comes in one of so many reports.
const rareOdds = 250

func (a *restlessAgent) rarely() bool { return a.IntN(rareOdds) == 0 }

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
	if a.rarely() || a.describedAt.IsZero() {
		a.kill = series.Kill{Time: now}
		a.describedAt = now
	}
	if a.rarely() {
		a.request += 100
		a.describedAt = now
	}
	report[1].Kill = a.kill
	report[1].Requests = units.Amounts{}.With(units.CPU, a.request)
	switch a.IntN(rareOdds) {
	case 0:
		return [][]series.Sample{append(report, report[1])}
	case 1:
		return [][]series.Sample{report[:2], report[2:]}
	case 2:
		return [][]series.Sample{report[1:]}
	case 3:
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

func TestAdvanceLeavesThePodsOutOnlyIfTheSumsTellAll(t *testing.T) {
	const steady = "a steady report"
	for name, change := range map[string]func([]series.Sample) []series.Sample{
		steady:                 func(report []series.Sample) []series.Sample { return report },
		"a container twice":    func(report []series.Sample) []series.Sample { return append(report, report[1]) },
		"no usage of the node": func(report []series.Sample) []series.Sample { return report[1:] },
		"no memory of the node": func(report []series.Sample) []series.Sample {
			report[1].Usage = report[1].Usage.With(units.Memory, units.GiB)
			return report
		},
		"two times": func(report []series.Sample) []series.Sample {
			report[0].Time = report[0].Time.Add(-time.Second)
			return report
		},
		"a pod that still counts when the next bucket starts": func(report []series.Sample) []series.Sample {
			at := report[0].Time
			if at.Minute()%5 == 4 && at.Second() == 5 {
				return append(report, cpu("a", fmt.Sprint("brief-", at.Minute()), at, 900))
			}
			return report
		},
		"a clock that is ahead": func(report []series.Sample) []series.Sample {
			for i := range report {
				report[i].Time = report[i].Time.Add(time.Minute)
			}
			return report
		},
	} {
		s := open(t, t.TempDir(), storage.Options{})
		leftOut := false
		for now := monday.Add(time.Hour + 5*time.Second); now.Before(monday.Add(70 * time.Minute)); now = now.Add(15 * time.Second) {
			add(t, s, now, change([]series.Sample{cpu("a", "", now, 500), cpu("a", "web", now, 100)})...)
			advance, err := s.Advance("a", series.Latest, now)
			check(t, err)
			leftOut = leftOut || !advance.PodsUntil.IsZero()
		}
		if leftOut != (name == steady) {
			t.Errorf("with %s, the pods were left out: %t", name, leftOut)
		}
	}
}
