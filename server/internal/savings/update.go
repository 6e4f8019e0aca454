package savings

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
)

// Update tallies the days that have changed. Call it before they can expire.
func (l *Ledger) Update(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	u := update{Ledger: l, now: l.opts.Clock(), kept: l.opts.Store.Days(), deletions: l.opts.Store.Deletions()}
	u.rollUp = sync.OnceValue(func() error { return l.opts.Store.RollUp(ctx, u.now) })
	days := slices.SortedFunc(maps.Keys(u.kept), time.Time.Compare)
	if err := l.recordPrices(u.now); err != nil {
		return err
	}
	// The baseline comes first, since every day is tallied against it.
	if err := u.renewBaseline(ctx, days); err != nil {
		return err
	}
	for _, start := range days {
		if err := u.renewDay(ctx, start); err != nil {
			return err
		}
	}
	return l.finalise(u.kept)
}

// An update is one run of Update.
type update struct {
	*Ledger
	now time.Time
	// kept has the store's days, each with the time of its last change.
	kept      map[time.Time]time.Time
	deletions []series.Deletion
	rollUp    func() error
}

// changed reports whether a day's history may differ from what its page has counted.
func (u update) changed(start time.Time) bool {
	old, ok := (*u.pages.Load())[start]
	_, touched := u.touched.Load(start)
	return !old.Final && (!ok || touched || old.Deletions != countOfDay(u.deletions, start) || u.due(start, old, u.kept[start], u.now))
}

// renewBaseline records the automatic baseline again if one of its days has changed, or the day that would come next.
func (u update) renewBaseline(ctx context.Context, days []time.Time) error {
	automatic, pages := u.terms.Load().automatic, *u.pages.Load()
	for _, start := range days {
		if u.now.Sub(start) >= day && u.changed(start) {
			u.firstDaysChanged.Store(true)
		}
		if automatic != nil && start.After(automatic.Last) && pages[start].Hours > 0 {
			break
		}
	}
	if !u.firstDaysChanged.Load() || len(days) == 0 && automatic == nil {
		return nil
	}
	err := u.rollUp()
	if err == nil {
		err = u.recordAutomatic(ctx, days, u.now)
	}
	u.firstDaysChanged.Store(err != nil)
	return err
}

func (u update) renewDay(ctx context.Context, start time.Time) error {
	old := (*u.pages.Load())[start]
	next := page{Tallied: u.now, Deletions: countOfDay(u.deletions, start), Version: u.terms.Load().versionFor(start), Groups: map[string]string{}}
	changed := u.changed(start)
	if old.Final || !changed && old.Version == next.Version {
		return nil
	}
	u.touched.Delete(start)
	began := u.opts.Stopwatch()
	err := u.fill(ctx, start, old, &next)
	if err == nil {
		if !changed {
			next.Rows = withOffersOf(old.Rows, next.Rows)
		}
		err = u.save(start, next)
	}
	if err != nil {
		u.touched.Store(start, true)
		return err
	}
	if u.now.Sub(start) < day {
		ended := u.opts.Stopwatch()
		took := ended.Sub(began)
		u.took.Store(int64(took))
		u.rested = ended.Add(restFactor * took)
	}
	return nil
}

func countOfDay(deletions []series.Deletion, start time.Time) (n int) {
	for _, d := range deletions {
		if d.Overlaps(start, start.Add(day)) {
			n++
		}
	}
	return n
}

// fill tallies the next page of a day.
func (u update) fill(ctx context.Context, start time.Time, old page, next *page) error {
	ended := u.now.Sub(start) >= day
	if ended {
		maps.Copy(next.Groups, old.Groups)
	}
	backlog, err := u.opts.Store.Backlog()
	if err != nil {
		return err
	}
	hasBacklog := slices.ContainsFunc(slices.Collect(maps.Values(backlog)), func(b series.Bucket) bool { return b.Time().Before(start.Add(day)) })
	// In a large cluster, today's rollups are left to the rounds. A day is tallied once more after its end.
	if ended && hasBacklog || u.isQuick() {
		if err := u.rollUp(); err != nil {
			return err
		}
	}
	return u.tally(ctx, span{start, start.Add(day)}.within(span{start, u.now}), next)
}

// withOffersOf keeps the offers of an earlier tally. The oldest day's first one was made on a day that has expired since.
func withOffersOf(old, next []row) []row {
	isOffer := func(r row) bool { return r.Offered != hours{} }
	rows := slices.DeleteFunc(next, isOffer)
	for _, r := range old {
		if isOffer(r) {
			rows = append(rows, r)
		}
	}
	return rows
}

// Offered says that an offer of some time has been stored. It holds into the next day at most, as agents repeat theirs daily.
func (l *Ledger) Offered(at time.Time) {
	today := dayOf(l.opts.Clock())
	if start := dayOf(at); start.Before(today) {
		l.touched.Store(start, true)
		l.touched.Store(start.Add(day), true)
	}
}

// due has a day tallied once more after its end, for the decisions that came after its last sample.
func (l *Ledger) due(start time.Time, old page, changed, now time.Time) bool {
	end := start.Add(day)
	if !now.Before(end) {
		// A tally in the future was made by a clock that ran ahead.
		return old.Tallied.Before(changed) || old.Tallied.Before(end) || old.Tallied.After(now)
	}
	return l.isQuick() || l.opts.Stopwatch().After(l.rested)
}

func (l *Ledger) isQuick() bool { return time.Duration(l.took.Load()) < quick }

// finalise keeps an import of a few old samples from replacing a whole day's totals.
func (l *Ledger) finalise(kept map[time.Time]time.Time) error {
	for start, p := range *l.pages.Load() {
		if _, ok := kept[start]; !ok && !p.Final {
			p.Final = true
			p.Groups = nil
			if err := l.save(start, p); err != nil {
				return err
			}
		}
	}
	return nil
}
