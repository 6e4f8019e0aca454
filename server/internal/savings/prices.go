package savings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/price"
)

// datedPrices are a list that a server began to use at some time. They are stored as JSON.
type datedPrices struct {
	Since time.Time `json:"since"`
	price.List
}

// A priceHistory has the lists that days are valued at.
type priceHistory struct {
	// lists has the last of each UTC day on which they changed, oldest first. So a mistake that is corrected the same day leaves no trace.
	lists []datedPrices
	// named has what any list has a price for.
	named         map[string]bool
	digestOfNames string
}

// newPriceHistory leaves out the lists in another currency than the server's, since they cannot be added up with it.
// A server without prices gives no money at all.
func newPriceHistory(stored []datedPrices, current price.List) priceHistory {
	h := priceHistory{named: map[string]bool{}}
	slices.SortFunc(stored, func(a, b datedPrices) int { return a.Since.Compare(b.Since) })
	for _, list := range stored {
		for name := range list.Prices {
			h.named[name] = true
		}
		otherCurrency := list.Currency != "" && current.Currency != "" && !strings.EqualFold(list.Currency, current.Currency)
		if current.Empty() || otherCurrency {
			continue
		}
		h.lists = slices.DeleteFunc(h.lists, func(old datedPrices) bool { return dayOf(old.Since).Equal(dayOf(list.Since)) })
		h.lists = append(h.lists, list)
	}
	h.digestOfNames = digest(fmt.Append(nil, slices.Sorted(maps.Keys(h.named))))
	return h
}

func (h priceHistory) names(node string) bool { return h.named[strings.ToLower(node)] }

// until counts the lists that had come into use by the end of a day.
func (h priceHistory) until(start time.Time) int {
	n, _ := slices.BinarySearchFunc(h.lists, start.Add(day), func(list datedPrices, end time.Time) int { return list.Since.Compare(end) })
	return n
}

// recordPrices adds the server's list to the history, unless today has it already.
func (l *Ledger) recordPrices(now time.Time) error {
	current, history := l.opts.Prices, l.terms.Load().prices
	if current.Empty() {
		return nil
	}
	if n := history.until(dayOf(now)); n > 0 {
		last := history.lists[n-1]
		if last.Currency == current.Currency && last.Period.Hours() == current.Period.Hours() && maps.Equal(last.Prices, current.Prices) {
			return nil
		}
		now = after(last.Since, now)
	}
	l.firstDaysChanged.Store(true)
	return l.saveTerm(fmt.Sprint(pricesPrefix, now.UnixNano()), datedPrices{now, current})
}

// dayPrices are the lists in the order in which one day tries them.
type dayPrices []price.List

// on gives a day's own list, and then the earlier ones. Later ones come last, so they price only what had no price at all.
func (h priceHistory) on(start time.Time) (p dayPrices) {
	for _, list := range h.lists {
		p = append(p, list.List)
	}
	slices.Reverse(p[:h.until(start)])
	return p
}

func (p dayPrices) hourly(m machine) (amount float64, ok bool) {
	for _, list := range p {
		if amount, ok := list.Hourly(m.node()); ok {
			return amount, true
		}
	}
	return 0, false
}

// rates are those of a core-hour and a GiB-hour on a machine. Where its size is unknown, only prices of a core and a GiB give any.
func (p dayPrices) rates(m machine) (_ price.Rates, ok bool) {
	for _, list := range p {
		amount, priced := list.Hourly(m.node())
		if priced && list.NameFor(m.node()) != price.Core && price.Worth(m.size()) > 0 {
			return list.Split(amount, m.size()), true
		}
		if list.HasUnits() {
			return list.UnitRates(), true
		}
	}
	return price.Rates{}, false
}

// measure prices the machines of some footprints. It is nil if none of them has a price.
// Those without one count at the mean rate of the others, since leaving them out would look like a saving.
func (p dayPrices) measure(footprints ...footprint) (_ measure, estimated bool) {
	known := map[machine]float64{}
	var cost, worth, nodeHours float64
	for _, f := range footprints {
		for _, m := range f.Machines {
			amount, ok := p.hourly(m.machine)
			if !ok {
				estimated = true
				continue
			}
			known[m.machine] = amount
			cost += amount * m.Hours
			worth += inWorth(m.machine) * m.Hours
			nodeHours += m.Hours
		}
	}
	if nodeHours == 0 {
		return nil, false
	}
	return func(m machine) float64 {
		if amount, ok := known[m]; ok {
			return amount
		}
		if worth == 0 || inWorth(m) == 0 {
			return cost / nodeHours
		}
		return cost / worth * inWorth(m)
	}, estimated
}
