package repackcmd

import (
	"cmp"
	"fmt"
	"strings"

	"headroom.dev/headroom/predictor/repack"
)

// This file prints what a plan leaves undone, and what would change that.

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
		rows = append(rows, []string{s.Node, s.Type, plan.Monthly(s.Saving)})
	}
	return rows
}

// printBlockers ignores --top, since there are few causes.
func printBlockers(b *strings.Builder, plan *repack.Plan) {
	rows := [][]string{{"WHAT KEEPS NODES IN USE", "NODES", "PODS", "SUCH AS", "REMEDY", "ALONE, IT FREES"}}
	for _, k := range plan.Blockers {
		pods := "-"
		if k.Pods > 0 {
			pods = fmt.Sprint(k.Pods)
		}
		rows = append(rows, []string{k.What, fmt.Sprint(k.Nodes), pods, cmp.Or(k.Example, "-"), cmp.Or(k.Remedy, "-"), cmp.Or(plan.DescribeGain(k.Gain), "-")})
	}
	printTop(b, rows, 0)
	printLines(b, plan.DescribeTogether())
}
