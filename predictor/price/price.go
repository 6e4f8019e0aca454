// Package price says what nodes, cores and GiB cost. One List serves every command and the server.
package price

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// A Period is the time that a price is for.
type Period string

// The periods.
const (
	Hour  Period = "hour"
	Month Period = "month"
)

// HoursInMonth is the mean that clouds bill by.
const HoursInMonth = 730

// Hours is the length of a period. One that is not set is an hour.
func (p Period) Hours() float64 {
	if p == Month {
		return HoursInMonth
	}
	return 1
}

// The names in a List that stand for no node or instance type.
const (
	// Core, GiB and GPU price a node by its size.
	Core = "cpu"
	GiB  = "memory"
	GPU  = "gpu"
	// AnyNode prices the nodes that nothing else does.
	AnyNode = "*"
)

// Limits on a List.
const (
	highest           = 1e12
	maxCurrencyLength = 16
)

// A List holds prices. The zero value has none.
type List struct {
	Currency string `json:"currency,omitempty"`
	Period   Period `json:"period,omitempty"`
	// Prices are by a node's name, by "TYPE/CAPACITY-TYPE", by instance type, or by one of the names above. The names are in lower case.
	Prices map[string]float64 `json:"prices,omitempty"`
}

// Set adds a price. Names are the same in any letter case.
func (l *List) Set(name string, amount float64) {
	if l.Prices == nil {
		l.Prices = map[string]float64{}
	}
	l.Prices[keyOf(name)] = amount
}

func keyOf(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Empty reports whether the list has no price.
func (l List) Empty() bool { return len(l.Prices) == 0 }

// Validate returns all that is wrong, by the names of the flags.
func (l List) Validate() error {
	var errs []error
	if period := cmp.Or(l.Period, Hour); period != Hour && period != Month {
		errs = append(errs, fmt.Errorf("--price-period must be %s or %s, not %q", Hour, Month, l.Period))
	}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if len(l.Currency) > maxCurrencyLength || strings.ContainsFunc(l.Currency, unprintable) {
		errs = append(errs, fmt.Errorf("--currency must be printable text of at most %d bytes, such as USD", maxCurrencyLength))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Prices)) {
		if amount := l.Prices[name]; !(amount >= 0 && amount <= highest) {
			errs = append(errs, fmt.Errorf("--price must be from 0 to 1e12, and that of %q is %g", name, amount))
		}
		if _, capacityType, _ := strings.Cut(name, "/"); capacityType != "" && !slices.Contains(capacityTypes, capacityType) {
			errs = append(errs, fmt.Errorf("--price %q: the capacity type after the slash must be one of %s", name, strings.Join(capacityTypes, ", ")))
		}
	}
	return errors.Join(errs...)
}

// NameFor gives the most specific name that the list has for a node: Core if that is priced by its size, and "" if it has none.
func (l List) NameFor(n Node) string {
	for _, name := range []string{n.Name, n.Type + "/" + n.CapacityType, n.Type} {
		if _, ok := l.Prices[keyOf(name)]; ok && !isUnit(name) {
			return keyOf(name)
		}
	}
	if l.HasUnits() && Worth(n.Size) > 0 {
		return Core
	}
	if _, ok := l.Prices[AnyNode]; ok {
		return AnyNode
	}
	return ""
}

// Of gives a node's price for the list's period.
func (l List) Of(n Node) (amount float64, ok bool) {
	name := l.NameFor(n)
	if name == Core {
		return l.unitPrices().Of(n.Size), true
	}
	return l.Prices[name], name != ""
}

func isUnit(name string) bool { return name == Core || name == GiB || name == GPU }

// HasUnits reports whether the list prices a core or a GiB.
func (l List) HasUnits() bool {
	_, core := l.Prices[Core]
	_, gib := l.Prices[GiB]
	return core || gib
}

func (l List) unitPrices() Rates { return Rates{l.Prices[Core], l.Prices[GiB], l.Prices[GPU]} }

// UnitRates are the list's own prices of a core-hour, a GiB-hour and a GPU-hour.
func (l List) UnitRates() Rates { return l.unitPrices().Times(1 / l.Period.Hours()) }

// Hourly is Of for one hour.
func (l List) Hourly(n Node) (amount float64, ok bool) {
	amount, ok = l.Of(n)
	return amount / l.Period.Hours(), ok
}

// Missing is the error for a node that the list has no price for.
func Missing(n Node) error {
	return fmt.Errorf(`--price has none for the node %q, for its instance type %q, for %s and %s, or for %q`, n.Name, n.Type, Core, GiB, AnyNode)
}
