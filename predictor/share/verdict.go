package share

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// horizon covers a week's slots from any day.
const horizon = 8 * day

// A State says whether a node lends.
type State uint8

// The states. While lending is closing, batch pods run on and no new ones start.
const (
	Closed State = iota
	Closing
	Open
)

func (s State) String() string { return [...]string{"Closed", "Closing", "Open"}[s] }

// A Verdict is what a node's plans allow together.
type Verdict struct {
	State State
	// Plans are those that the state comes from: the open ones, the one with the blackout, or else all.
	Plans []*Plan
	// Blackout is the one that closes lending, now or within the lead time.
	Blackout *Blackout
	// Safety is that of the open plans or, when closed, of the enabled ones, or else of all. It is nil if there are no plans.
	Safety *Safety
	// NextChange is when the state changes, or zero if it does not within 8 days.
	NextChange time.Time
	// Until is a time before which the same plans give the same verdict.
	Until time.Time
}

// Decide applies the plans that select a node. A blackout of any enabled plan stops lending. Otherwise the node lends
// while any of them is open, with the most cautious value of each setting among those that are.
func Decide(plans []*Plan, now time.Time) Verdict {
	c := newCalendar(plans, now)
	v := Verdict{Plans: plans, Safety: cmp.Or(mostCautious(c.plans), mostCautious(plans)), Until: c.nextEdge(now)}
	if p, b := c.blackoutAt(now); b != nil {
		v.Plans, v.Blackout = []*Plan{p}, b
	}
	if i := slices.IndexFunc(c.lending, func(s span) bool { return s.end.After(now) }); i >= 0 {
		v.NextChange = c.lending[i].start
		if end := c.lending[i].end; c.lending[i].has(now) {
			v.State = Open
			v.Plans = c.openAt(now)
			v.NextChange = end.Add(-c.leadTime(end))
			v.Safety = mostCautious(v.Plans)
			if !now.Before(v.NextChange) {
				v.State, v.NextChange = Closing, end
				_, v.Blackout = c.blackoutAt(end)
			}
		}
	}
	if v.NextChange.Sub(now) > horizon {
		v.NextChange = time.Time{}
	}
	if !v.NextChange.IsZero() && v.NextChange.Before(v.Until) {
		v.Until = v.NextChange
	}
	return v
}

// NextChange is that of the plan's own verdict, however far a blackout puts it off. It is zero if the state never changes.
func (p *Plan) NextChange(now time.Time) time.Time {
	// Slots repeat each week. So a state that lasts to the horizon changes only in a blackout's lead time, or in the week after its end.
	from := []time.Time{now}
	for _, b := range p.Blackouts {
		from = append(from, b.Start.Add(-p.LeadTime-time.Second), b.End.Add(-time.Second))
	}
	from = slices.DeleteFunc(from, now.After)
	slices.SortFunc(from, time.Time.Compare)
	for _, t := range from {
		if next := Decide([]*Plan{p}, t).NextChange; !next.IsZero() {
			return next
		}
	}
	return time.Time{}
}

// Terms say how a quota's CPU and memory arise: Amount = idle capacity - PageCache - OverPlans.
type Terms struct{ Amount, PageCache, OverPlans units.Amounts }

// Cut cuts a node's idle capacity down to its quota. Where that is unknown so is the amount, unless lending is closed.
func (v Verdict) Cut(idle, capacity units.Amounts) (t Terms) {
	for _, r := range [...]units.Resource{units.CPU, units.Memory} {
		free := idle.Get(r)
		if v.State == Closed {
			t.Amount, t.PageCache, t.OverPlans = t.Amount.With(r, 0), t.PageCache.With(r, 0), t.OverPlans.With(r, free)
			continue
		}
		if !free.Known() {
			continue
		}
		most, cache := free, units.Amount(0)
		for _, p := range v.Plans {
			if limit, ok := p.Max[r]; ok {
				most = min(most, limit.Of(capacity.Get(r)))
			}
			if r == units.Memory {
				cache = min(max(cache, p.PageCache.Of(capacity.Get(r))), free)
			}
		}
		amount := min(most, free-cache)
		t.Amount, t.PageCache, t.OverPlans = t.Amount.With(r, amount), t.PageCache.With(r, cache), t.OverPlans.With(r, free-cache-amount)
	}
	return t
}

// A calendar lays out the enabled plans for the days ahead.
type calendar struct {
	plans []*Plan
	// open has the spans of each plan.
	open               [][]span
	blackouts, lending []span
}

func newCalendar(plans []*Plan, now time.Time) calendar {
	var c calendar
	// The calendar's own end must not be taken for a closing within the horizon.
	ahead := span{now, now.Add(horizon + MaxLeadTime + day)}
	for _, p := range plans {
		if p.Enabled {
			c.plans = append(c.plans, p)
			c.open = append(c.open, p.spans(ahead))
			for _, b := range p.Blackouts {
				c.blackouts = append(c.blackouts, span{b.Start, b.End})
			}
		}
	}
	c.lending = without(merge(slices.Concat(c.open...)), merge(slices.Clone(c.blackouts)))
	return c
}

func (c calendar) openAt(t time.Time) (open []*Plan) {
	for i, p := range c.plans {
		if slices.ContainsFunc(c.open[i], func(s span) bool { return s.has(t) }) {
			open = append(open, p)
		}
	}
	return open
}

func (p *Plan) blackoutAt(t time.Time) *Blackout {
	for i, b := range p.Blackouts {
		if (span{b.Start, b.End}).has(t) {
			return &p.Blackouts[i]
		}
	}
	return nil
}

func (c calendar) blackoutAt(t time.Time) (*Plan, *Blackout) {
	for _, p := range c.plans {
		if b := p.blackoutAt(t); b != nil {
			return p, b
		}
	}
	return nil, nil
}

// leadTime is the longest among the plans that are open up to a closing, and those whose blackout causes it.
func (c calendar) leadTime(closing time.Time) (lead time.Duration) {
	last := c.openAt(closing.Add(-time.Nanosecond))
	for _, p := range c.plans {
		if slices.Contains(last, p) || p.blackoutAt(closing) != nil {
			lead = max(lead, p.LeadTime)
		}
	}
	return lead
}

// nextEdge is the next start or end of anything, or a time soon enough for the horizon to have hardly moved.
func (c calendar) nextEdge(now time.Time) time.Time {
	next := now.Truncate(time.Minute).Add(time.Minute)
	for _, s := range append(slices.Concat(c.open...), c.blackouts...) {
		for _, t := range [...]time.Time{s.start, s.end} {
			if t.After(now) && t.Before(next) {
				next = t
			}
		}
	}
	return next
}
