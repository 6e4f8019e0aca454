package total_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/total"
	"headroom.dev/headroom/predictor/units"
)

const (
	day      = 24 * time.Hour
	forever  = 1000 * day
	interval = 30 * time.Second
	load     = 12 * units.Core
)

var (
	begin = time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC)
	web   = series.Workload{Namespace: "shop", Name: "deployment/web"}
)

// A pod has a node to itself. Its times count from begin.
type pod struct {
	from, to time.Duration
	// For warmUp, it uses spike and serves nothing.
	warmUp time.Duration
	spike  units.Amount
	// From silentFrom to silentTo, its node sends no samples.
	silentFrom, silentTo time.Duration
}

func (p pod) runs(at time.Duration) bool   { return p.from <= at && at < p.to }
func (p pod) serves(at time.Duration) bool { return p.runs(at) && at >= p.from+p.warmUp }
func (p pod) silent(at time.Duration) bool { return p.silentFrom <= at && at < p.silentTo }

func times(n int, p pod) []pod { return slices.Repeat([]pod{p}, n) }

func flat(time.Duration) units.Amount { return load }

// rollUp shares a load among the pods that serve, and rolls their samples up as the store does.
func rollUp(pods []pod, loadAt func(time.Duration) units.Amount, age time.Duration) total.Workload {
	usage, heard := make([]series.Points, len(pods)), make([]time.Time, len(pods))
	for at := time.Duration(0); at <= age; at += interval {
		serving := units.Amount(0)
		for _, p := range pods {
			if p.serves(at) {
				serving++
			}
		}
		for i, p := range pods {
			if p.silent(at) {
				continue
			}
			heard[i] = begin.Add(at)
			used := p.spike
			if p.serves(at) {
				used = loadAt(at) / serving
			}
			if p.runs(at) {
				usage[i].Times = append(usage[i].Times, begin.Add(at).Unix())
				usage[i].Values = append(usage[i].Values, units.CPU.ToSteps(used))
			}
		}
	}
	w := total.Workload{Workload: web}
	var profiles []series.Profile
	for i := range pods {
		raw := series.Raw{Identity: series.Identity{Namespace: web.Namespace, Workload: web.Name, Pod: fmt.Sprint("web-", i), Container: "main"}}
		raw.Usage[units.CPU] = usage[i]
		rollup := series.RollUp([]series.Raw{raw}, series.BucketOf(begin), series.BucketOf(begin.Add(age))+1, nil)
		profiles = append(profiles, rollup.Workloads[web])
		for _, p := range rollup.Pods {
			w.Stays = append(w.Stays, total.NewStay(p, heard[i]))
		}
	}
	w.Usage = series.CombineProfiles(profiles...)[series.WholePod][units.CPU]
	return w
}

func options(age time.Duration) total.Options {
	return total.Options{Options: forecast.Options{Now: begin.Add(age)}, Lead: total.DefaultLead, Risk: 0.01}
}

func forecastAt(pods []pod, loadAt func(time.Duration) units.Amount, age time.Duration) total.Forecast {
	return total.For(rollUp(pods, loadAt, age), options(age))
}

func near(got, want units.Amount, percent units.Amount) bool {
	return 100*max(got-want, want-got) <= percent*want
}

func TestChangesOfPodsLeaveTheTotalOfASteadyLoadAlone(t *testing.T) {
	const change = 4*time.Hour + 2*time.Minute
	old, steady := pod{to: change}, pod{to: forever}
	fresh := pod{from: change, to: forever, warmUp: 4 * time.Minute, spike: 9 * units.Core}
	var rolling []pod
	for i := range time.Duration(4) {
		next := fresh
		next.from += i * next.warmUp
		rolling = append(rolling, pod{to: next.from + next.warmUp}, next)
	}
	for name, pods := range map[string][]pod{
		"scale up":            append(times(4, steady), times(8, fresh)...),
		"scale up quietly":    append(times(4, steady), times(8, pod{from: change, to: forever, warmUp: 4 * time.Minute})...),
		"scale down":          append(times(2, steady), times(6, old)...),
		"rolling update":      rolling,
		"blue and green":      append(times(4, pod{to: change + fresh.warmUp}), times(4, fresh)...),
		"recreate":            append(times(4, old), times(4, fresh)...),
		"lost samples":        append(times(2, steady), times(2, pod{to: forever, silentFrom: change, silentTo: change + 17*time.Minute})...),
		"silent nodes":        append(times(2, steady), times(2, pod{to: forever, silentFrom: change, silentTo: forever})...),
		"pods that never run": append(times(4, steady), times(4, pod{from: change, to: change + 2*time.Minute, warmUp: forever, spike: 9 * units.Core})...),
	} {
		t.Run(name, func(t *testing.T) {
			for age := change; age < change+40*time.Minute; age += 2 * time.Minute {
				got, want := forecastAt(pods, flat, age), forecastAt(times(4, steady), flat, age)
				if !near(got.Usage, load, 1) || !near(got.Bound, want.Bound, 5) {
					t.Errorf("after %v: got %+v, want a bound of %d", age-change, got, want.Bound)
				}
			}
		})
	}
}

func TestNoStartRaisesTheTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := func(most time.Duration, name string) time.Duration {
			return time.Duration(rapid.IntRange(0, int(most.Seconds())).Draw(t, name)) * time.Second
		}
		lead := total.DefaultLead + seconds(10*time.Minute, "lead")
		pods := times(rapid.IntRange(1, 4).Draw(t, "old"), pod{to: forever})
		for range rapid.IntRange(1, 10).Draw(t, "new") {
			spike := units.Amount(rapid.IntRange(0, 50_000).Draw(t, "spike"))
			pods = append(pods, pod{from: 3*time.Hour + seconds(time.Hour, "from"), to: forever, warmUp: seconds(lead, "warmUp"), spike: spike})
		}
		age := 3*time.Hour + seconds(time.Hour, "age")
		opts := options(age)
		opts.Lead = lead
		if got := total.For(rollUp(pods, flat, age), opts); !got.Usage.Known() || got.Usage > load*101/100 {
			t.Fatalf("got %+v for a load of %d", got, load)
		}
	})
}

func TestARiseShowsWhilePodsStart(t *testing.T) {
	const change = 4 * time.Hour
	tripled := func(at time.Duration) units.Amount {
		if at >= change {
			return 3 * load
		}
		return load
	}
	pods := append(times(12, pod{to: forever}), times(2, pod{from: change, to: forever, warmUp: 5 * time.Minute, spike: 3 * units.Core})...)
	if got := forecastAt(pods, tripled, change+6*time.Minute); got.Usage != 3*load || got.Bound < got.Usage {
		t.Errorf("got %+v, want %d", got, 3*load)
	}
}

func TestTheBoundRisesALeadBeforeADailyPeak(t *testing.T) {
	mornings := func(at time.Duration) units.Amount {
		if hour := at % day / time.Hour; hour == 9 || hour == 10 {
			return 4 * load
		}
		return load
	}
	const peak = 8*day + 9*time.Hour
	// The samples run on beyond each forecast's time, and must not be looked at.
	w := rollUp(times(2, pod{to: forever}), mornings, peak+time.Hour)
	for _, lead := range []time.Duration{total.DefaultLead, 30 * time.Minute} {
		opts := options(peak - lead)
		opts.Lead = lead
		if got := total.For(w, opts); got.Usage != load || got.Bound < 4*load*9/10 || !got.Window.End.After(begin.Add(peak)) {
			t.Errorf("%v before the peak of %d: got %+v", lead, 4*load, got)
		}
	}
	if got := total.For(w, options(peak-4*time.Hour)); got.Bound > 2*load {
		t.Errorf("hours before the peak: got %+v", got)
	}
}

func TestNoForecastIsNoValue(t *testing.T) {
	var brief []pod
	for from := 4 * time.Hour; from < 5*time.Hour; from += 4 * time.Minute {
		brief = append(brief, pod{from: from, to: from + 4*time.Minute})
	}
	for why, pods := range map[string][]pod{
		"less than 2 hours": {{from: 4 * time.Hour, to: forever}},
		"no recent samples": {{to: 4*time.Hour + 30*time.Minute}},
		"after a gap":       {{to: forever, silentFrom: 3 * time.Hour, silentTo: 4*time.Hour + 40*time.Minute}},
		"starting":          append(brief, pod{to: 4 * time.Hour}),
		"samples":           nil,
	} {
		got := forecastAt(pods, flat, 5*time.Hour)
		if got.Bound.Known() || got.Usage.Known() || got.Evidence.Basis != forecast.BasisNone || !strings.Contains(got.Evidence.Notes[0], why) {
			t.Errorf("want no value and %q, got %+v", why, got)
		}
	}
}

func TestTheForecastComesBackAfterAGap(t *testing.T) {
	pods := times(2, pod{to: forever, silentFrom: day, silentTo: 3 * day})
	if got := forecastAt(pods, flat, 3*day+time.Hour); got.Usage != load || got.Bound < load || got.Bound > 2*load {
		t.Errorf("got %+v for a load of %d", got, load)
	}
}

func TestAnIdleWorkloadHasABoundAboveZero(t *testing.T) {
	idle := func(time.Duration) units.Amount { return 0 }
	if got := forecastAt(times(2, pod{to: forever}), idle, 5*time.Hour); got.Usage != 0 || got.Bound <= 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAShortStaleAfterKeepsAFreshForecast(t *testing.T) {
	const age = 5 * time.Hour
	opts := options(age)
	opts.StaleAfter = time.Minute
	if got := total.For(rollUp(times(2, pod{to: forever}), flat, age), opts); got.Usage != load {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkCluster forecasts as many workloads as the largest cluster has, each with four weeks of packed history and 40 stays.
func BenchmarkCluster(b *testing.B) {
	const age = 28 * day
	var pods []pod
	for from := time.Duration(0); from < age; from += age / 40 {
		pods = append(pods, pod{from: from, to: from + age/4})
	}
	w := rollUp(pods, func(at time.Duration) units.Amount { return load + units.Amount(at%day/time.Minute) }, age)
	packed := series.Packed{}.With(series.Earliest, series.Latest, w.Usage)
	for b.Loop() {
		for range 16_000 {
			w.Usage = packed.Slice(series.Earliest, series.Latest)
			if f := total.For(w, options(age)); !f.Bound.Known() {
				b.Fatal(f.Evidence)
			}
		}
	}
}
