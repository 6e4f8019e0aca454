package assess

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/units"
)

// This file has the sentences that every format shows.

// Money writes an amount of the result, in whole units unless it is small. It is a dash without prices.
func (r *Result) Money(amount *float64) string {
	if amount == nil {
		return "-"
	}
	if r.Now.Cost != nil && *r.Now.Cost < 100 {
		return display.Money(rounded(*amount, 100), r.Currency)
	}
	return strings.TrimSpace(humanize.Commaf(rounded(*amount, 1)) + " " + display.Plain(r.Currency))
}

// Number writes cores or GiB.
func Number(v float64) string {
	if math.Abs(v) >= 100 {
		return humanize.Commaf(rounded(v, 1))
	}
	return humanize.Commaf(rounded(v, 10))
}

// rounded rounds to a part of one. It never gives the negative zero, which would show its sign.
func rounded(v, parts float64) float64 { return cmp.Or(math.Round(v*parts)/parts, 0) }

// String leaves out a resource of which there is none, as in a history that lacks it.
func (a Amounts) String() string {
	cores := Number(a.Cores) + " cores"
	if cores == "1 cores" {
		cores = "1 core"
	}
	switch {
	case a.GiB == 0:
		return cores
	case a.Cores == 0:
		return Number(a.GiB) + " GiB"
	}
	return cores + " and " + Number(a.GiB) + " GiB"
}

func (t NodeType) String() string {
	if t.CapacityType == price.OnDemand {
		return t.Type
	}
	return t.Type + " " + t.CapacityType
}

func (n Nodes) types() string {
	var types []string
	for _, t := range n.Types {
		types = append(types, fmt.Sprintf("%d × %s", t.Count, t))
	}
	return strings.Join(types, ", ")
}

func (a *assessment) describe(after *outcome) {
	r := a.result
	r.Headline = [3]string{r.costLine(), r.savingLine(), fmt.Sprintf("Confidence is %s: %s.", r.Confidence.Level, strings.Join(r.Confidence.Reasons, "; "))}

	r.Fit.Workloads = len(a.workloads)
	r.Fit.Before = amountsOf(a.requested.now)
	r.Fit.After = amountsOf(a.requested.after)
	for _, w := range a.workloads {
		if w.fitted.Lowers() {
			r.Fit.Lowered++
		}
		if raises(w.fitted) {
			r.Fit.Raised++
		}
	}
	r.Fit.Step = Step{Name: "Fit requests", Summary: r.fitSummary(), Saving: a.monthly(0), Actions: a.fitActions()}
	r.Repack.Step = Step{Name: "Repack", Summary: r.repackSummary(), Saving: r.Saving, Actions: a.repackActions(after)}
	r.Lend.Step = Step{Name: "Lend", Summary: r.lendSummary(), Saving: a.monthly(0), Actions: a.lendActions()}
	if !r.Priced() {
		r.note("There are no prices. For an answer in money, give --price or --price-file.")
	}
}

func (r *Result) costLine() string {
	nodes := fmt.Sprintf("%s with %s", units.Counted(r.Now.Count, "node"), r.Now.Amounts)
	if !r.Priced() {
		return fmt.Sprintf("The cluster has %s.", nodes)
	}
	return fmt.Sprintf("The cluster costs %s a month, for %s.", r.Money(r.Now.Cost), nodes)
}

func (r *Result) savingLine() string {
	nodes := units.Counted(r.After.Count, "node")
	switch {
	case r.Priced() && *r.Saving > 0:
		return fmt.Sprintf("It could cost %s a month, on %s. That saves %s, or %.0f%%.", r.Money(r.After.Cost), nodes, r.Money(r.Saving), *r.Saving / *r.Now.Cost * 100)
	case r.Priced() && *r.Saving < 0:
		return fmt.Sprintf("It should cost %s a month, on %s, since its pods use more than they request.", r.Money(r.After.Cost), nodes)
	case r.After.Count < r.Now.Count:
		return fmt.Sprintf("It could do with %s with %s. That is %d fewer.", nodes, r.After.Amounts, r.Now.Count-r.After.Count)
	case r.After.Count > r.Now.Count:
		return fmt.Sprintf("It should have %s, since its pods use more than they request.", nodes)
	}
	return "No node can go, so the steps below save nothing yet."
}

func (r *Result) fitSummary() string {
	if r.Fit.Lowered+r.Fit.Raised == 0 {
		return fmt.Sprintf("No request would change. They are %s.", r.Fit.Before)
	}
	return fmt.Sprintf("Requests fall for %d of %s, and rise for %d. In all, they go from %s to %s. That saves nothing until a node goes.",
		r.Fit.Lowered, units.Counted(r.Fit.Workloads, "workload"), r.Fit.Raised, r.Fit.Before, r.Fit.After)
}

func (r *Result) repackSummary() string {
	summary := fmt.Sprintf("The cluster goes from %d to %s: %s.", r.Now.Count, units.Counted(r.After.Count, "node"), r.After.types())
	if r.After.Count == r.Now.Count && r.After.Amounts == r.Now.Amounts {
		summary = fmt.Sprintf("The cluster keeps its %s.", units.Counted(r.Now.Count, "node"))
	}
	if r.Repack.NodesForPeaks > 0 {
		summary += fmt.Sprintf(" The busiest time of the week needs %d of them, which would be empty now.", r.Repack.NodesForPeaks)
	}
	if alone := r.Repack.WithoutFitting; alone.Count != r.After.Count {
		summary += fmt.Sprintf(" Without fitting, it would need %d", alone.Count)
		if r.Priced() && *alone.Cost < *r.Now.Cost {
			summary += " and save " + r.Money(new(*r.Now.Cost-*alone.Cost))
		}
		summary += "."
	}
	return summary
}

func (r *Result) lendSummary() string {
	if r.Lend.Idle == nil {
		return "It takes over three days of history to tell what is safe to lend."
	}
	if *r.Lend.Idle == (Amounts{}) {
		return "The nodes that stay have nothing that is safe to lend."
	}
	summary := fmt.Sprintf("On average, %s are still safe to lend to batch jobs.", *r.Lend.Idle)
	if r.Lend.Worth == nil {
		return summary
	}
	return summary + fmt.Sprintf(" That is worth %s a month, if it replaces capacity that you pay for elsewhere. It is no part of the saving.", r.Money(r.Lend.Worth))
}
