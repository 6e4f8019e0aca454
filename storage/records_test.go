package storage_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

func TestBoundsAndExclusionsLastAsLongAsRollups(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, storage.Options{})
	var bounds []storage.PastBound
	var exclusions []series.Exclusion
	for _, at := range []time.Time{monday.Add(23 * time.Hour), monday.Add(2 * day)} {
		b := storage.PastBound{Start: at, Bound: units.Amounts{}.With(units.CPU, 1500), Risk: [3]float64{0.01, 0.001, 0.002}}
		e := series.Exclusion{Start: at, End: at.Add(time.Hour), Workload: series.Workload{Namespace: "shop", Name: "web"}, Reason: "load test"}
		check(t, errors.Join(s.SaveBounds(map[string]storage.PastBound{"a": b, "ab": {Start: at}}), s.AddExclusion(e)))
		bounds, exclusions = append(bounds, b), append(exclusions, e)
	}
	for expired, now := range []time.Time{monday.Add(10 * day), monday.Add(2*day + storage.DefaultRollupRetention)} {
		check(t, errors.Join(maintain(t, s, now), s.Close()))
		s = open(t, dir, storage.Options{})
		if got, err := boundsOf(s, "a"); err != nil || !reflect.DeepEqual(got, bounds[expired:]) {
			t.Errorf("at %s: got the bounds %v, %v; want %v", now, got, err, bounds[expired:])
		}
		if got := s.Exclusions(); !reflect.DeepEqual(got, exclusions[expired:]) {
			t.Errorf("at %s: got the exclusions %v, want %v", now, got, exclusions[expired:])
		}
	}
}

func TestExclusionsHaveALimit(t *testing.T) {
	s := open(t, t.TempDir(), storage.Options{})
	nth := func(n int) series.Exclusion {
		return series.Exclusion{Start: monday, End: monday.Add(time.Duration(n+1) * time.Minute)}
	}
	for n := range 1000 {
		check(t, s.AddExclusion(nth(n)))
	}
	if err := s.AddExclusion(nth(1000)); !errors.Is(err, storage.ErrTooManyExclusions) {
		t.Errorf("one too many: got %v", err)
	}
	check(t, s.AddExclusion(nth(7)))
	for _, want := range []bool{true, false} {
		if found, err := s.RemoveExclusion(nth(7).ID()); err != nil || found != want {
			t.Errorf("removing: got %v, %v; want %v", found, err, want)
		}
	}
	check(t, s.AddExclusion(nth(1000)))
}

func boundsOf(s *storage.Store, node string) ([]storage.PastBound, error) {
	return s.Bounds(node, storage.Period{To: series.Latest})
}
