package storage

import (
	"testing"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
)

func TestEveryPartOfADescriptionChangesItsFingerprint(t *testing.T) {
	seen := map[uint64]string{}
	for part, change := range map[string]func(*chunk.Series){
		"nothing":        func(*chunk.Series) {},
		"namespace":      func(s *chunk.Series) { s.Namespace = "b" },
		"pod":            func(s *chunk.Series) { s.Pod = "b" },
		"container":      func(s *chunk.Series) { s.Container = "b" },
		"workload":       func(s *chunk.Series) { s.Workload = "b" },
		"batch":          func(s *chunk.Series) { s.Batch = true },
		"no restarts":    func(s *chunk.Series) { s.Restarts = series.CountOf(0) },
		"a restart":      func(s *chunk.Series) { s.Restarts = series.CountOf(1) },
		"CPU request":    func(s *chunk.Series) { s.Requests.Set(units.CPU, 0) },
		"memory request": func(s *chunk.Series) { s.Requests.Set(units.Memory, 0) },
		"CPU limit":      func(s *chunk.Series) { s.Limits.Set(units.CPU, 0) },
		"disk limit":     func(s *chunk.Series) { s.Limits.Set(units.Disk, 0) },
	} {
		var s chunk.Series
		change(&s)
		fingerprint := packSeries(s).fingerprint
		if other, taken := seen[fingerprint]; taken {
			t.Errorf("%s and %s have the same", part, other)
		}
		seen[fingerprint] = part
	}
}
