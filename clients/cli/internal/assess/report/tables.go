// Package report shows an assessment to people: as text, as a page, or for a spreadsheet.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/assess"
)

// firstWorkloads is how many to change first.
const firstWorkloads = 10

// shares are all the parts that add up to the cluster.
func shares(r *assess.Result) []assess.Share {
	return append(slices.Clone(r.Teams), r.Shared, r.Idle)
}

func whole(r *assess.Result) assess.Share {
	return assess.Share{Name: "(total)", Now: r.Now.Amounts, After: r.After.Amounts, Cost: r.Now.Cost, CostAfter: r.After.Cost, Saving: r.Saving}
}

// Each table starts with its heading.

func teamTable(r *assess.Result) [][]string {
	rows := [][]string{{"Team", "Cores", "After", "GiB", "After"}}
	if r.Priced() {
		rows[0] = append(rows[0], "Costs", "Could cost", "Saves")
	}
	for _, s := range append(shares(r), whole(r)) {
		row := []string{s.Name, assess.Number(s.Now.Cores), assess.Number(s.After.Cores), assess.Number(s.Now.GiB), assess.Number(s.After.GiB)}
		if r.Priced() {
			row = append(row, r.Money(s.Cost), r.Money(s.CostAfter), r.Money(s.Saving))
		}
		rows = append(rows, row)
	}
	return rows
}

func workloadTable(r *assess.Result) [][]string {
	rows := [][]string{{"Workload", "Team", "Replicas", "Frees cores", "Frees GiB"}}
	if r.Priced() {
		rows[0] = append(rows[0], "Saves")
	}
	rows[0] = append(rows[0], "Change to each pod")
	for _, w := range r.Workloads {
		frees := assess.Amounts{Cores: w.Now.Cores - w.After.Cores, GiB: w.Now.GiB - w.After.GiB}
		if len(rows) > firstWorkloads || len(w.Changes) == 0 || frees.Cores <= 0 && frees.GiB <= 0 {
			continue
		}
		row := []string{w.Name, cmp.Or(w.Team, r.Shared.Name), assess.Number(w.Replicas), assess.Number(frees.Cores), assess.Number(frees.GiB)}
		if r.Priced() {
			row = append(row, r.Money(w.Saving))
		}
		rows = append(rows, append(row, strings.Join(w.Changes, ", ")))
	}
	return rows
}

func nodeTable(r *assess.Result) [][]string {
	rows := [][]string{{"Node type", "Now", "After"}}
	if r.Priced() {
		rows[0] = append(rows[0], "Costs", "Could cost")
	}
	for _, now := range r.Now.Types {
		after := r.After.OfType(now)
		row := []string{now.String(), fmt.Sprint(now.Count), fmt.Sprint(after.Count)}
		if r.Priced() {
			row = append(row, r.Money(now.Cost), r.Money(cmp.Or(after.Cost, new(0.0))))
		}
		rows = append(rows, row)
	}
	return rows
}

func blockerTable(r *assess.Result) [][]string {
	rows := [][]string{{"What keeps nodes in use", "Nodes", "Such as", "Remedy", "Frees"}}
	for _, b := range r.Repack.Blockers {
		frees := "-"
		if b.Gain != nil {
			frees = fmt.Sprint(b.Gain.Nodes, " more")
		}
		rows = append(rows, []string{b.What, fmt.Sprint(b.Nodes), cmp.Or(b.Example, "-"), cmp.Or(b.Remedy, "-"), frees})
	}
	return rows
}

// stepTitle gives a step's number, its name and its saving.
func stepTitle(r *assess.Result, i int) string {
	step := r.Steps()[i]
	title := fmt.Sprintf("%d. %s", i+1, step.Name)
	switch {
	case step.Saving == nil || *step.Saving == 0:
		return title
	case *step.Saving < 0:
		return fmt.Sprintf("%s: costs %s a month more", title, r.Money(new(-*step.Saving)))
	}
	return fmt.Sprintf("%s: saves %s a month", title, r.Money(step.Saving))
}

const sharesExplained = "A team holds what its pods request, or what they use where that is more. Its freed requests count as saved only as far as nodes go. " +
	"Shared are DaemonSets, kube-system and the nodes' own reserve. Only nodes are priced, not disks, traffic or fees."

func period(r *assess.Result) string {
	const layout = "2 Jan 2006 15:04"
	return fmt.Sprintf("The history runs from %s to %s UTC. A month has 730 hours.", r.Start.Format(layout), r.End.Format(layout))
}
