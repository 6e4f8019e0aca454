package repackcmd

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/predictor/repack"
)

const (
	skylineColumns = 70
	barColumns     = 10
)

func printRepack(w io.Writer, output display.Format, plan *repack.Plan, top int) error {
	if output == display.JSON {
		return display.PrintJSON(w, struct {
			*repack.Plan
			Notes []string `json:"notes"`
		}{plan, append([]string{}, plan.Notes...)})
	}
	level := func(l repack.Load) float64 { return l.Requested }
	what := "REQUESTED"
	if plan.Goal == repack.Balance {
		level = func(l repack.Load) float64 { return cmp.Or(l.Bound, l.Requested) }
		what = "BOUND"
	}
	var b strings.Builder
	printLines(&b, plan.Summary())
	if plan.Moves > 0 {
		fmt.Fprintf(&b, "\nNodes from the fullest to the emptiest:\nbefore  %s\nafter   %s\n",
			skyline(plan.Nodes, func(c repack.Change) repack.Load { return c.Before }, level), skyline(plan.Nodes, func(c repack.Change) repack.Load { return c.After }, level))
	}
	steps := [][]string{{"STEP", "FOR", "DO"}}
	stuck := [][]string{{"STAYS NEARLY EMPTY", "POD", "BECAUSE"}}
	for i, s := range plan.Steps {
		steps = append(steps, []string{fmt.Sprint(i + 1), s.For, repackstore.Describe(s.Moves)})
	}
	if plan.Goal == repack.Balance {
		stuck[0][0] = "STAYS HOT"
	}
	for _, s := range plan.Stuck {
		stuck = append(stuck, []string{s.Node, cmp.Or(s.Pod, "-"), s.Reason})
	}
	for _, rows := range [...][][]string{changedNodes(plan, what, level), steps, gatheredRows(plan), stuck, smallerRows(plan)} {
		printTop(&b, rows, top)
	}
	printBlockers(&b, plan)
	if len(plan.Notes) > 0 {
		fmt.Fprintln(&b)
	}
	printLines(&b, plan.Notes)
	_, err := io.WriteString(w, b.String())
	return err
}

func printLines(b *strings.Builder, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(b, display.Plain(line))
	}
}

// skyline has a column for each node or, in a large cluster, for an even sample. A dot is an empty node.
func skyline(nodes []repack.Change, load func(repack.Change) repack.Load, level func(repack.Load) float64) string {
	var heights []int
	for _, c := range nodes {
		heights = append(heights, min(load(c).Pods, 1)*int(min(max(math.Round(8*level(load(c))), 1), 8)))
	}
	slices.Sort(heights)
	line := make([]rune, min(len(heights), skylineColumns))
	for i := range line {
		line[len(line)-1-i] = []rune("·▁▂▃▄▅▆▇█")[heights[(2*i+1)*len(heights)/(2*len(line))]]
	}
	return string(line)
}

func changedNodes(plan *repack.Plan, what string, level func(repack.Load) float64) [][]string {
	bar := func(l repack.Load, unused string) string {
		if l.Pods == 0 && plan.Goal == repack.Free {
			return strings.Repeat("·", barColumns) + " " + unused
		}
		full := int(min(math.Ceil(barColumns*level(l)), barColumns))
		// Halves are rounded up, as on the dashboard.
		drawn := fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", full), strings.Repeat("·", barColumns-full), math.Round(100*level(l)))
		if plan.Goal == repack.Balance && l.Bound == 0 {
			return drawn + " requested"
		}
		return drawn
	}
	rows := [][]string{{"NODE", what + " BEFORE", "AFTER", "PODS"}}
	for _, c := range plan.Touched() {
		rows = append(rows, []string{c.Name, bar(c.Before, "empty"), bar(c.After, "freed"), fmt.Sprintf("%d -> %d", c.Before.Pods, c.After.Pods)})
	}
	return rows
}

// printTop prints nothing for a table that has only its header.
func printTop(b *strings.Builder, rows [][]string, top int) {
	if len(rows) == 1 {
		return
	}
	shown := rows[:min(cmp.Or(top, len(rows)), len(rows)-1)+1]
	for _, row := range shown {
		for i := range row {
			row[i] = display.Plain(row[i])
		}
	}
	b.WriteByte('\n')
	_ = display.PrintTable(b, shown) // A builder takes all.
	if more := len(rows) - len(shown); more > 0 {
		fmt.Fprintf(b, "and %d more; --top 0 shows all\n", more)
	}
}
