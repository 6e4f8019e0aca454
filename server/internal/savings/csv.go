package savings

import (
	"encoding/csv"
	"slices"
	"strconv"
	"strings"

	"headroom.dev/headroom/internal/spreadsheet"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// CSV has the same columns whatever the report is split by, and no row of totals, so that a column can be summed.
func CSV(report *headroomv1.GetSavingsResponse) string {
	records := [][]string{slices.Concat(
		[]string{"day", "group", "namespace", "offered_core_hours", "offered_gib_hours", "used_core_hours", "used_gib_hours", "earned", "currency"},
		[]string{"month", "freed_core_hours", "freed_gib_hours"}, costTitles("cost"), costTitles("node_hours"), costTitles("core_hours"),
		[]string{"baseline_first_day", "baseline_last_day"},
	)}
	for _, r := range report.GetRows() {
		records = append(records, slices.Concat(
			[]string{
				r.GetDay(), spreadsheet.Text(r.GetGroup()), spreadsheet.Text(r.GetNamespace()),
				number(r.GetOfferedCoreHours()), number(r.GetOfferedGibHours()), number(r.GetUsedCoreHours()), number(r.GetUsedGibHours()),
				kept(r.Earned != nil, number(r.GetEarned())), spreadsheet.Text(report.GetCurrency()),
				r.GetMonth(), number(r.GetFreedCoreHours()), number(r.GetFreedGibHours()),
			},
			costCells(r.GetMoney()), costCells(r.GetNodeHours()), costCells(r.GetCoreHours()),
			[]string{report.GetBaseline().GetFirstDay(), report.GetBaseline().GetLastDay()},
		))
	}
	var b strings.Builder
	_ = csv.NewWriter(&b).WriteAll(records) // A Builder never fails.
	return b.String()
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', 4, 64) }

func costTitles(measure string) (titles []string) {
	for _, term := range []string{"baseline", "growth", "without", "fit", "repack", "saved", "actual"} {
		titles = append(titles, term+"_"+measure)
	}
	return titles
}

// costCells are empty if the costs are unknown.
func costCells(c *headroomv1.Costs) (cells []string) {
	for _, term := range []float64{c.GetBaseline(), c.GetGrowth(), c.GetWithout(), c.GetFit(), c.GetRepack(), c.GetSaved(), c.GetActual()} {
		cells = append(cells, kept(c != nil, number(term)))
	}
	return cells
}
