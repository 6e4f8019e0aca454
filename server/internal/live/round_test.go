package live

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// steadyBed has two nodes that have used 2 cores for a day, and share a workload.
func steadyBed(t *testing.T) *bed {
	b := newBed(t)
	for _, node := range []string{"a", "b"} {
		b.write(node, period{26 * time.Hour, 0}, 2000)
		b.write(node, period{26 * time.Hour, 0}, 1500, "web-"+node, "deployment/web")
	}
	b.refreshed()
	return b
}

func TestARoundRenewsOnlyTheForecastsThatASampleChanges(t *testing.T) {
	for _, c := range []struct {
		name    string
		write   func(*bed)
		renewed bool
		atLeast units.Amount
	}{
		{"a lower sample", func(b *bed) { b.write("a", period{}, 1900) }, false, 2000},
		{"a slight rise", func(b *bed) { b.write("a", period{}, 2001) }, false, 2001},
		{"a spike", func(b *bed) { b.write("a", period{}, 6000) }, true, 6000},
		{"a new pod", func(b *bed) { b.write("a", period{}, 10, "db-0", "statefulset/db") }, true, 2900},
		{"a backfill", func(b *bed) { b.write("a", period{72 * time.Hour, 27 * time.Hour}, 2000) }, true, 2000},
		{"a late sample", func(b *bed) { b.write("a", period{time.Hour, time.Hour}, 2500) }, true, 2000},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := steadyBed(t)
			before := b.round()
			b.now = b.now.Add(roundLength)
			c.write(b)
			after := b.round()
			next := after.Node("a").Summary().NextHour
			if renewed := next != before.Node("a").Summary().NextHour; renewed != c.renewed || next.Bound.Get(units.CPU) < c.atLeast {
				t.Errorf("renewed is %t, and the bound is %v", renewed, next.Bound.Get(units.CPU))
			}
			if after.Node("b").Summary().NextHour != before.Node("b").Summary().NextHour {
				t.Error("a node without new samples was forecast again")
			}
		})
	}
}

func TestRoundsEndWhereARefreshWould(t *testing.T) {
	b := steadyBed(t)
	b.now = b.now.Add(11*time.Hour + 50*time.Minute)
	b.refreshed()
	// They cross a midnight and the pooling of its last hour, while a node and many pods come and go.
	for i := range 36 {
		b.write("a", period{}, units.Amount(2000+i%7*100))
		b.write("a", period{}, 1500, fmt.Sprint("web-", i/10), "deployment/web")
		b.write("a", period{}, 100, fmt.Sprint("report-", i/3), "cronjob/report")
		if i > 15 {
			b.write("new", period{}, 900, "web-new", "deployment/web")
		}
		if s := b.round(); !s.Node("a").LastMeasured.Equal(b.now) || i > 15 && s.Node("new") == nil {
			t.Fatalf("round %d lacks its samples: %q", i, describe(s))
		}
		b.now = b.now.Add(roundLength)
	}
	// One round rolls the last bucket up, and the next has the workloads that follow from it.
	b.round()
	b.now = b.now.Add(5 * time.Minute)
	b.wantAsIfReadAfresh(b.round())
}

func TestRoundsShareTheForecastsOfFiveMinutes(t *testing.T) {
	b := largeBed(t)
	renewals := map[string]int{}
	for range series.BucketLength / roundLength {
		before, renewed := b.Latest(), 0
		b.now = b.now.Add(roundLength)
		for _, n := range b.round().Nodes {
			if n.Summary().NextHour != before.Node(n.Name).Summary().NextHour {
				renewals[n.Name]++
				renewed++
			}
		}
		if renewed > largeFrom/3 {
			t.Errorf("the round at %v forecast %d nodes", b.now, renewed)
		}
	}
	for _, n := range b.Latest().Nodes {
		if renewals[n.Name] != 1 {
			t.Errorf("%s was forecast %d times", n.Name, renewals[n.Name])
		}
	}
}

func TestRoundsRecordOneBoundAnHourForEachNode(t *testing.T) {
	b := newBed(t)
	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		b.write(name, period{3 * time.Hour, 0}, 2000)
	}
	b.refreshed()
	// Each node has its turn at another time, so the hour begins with forecasts from both sides of it.
	for _, step := range slices.Concat(slices.Repeat([]time.Duration{5 * time.Minute}, 23), slices.Repeat([]time.Duration{roundLength}, 13)) {
		b.now = b.now.Add(step)
		for _, name := range names {
			b.write(name, period{}, 2000)
		}
		b.round()
	}
	s := b.Latest()
	for _, n := range s.Nodes {
		bounds, err := s.Bounds(n, time.Time{})
		b.check(err)
		if score := n.Summary().Scores[units.CPU]; len(bounds) != 3 || score.Windows != 2 {
			t.Errorf("the bounds of %s are %v, and the score is %+v", n.Name, bounds, score)
		}
	}
}

func TestARoundRenewsTheIdleCapacityAtAPlansOwnRisk(t *testing.T) {
	b := steadyBed(t)
	own := settings{[3]float64{0.2, 0.2, 0.2}, [3]float64{0.9, 0.9, 0.9}}
	s := b.round()
	s.NextHour(s.Node("a"), own.risk, own.target)
	b.now = b.now.Add(roundLength)
	b.write("a", period{}, 6000)
	if c := b.round().Node("a").prediction.Load().others.use(own); c == nil || c.Bound.Get(units.CPU) < 6000 || c.Reserve.Get(units.CPU) != 1000 {
		t.Errorf("a call for a quota would find %+v", c)
	}
}

func TestOnlyManyNodesThatReportMakeAClusterLarge(t *testing.T) {
	b := largeBed(t)
	if !b.Large() {
		t.Error("it is not large")
	}
	b.now = b.now.Add(3 * time.Hour)
	b.refreshed()
	if b.Large() {
		t.Error("it is large although its nodes are gone")
	}
}

