package savings

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const monthLayout = "2006-01"

// A Query selects UTC days by their starts, and says what to split them by.
type Query struct {
	First, Last                          time.Time
	ByMonth, ByDay, ByGroup, ByNamespace bool
	// Namespace, if it is not empty, leaves all else out of the answer, also of its total and its notes.
	Namespace string
}

// Report adds the days up.
func (l *Ledger) Report(ctx context.Context, q Query) *headroomv1.GetSavingsResponse {
	if l.isQuick() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// The stored totals can still be given, and the server's own loop reports the problem.
		_ = l.Update(ctx)
	}
	return l.report(q)
}

// Total is that of all days. It does not wait for a tally.
func (l *Ledger) Total() *headroomv1.SavingsRow {
	return l.report(Query{Last: l.opts.Clock()}).GetTotal()
}

// Currency is that of all money. It may be empty.
func (l *Ledger) Currency() string { return l.opts.Prices.Currency }

func (l *Ledger) report(q Query) *headroomv1.GetSavingsResponse {
	r := reporter{Query: q, terms: l.terms.Load(), rows: map[rowKey]sum{}, packing: map[*baseline]*[measures]float64{}}
	pages := *l.pages.Load()
	for _, start := range slices.SortedFunc(maps.Keys(pages), time.Time.Compare) {
		if !start.After(q.Last) {
			r.addDay(start, pages[start])
		}
	}
	base := cmp.Or(r.terms.baselineOf(q.Last), r.terms.automatic)
	resp := &headroomv1.GetSavingsResponse{
		FirstDay: q.First.Format(time.DateOnly), LastDay: q.Last.Format(time.DateOnly), Total: r.total.message(rowKey{}),
		Baseline: base.message(), Currency: l.Currency(), Notes: r.notes(base),
	}
	if base != nil && q.Namespace != "" {
		resp.Baseline.Nodes = nil
	}
	if prices := l.opts.Prices; prices.HasUnits() {
		resp.Prices = &headroomv1.Prices{CoreHour: prices.UnitRates().Core, GibHour: prices.UnitRates().GiB, Currency: prices.Currency}
		// Even nothing has a price.
		resp.Total.Earned = new(r.total.earned)
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.rows), rowKey.compare) {
		resp.Rows = append(resp.Rows, r.rows[key].message(key))
	}
	return resp
}

// A reporter adds up the days of one query.
type reporter struct {
	Query
	terms *terms
	rows  map[rowKey]sum
	total sum
	// packing has the tightest that was reached since each baseline.
	packing map[*baseline]*[measures]float64
	caveats
}

// addDay also takes the days before the query's first, for their packing.
func (r *reporter) addDay(start time.Time, p page) {
	prices := r.terms.prices.on(start)
	wanted := !start.Before(r.First)
	key := rowKey{month: kept(r.ByMonth, start.Format(monthLayout)), day: kept(r.ByDay, start.Format(time.DateOnly))}
	if p.Hours > 0 {
		valued := r.value(start, p.footprint, prices)
		if wanted {
			r.addCosts(key, valued)
			r.noteCosts(start, p, valued)
		}
	}
	if wanted {
		r.addLending(key, p.Rows, prices)
		r.onlyLending = r.onlyLending || p.Final && p.Version == ""
	}
}

// A valuedDay is a comparison in every measure.
type valuedDay struct {
	comparison
	baseline *baseline
	in       [measures]valuation
	// priced says that it has money, and estimated that some nodes have no price of their own.
	priced, estimated bool
}

func (r *reporter) value(start time.Time, f footprint, prices dayPrices) valuedDay {
	base := r.terms.baselineOf(start)
	if r.packing[base] == nil {
		r.packing[base] = &[measures]float64{1, 1, 1}
	}
	v := valuedDay{comparison: newComparison(base, f), baseline: base}
	inMoney, estimated := prices.measure(v.day, v.base)
	v.priced = inMoney != nil
	v.estimated = estimated
	for i, of := range [measures]measure{money: inMoney, nodeHours: inNodes, coreHours: inCores} {
		if of != nil {
			v.in[i] = v.comparison.in(of, &r.packing[base][i])
		}
	}
	return v
}

func (v *valuedDay) part(of func(valuation) costs) sum {
	s := sum{hasCosts: true, hasMoney: v.priced}
	for i := range v.in {
		s.costs[i] = of(v.in[i])
	}
	return s
}

func (r *reporter) addCosts(key rowKey, v valuedDay) {
	// rest is what no row has taken yet.
	rest := v.part(func(v valuation) costs { return v.whole })
	if !r.ByNamespace && r.Namespace == "" {
		for _, d := range v.day.Teams {
			rest.freed.add(d.Freed)
		}
		r.add(key, "", rest)
		return
	}
	take := func(namespace string, part sum) {
		r.add(key, namespace, part)
		for i := range rest.costs {
			rest.costs[i] = rest.costs[i].minus(part.costs[i])
		}
	}
	for _, d := range v.day.Teams {
		part := v.part(func(v valuation) costs { return v.ofDemand(d) })
		part.freed = d.Freed
		take(d.Namespace, part)
	}
	for _, d := range v.base.Teams {
		take(d.Namespace, v.part(func(v valuation) costs { return v.ofBaseline(d) }))
	}
	r.add(key, idle, rest)
}

func (r *reporter) addLending(key rowKey, rows []row, prices dayPrices) {
	for _, lent := range rows {
		rates, priced := prices.rates(lent.On)
		key.group = kept(r.ByGroup, lent.Group)
		// An offer earns nothing, whatever node it is of.
		hasEarned := priced || lent.Used == (hours{}) && len(prices) > 0
		r.add(key, lent.Namespace, sum{offered: lent.Offered, used: lent.Used, earned: rates.Of(lent.Used.size()), hasEarned: hasEarned})
	}
}

// add is the only way into the answer.
func (r *reporter) add(key rowKey, namespace string, s sum) {
	if r.Namespace != "" && namespace != r.Namespace {
		return
	}
	r.total = r.total.plus(s)
	// Pods move between groups, so no group has a saving of its own.
	if r.ByGroup && s.hasCosts {
		return
	}
	key.namespace = kept(r.ByNamespace, namespace)
	r.rows[key] = r.rows[key].plus(s)
}

func kept(keep bool, text string) string {
	if keep {
		return text
	}
	return ""
}
