package repack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/units"
)

// This file puts a plan into words, so that the CLI and the dashboard say the same.

// Summary says what the plan gains, and how many pods it may move, a sentence or two for each.
func (p *Plan) Summary() []string {
	lines := []string{p.headline()}
	if p.Saving != nil && p.Moves > 0 {
		lines = append(lines, fmt.Sprintf("It saves %s.", p.savingInFull(*p.Saving)))
	}
	return append(lines, fmt.Sprintf("%d of %s may move, not counting static pods and those of DaemonSets.", p.MovablePods, units.Counted(p.Pods, "pod")))
}

func (p *Plan) headline() string {
	swaps := 0
	relieved := map[string]bool{}
	for _, s := range p.Steps {
		relieved[s.For] = true
		if slices.ContainsFunc(s.Moves, func(m Move) bool { return m.From != s.Moves[0].From }) {
			swaps++
		}
	}
	effort := fmt.Sprintf("%s in %s, with %s", units.Counted(p.Moves, "move"), units.Counted(len(p.Steps), "step"), units.Counted(swaps, "swap"))
	switch {
	case p.Dropped != "":
		return fmt.Sprintf("No moves: %s.", p.Dropped)
	case p.Goal == Balance && p.Moves+len(p.Stuck) == 0:
		return "No moves: no node is forecast to pass the threshold."
	case p.Goal == Balance:
		return fmt.Sprintf("Relieves %s: %s.", units.Counted(len(relieved), "node"), effort)
	case p.Moves == 0 && slices.ContainsFunc(p.Blockers, func(b Blocker) bool { return b.Cause == CauseLimit }):
		return "No moves: it takes more than are allowed to free a node."
	case p.Moves == 0:
		return fmt.Sprintf("No moves: none were found that free any of the %s in use.", units.Counted(p.NodesBefore, "node"))
	}
	headline := fmt.Sprintf("Frees %d of %d nodes and %.6g cores: %s.", p.NodesFreed, p.NodesBefore, p.FreedCores, effort)
	if opened := p.NodesAfter - p.NodesBefore + p.NodesFreed; opened > 0 {
		headline += fmt.Sprintf(" It takes %s into use.", units.Counted(opened, "empty node"))
	}
	return headline
}

// Monthly writes an amount of the plan's period as that of a month.
func (p *Plan) Monthly(amount float64) string {
	money := humanize.FormatFloat("#,###.##", amount*price.HoursInMonth/p.Period.Hours())
	return strings.TrimSpace(money+" "+p.Currency) + " a month"
}

func (p *Plan) savingInFull(amount float64) string {
	if p.Period != price.Hour {
		return p.Monthly(amount)
	}
	hourly := strings.TrimSpace(fmt.Sprintf("%.6g %s", amount, p.Currency))
	return fmt.Sprintf("%s an hour, or %s", hourly, p.Monthly(amount))
}

// DescribeGain says what a remedy would free. It is empty for a gain that is not known.
func (p *Plan) DescribeGain(gain *Gain) string {
	switch {
	case gain == nil:
		return ""
	case gain.Saving > 0:
		return fmt.Sprintf("%s, for %s", units.Counted(gain.Nodes, "more node"), p.Monthly(gain.Saving))
	case gain.Nodes == 0:
		return "no more nodes"
	}
	return units.Counted(gain.Nodes, "more node")
}

// DescribeTogether has a sentence for each combination of remedies.
func (p *Plan) DescribeTogether() (lines []string) {
	for _, t := range p.Together {
		lines = append(lines, fmt.Sprintf("Together, %s free %s.", t.Remedy, p.DescribeGain(t.Gain)))
	}
	return lines
}
