package live

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

type bed struct {
	*testing.T
	*State
	dir   string
	store *storage.Store
	now   time.Time
}

func newBed(t *testing.T) *bed {
	b := &bed{T: t, dir: t.TempDir(), now: time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC)}
	var err error
	b.store, err = storage.Open(b.dir, storage.Options{Logger: slog.New(slog.DiscardHandler)})
	b.check(err)
	t.Cleanup(func() { _ = b.store.Close() })
	b.restart()
	return b
}

func (b *bed) restart() {
	policy := Policy{Zone: time.UTC, Risk: [3]float64{0.01, 0.01, 0.01}, Target: [3]float64{0.7, 0.7, 0.7}}
	b.State = New(b.store, policy, func() time.Time { return b.now }, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
}

func (b *bed) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cores(v units.Amount) units.Amounts { return units.Amounts{}.With(units.CPU, v) }

// A period is from some time ago until some time ago.
type period struct{ from, to time.Duration }

// write gives a node of 10 cores, or one of its pods, a sample every 5 minutes. A pod's name is followed by its workload's.
func (b *bed) write(node string, p period, cpu units.Amount, pod ...string) {
	b.Helper()
	var samples []series.Sample
	for ago := p.from; ago >= p.to; ago -= 5 * time.Minute {
		sample := series.Sample{Time: b.now.Add(-ago), Node: node, Usage: cores(cpu), Capacity: cores(10 * units.Core)}
		if len(pod) > 0 {
			sample.Identity = series.Identity{Namespace: "shop", Pod: pod[0], Workload: pod[1]}
			sample.Requests = cores(units.Core)
		}
		samples = append(samples, sample)
	}
	_, err := b.store.Append(samples, b.now)
	b.check(err)
}

func (b *bed) refreshed() *Snapshot {
	b.RefreshBeforeReads()
	return b.current()
}

// round makes one without its pauses.
func (b *bed) round() *Snapshot {
	b.Helper()
	b.check(b.Round(b.Context(), func(time.Duration) bool { return true }))
	return b.Latest()
}

// describe gives all that callers can learn of a snapshot's nodes and workloads.
func describe(s *Snapshot) (lines []string) {
	for _, n := range s.Nodes {
		summary := n.Summary()
		next := *summary.NextHour
		if n.Gone {
			// It is renewed only once a day.
			next.Window = s.nextHour()
		}
		lines = append(lines, fmt.Sprint(n.Name, n.Stale, n.LastHeard, n.Capacity, summary.Usage, summary.Pods, summary.Requests, next))
	}
	for _, w := range s.Workloads {
		lines = append(lines, fmt.Sprint(w.Workload, w.Replicas, w.started, s.MeanUsage(w)))
		for _, stay := range w.Stays() {
			lines = append(lines, fmt.Sprint(stay.Node, stay.Placement))
		}
	}
	return lines
}

// wantAsIfReadAfresh compares a snapshot with one that is made from the whole store.
func (b *bed) wantAsIfReadAfresh(s *Snapshot) {
	b.Helper()
	got := describe(s)
	b.Reload()
	if diff := cmp.Diff(describe(b.current()), got); diff != "" {
		b.Errorf("it differs from a fresh read:\n%s", diff)
	}
}

// use gives the node "a" of 10 cores a sample for each minute of the last hours.
func (b *bed) use(hours int, cpu units.Amount) {
	var samples []series.Sample
	for ago := time.Duration(hours) * time.Hour; ago > 0; ago -= time.Minute {
		samples = append(samples, series.Sample{
			Time: b.now.Add(-ago), Node: "a", Usage: units.Amounts{}.With(units.CPU, cpu), Capacity: units.Amounts{}.With(units.CPU, 10*units.Core),
		})
	}
	if _, err := b.store.Append(samples, b.now); err != nil {
		b.Fatal(err)
	}
}

func (b *bed) current() *Snapshot {
	snapshot, err := b.Current(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	return snapshot
}

func TestReadsWaitOnlyForAwaitedWrites(t *testing.T) {
	b := newBed(t)
	b.current()
	b.use(3, 1000)
	b.RefreshSoon()
	if b.current().Node("a") != nil {
		t.Error("a write that nobody awaits made a read refresh")
	}
	// Someone else's rollup must not hide the change.
	if err := b.store.RollUp(t.Context(), b.now); err != nil {
		t.Fatal(err)
	}
	b.RefreshBeforeReads()
	if b.current().Node("a") == nil {
		t.Error("a read missed an awaited write")
	}
}

func TestAnOldSnapshotIsNotServedAsNew(t *testing.T) {
	b := newBed(t)
	b.use(3, 1000)
	if b.current().Node("a").Stale {
		t.Error("the node is stale at once")
	}
	b.now = b.now.Add(time.Hour)
	if got := b.current(); !got.Now.Equal(b.now) || !got.Node("a").Stale {
		t.Errorf("an hour later, the snapshot is of %v, and stale is %t", got.Now, got.Node("a").Stale)
	}
}

func TestEachHoursBoundIsScoredOnceItsHourIsOver(t *testing.T) {
	b := newBed(t)
	b.use(6, 1000)
	b.current()
	for _, c := range []struct {
		cpu  units.Amount
		want Score
	}{{1000, Score{0.01, 1, 0}}, {9000, Score{0.01, 2, 1}}} {
		b.now = b.now.Add(time.Hour)
		b.use(1, c.cpu)
		if got := b.current().Scores()[units.CPU]; got != c.want {
			t.Errorf("after an hour at %d, the score is %+v, want %+v", c.cpu, got, c.want)
		}
	}
}

func TestANewNodeLeavesTheWorkloadsEarlierDaysAlone(t *testing.T) {
	b := newBed(t)
	b.write("a", period{72 * time.Hour, 0}, 500, "web-1", "deployment/web")
	b.refreshed()
	b.write("b", period{time.Hour, 0}, 700, "web-2", "deployment/web")
	b.check(b.store.RollUp(t.Context(), b.now))
	b.check(b.takeWorkloadChanges(t.Context()))
	if got := b.usageBehind.Time(); !got.Equal(b.now.Truncate(24 * time.Hour)) {
		t.Errorf("the workloads are read again from %v", got)
	}
	b.wantAsIfReadAfresh(b.refreshed())
}

// expireAfterTwoDays goes hour by hour, since a jump of the clock would have everything read again.
func (b *bed) expireAfterTwoDays() {
	b.refreshed()
	for range 2 * 24 {
		b.now = b.now.Add(time.Hour)
		b.current()
	}
	b.check(b.store.Maintain(b.Context(), b.now, 48*time.Hour))
}

func TestExpiredDaysLeaveTheMemory(t *testing.T) {
	b := newBed(t)
	const day = 24 * time.Hour
	b.write("old", period{34 * day, 34*day - 3*time.Hour}, 500, "gone-1", "deployment/gone")
	b.write("a", period{34 * day, 34*day - 3*time.Hour}, 900, "web-0", "deployment/web")
	b.write("a", period{3 * time.Hour, 0}, 500, "web-1", "deployment/web")
	b.expireAfterTwoDays()
	s := b.refreshed()
	if from, _ := s.usage.stored[s.Workloads[0].Workload][units.CPU].Span(); len(s.Nodes) != 1 || len(s.Workloads) != 1 || b.now.Sub(from.Time()) > 3*day {
		t.Errorf("the usage starts at %v, and these are left: %q", from.Time(), describe(s))
	}
	b.wantAsIfReadAfresh(s)
}

func TestAnExpiryCutsAStayShortWithoutReadingItsNodeAgain(t *testing.T) {
	b := newBed(t)
	const day = 24 * time.Hour
	b.write("a", period{34 * day, 32 * day}, 900, "web-0", "deployment/web")
	b.write("a", period{34 * day, 34*day - 3*time.Hour}, 900, "db-0", "statefulset/db")
	b.write("a", period{3 * time.Hour, 0}, 500, "web-1", "deployment/web")
	b.expireAfterTwoDays()
	if changed := b.takeNodeChanges(); len(changed) > 0 {
		t.Errorf("these are read again: %v", changed)
	}
	s := b.refreshed()
	if stays := s.Node("a").stays.sorted(); len(stays) != 2 || !timeOf(stays[0].first).Equal(s.kept.Time()) {
		t.Errorf("history is kept from %v, and these are left: %q", s.kept.Time(), describe(s))
	}
	b.wantAsIfReadAfresh(s)
}

func TestOlderHistoryOfAKnownNodeReachesItsForecast(t *testing.T) {
	b := newBed(t)
	b.write("a", period{3 * time.Hour, 0}, 1000)
	b.refreshed()
	b.write("a", period{72 * time.Hour, 4 * time.Hour}, 5000)
	b.wantAsIfReadAfresh(b.refreshed())
}
