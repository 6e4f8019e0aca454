package forecast

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A stay is a pod that requests 8 cores. Its times are before now, and it is still there if to is zero.
type stay struct {
	node, workload string
	from, to       time.Duration
}

// forecastOf rolls up a cluster in which "db" uses a core, and other workloads a core and 4 in the afternoon.
// It forecasts node "a".
func forecastOf(stays ...stay) *Forecast {
	raws := map[string][]series.Raw{}
	for i, s := range stays {
		usage := afternoons(time.UTC)
		if s.workload == "db" {
			usage = flat(1000)
		}
		raw := series.Raw{Identity: series.Identity{Pod: fmt.Sprint(i), Workload: s.workload}, Requests: units.Amounts{}.With(units.CPU, 8000)}
		c, points := curve(s.from, usage).Slice(series.Earliest, series.BucketOf(now.Add(-s.to))), &raw.Usage[units.CPU]
		for b := c.Start; b < c.End(); b++ {
			points.Times, points.Values = append(points.Times, b.Time().Unix()), append(points.Values, c.At(b).Max)
		}
		if s.from == 0 {
			raw.Seen = series.Points{Times: []int64{now.Unix() - 1}, Values: []units.Steps{0}}
		}
		raws[s.node] = append(raws[s.node], raw)
	}
	started := map[series.Workload]time.Time{}
	var own series.NodeHistory
	usage := map[series.Workload]series.Curves{}
	for node, raws := range raws {
		rollup := series.RollUp(raws, series.BucketOf(now.Add(-28*day)), series.BucketOf(now), nil)
		for w, profile := range rollup.Workloads {
			usage[w] = series.Combine(usage[w], profile[series.WholePod])
		}
		for i, p := range rollup.Pods {
			if resumed := i > 0 && p.Resumes(&rollup.Pods[i-1]); !resumed && p.First.After(started[p.Workload]) {
				started[p.Workload] = p.First
			}
		}
		if node == "a" {
			own = rollup.NodeHistory
		}
	}
	var profiles Profiles
	for w, at := range started {
		profiles.Add(w, usage[w].Pack(), at, Options{Now: now})
	}
	return ForNode(series.Node{Name: "a"}, own, profiles, units.CPU, Options{Now: now})
}

func TestANodesForecastFollowsItsPods(t *testing.T) {
	const always, lately = 14 * day, 20 * time.Minute
	db := stay{"a", "db", always, 0}
	for name, c := range map[string]struct {
		stays []stay
		// peak is what the node will use in the afternoon.
		peak  units.Amount
		basis Basis
		note  string
	}{
		"a pod stays":             {[]stay{db, {"a", "web", always, 0}}, 5000, BasisHistory, ""},
		"a pod has come":          {[]stay{db, {"b", "web", always, lately}, {"a", "web", lately, 0}}, 5000, BasisHistory, ""},
		"a pod has left":          {[]stay{db, {"a", "web", always, lately}, {"b", "web", lately, 0}}, 1000, BasisHistory, ""},
		"a rollout":               {[]stay{db, {"a", "web", always, lately}, {"a", "web", lately, 0}}, 5000, BasisHistory, ""},
		"a second replica":        {[]stay{db, {"a", "web", always, 0}, {"a", "web", lately, 0}}, 9000, BasisHistory, ""},
		"a pod not yet measured":  {[]stay{db, {"b", "web", always, 0}, {"a", "web", 0, 0}}, 5000, BasisHistory, "other pods of the same workload"},
		"a new workload":          {[]stay{db, {"a", "web", lately, 0}}, 9000, BasisHistory, "requests of 1 pod"},
		"a new node and workload": {[]stay{{"a", "web", lately, 0}}, 8000, BasisRequests, "requests count as used in full"},
		"a node of 20 minutes":    {[]stay{{"b", "web", always, 0}, {"a", "web", lately, 0}}, 4000, BasisWorkload, "the node is new"},
		"a node of 5 hours":       {[]stay{{"b", "web", always, 0}, {"a", "web", 5 * time.Hour, 0}}, 4000, BasisWorkload, "the node is new"},
		"a node that has aged":    {[]stay{{"b", "web", always, 0}, {"a", "web", 8 * day, 0}}, 4000, BasisHistory, ""},
	} {
		f := forecastOf(c.stays...)
		if bound := f.Bound(hour(15*time.Hour), 0.01); bound < c.peak || bound > c.peak*3/2 {
			t.Errorf("%s: the bound is %d, for a peak of %d", name, bound, c.peak)
		}
		if e := f.Evidence(0.01); e.Basis != c.basis || !strings.Contains(strings.Join(e.Notes, "\n"), c.note) {
			t.Errorf("%s: got %+v, want basis %d and %q", name, e, c.basis, c.note)
		}
	}
}

