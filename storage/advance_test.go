package storage_test

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// Advance reads only the samples that it takes to be needed, so late ones and a midnight must not mislead it.
func TestAdvanceHasWhatARollupOfAllSamplesHas(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		followed := open(t, t.TempDir(), storage.Options{})
		var all []series.Sample
		var tail storage.Advance
		now := monday.Add(-7 * time.Minute)
		for ; now.Before(monday.Add(8 * time.Minute)); now = now.Add(20 * time.Second) {
			batch := []series.Sample{cpu("a", "web", now, units.Amount(100+random.IntN(100)))}
			if random.IntN(8) == 0 {
				batch = append(batch, cpu("a", "late", now.Add(-time.Duration(random.IntN(400))*time.Second), 900))
			}
			add(t, followed, now, batch...)
			all = append(all, batch...)
			var err error
			tail, err = followed.Advance("a", series.Latest, now)
			check(t, err)
		}
		whole := open(t, t.TempDir(), storage.Options{})
		add(t, whole, now, all...)
		stored, err := followed.NodeHistory("a", storage.Period{To: tail.TailFrom})
		check(t, err)
		if got, want := series.Join(stored, tail.Tail), history(t, whole, "a"); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}

func TestANodeThatIsCatchingUpIsPutOffOnceAtMost(t *testing.T) {
	now := monday.Add(62 * time.Minute)
	for name, c := range map[string]struct {
		age, sinceWrite time.Duration
		wantPutOff      bool
	}{
		"an old sample has just come":     {90 * time.Second, 0, true},
		"a current sample has just come":  {30 * time.Second, 0, false},
		"old samples have stopped coming": {90 * time.Second, 10 * time.Second, false},
	} {
		s := open(t, t.TempDir(), storage.Options{})
		add(t, s, now.Add(-c.sinceWrite), cpu("a", "web", now.Add(-c.age), 100))
		for call, wantTail := range []bool{!c.wantPutOff, true} {
			advance, err := s.Advance("a", series.Latest, now)
			check(t, err)
			if hasTail := len(advance.Tail.Pods) > 0; hasTail != wantTail {
				t.Errorf("%s: call %d has the sample: %t", name, call, hasTail)
			}
		}
	}
}

func TestAdvanceMergesSegmentsEvenIfTheirSourceAlwaysLags(t *testing.T) {
	for lag, writes := range map[time.Duration]int{0: 400, 6 * time.Minute: 500} {
		s := open(t, t.TempDir(), storage.Options{})
		for i := range writes {
			at := monday.Add(time.Duration(i) * 15 * time.Second)
			add(t, s, at.Add(lag), cpu("a", "web", at, 100))
			if i%4 == 0 {
				_, err := s.Advance("a", series.Latest, at.Add(lag+10*time.Second))
				check(t, err)
			}
		}
		segments, err := s.Segments()
		check(t, err)
		if stored := len(samples(t, s, storage.Selection{})); segments > writes*2/3 || stored != writes {
			t.Errorf("with a lag of %v, %d samples are in %d segments", lag, stored, segments)
		}
	}
}
