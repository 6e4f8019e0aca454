package savings

import (
	"fmt"
	"time"
)

// caveats are what a report has met on its days.
type caveats struct {
	// unpriced and estimated say that a day had no node with a price, or some without.
	unpriced, estimated bool
	// onlyLending says that a day had expired before its nodes were counted, and outdated that one has yet to be tallied again.
	onlyLending, outdated bool
	// first is the baseline of the first day that has one.
	first *baseline
}

func (r *reporter) noteCosts(start time.Time, p page, v valuedDay) {
	r.unpriced = r.unpriced || !v.priced
	r.estimated = r.estimated || v.estimated
	r.outdated = r.outdated || !p.Final && p.Version != r.terms.versionFor(start)
	if r.first == nil {
		r.first = v.baseline
	}
}

// notes name no node and no namespace, and count nothing, since a team reads them too. shown is the baseline of the answer.
func (r *reporter) notes(shown *baseline) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	hasPrices := len(r.terms.prices.lists) > 0
	note(shown == nil && r.total.hasCosts, "There is no baseline until a UTC day with history has ended, so nothing counts as saved yet. Imported history counts.")
	if r.first != nil && r.first != shown {
		notes = append(notes, fmt.Sprintf("The days before %s are compared with an earlier baseline.", shown.First.Format(time.DateOnly)))
	}
	note(r.total.freed.worth() > 0 && r.total.costs[coreHours].fit < freedAtWork*r.total.freed[0],
		"Requests were lowered, but that is a saving only once nodes go. A repack frees them.")
	note(!hasPrices, "There are no prices, so this is in node-hours. For money, set the chart's value pricing, or serve with --price.")
	note(hasPrices && r.unpriced, "On some days no node has a price, so the money leaves them out.")
	note(r.estimated, "Some nodes have no price, and count at the mean rate of the others. Give their instance type one, or cpu and memory.")
	note(r.onlyLending, "Some days have only what was lent, since their history had expired before nodes were counted.")
	note(r.outdated, "Some days are still being counted again, after a change of the baseline or the prices.")
	return notes
}