func TestARoundIsDoneWithANodeWhoseHistoryHasExpired(t *testing.T) {
	b := steadyBed(t)
	const day = 24 * time.Hour
	b.write("old", period{35*day - time.Hour, 35*day - 2*time.Hour}, 500)
	b.refreshed()
	b.now = b.now.Add(day)
	b.round()
	b.check(b.store.Maintain(t.Context(), b.now, day))
	if s := b.round(); s.Node("old") != nil || len(b.behind) > 0 {
		t.Errorf("the next round would read %v, and these are left: %q", b.behind, describe(s))
	}
}

func TestARoundFollowsAnExclusion(t *testing.T) {
	b := steadyBed(t)
	history := func() time.Duration { return b.round().Node("a").Summary().NextHour.Evidence[units.CPU].History }
	before := history()
	b.check(b.store.AddExclusion(series.Exclusion{Node: "a", Start: b.now.Add(-9 * time.Hour), End: b.now.Add(-3 * time.Hour)}))
	if after := history(); after >= before {
		t.Errorf("the forecast rests on %v, and before on %v", after, before)
	}
}

func TestNodesThatARoundCannotReadLendNothing(t *testing.T) {
	b := steadyBed(t)
	b.write("a", period{}, 2100)
	b.write("b", period{}, 2100)
	var closing sync.Once
	err := b.Round(t.Context(), func(time.Duration) bool {
		closing.Do(func() { b.check(b.store.Close()) })
		return true
	})
	for _, n := range b.Latest().Nodes {
		if err == nil || !n.Stale || n.Summary().NextHour.Idle.Count() > 0 {
			t.Errorf("the round gave %v, and %q", err, describe(b.Latest()))
		}
	}
}

// report sends what an agent would: the node "a" and its pods, all at once.
func (b *bed) report(cpu units.Amount, pods ...string) {
	samples := []series.Sample{{Time: b.now, Node: "a", Usage: cores(cpu), Capacity: cores(10 * units.Core)}}
	for _, pod := range pods {
		id := series.Identity{Namespace: "shop", Pod: pod, Workload: "statefulset/db"}
		samples = append(samples, series.Sample{Time: b.now, Node: "a", Identity: id, Usage: cores(100), Requests: cores(units.Core)})
	}
	_, err := b.store.Append(samples, b.now)
	b.check(err)
}

// The store leaves the pods out of such a node's tail.
func TestRoundsFollowANodeWhoseReportsAreAlike(t *testing.T) {
	b := newBed(t)
	b.write("a", period{26 * time.Hour, time.Hour}, 2000)
	pods := []string{"db-0", "db-1"}
	for i := range 36 {
		if i == 10 {
			pods = pods[:1]
		}
		cpu := units.Amount(2000 + 100*i)
		for range 2 {
			b.now = b.now.Add(roundLength / 2)
			b.report(cpu, pods...)
		}
		// A node that is behind is read from the store up to its tail.
		if i%5 == 4 {
			b.noteBehind("a", series.Earliest)
		}
		s := b.round()
		n, w := s.Node("a"), s.Workload(series.Workload{Namespace: "shop", Name: "statefulset/db"})
		if bound := n.Summary().NextHour.Bound.Get(units.CPU); bound < cpu || !n.Reported.Equal(b.now) {
			t.Fatalf("round %d lacks its samples: %q", i, describe(s))
		}
		// A pod that has ended counts for a little longer.
		if (i < 10 || i > 12) && (n.Summary().Pods != len(pods) || w.Replicas != len(pods)) {
			t.Fatalf("round %d should have %v: %q", i, pods, describe(s))
		}
	}
}

func TestARoundVisitsNoNodeLongBeforeItIsDue(t *testing.T) {
	b := largeBed(t)
	pauses := 0
	b.check(b.Round(t.Context(), func(time.Duration) bool {
		pauses++
		return true
	}))
	// Without real pauses the round runs ahead, so all but the first few visits are early.
	if pauses < largeFrom*9/10 {
		t.Errorf("it paused %d times for %d nodes", pauses, len(b.Latest().Nodes))
	}
}

func TestRoundsShareTheRenewalOfNodesThatAreGone(t *testing.T) {
	b := largeBed(t)
	b.now = b.now.Add(3 * time.Hour)
	gone := len(b.refreshed().Nodes)
	b.now = b.now.Add(24 * time.Hour)
	// Otherwise the day would pass for a jump of the clock, and a refresh would renew every node.
	b.Now = b.now
	b.Latest().Now = b.now
	for _, want := range []int{goneEachRound, gone} {
		renewed := 0
		for _, n := range b.round().Nodes {
			if n.asOf.Equal(b.now) {
				renewed++
			}
		}
		if renewed != want {
			t.Errorf("%d nodes have been renewed, want %d", renewed, want)
		}
	}
}

func TestAPodStillRunsWhenItsNodeIsAheadOfTheCatalog(t *testing.T) {
	b := newBed(t)
	b.write("a", period{time.Hour, 0}, 500, "web-1", "deployment/web")
	b.round()
	b.now = b.now.Add(20 * time.Minute)
	b.write("a", period{15 * time.Minute, 0}, 500, "web-1", "deployment/web")
	r := &round{State: b.State}
	_, err := r.begin()
	b.check(err)
	b.check(r.visit(t.Context(), "a"))
	s := r.snapshot()
	stay := s.Workloads[0].Stays()[0]
	if s.Node("a").Runs(&stay.Placement) {
		t.Fatal("the node is not ahead of the catalog")
	}
	if !stay.Running {
		t.Errorf("it has ended at %v", stay.Until)
	}
}
