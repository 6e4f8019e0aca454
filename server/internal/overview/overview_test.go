package overview

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/plans"
	"headroom.dev/headroom/storage"
)

var policy = live.Policy{Zone: time.UTC, Risk: [3]float64{0.01, 0.01, 0.01}, Target: [3]float64{0.7, 0.7, 0.7}}

// A bed has nodes of 10 cores. Its clock starts at half past twelve.
type bed struct {
	t     *testing.T
	store *storage.Store
	state *live.State
	now   time.Time
}

func newBed(t *testing.T) *bed {
	b := &bed{t: t, now: time.Date(2026, 3, 18, 12, 30, 0, 0, time.UTC)}
	var err error
	b.store, err = storage.Open(t.TempDir(), storage.Options{})
	b.must(err)
	t.Cleanup(func() { _ = b.store.Close() })
	b.state = live.New(b.store, policy, b.clock, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	return b
}

func (b *bed) clock() time.Time { return b.now }

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func cpu(cores units.Amount) units.Amounts { return units.Amounts{}.With(units.CPU, cores*units.Core) }

func node(name string, cores units.Amount) series.Sample {
	return series.Sample{Node: name, Usage: cpu(cores), Capacity: cpu(10)}
}

// pod is on the node "a", and requests 4 cores.
func pod(name string, cores units.Amount, batch bool) series.Sample {
	identity := series.Identity{Namespace: "shop", Pod: name, Container: "app", Workload: "deployment/" + name, Batch: batch}
	return series.Sample{Node: "a", Identity: identity, Usage: cpu(cores), Requests: cpu(4)}
}

// repeat stores a sample for each minute from one time ago until before another.
func (b *bed) repeat(sample series.Sample, from, until time.Duration) {
	var samples []series.Sample
	for ago := from; ago > until; ago -= time.Minute {
		sample.Time = b.now.Add(-ago)
		samples = append(samples, sample)
	}
	_, err := b.store.Append(samples, b.now)
	b.must(err)
}

func (b *bed) hours(past *Past, period time.Duration) []*headroomv1.OverviewHour {
	hours, err := past.Hours(b.snapshot(), period)
	if err != nil {
		b.t.Fatal(err)
	}
	return hours
}

func (b *bed) snapshot() *live.Snapshot {
	b.state.RefreshBeforeReads()
	snapshot, err := b.state.Current(b.t.Context())
	b.must(err)
	return snapshot
}

// stopwatch has each piece of work take the same time.
func stopwatch(now *time.Time, takes time.Duration) func() time.Time {
	return func() time.Time {
		*now = now.Add(takes)
		return *now
	}
}

func TestTotalsLeaveStaleNodesOutAndCountBatchApart(t *testing.T) {
	b := newBed(t)
	b.repeat(node("a", 3), time.Hour, 0)
	b.repeat(pod("web", 2, false), time.Hour, 0)
	b.repeat(pod("job", 1, true), time.Hour, 0)
	b.repeat(node("b", 5), time.Hour, 0)
	b.repeat(node("silent", 9), 3*time.Hour, 2*time.Hour)
	stored, err := plans.Local(b.store.Records())
	b.must(err)
	lender := &lending.Lender{Plans: plans.NewService(stored, lending.Defaults(policy.Risk, policy.Target)), Clock: b.clock}
	got := Sum(b.snapshot(), lender)
	if got.Nodes != 2 || got.StaleNodes != 1 || got.LendingNodes != 0 || got.Lent.Get(units.CPU) != 0 {
		t.Errorf("got %+v", got)
	}
	if got.Capacity != cpu(20) || got.Used != cpu(7) || got.Requested != cpu(4) || got.BatchUsed != cpu(1) {
		t.Errorf("the amounts are %+v", got)
	}
}

func TestPastHoursSkipGapsAndCountAReplacedPodOnce(t *testing.T) {
	b := newBed(t)
	b.repeat(node("a", 1), 210*time.Minute, 150*time.Minute)
	b.repeat(node("a", 2), 90*time.Minute, 0)
	b.repeat(pod("old", 1, false), 90*time.Minute, 58*time.Minute)
	b.repeat(pod("new", 1, false), 58*time.Minute, 0)
	past := &Past{Days: NewDays(b.store, slog.Default()), Stopwatch: b.clock}
	for period, want := range map[time.Duration][]string{
		2 * time.Hour:  {"11h: 2 of 4", "12h: 2 of 4"},
		24 * time.Hour: {"9h: 1 of 0", "11h: 2 of 4", "12h: 2 of 4"},
	} {
		var got []string
		for _, h := range b.hours(past, period) {
			got = append(got, fmt.Sprintf("%dh: %g of %g", h.GetTime().AsTime().Hour(), h.GetUsed().GetCpuCores(), h.GetRequested().GetCpuCores()))
		}
		if !slices.Equal(got, want) {
			t.Errorf("for %v: got %q, want %q", period, got, want)
		}
	}
}

func TestSlowSumsOfThePastAreKeptForAWhile(t *testing.T) {
	for takes, want := range map[time.Duration][]float64{0: {1, 3, 3}, time.Second: {1, 1, 3}} {
		b := newBed(t)
		var elapsed time.Time
		past := &Past{Days: NewDays(b.store, slog.Default()), Stopwatch: stopwatch(&elapsed, takes)}
		var got []float64
		read := func() { got = append(got, b.hours(past, time.Hour)[0].GetUsed().GetCpuCores()) }
		b.repeat(node("a", 1), time.Hour, 0)
		read()
		b.repeat(node("b", 2), time.Hour, 0)
		read()
		elapsed = elapsed.Add(restFactor * time.Second)
		read()
		if !slices.Equal(got, want) {
			t.Errorf("if summing takes %v: got %v, want %v", takes, got, want)
		}
	}
}

func TestAHeatMapRanksNodesByTheirPeaks(t *testing.T) {
	b := newBed(t)
	b.repeat(node("calm", 1), 150*time.Minute, 0)
	b.repeat(node("steady", 5), 150*time.Minute, 0)
	b.repeat(node("spiky", 2), 90*time.Minute, 0)
	b.repeat(node("spiky", 9), time.Hour, 59*time.Minute)
	snapshot := b.snapshot()
	for skip, want := range map[int][]string{0: {"spiky [-1 90 20]", "steady [50 50 50]"}, 2: {"calm [10 10 10]"}, 9: nil} {
		heat, err := HeatMap(snapshot, snapshot.Nodes, HeatQuery{Resource: units.CPU, Past: 3 * time.Hour, Skip: skip, Size: 2})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, row := range heat.GetRows() {
			got = append(got, fmt.Sprint(row.GetNode(), " ", row.GetPeaks()))
		}
		if !slices.Equal(got, want) || heat.GetTotalSize() != 3 {
			t.Errorf("after %d rows: got %q, want %q", skip, got, want)
		}
	}
}

func TestASlowOutlookIsMadeAgainOnlyForANewHourOrMoreNodes(t *testing.T) {
	for name, c := range map[string]struct {
		takes, later time.Duration
		node         string
		renewed      bool
	}{
		"a quick one":   {0, time.Minute, "a", true},
		"a slow one":    {time.Second, time.Minute, "a", false},
		"the next hour": {time.Second, 30 * time.Minute, "a", true},
		"another node":  {time.Second, time.Minute, "b", true},
	} {
		b := newBed(t)
		outlook := &Outlook{Stopwatch: stopwatch(new(time.Time), c.takes)}
		b.repeat(node("a", 1), 3*time.Hour, 0)
		first := outlook.start(b.snapshot())
		<-first.done
		if len(first.points) != outlookHours || first.points[0].GetTime().AsTime().Hour() != 13 {
			t.Fatalf("the outlook is %v", first.points)
		}
		b.now = b.now.Add(c.later)
		b.repeat(node(c.node, 1), c.later, 0)
		second := outlook.start(b.snapshot())
		<-second.done
		if renewed := second != first; renewed != c.renewed {
			t.Errorf("%s: renewed is %t", name, renewed)
		}
	}
}
