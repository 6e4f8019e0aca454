package live

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
)

func TestAStartFromACheckpointGivesWhatAWholeReadDoes(t *testing.T) {
	const day = 24 * time.Hour
	today := time.Date(2026, 3, 18, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name   string
		change func(*bed)
		// readFrom is where the node "a" has to be read from.
		readFrom time.Time
	}{
		{"new samples", func(b *bed) { b.write("a", period{}, 5000, "new-1", "deployment/new") }, today},
		{"a new node", func(b *bed) { b.write("c", period{time.Hour, 0}, 700, "web-c", "deployment/web") }, today},
		{"a day without the server", func(b *bed) { b.now = b.now.Add(day) }, today},
		{"an import", func(b *bed) { b.write("a", period{30 * time.Hour, 29 * time.Hour}, 900, "late", "deployment/late") }, today.Add(-day)},
		{"an expiry", func(b *bed) {
			b.now = b.now.Add(34 * day)
			b.check(b.store.Maintain(b.Context(), b.now, 34*day))
		}, today},
		{"a deletion", func(b *bed) {
			_, err := b.store.Delete(b.Context(), series.Deletion{ID: "1", Node: "a", Start: today, End: today.Add(day)}, false, b.now)
			b.check(err)
		}, series.Earliest.Time()},
		{"an exclusion", func(b *bed) {
			b.check(b.store.AddExclusion(series.Exclusion{Workload: series.Workload{Namespace: "shop", Name: "job/done"}, Start: today, End: b.now}))
		}, series.Earliest.Time()},
		{"a clock that was set back", func(b *bed) { b.now = b.now.Add(-2 * time.Hour) }, series.Earliest.Time()},
		{"damage", func(b *bed) { b.check(os.Truncate(filepath.Join(b.dir, "cache", "reader-checkpoint"), 900)) }, series.Earliest.Time()},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := jobsBed(t, true)
			b.write("a", period{20 * time.Hour, 20 * time.Hour}, 90_000)
			b.refreshed()
			b.round()
			b.now = b.now.Add(time.Minute)
			c.change(b)
			b.write("b", period{}, 500, "long-y", "job/long")
			b.check(b.store.RollUp(t.Context(), b.now))
			// A restart loses them.
			b.store.NodeChanges()
			b.restart()
			b.resume(t.Context())
			if got := b.behind["a"].Time(); !got.Equal(c.readFrom) {
				t.Errorf("it is read from %v, want %v", got, c.readFrom)
			}
			b.wantAsIfReadAfresh(b.current())
		})
	}
}
