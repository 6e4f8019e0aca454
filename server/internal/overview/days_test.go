package overview

import (
	"log/slog"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/units"
)

func TestPreparedDaysLastThroughARestart(t *testing.T) {
	b := newBed(t)
	b.repeat(node("a", 2), day, day-time.Hour)
	s, err := b.state.Current(t.Context())
	b.must(err)
	b.must(NewDays(b.store, slog.Default()).Prepare(s))

	restarted := NewDays(b.store, slog.Default())
	hours, err := restarted.hoursSince(s, b.now.Add(-day))
	b.must(err)
	if hours[0].Used.Get(units.CPU) != 2*units.Core || restarted.unsaved {
		t.Errorf("the first hour is %+v, and summed again is %t", hours[0], restarted.unsaved)
	}
}
