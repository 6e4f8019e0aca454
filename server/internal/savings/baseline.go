package savings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// week is the length of the automatic baseline, so that it has each weekday's demand once.
	week = 7
	// MaxBaselineDays limits the work of recording one.
	MaxBaselineDays = 31
	// maxWorkloads limits a baseline's size where many workloads come and go. The largest are kept.
	maxWorkloads = 150_000
	// A day on which such a share of the requests was freed, shows Headroom at work, and ends the automatic baseline.
	// So does one with such a share of the nodes saved, unless they come back within the week.
	freedAtWork, savedAtWork = 0.02, 0.05
)

// ErrNoHistory means that the days chosen for a baseline have none.
var ErrNoHistory = errors.New("the server has no history of that day")

// A baseline is the cluster as it was without Headroom. It is stored as JSON, and is never changed.
type baseline struct {
	// First and Last are the starts of its first and last days.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Chosen is when an admin chose it, and zero for the automatic one.
	Chosen time.Time `json:"chosen,omitzero"`
	footprint
	// Requests has the mean cores and GiB of one replica, by namespace and workload.
	Requests map[string]map[string]hours `json:"requests"`
	// Variation is how much more tightly than on average the tightest of its days was packed.
	Variation float64 `json:"variation,omitempty"`

	// digest is that of the JSON.
	digest string
}

func (c *census) baseline(first, last time.Time, own string) *baseline {
	b := &baseline{First: first, Last: last, footprint: c.footprint(nil, own), Requests: map[string]map[string]hours{}}
	for _, f := range c.days {
		if f.Hours >= day.Hours()/2 {
			b.Variation = max(b.Variation, rounded(1-newComparison(b, f).packing(inWorth)))
		}
	}
	workloads := slices.DeleteFunc(slices.Collect(maps.Keys(c.workloads)), func(w series.Workload) bool { return w.Name == "" || teamOf(w, own) == shared })
	if len(workloads) > maxWorkloads {
		slices.SortFunc(workloads, func(a, b series.Workload) int {
			return cmp.Or(cmp.Compare(c.workloads[b].requested.worth(), c.workloads[a].requested.worth()), a.Compare(b))
		})
		workloads = workloads[:maxWorkloads]
	}
	for _, w := range workloads {
		if b.Requests[w.Namespace] == nil {
			b.Requests[w.Namespace] = map[string]hours{}
		}
		r := c.workloads[w]
		b.Requests[w.Namespace][w.Name] = r.requested.times(1 / r.hours).rounded()
	}
	return b
}

// requestsOf is zero for a workload that the baseline lacks, or without a baseline.
func (b *baseline) requestsOf(w series.Workload) hours {
	if b == nil {
		return hours{}
	}
	return b.Requests[w.Namespace][w.Name]
}

func (b *baseline) message() *headroomv1.Baseline {
	if b == nil {
		return nil
	}
	return &headroomv1.Baseline{
		FirstDay: b.First.Format(time.DateOnly), LastDay: b.Last.Format(time.DateOnly), Chosen: !b.Chosen.IsZero(), Nodes: new(b.cost(inNodes) / b.Hours),
	}
}

// SetBaseline records the days from first through last, which must have ended. The days from the first on are then tallied again.
func (l *Ledger) SetBaseline(ctx context.Context, first, last time.Time) (*headroomv1.Baseline, error) {
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	now := l.opts.Clock()
	if err := l.opts.Store.RollUp(ctx, now); err != nil {
		return nil, err
	}
	all := newCensus()
	for start := first; !start.After(last); start = start.Add(day) {
		c, err := l.countDay(start)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if c.hours == 0 && (start.Equal(first) || start.Equal(last)) {
			return nil, fmt.Errorf("%s: %w", start.Format(time.DateOnly), ErrNoHistory)
		}
		all.addDay(c, l.opts.OwnNamespace)
	}
	b := all.baseline(first, last, l.opts.OwnNamespace)
	b.Chosen = now
	if chosen := l.terms.Load().chosen; len(chosen) > 0 {
		b.Chosen = after(chosen[len(chosen)-1].Chosen, now)
	}
	return b.message(), l.saveTerm(b.name(), b)
}

// recordAutomatic records the first days of history, for as long as they are kept. days are the starts of those kept, in order.
func (l *Ledger) recordAutomatic(ctx context.Context, days []time.Time, now time.Time) error {
	old := l.terms.Load().automatic
	if old != nil && !slices.ContainsFunc(days, old.First.Equal) && (*l.pages.Load())[old.First].Hours > 0 {
		// Its first day has expired, so it is never recorded again.
		return nil
	}
	b, err := l.firstWeek(ctx, days, now)
	if err == nil && b != nil {
		err = l.saveTerm(b.name(), b)
	}
	if err == nil && old != nil && (b == nil || b.name() != old.name()) {
		err = l.removeTerm(old.name())
	}
	return err
}

// firstWeek is nil if no day with history has ended.
func (l *Ledger) firstWeek(ctx context.Context, days []time.Time, now time.Time) (b *baseline, _ error) {
	own, all := l.opts.OwnNamespace, newCensus()
	// beforeDrop is the baseline of the days before nodes went, for as long as those have not come back.
	var beforeDrop *baseline
	for _, start := range days {
		// Half a day makes up for gaps, and for a first day that began late.
		if now.Sub(start) < day || all.hours >= (week*day-day/2).Hours() {
			break
		}
		c, err := l.countDay(start)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if c.hours == 0 {
			continue
		}
		// A few stray samples are too little to judge the next day by.
		if all.hours >= 1 {
			before := cmp.Or(beforeDrop, b)
			compared := newComparison(before, c.footprint(before, own))
			if compared.freed > freedAtWork*(compared.requested+compared.freed) {
				break
			}
			beforeDrop = nil
			if compared.packing(inWorth) < compared.usualPacking-savedAtWork {
				beforeDrop = before
			}
		}
		all.addDay(c, own)
		first := start
		if b != nil {
			first = b.First
		}
		b = all.baseline(first, start, own)
	}
	return cmp.Or(beforeDrop, b), nil
}
