package savingscmd

import (
	"strings"
	"testing"
	"time"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestSoManyDaysEndWithToday(t *testing.T) {
	now := time.Date(2026, 3, 11, 9, 0, 0, 0, time.UTC)
	for since, want := range map[string]string{"7d": "2026-03-05", "1d": "2026-03-11", "12h": "2026-03-10", "2026-03-01": "2026-03-01", "": ""} {
		if first, last, err := (days{since, "1d"}).dates(now); first != want || last != "2026-03-10" || err != nil {
			t.Errorf("--since %s --until 1d: got %s to %s, %v", since, first, last, err)
		}
	}
}

func TestTheReportIsInMoneyOrElseInHours(t *testing.T) {
	costs := func(scale float64) *headroomv1.Costs {
		return &headroomv1.Costs{Baseline: 10 * scale, Growth: 2 * scale, Without: 12 * scale, Fit: 3 * scale, Repack: scale, Saved: 4 * scale, Actual: 8 * scale}
	}
	for money, want := range map[*headroomv1.Costs][]string{
		nil:        {"cost 8.0 node-hours, against 12.0 node-hours", "Saved 4.0 node-hours (64.0 core-hours)", "NODE-HOURS SAVED 2026-03 10.0 2.0 12.0 3.0 1.0 8.0 4.0 total"},
		costs(100): {"Saved 400.00 EUR: 300.00 EUR by fitting, 100.00 EUR by repacking", "apart: 200.00 EUR", "EUR SAVED 2026-03 1,000.00 200.00 1,200.00"},
	} {
		row := &headroomv1.SavingsRow{Month: "2026-03", Money: money, NodeHours: costs(1), CoreHours: costs(16)}
		r := report{&headroomv1.GetSavingsResponse{
			Rows: []*headroomv1.SavingsRow{row}, Total: row, Currency: "EUR", Baseline: &headroomv1.Baseline{FirstDay: "2026-01-01", LastDay: "2026-01-07"},
		}, &headroomv1.GetSavingsRequest{By: []string{"month"}}}
		var out strings.Builder
		if err := r.print(&out); err != nil {
			t.Fatal(err)
		}
		for _, part := range append(want, "The baseline is 2026-01-01 to 2026-01-07") {
			if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), part) {
				t.Errorf("%q is missing from:\n%s", part, &out)
			}
		}
	}
}
