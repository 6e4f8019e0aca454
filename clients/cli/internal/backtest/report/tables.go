// Package report shows a backtest to people, as text or as a page.
package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/units"
)

// peerCaveat is printed with every comparison to other systems.
const peerCaveat = "The rules of Koordinator, Crane and Borg are re-implemented at their defaults, and were not tuned for this risk."

func title(r units.Resource) string { return [...]string{"CPU", "Memory", "Disk"}[r] }

// percent shows two decimals for small shares, such as risks.
func percent(share float64) string {
	if share < 0.0995 {
		return fmt.Sprintf("%.2f%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func risk(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }

func number(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.3g", math.Round(v*100)/100)
	}
	return humanize.Commaf(math.Round(v))
}

func duration(seconds int64) string {
	return model.Duration(time.Duration(seconds) * time.Second).String()
}

func overview(s backtest.Summary) string {
	nodes := "1 node"
	if s.Nodes != 1 {
		nodes = humanize.Comma(int64(s.Nodes)) + " nodes"
	}
	const layout = "2006-01-02 15:04"
	return fmt.Sprintf("%s, %s to %s UTC. Each hour from %s on has a bound on the peak of the next %s.",
		nodes, s.Start.Format(layout), s.End.Format(layout), s.FirstForecast.Format(layout), duration(s.HorizonSeconds))
}

// scoreTable has a heading, then a row for each rule.
func scoreTable(rs backtest.ResourceSummary) [][]string {
	heading := []string{"Rule", "Misses", "Mean excess", "Worst excess", "Loss", "Loss ratio"}
	if rs.CapacityHours > 0 {
		heading = append(heading, "Lent "+rs.Unit+"-hours", "At equal misses")
		if rs.Resource == units.CPU {
			heading = append(heading, "Throttles/day")
		} else {
			heading = append(heading, "Evictions/day", "6h job finishes")
		}
	}
	rows := [][]string{heading}
	for _, s := range rs.Scores {
		row := []string{s.Name, percent(s.Misses), percent(s.MeanExcess), percent(s.WorstExcess), fmt.Sprintf("%.5f", s.Loss), lossRatio(s, rs.Scores[0])}
		switch {
		case s.Lending == nil:
		case s.Throttles != nil:
			row = append(row, number(s.Hours), number(s.HoursAtRisk), number(*s.Throttles))
		default:
			row = append(row, number(s.Hours), number(s.HoursAtRisk), number(*s.Evictions), odds(s.JobOdds))
		}
		rows = append(rows, row)
	}
	return rows
}

func lossRatio(s, own backtest.Score) string {
	if own.Loss <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", s.Loss/own.Loss)
}

// odds rounds down, so that only certainty shows as 100%.
func odds(share *float64) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", math.Floor(1000**share)/10)
}

// calibrationTable has a heading, then a row for each horizon.
func calibrationTable(rs backtest.ResourceSummary) [][]string {
	rows := [][]string{{"Horizon"}}
	for _, r := range backtest.CalibrationRisks {
		rows[0] = append(rows[0], "Misses at "+risk(r))
	}
	for horizon := range slices.Chunk(rs.Calibration, len(backtest.CalibrationRisks)) {
		row := []string{duration(horizon[0].HorizonSeconds)}
		for _, c := range horizon {
			row = append(row, calibrationCell(c))
		}
		rows = append(rows, row)
	}
	return rows
}

// notes explains the columns that are shown, and then the limits of this backtest.
func notes(s backtest.Summary) []string {
	all := []string{
		"The bounds held if a week or more shows a long-run miss rate under twice the risk, and did not if it shows one above the risk.",
		"Excess is how far a missed peak lay above the bound, as a share of the peak.",
		"Loss is the pinball loss, as a share of the mean peak: it prices misses and waste together. The ratio is to Headroom's.",
	}
	if slices.ContainsFunc(s.Resources, func(rs backtest.ResourceSummary) bool { return rs.CapacityHours > 0 }) {
		all = append(all,
			"At equal misses, each rule's bounds are scaled, in hindsight, until they miss as often as the risk allows.",
			"Throttles, evictions and jobs assume that batch uses all that is lent, and count over all nodes.")
	}
	return slices.Concat(all, []string{peerCaveat}, requestNotes(s), s.Notes)
}
