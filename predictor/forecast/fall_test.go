package forecast

import (
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// boundsByWeekday moves a history that ends now by whole days, and gives the bound for the next while on each day of the week.
func boundsByWeekday(history series.Curve, length time.Duration, risk float64) map[time.Weekday]units.Amount {
	bounds := map[time.Weekday]units.Amount{}
	for at := now; len(bounds) < 7; at = at.Add(day) {
		bounds[at.Weekday()] = of(history, Options{Now: at}).Bound(Window{at, at.Add(length)}, risk)
		history.Start += bucketsPerDay
	}
	return bounds
}

func TestALastingFallIsFollowedOnEveryDayOfTheWeek(t *testing.T) {
	for _, age := range []time.Duration{2 * day, 55 * time.Hour, 3 * day, 5 * day} {
		for _, level := range []float64{4000, 7000} {
			fallen := curve(14*day, during(age, 0, flat(level), flat(9000)))
			steady := boundsByWeekday(curve(14*day, flat(level)), time.Hour, 0.01)
			for weekday, got := range boundsByWeekday(fallen, time.Hour, 0.01) {
				// The old level's noise stays in the history, and is the larger.
				ratio := float64(got) / float64(steady[weekday])
				if ratio < 0.97 || ratio > 1.15 {
					t.Errorf("on %v, %v after a fall to %v, the bound is %d, and %d for usage that was always that", weekday, age, level, got, steady[weekday])
				}
			}
		}
	}
}

func TestTheLevelBeforeAFallStillCountsAtALowRiskOrForALongWindow(t *testing.T) {
	fallen := curve(14*day, during(2*day, 0, flat(4000), flat(9000)))
	for name, bounds := range map[string]map[time.Weekday]units.Amount{
		"an hour at 0.1%": boundsByWeekday(fallen, time.Hour, 0.001),
		"a day at 1%":     boundsByWeekday(fallen, day, 0.01),
	} {
		for weekday, got := range bounds {
			if got < 6500 {
				t.Errorf("on %v, the bound for %s is only %d", weekday, name, got)
			}
		}
	}
}

func TestAFallKeepsTheDailyAndWeeklyCycles(t *testing.T) {
	monday := now.Add(-2 * day)
	opening := monday.Add(9 * time.Hour)
	officeHours := func(at time.Time) float64 {
		weekend := at.Weekday() == time.Saturday || at.Weekday() == time.Sunday
		return 5000 + 4000*is(!weekend && at.Hour() >= 9 && at.Hour() < 17)
	}
	fallen := func(at time.Time) float64 { return officeHours(at) - 3000*is(at.After(monday.Add(-52*time.Hour))) }
	highWeekend := func(at time.Time) float64 {
		return officeHours(at) + 3000*is(at.Sub(monday.Add(-8*day)).Abs() < 33*time.Hour)
	}
	for name, c := range map[string]struct {
		usage func(time.Time) float64
		peak  float64
	}{
		"no fall":                          {officeHours, 9000},
		"a fall on Friday evening":         {fallen, 6000},
		"an unusually high weekend before": {highWeekend, 9000},
	} {
		history := curve(21*day, c.usage).Slice(series.Earliest, series.BucketOf(opening))
		got := of(history, Options{Now: opening}).Bound(Window{opening, opening.Add(time.Hour)}, 0.01)
		if float64(got) < c.peak {
			t.Errorf("with %s, the bound for Monday's opening is %d, below its usage of %v", name, got, c.peak)
		}
	}
}

func TestUsageWithoutACycleHasATightBoundOnEveryDayOfTheWeek(t *testing.T) {
	for weekday, got := range boundsByWeekday(noisyCurve(14*day, 0, flat(3000)), 6*time.Hour, 0.01) {
		if got < 3000 || got > 3150 {
			t.Errorf("on %v, constant usage of 3000 has a bound of %d", weekday, got)
		}
	}
	for weekday, got := range boundsByWeekday(curve(14*day, during(2*day, 2*day-5*time.Minute, flat(8000), flat(200))), time.Hour, 0.01) {
		if got < 210 || got > 500 {
			t.Errorf("on %v, usage of 200 with one spike has a bound of %d", weekday, got)
		}
	}
}
