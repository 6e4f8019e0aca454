package share_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"headroom.dev/headroom/predictor/share"
)

const hour = time.Hour

// at reads a UTC time of 2026, in which March 9 is a Monday.
func at(text string) time.Time {
	t, err := time.Parse("2006 Jan 2 15:04", "2026 "+text)
	if err != nil {
		panic(err)
	}
	return t
}

func zone(name string) *time.Location {
	z, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return z
}

func slot(start, end time.Duration, days ...time.Weekday) share.Slot {
	return share.Slot{Days: days, Start: start, End: end}
}

func plan(zoneName string, lead time.Duration, slots ...share.Slot) *share.Plan {
	return &share.Plan{Enabled: true, Zone: zone(zoneName), LeadTime: lead, Slots: slots}
}

func withBlackout(p *share.Plan, start, end string) *share.Plan {
	p.Blackouts = append(p.Blackouts, share.Blackout{Start: at(start), End: at(end)})
	return p
}

func disabled(p *share.Plan) *share.Plan {
	p.Enabled = false
	return p
}

func TestStatesOverTime(t *testing.T) {
	type plans = []*share.Plan
	const lead = 15 * time.Minute
	night := slot(22*hour, 6*hour)
	for name, c := range map[string]struct {
		plans plans
		// want is the state at the first time, and each change after it. It ends with "." if there is no other.
		want string
	}{
		"no plan":            {nil, "Mar 9 12:00 Closed, ."},
		"disabled":           {plans{disabled(plan("UTC", lead))}, "Mar 9 12:00 Closed, ."},
		"no slots":           {plans{plan("UTC", lead)}, "Mar 9 12:00 Open, ."},
		"whole days join up": {plans{plan("Europe/Berlin", 24*hour, slot(0, 24*hour))}, "Mar 25 12:00 Open, ."},
		"a slot belongs to the day of its start": {
			plans{plan("UTC", lead, slot(22*hour, 6*hour, time.Friday))},
			"Mar 13 03:00 Closed, Mar 13 22:00 Open, Mar 14 05:45 Closing, Mar 14 06:00 Closed, Mar 20 22:00 Open",
		},
		"an end at midnight": {plans{plan("UTC", 0, slot(22*hour, 0))}, "Mar 9 12:00 Closed, Mar 9 22:00 Open, Mar 10 00:00 Closed"},
		"days are the zone's": {
			plans{plan("Pacific/Kiritimati", 0, slot(0, 6*hour, time.Monday))}, "Mar 8 00:00 Closed, Mar 8 10:00 Open, Mar 8 16:00 Closed",
		},
		"a short night in spring": {
			plans{plan("Europe/Berlin", lead, night)},
			"Mar 28 12:00 Closed, Mar 28 21:00 Open, Mar 29 03:45 Closing, Mar 29 04:00 Closed, Mar 29 20:00 Open",
		},
		"a long night in autumn": {
			plans{plan("Europe/Berlin", lead, night)},
			"Oct 24 12:00 Closed, Oct 24 20:00 Open, Oct 25 04:45 Closing, Oct 25 05:00 Closed, Oct 25 21:00 Open",
		},
		"a skipped start":  {plans{plan("Europe/Berlin", 0, slot(5*hour/2, 4*hour))}, "Mar 28 12:00 Closed, Mar 29 01:00 Open, Mar 29 02:00 Closed"},
		"a skipped slot":   {plans{plan("Europe/Berlin", 0, slot(2*hour, 3*hour))}, "Mar 28 12:00 Closed, Mar 30 00:00 Open"},
		"a repeated end":   {plans{plan("Europe/Berlin", 0, slot(hour, 5*hour/2))}, "Oct 24 12:00 Closed, Oct 24 23:00 Open, Oct 25 00:30 Closed, Oct 26 00:00 Open"},
		"within lead time": {plans{plan("UTC", hour, slot(2*hour, 3*hour))}, "Mar 9 12:00 Closed, Mar 10 02:00 Closing, Mar 10 03:00 Closed"},
		"one plan takes over from another": {
			plans{plan("UTC", hour, night), plan("UTC", lead, slot(6*hour, 9*hour))}, "Mar 9 23:00 Open, Mar 10 08:45 Closing, Mar 10 09:00 Closed",
		},
		"the longest lead time": {plans{plan("UTC", lead, night), plan("UTC", hour, night)}, "Mar 9 23:00 Open, Mar 10 05:00 Closing"},
		"a blackout cuts a slot": {
			plans{withBlackout(plan("UTC", lead, night), "Mar 10 01:00", "Mar 10 02:00")},
			"Mar 9 23:00 Open, Mar 10 00:45 Closing, Mar 10 01:00 Closed, Mar 10 02:00 Open, Mar 10 05:45 Closing",
		},
		"a closed plan's blackout stops another": {
			plans{plan("UTC", lead), withBlackout(plan("UTC", hour, night), "Mar 10 12:00", "Mar 30 00:00")},
			"Mar 9 12:00 Open, Mar 10 11:00 Closing, Mar 10 12:00 Closed, .",
		},
		"a disabled plan's does not": {
			plans{plan("UTC", lead), disabled(withBlackout(plan("UTC", lead), "Mar 9 00:00", "Mar 10 00:00"))}, "Mar 9 12:00 Open, .",
		},
	} {
		want := strings.Split(c.want, ", ")
		var got []string
		for now := at(want[0][:strings.LastIndex(want[0], " ")]); len(got) < len(want); {
			if now.IsZero() {
				got = append(got, ".")
				break
			}
			v := share.Decide(c.plans, now)
			got, now = append(got, now.UTC().Format("Jan 2 15:04 ")+v.State.String()), v.NextChange
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, strings.Join(got, ", "), c.want)
		}
	}
}

