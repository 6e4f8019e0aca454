package assess

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"headroom.dev/headroom/clients/internal/pricestore"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/units"
)

// priceNodes takes the first list that has prices: the user's, the cluster's, or OpenCost's.
func (a *assessment) priceNodes() error {
	a.prices = a.opts.Plan.Prices
	if a.prices.Empty() && !a.cluster.prices.Empty() {
		a.prices = a.cluster.prices
		a.result.note("The prices are those of the ConfigMap %s/%s.", a.cluster.own, pricestore.ConfigMap)
	}
	if a.prices.Empty() {
		a.prices = a.openCostPrices()
	}
	a.result.Currency = a.prices.Currency
	for _, m := range a.cluster.machines {
		hourly, ok := a.prices.Hourly(m.priced)
		switch {
		case a.prices.Empty():
			hourly = price.Worth(m.priced.Size)
		case !ok:
			return price.Missing(m.priced)
		}
		m.hourly = hourly
		a.noteRoughPrice(m)
	}
	return nil
}

// noteRoughPrice says where a node's price is likely not what is paid.
func (a *assessment) noteRoughPrice(m *machine) {
	rates := a.prices.UnitRates()
	switch name := a.prices.NameFor(m.priced); {
	case name == "", strings.EqualFold(name, m.Name):
	case m.priced.CapacityType == price.Spot && !strings.HasSuffix(name, "/"+price.Spot):
		a.result.note("Some spot nodes have the price of others. Give theirs as TYPE/spot.")
	case name == price.Core && m.priced.Size.GPUs == 0 && (rates.Core == 0 || rates.GiB == 0 && m.priced.Size.GiB > 0):
		a.result.note("Some nodes are priced by their size, but only one of %s and %s has a price. The other counts as free.", price.Core, price.GiB)
	case m.priced.Size.GPUs > 0 && (name == price.AnyNode || name == price.Core && rates.GPU == 0):
		a.result.note("Some nodes' GPUs have no price. Give one as %s, or price their instance type.", price.GPU)
	}
}

// openCostPrices has one for each node. A node that OpenCost has not priced yet costs as much for its size as the others.
func (a *assessment) openCostPrices() price.List {
	list := price.List{Currency: a.opts.Plan.Prices.Currency, Period: price.Hour}
	var cost, worth float64
	var unpriced []*machine
	for _, m := range a.cluster.machines {
		known := a.opts.Machines[m.Name]
		if known == nil || known.Hourly == nil {
			unpriced = append(unpriced, m)
			continue
		}
		list.Set(m.Name, *known.Hourly)
		cost += *known.Hourly
		worth += price.Worth(m.priced.Size)
	}
	if cost == 0 || worth == 0 {
		return price.List{}
	}
	for _, m := range unpriced {
		list.Set(m.Name, cost/worth*price.Worth(m.priced.Size))
	}
	a.result.note("The prices are OpenCost's, in its currency, which --currency can name.")
	if len(unpriced) > 0 {
		a.result.note("OpenCost has no price for %s, so those cost as much for their size as the others.", units.Counted(len(unpriced), "node"))
	}
	return list
}

// monthly gives an hourly amount as that of a month, or nil without prices.
func (a *assessment) monthly(hourly float64) *float64 {
	if a.prices.Empty() {
		return nil
	}
	return new(hourly * price.HoursInMonth)
}

func hourlyCost(machines []*machine) (sum float64) {
	for _, m := range machines {
		sum += m.hourly
	}
	return sum
}

func sizeOf(machines []*machine) (sum price.Size) {
	for _, m := range machines {
		sum = sum.Plus(m.priced.Size)
	}
	return sum
}

func (a *assessment) addUp(machines []*machine) Nodes {
	nodes := Nodes{Count: len(machines), Amounts: amountsOf(sizeOf(machines)), Cost: a.monthly(hourlyCost(machines))}
	byType := map[NodeType][]*machine{}
	for _, m := range machines {
		key := NodeType{Type: cmp.Or(m.priced.Type, sizeName(m.priced.Size)), CapacityType: m.priced.CapacityType}
		byType[key] = append(byType[key], m)
	}
	for t, alike := range byType {
		t.Count = len(alike)
		t.Cost = a.monthly(hourlyCost(alike))
		nodes.Types = append(nodes.Types, t)
	}
	slices.SortFunc(nodes.Types, func(a, b NodeType) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Type, b.Type), cmp.Compare(a.CapacityType, b.CapacityType))
	})
	return nodes
}

func sizeName(s price.Size) string {
	name := strings.Replace(amountsOf(s).String(), " and ", "/", 1)
	if s.GPUs > 0 {
		name += "/" + units.Counted(int(s.GPUs), "GPU")
	}
	return name
}

// planningPrices is a short list for "headroom repack", with which the assessment plans too. It is empty if all nodes count alike.
// A GPU node costs nothing in it, so that no plan empties one: the history does not show which pods need a GPU.
func (a *assessment) planningPrices() price.List {
	groups := map[string][]float64{}
	for _, m := range a.cluster.machines {
		name := m.Name
		if m.priced.Type != "" {
			name = m.priced.Type + "/" + m.priced.CapacityType
		}
		hourly := m.hourly
		switch {
		case m.priced.Size.GPUs > 0:
			hourly = 0
		case a.prices.Empty():
			hourly = 1
		}
		groups[name] = append(groups[name], hourly)
	}
	list, nodesAt := price.List{Currency: a.prices.Currency, Period: price.Hour}, map[float64]int{}
	for name, amounts := range groups {
		mean := roundedMean(amounts)
		list.Set(name, mean)
		nodesAt[mean] += len(amounts)
	}
	if len(nodesAt) == 1 {
		return price.List{}
	}
	usual := slices.MaxFunc(slices.Sorted(maps.Keys(nodesAt)), func(a, b float64) int { return cmp.Compare(nodesAt[a], nodesAt[b]) })
	maps.DeleteFunc(list.Prices, func(_ string, amount float64) bool { return amount == usual })
	list.Set(price.AnyNode, usual)
	return list
}

// roundedMean has four digits.
func roundedMean(amounts []float64) float64 {
	var sum float64
	for _, amount := range amounts {
		sum += amount
	}
	mean, _ := strconv.ParseFloat(fmt.Sprintf("%.4g", sum/float64(len(amounts))), 64) // It was a number before.
	return mean
}
