package live

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// jobsBed has a node whose pods are a Deployment's, a CronJob's, and one-offs of every sort.
func jobsBed(t *testing.T, measuredWhole bool) *bed {
	b := newBed(t)
	if measuredWhole {
		b.write("a", period{50 * time.Hour, 0}, 4000)
	}
	// The silence is one that the jobs could hide.
	b.write("a", period{50 * time.Hour, 6 * time.Hour}, 1000, "web-1", "deployment/web")
	b.write("a", period{4 * time.Hour, 0}, 1000, "web-1", "deployment/web")
	b.write("a", period{50 * time.Hour, 0}, 300, "db-0", "statefulset/db")
	over := period{6 * time.Hour, 5 * time.Hour}
	b.write("a", over, 500, "task", "pod/task")
	b.write("a", over, 500, "nameless", "")
	b.write("a", over, 500, "done-x", "job/done")
	b.write("a", over, 500, "report-1", "cronjob/report")
	b.write("a", over, 500, "long-x", "job/long")
	b.write("b", period{10 * time.Minute, 0}, 500, "long-y", "job/long")
	b.write("a", period{time.Hour, 30 * time.Minute}, 500, "lately", "pod/lately")
	b.write("a", period{40 * time.Hour, 15 * time.Hour}, 900, "lasting", "pod/lasting")
	return b
}

func TestOneOffsThatAreOverLeaveTheMemory(t *testing.T) {
	b := jobsBed(t, true)
	kept := func() (pods []string) {
		s := b.refreshed()
		for _, w := range s.Workloads {
			pods = append(pods, fmt.Sprint(w.Name, " ", len(w.Stays())))
		}
		return append(pods, fmt.Sprint(len(s.Node("a").stays.sorted()), " stays"))
	}
	want := []string{"cronjob/report 1", "deployment/web 2", "job/long 2", "pod/lasting 1", "pod/lately 1", "statefulset/db 1", "7 stays"}
	if got := kept(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for range 3 {
		b.now = b.now.Add(20 * time.Minute)
		b.write("a", period{15 * time.Minute, 0}, 4000)
		kept()
	}
	b.now = b.now.Add(time.Minute)
	if got := kept(); slices.Contains(got, "pod/lately 1") || !slices.Contains(got, "6 stays") {
		t.Errorf("an hour later, there are %q", got)
	}
}

func TestAOneOffThatIsOverCanBeRecalled(t *testing.T) {
	b := jobsBed(t, true)
	s := b.refreshed()
	done := series.Workload{Namespace: "shop", Name: "job/done"}
	stored, err := s.StoredWorkloads(t.Context(), "shop", func(w series.Workload) bool { return w == done })
	b.check(err)
	w, err := s.Recall(t.Context(), done, stored[done])
	b.check(err)
	if stays := w.Stays(); len(stays) != 1 || stays[0].Pod != "done-x" || stays[0].Node != "a" || w.Replicas != 0 {
		t.Errorf("it has %d replicas, and the stays %v", w.Replicas, stays)
	}
	if w, err := s.Recall(t.Context(), series.Workload{Name: "job/never"}, stored[done]); w != nil || err != nil {
		t.Errorf("got %v, %v", w, err)
	}
}

func TestDroppedStaysChangeNoForecast(t *testing.T) {
	for _, measuredWhole := range []bool{true, false} {
		for _, excluded := range []string{"", "job/done", "cronjob/report"} {
			b := jobsBed(t, measuredWhole)
			b.refreshed()
			if excluded != "" {
				w := series.Workload{Namespace: "shop", Name: excluded}
				b.check(b.store.AddExclusion(series.Exclusion{Workload: w, Start: b.now.Add(-7 * time.Hour), End: b.now.Add(-4 * time.Hour)}))
			}
			s := b.refreshed()
			got, want := s.Node("a").Summary().NextHour, b.idleFromWholeStore(s, "a")
			if got.Bound.Get(units.CPU) != want.Bound.Get(units.CPU) || got.Evidence[0].History != want.Evidence[0].History {
				t.Errorf("measured whole %t, excluding %q: got %+v, want %+v", measuredWhole, excluded, got, want)
			}
		}
	}
}

// idleFromWholeStore forecasts with every stay and every workload's profile, as a backtest does.
func (b *bed) idleFromWholeStore(s *Snapshot, node string) *IdleCapacity {
	h, err := b.store.NodeHistory(node, storage.Period{To: series.Latest})
	b.check(err)
	whole := s.basis
	whole.profiles = (&draft{basis: whole, catalog: &catalog{}}).newProfiles()
	for _, p := range h.Pods {
		profile, err := b.store.Profile(p.Workload, storage.Period{To: series.Latest})
		b.check(err)
		started := p.First
		if w := s.Workload(p.Workload); w != nil {
			started = timeOf(w.started)
		}
		whole.profiles.Add(p.Workload, profile[series.WholePod].Pack(), started, whole.ForecastOptions())
	}
	return whole.idleCapacity(s.Node(node), h, whole.nextHour(), settings{s.Risk, s.Target})
}