func TestAPlansNextChangeIsTheFirstOfAnyDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := at("Mar 9 12:00")
		hours := func(name string, from, to int) time.Duration {
			return time.Duration(rapid.IntRange(from, to).Draw(t, name)) * hour
		}
		p := plan("Europe/Berlin", hours("lead", 0, 24))
		if rapid.Bool().Draw(t, "weekly") {
			p.Slots = append(p.Slots, slot(22*hour, 6*hour, time.Friday))
		}
		for range rapid.IntRange(0, 4).Draw(t, "blackouts") {
			start := now.Add(hours("start", -500, 1000))
			p.Blackouts = append(p.Blackouts, share.Blackout{Start: start, End: start.Add(hours("length", 1, 1000))})
		}
		var want time.Time
		for day := time.Duration(0); day < 100 && want.IsZero(); day++ {
			want = share.Decide([]*share.Plan{p}, now.Add(day*24*hour)).NextChange
		}
		if got := p.NextChange(now); !got.Equal(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSlotsFollowTheWallClock(t *testing.T) {
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Kiritimati", "Pacific/Pago_Pago"}
	rapid.Check(t, func(t *rapid.T) {
		quarters := func(name string, from, to int) time.Duration {
			return time.Duration(rapid.IntRange(from, to).Draw(t, name)) * hour / 4
		}
		start, length, day := quarters("start", 0, 95), quarters("length", 1, 95), time.Weekday(rapid.IntRange(0, 6).Draw(t, "day"))
		p := plan(rapid.SampledFrom(zones).Draw(t, "zone"), quarters("lead", 0, 96), slot(start, (start+length)%(24*hour), day))
		// 2040 is a leap year past the zones' tables, where the rules take over.
		from := rapid.SampledFrom([]time.Time{at("Mar 25 00:00"), at("Sep 1 00:00"), at("Oct 1 00:00"), at("Dec 25 00:00").AddDate(14, 0, 0)}).Draw(t, "from")
		now := from.Add(quarters("now", 0, 30*96)).In(p.Zone)
		_, before := now.Add(-2 * hour).Zone()
		if _, offset := now.Zone(); offset < before {
			t.Skip("the clocks repeat")
		}
		clock := time.Duration((now.Weekday()-day+7)%7)*24*hour + time.Duration(now.Hour())*hour + time.Duration(now.Minute())*time.Minute
		v := share.Decide([]*share.Plan{p}, now)
		if inside := clock >= start && clock < start+length; inside != (v.State != share.Closed) {
			t.Fatalf("at %v it is %v", now, v.State)
		}
		if last := share.Decide([]*share.Plan{p}, v.Until.Add(-time.Nanosecond)); !v.Until.After(now) || last.State != v.State {
			t.Fatalf("%v at %v, until %v, and %v just before that", v.State, now, v.Until, last.State)
		}
	})
}
