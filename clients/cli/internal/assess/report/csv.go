package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/assess"
	"headroom.dev/headroom/internal/spreadsheet"
)

// CSV has a row for the cluster, and for each step, team and workload. The column "kind" tells them apart.
// The rows of the steps add up to the cluster's saving. So do those of the kinds team, shared and idle together.
func CSV(out io.Writer, r *assess.Result) error {
	records := [][]string{{"kind", "name", "team", "cores", "cores_after", "gib", "gib_after", "monthly_cost", "monthly_cost_after", "monthly_saving", "currency", "detail"}}
	add := func(kind, team, detail string, s assess.Share) {
		records = append(records, []string{
			kind, spreadsheet.Text(s.Name), spreadsheet.Text(team),
			number(&s.Now.Cores), number(&s.After.Cores), number(&s.Now.GiB), number(&s.After.GiB), number(s.Cost), number(s.CostAfter), number(s.Saving),
			spreadsheet.Text(r.Currency), spreadsheet.Text(detail),
		})
	}
	cluster := whole(r)
	add("cluster", "", strings.Join(r.Headline[:], " "), cluster)
	// Only the repack changes the nodes.
	before := assess.Share{Now: cluster.Now, After: cluster.Now, Cost: cluster.Cost, CostAfter: cluster.Cost}
	after := assess.Share{Now: cluster.After, After: cluster.After, Cost: cluster.CostAfter, CostAfter: cluster.CostAfter}
	for i, share := range []assess.Share{before, cluster, after} {
		step := r.Steps()[i]
		share.Name = step.Name
		share.Saving = step.Saving
		add("step", "", step.Summary, share)
	}
	for _, team := range r.Teams {
		add("team", team.Name, "", team)
	}
	add("shared", "", "", r.Shared)
	add("idle", "", "", r.Idle)
	for _, w := range r.Workloads {
		detail := w.Reason
		if len(w.Changes) > 0 {
			detail = strings.Join(w.Changes, ", ")
		}
		add("workload", w.Team, detail, w.Share)
	}
	return csv.NewWriter(out).WriteAll(records)
}

func number(v *float64) string {
	if v == nil {
		return ""
	}
	return strings.Replace(strconv.FormatFloat(*v, 'f', 3, 64), "-0.000", "0.000", 1)
}
