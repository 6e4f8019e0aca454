package report

import (
	"cmp"
	_ "embed" // For the page's template.
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/page"
	"headroom.dev/headroom/internal/version"
)

//go:embed page.html
var pageText string

var layout = page.New(pageText, template.FuncMap{
	"title": title, "percent": percent, "risk": risk, "number": number, "odds": odds,
})

// A section is the part of the page about one resource.
type section struct {
	backtest.ResourceSummary
	Own                        backtest.Score
	Opening                    verdict
	Comparison, TotalTitle     string
	Idle, Capacity, IdleShare  float64
	MissBars, LentBars         []bar
	Total, Typical             Chart
	ScoreRows, CalibrationRows [][]string
}

// HTML writes a backtest as one page that needs no other file and no script.
func HTML(out io.Writer, name string, s backtest.Summary, replay *backtest.Replay) error {
	var sections []section
	for _, rs := range s.Resources {
		sections = append(sections, newSection(rs, replay))
	}
	var requests []requestSection
	for _, rs := range s.Requests {
		requests = append(requests, newRequestSection(rs))
	}
	return layout.Execute(out, map[string]any{
		"Name": name, "Overview": overview(s), "Sections": sections, "Rules": backtest.Rules, "Notes": notes(s),
		"Requests": requests, "RequestRules": backtest.RequestRules, "PeerCaveat": peerCaveat, "Version": version.String(),
	})
}

func newSection(rs backtest.ResourceSummary, replay *backtest.Replay) section {
	// Usage is drawn against capacity, so both must be of the same nodes.
	total, totalTitle := replay.Lenders(rs.Resource), fmt.Sprintf("The %d of the %d nodes whose capacity is known, together", rs.NodesWithCapacity, rs.Nodes)
	if len(total.Points) == 0 || rs.NodesWithCapacity == rs.Nodes {
		total, totalTitle = replay.Total(rs.Resource), "All nodes together"
	}
	s := section{
		ResourceSummary: rs, TotalTitle: totalTitle, Own: rs.Scores[0], Opening: newVerdict(rs),
		Comparison: comparison(rs.Scores), ScoreRows: scoreTable(rs), CalibrationRows: calibrationTable(rs),
		Total: NewChart(total, rs.Unit), Typical: NewChart(replay.Typical(rs.Resource).Last(7*24), rs.Unit),
		MissBars: bars(rs.Scores, percent, func(s backtest.Score) float64 { return s.Misses }),
	}
	if s.Own.Lending != nil {
		s.Idle = s.Own.Hours / float64(replay.Hours())
		s.Capacity = rs.CapacityHours / float64(replay.Hours())
		s.IdleShare = s.Own.Hours / rs.CapacityHours
		s.LentBars = bars(rs.Scores, number, func(s backtest.Score) float64 { return s.HoursAtRisk })
	}
	return s
}

func comparison(scores []backtest.Score) string {
	own := scores[0]
	best := slices.MinFunc(scores[1:], func(a, b backtest.Score) int { return cmp.Compare(a.Loss, b.Loss) })
	switch {
	case own.Loss < 0.99*best.Loss:
		return fmt.Sprintf("Headroom's was %.0f%% lower than that of the best other rule, %s.", 100*(1-own.Loss/best.Loss), best.Name)
	case best.Loss < 0.99*own.Loss:
		return fmt.Sprintf("That of the best rule here, %s, was %.0f%% lower than Headroom's.", best.Name, 100*(1-best.Loss/own.Loss))
	default:
		return fmt.Sprintf("Headroom's was level with that of the best other rule, %s.", best.Name)
	}
}

// A bar is one rule's row in a bar chart.
type bar struct {
	Name, Label string
	// Width is a percentage of the longest.
	Width float64
}

func bars(scores []backtest.Score, label func(float64) string, value func(backtest.Score) float64) []bar {
	longest := math.SmallestNonzeroFloat64
	for _, s := range scores {
		longest = max(longest, value(s))
	}
	var all []bar
	for _, s := range scores {
		all = append(all, bar{s.Name, label(value(s)), math.Round(1000*(value(s)/longest)) / 10})
	}
	return all
}
