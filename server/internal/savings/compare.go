package savings

import (
	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// This file has the arithmetic that docs/reference/savings.md describes.

// A measure is what an hour of a machine costs.
type measure func(machine) float64

func inNodes(machine) float64   { return 1 }
func inCores(m machine) float64 { return m.Cores }
func inWorth(m machine) float64 { return price.Worth(m.size()) }

func (f footprint) cost(of measure) (sum float64) {
	for _, m := range f.Machines {
		sum += of(m.machine) * m.Hours
	}
	return sum
}

// requests gives the worth of what the teams requested and freed, and of what is shared.
func (f footprint) requests() (teams, freed, common float64) {
	for _, d := range f.Teams {
		if d.Namespace == shared {
			common += d.Requested.worth()
		} else {
			teams += d.Requested.worth()
			freed += d.Freed.worth()
		}
	}
	return teams, freed, common
}

// costs are in one measure. The other terms follow from these, so all of them add up.
type costs struct{ baseline, without, fit, repack float64 }

func (c costs) saved() float64 { return c.fit + c.repack }

func (c costs) plus(o costs) costs {
	return costs{c.baseline + o.baseline, c.without + o.without, c.fit + o.fit, c.repack + o.repack}
}

func (c costs) minus(o costs) costs { return c.plus(costs{-o.baseline, -o.without, -o.fit, -o.repack}) }

func (c costs) message() *headroomv1.Costs {
	return &headroomv1.Costs{
		Baseline: rounded(c.baseline), Growth: rounded(c.without - c.baseline), Without: rounded(c.without),
		Fit: rounded(c.fit), Repack: rounded(c.repack), Saved: rounded(c.saved()), Actual: rounded(c.without - c.saved()),
	}
}

// A comparison sets a day beside its baseline. Its amounts are of worth.
type comparison struct {
	day, base footprint
	// length is the day's, as a share of the baseline's.
	length float64
	// requested and freed are the teams'. What is shared is no demand, since it comes and goes with the nodes.
	requested, freed, common float64
	// demand is the day's replicas at the baseline's requests, as a multiple of the baseline's.
	demand float64
	// baseRequested is that of the teams and of what is shared.
	baseRequested float64
	// usualPacking is the tightest among the baseline's own days.
	usualPacking float64
}

// newComparison compares a day that has no baseline with itself, so that it has a cost, but no growth and no saving.
func newComparison(base *baseline, f footprint) comparison {
	c := comparison{day: f, base: f, length: 1, demand: 1, usualPacking: 1}
	if base != nil {
		c.base = base.footprint
		c.usualPacking = 1 - base.Variation
		c.length = f.Hours / base.Hours
	}
	c.requested, c.freed, c.common = f.requests()
	teams, _, common := c.base.requests()
	c.baseRequested = teams + common
	if base != nil && teams > 0 {
		c.demand = (c.requested + c.freed) / (teams * c.length)
	}
	return c
}

// A valuation is a comparison in one measure.
type valuation struct {
	whole costs
	// These are the costs of one unit of worth: as requested in the baseline, as it would be requested on the day, and as freed.
	baseRate, rate, fitRate float64
}

// unfitted is what the baseline's requests would cost, packed as on this day.
func (c comparison) unfitted(of measure) float64 {
	if c.requested == 0 {
		return c.day.cost(of)
	}
	return c.day.cost(of) * (c.requested + c.freed) / c.requested
}

// packing is below 1 on a day that has less of nodes than the baseline, and less than a fall in demand explains.
func (c comparison) packing(of measure) float64 {
	untouched, unfitted := c.base.cost(of)*c.length*min(c.demand, 1), c.unfitted(of)
	if untouched <= 0 || unfitted <= 0 {
		return 1
	}
	return unfitted / untouched
}

// packingJitter allows for samples that hold a little into the next day.
const packingJitter = 0.005

// isCheaperMix reports whether the day's nodes cost less for their size than the baseline's, as after a move to spot nodes.
func (c comparison) isCheaperMix(of measure) bool {
	return c.packing(of) < c.packing(inWorth)*(1-packingJitter)
}

// in values the comparison. packing is the tightest that the cluster has reached by removing nodes, as a share of the baseline's cost for
// the same requests. It starts at 1, and a day that is tighter lowers it.
func (c comparison) in(of measure, packing *float64) (v valuation) {
	actual := c.day.cost(of)
	v.whole.baseline = c.base.cost(of) * c.length
	v.baseRate = share(v.whole.baseline, max(c.base.cost(inWorth), c.baseRequested))

	unfitted, tightest := c.unfitted(of), *packing
	// Nodes come and go without Headroom too. Packing that a day of the baseline had is no saving.
	if c.packing(inWorth) < c.usualPacking*(1-packingJitter) || c.isCheaperMix(of) {
		tightest = min(tightest, c.packing(of))
	}
	// A few hours say too little for later days to rest on.
	if c.day.Hours >= day.Hours()/2 {
		*packing = tightest
	}
	// Growth that went into spare room saved nothing, and nodes beyond the baseline's packing are growth.
	v.whole.without = max(actual, min(v.whole.baseline*c.demand, unfitted/tightest))

	// Where the pods request more than the nodes have, they bear the cost in proportion.
	v.rate = share(actual, max(c.day.cost(inWorth), c.requested+c.common))
	if c.freed > 0 {
		v.rate = min(v.rate, v.whole.without/(c.requested+c.freed+c.common))
	}
	// Freed requests are a saving only as far as nodes went.
	saved := v.whole.without - actual
	v.whole.fit = min(saved, v.rate*c.freed)
	v.whole.repack = saved - v.whole.fit
	v.fitRate = share(v.whole.fit, c.freed)
	return v
}

func share(amount, among float64) float64 {
	if among <= 0 {
		return 0
	}
	return amount / among
}

// ofDemand is a team's part of the day. A repack removes idle room, so it saves no team anything.
func (v valuation) ofDemand(d demand) costs {
	return costs{without: v.rate * (d.Requested.worth() + d.Freed.worth()), fit: v.fitRate * d.Freed.worth()}
}

// ofBaseline is a team's part of the baseline.
func (v valuation) ofBaseline(d demand) costs {
	return costs{baseline: v.baseRate * d.Requested.worth()}
}
