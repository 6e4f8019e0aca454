package storage_test

import (
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

func TestATracesNodeStaysMarkedAsShifted(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, storage.Options{})
	for _, at := range []time.Time{monday, tuesday} {
		shifted := cpu("trace", "web", at, 100)
		shifted.Shifted = true
		add(t, s, thursday, shifted, cpu("real", "web", at, 100))
	}
	wantMarks := func(s *storage.Store, after string) {
		t.Helper()
		if !s.Shifted("trace") || s.Shifted("real") {
			t.Errorf("after %s, the trace's node is shifted: %t, and the real one: %t", after, s.Shifted("trace"), s.Shifted("real"))
		}
	}

	check(t, s.Close())
	s = open(t, dir, storage.Options{})
	wantMarks(s, "a restart")

	restored := open(t, t.TempDir(), storage.Options{})
	restore(t, restored, backupOf(t, s, time.Time{}, thursday), thursday)
	wantMarks(restored, "a restore")

	remove(t, s, series.Deletion{ID: "1", Start: time.Unix(0, 0), End: tuesday}, false)
	wantMarks(s, "the deletion of its first day")
}
