package report

import (
	_ "embed" // For the page's template.
	"io"
	"math"
	"slices"

	"headroom.dev/headroom/clients/cli/internal/assess"
	backtestreport "headroom.dev/headroom/clients/cli/internal/backtest/report"
	"headroom.dev/headroom/clients/cli/internal/page"
	"headroom.dev/headroom/internal/version"
)

//go:embed page.html
var pageText string

var layout = page.New(pageText, map[string]any{"stepTitle": stepTitle})

// chartedTeams keeps the chart on one screen. The table has all.
const chartedTeams = 12

// HTML writes an assessment as one page that needs no other file and no script.
func HTML(out io.Writer, name string, r *assess.Result) error {
	charted := append(slices.Clone(r.Teams[:min(len(r.Teams), chartedTeams)]), r.Shared, r.Idle)
	data := map[string]any{
		"Name": name, "R": r, "Version": version.String(), "Notes": notes(r),
		"StepBars": stepBars(r), "TeamBars": barsOf(r, charted),
		"Nodes": nodeTable(r), "Blockers": blockerTable(r), "Teams": teamTable(r), "Workloads": workloadTable(r),
	}
	var charts []backtestreport.Chart
	for i, unit := range []string{"core", "GiB"} {
		if course := r.Courses[i]; len(course.Points) > 0 {
			charts = append(charts, backtestreport.NewChart(course, unit))
		}
	}
	data["Charts"] = charts
	if r.Backtest != nil {
		data["Backtest"] = backtestreport.NewBrief(*r.Backtest)
	}
	return layout.Execute(out, data)
}

// A bar shows what stays and what is saved, as percentages of the longest.
type bar struct {
	Name, Label  string
	Stays, Saved float64
}

// measure gives a share's money before and after or, without prices, its cores.
func measure(r *assess.Result, s assess.Share) (now, after float64, label string) {
	if r.Priced() {
		return *s.Cost, *s.CostAfter, r.Money(s.CostAfter)
	}
	return s.Now.Cores, s.After.Cores, assess.Number(s.After.Cores) + " cores"
}

func barsOf(r *assess.Result, shares []assess.Share) (bars []bar) {
	longest := math.SmallestNonzeroFloat64
	for _, s := range shares {
		now, after, _ := measure(r, s)
		longest = max(longest, now, after)
	}
	percent := func(v float64) float64 { return math.Floor(1000*(max(v, 0)/longest)) / 10 }
	for _, s := range shares {
		now, after, label := measure(r, s)
		bars = append(bars, bar{s.Name, label, percent(after), percent(now - after)})
	}
	return bars
}

func stepBars(r *assess.Result) []bar {
	from := func(name string, to assess.Nodes) assess.Share {
		return assess.Share{Name: name, Now: r.Now.Amounts, After: to.Amounts, Cost: r.Now.Cost, CostAfter: to.Cost}
	}
	return barsOf(r, []assess.Share{from("Today", r.Now), from("Repack alone", r.Repack.WithoutFitting), from("Fit and repack", r.After)})
}