func TestPeaksOfPodsDoNotAdd(t *testing.T) {
	one := forecastOf(stay{"a", "web", 14 * day, 0}).Bound(hour(15*time.Hour), 0.01)
	stays := make([]stay, 8)
	for i := range stays {
		// Pods of different ages get different noise.
		stays[i] = stay{"a", "web", 14*day + time.Duration(i)*5*time.Minute, 0}
	}
	if all := forecastOf(stays...).Bound(hour(15*time.Hour), 0.01); all < 8*4000 || all >= 8*one {
		t.Errorf("one pod's bound is %d, and that of 8 is %d", one, all)
	}
}

func TestANodesBoundStaysNearItsCapacity(t *testing.T) {
	history := noisyCurve(3*time.Hour, 0.3, flat(1000))
	h := series.NodeHistory{Protected: series.Curves{history}, Measured: [3]time.Time{now}}
	peak := units.Amount(history.Summary(series.Earliest, series.Latest).Max)
	for capacity, want := range map[units.Amount]units.Amount{peak + 100: peak + 100, 500: 2 * peak} {
		f := ForNode(series.Node{Capacity: units.Amounts{}.With(units.CPU, capacity)}, h, Profiles{}, units.CPU, Options{Now: now})
		if got := f.Bound(Window{now, now.Add(day)}, 0.001); got != want {
			t.Errorf("with a capacity of %d, the bound is %d, want %d", capacity, got, want)
		}
	}
}

func TestANodeThatIsMinutesOldLendsWhatItClearlyHas(t *testing.T) {
	starting := noisyCurve(10*time.Minute, 0, during(5*time.Minute, 0, flat(240), flat(20)))
	pod := series.Placement{
		Pod: "proxy", First: now.Add(-10 * time.Minute), Until: now, Measured: [3]bool{units.Memory: true},
		Containers: []series.Container{{Requests: units.Amounts{}.With(units.Memory, 32*units.MiB)}},
	}
	h := series.NodeHistory{Protected: series.Curves{units.Memory: starting}, Measured: [3]time.Time{units.Memory: now}, Pods: []series.Placement{pod}}
	node := series.Node{Capacity: units.Amounts{}.With(units.Memory, 1900*units.MiB)}
	got := ForNode(node, h, Profiles{}, units.Memory, Options{Now: now}).Bound(hour(0), DefaultRisk(units.Memory))
	if got < 240*units.MiB || got > 512*units.MiB {
		t.Errorf("the bound is %s, for a usage of 240Mi", units.Memory.Format(got))
	}
}

func TestAPodThatFallsSilentHasLeftOnlyOnEvidence(t *testing.T) {
	const always = 14 * day
	db := stay{"a", "db", always, 0}
	web := func(silent time.Duration) stay { return stay{"a", "web", always, silent} }
	for name, c := range map[string]struct {
		stays []stay
		// pods is how many of those that use a core at night are counted.
		pods units.Amount
	}{
		"alone for 4 hours":       {[]stay{db, web(4 * time.Hour)}, 2},
		"alone for 7 hours":       {[]stay{db, web(7 * time.Hour)}, 1},
		"with another for 11":     {[]stay{db, web(11 * time.Hour), {"a", "cache", always, 11 * time.Hour}}, 3},
		"with another for 2 days": {[]stay{db, web(2 * day), {"a", "cache", always, 2 * day}}, 1},
		"and is replaced":         {[]stay{db, web(4 * time.Hour), {"b", "web", 4 * time.Hour, 0}}, 1},
		"with a replica for 11":   {[]stay{db, web(11 * time.Hour), {"a", "web", always + day, 11 * time.Hour}}, 3},
		"with a replica, and one pod starts": {
			[]stay{db, web(4 * time.Hour), {"a", "web", always + day, 4 * time.Hour}, {"b", "web", time.Hour, 0}}, 3,
		},
		"as a daemon, and another node starts": {
			[]stay{db, {"a", "daemonset/logs", always, 4 * time.Hour}, {"b", "daemonset/logs", 4 * time.Hour, 0}}, 2,
		},
	} {
		f := forecastOf(c.stays...)
		if got := f.Bound(hour(0), 0.01); got < 1000*c.pods || got > 1000*c.pods+900 {
			t.Errorf("%s: the bound is %d, want that of %d pods", name, got, c.pods)
		}
		if noted := strings.Contains(strings.Join(f.Evidence(0.01).Notes, ""), "have stopped"); noted != (c.pods > 1) {
			t.Errorf("%s: the notes are %q", name, f.Evidence(0.01).Notes)
		}
	}
}
