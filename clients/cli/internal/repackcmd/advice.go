package repackcmd

import (
	"cmp"
	"fmt"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
)

// This file prints what a plan leaves undone, and what would change that.

// monthly writes an amount of the plan's period as that of a month.
func monthly(plan *repack.Plan, amount float64) string {
	return display.Money(amount*price.HoursInMonth/plan.Period.Hours(), plan.Currency) + " a month"
}

func savingInFull(plan *repack.Plan, amount float64) string {
	if plan.Period != price.Hour {
		return monthly(plan, amount)
	}
	hourly := strings.TrimSpace(fmt.Sprintf("%.6g %s", amount, display.Plain(plan.Currency)))
	return fmt.Sprintf("%s an hour, or %s", hourly, monthly(plan, amount))
}

func gatheredRows(plan *repack.Plan) [][]string {
	rows := [][]string{{"ENDS ON ONE NODE", "PODS", "NODE"}}
	for _, g := range plan.Gathered {
		rows = append(rows, []string{g.Owner, fmt.Sprint(g.Pods), g.Node})
	}
	return rows
}

func smallerRows(plan *repack.Plan) [][]string {
	rows := [][]string{{"COULD BE SMALLER", "TYPE THAT WOULD DO", "WOULD SAVE"}}
	for _, s := range plan.Smaller {
		rows = append(rows, []string{s.Node, s.Type, monthly(plan, s.Saving)})
	}
	return rows
}

func describeGain(plan *repack.Plan, gain *repack.Gain) string {
	switch {
	case gain == nil:
		return "-"
	case gain.Saving > 0:
		return fmt.Sprintf("%s, for %s", display.Counted(gain.Nodes, "more node"), monthly(plan, gain.Saving))
	case gain.Nodes == 0:
		return "no more nodes"
	}
	return display.Counted(gain.Nodes, "more node")
}

// printBlockers ignores --top, since there are few causes.
func printBlockers(b *strings.Builder, plan *repack.Plan) {
	rows := [][]string{{"WHAT KEEPS NODES IN USE", "NODES", "PODS", "SUCH AS", "REMEDY", "ALONE, IT FREES"}}
	for _, k := range plan.Blockers {
		pods := "-"
		if k.Pods > 0 {
			pods = fmt.Sprint(k.Pods)
		}
		rows = append(rows, []string{k.What, fmt.Sprint(k.Nodes), pods, cmp.Or(k.Example, "-"), cmp.Or(k.Remedy, "-"), describeGain(plan, k.Gain)})
	}
	printTop(b, rows, 0)
	for _, t := range plan.Together {
		fmt.Fprintf(b, "Together, %s free %s.\n", t.Remedy, describeGain(plan, t.Gain))
	}
}
