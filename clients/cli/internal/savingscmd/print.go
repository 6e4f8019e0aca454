package savingscmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/display"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A report is the server's answer, to be printed for people.
type report struct {
	*headroomv1.GetSavingsResponse
	asked *headroomv1.GetSavingsRequest
}

func (r report) period() string {
	return display.Plain(r.GetFirstDay() + " to " + r.GetLastDay())
}

func (r report) nothingFound() string {
	if namespace := r.asked.GetNamespace(); namespace != "" {
		return fmt.Sprintf("No pods of the namespace %q were counted from %s.", namespace, r.period())
	}
	return fmt.Sprintf(`No node had samples from %s. Install the agents, or load history with "headroom import".`, r.period())
}

func (r report) print(w io.Writer) error {
	fmt.Fprintln(w, strings.Join(r.headline(), "\n"))
	for _, table := range [][][]string{r.costTable(), r.lendingTable()} {
		if table == nil {
			continue
		}
		fmt.Fprintln(w)
		if err := display.PrintTable(w, table); err != nil {
			return err
		}
	}
	return nil
}

func (r report) priced() bool { return r.GetTotal().GetMoney() != nil }

// costsOf is in money if the report has any, and otherwise in node-hours.
func (r report) costsOf(row *headroomv1.SavingsRow) *headroomv1.Costs {
	if r.priced() {
		return row.GetMoney()
	}
	return row.GetNodeHours()
}

func (r report) amount(v float64) string {
	if r.priced() {
		return strings.TrimSpace(r.figure(v) + " " + display.Plain(r.GetCurrency()))
	}
	return r.figure(v) + " node-hours"
}

// figure has no unit, and no minus if it rounds to nothing.
func (r report) figure(v float64) string {
	text := display.Tenths(v)
	if r.priced() {
		text = display.Money(v, "")
	}
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

func (r report) headline() (lines []string) {
	total := r.GetTotal()
	if c := r.costsOf(total); c != nil {
		subject, saved := "the nodes", r.amount(c.GetSaved())
		if r.asked.GetNamespace() != "" {
			subject = "the namespace " + display.Plain(r.asked.GetNamespace())
		}
		if !r.priced() {
			saved += fmt.Sprintf(" (%s core-hours)", display.Tenths(total.GetCoreHours().GetSaved()))
		}
		lines = append(lines,
			fmt.Sprintf("From %s, %s cost %s, against %s without Headroom.", r.period(), subject, r.amount(c.GetActual()), r.amount(c.GetWithout())),
			fmt.Sprintf("Saved %s: %s by fitting, %s by repacking. Growth in demand, kept apart: %s.",
				saved, r.amount(c.GetFit()), r.amount(c.GetRepack()), r.amount(c.GetGrowth())))
	}
	if lent(total) {
		line := fmt.Sprintf("Batch used %s core-hours and %s GiB-hours of lent capacity", display.Tenths(total.GetUsedCoreHours()), display.Tenths(total.GetUsedGibHours()))
		if total.Earned != nil {
			line += ", worth " + display.Money(total.GetEarned(), r.GetCurrency()) + " besides"
		}
		lines = append(lines, line+".")
	}
	if r.GetBaseline() != nil {
		lines = append(lines, baselineLine(r.GetBaseline()))
	}
	return lines
}

func baselineLine(b *headroomv1.Baseline) string {
	line := fmt.Sprintf("The baseline is %s to %s, the first days of history", b.GetFirstDay(), b.GetLastDay())
	if b.GetChosen() {
		line = fmt.Sprintf("The baseline is %s to %s, as an admin chose", b.GetFirstDay(), b.GetLastDay())
	}
	if b.Nodes != nil {
		line += fmt.Sprintf(", with a mean of %s nodes", display.Tenths(b.GetNodes()))
	}
	return display.Plain(line + ".")
}

func (r report) costTable() [][]string {
	unit := "NODE-HOURS"
	if r.priced() {
		unit = strings.ToUpper(display.Plain(r.GetCurrency()))
	}
	titles := []string{"BASELINE", "GROWTH", "WITHOUT HEADROOM", "FIT", "REPACK", "ACTUAL", strings.TrimSpace(unit + " SAVED")}
	return r.table(titles, func(row *headroomv1.SavingsRow) (cells []string) {
		c := r.costsOf(row)
		if c == nil {
			return nil
		}
		for _, term := range []float64{c.GetBaseline(), c.GetGrowth(), c.GetWithout(), c.GetFit(), c.GetRepack(), c.GetActual(), c.GetSaved()} {
			cells = append(cells, r.figure(term))
		}
		return cells
	})
}

func lent(row *headroomv1.SavingsRow) bool {
	return row.GetOfferedCoreHours()+row.GetOfferedGibHours()+row.GetUsedCoreHours()+row.GetUsedGibHours() > 0
}

func (r report) lendingTable() [][]string {
	titles := []string{"CORE-HOURS OFFERED", "USED", "GIB-HOURS OFFERED", "USED"}
	earns := r.GetTotal().Earned != nil
	if earns {
		titles = append(titles, "EARNED")
	}
	return r.table(titles, func(row *headroomv1.SavingsRow) (cells []string) {
		if !lent(row) {
			return nil
		}
		for _, hours := range []float64{row.GetOfferedCoreHours(), row.GetUsedCoreHours(), row.GetOfferedGibHours(), row.GetUsedGibHours()} {
			cells = append(cells, display.Tenths(hours))
		}
		if row.Earned != nil {
			return append(cells, display.Money(row.GetEarned(), r.GetCurrency()))
		}
		return append(cells, "-")[:len(titles)]
	})
}

// table has the rows that have cells, after their keys, and then the total. It is nil if no row has any.
func (r report) table(titles []string, cellsOf func(*headroomv1.SavingsRow) []string) [][]string {
	table := [][]string{append(r.keys("MONTH", "DAY", "GROUP", "NAMESPACE"), titles...)}
	for _, row := range r.GetRows() {
		if cells := cellsOf(row); cells != nil {
			table = append(table, append(r.keys(row.GetMonth(), row.GetDay(), cmp.Or(row.GetGroup(), "-"), cmp.Or(row.GetNamespace(), "-")), cells...))
		}
	}
	if len(table) == 1 {
		return nil
	}
	total := append(r.keys("", "", "", ""), cellsOf(r.GetTotal())...)
	total[0] = "total"
	return append(table, total)
}

// keys takes one for each of splits, and keeps those that were asked for.
func (r report) keys(all ...string) (asked []string) {
	by := r.asked.GetBy()
	for i, split := range splits {
		if slices.Contains(by, split) || split == "day" && len(by) == 0 {
			asked = append(asked, display.Plain(all[i]))
		}
	}
	return asked
}
