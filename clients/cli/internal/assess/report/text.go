package report

import (
	"fmt"
	"io"
	"strings"

	"headroom.dev/headroom/clients/cli/internal/assess"
	backtestreport "headroom.dev/headroom/clients/cli/internal/backtest/report"
	"headroom.dev/headroom/clients/cli/internal/display"
)

// Text writes an assessment for a terminal.
func Text(out io.Writer, r *assess.Result) error {
	var b strings.Builder
	writeSteps(&b, r, writeAction)
	for _, table := range [][][]string{nodeTable(r), blockerTable(r), teamTable(r), workloadTable(r)} {
		writeTable(&b, table)
	}
	if r.Backtest != nil {
		b.WriteString("\nReplayed on this history:\n" + backtestreport.NewBrief(*r.Backtest).Text())
	}
	if len(r.Assumptions) > 0 {
		b.WriteString("\nAssumed:\n")
		writeLines(&b, "- ", r.Assumptions...)
	}
	b.WriteString("\nNotes:\n")
	writeLines(&b, "- ", notes(r)...)
	_, err := io.WriteString(out, b.String())
	return err
}

// Opening writes only the headline, and what each step would do.
func Opening(out io.Writer, r *assess.Result) error {
	var b strings.Builder
	writeSteps(&b, r, func(*strings.Builder, assess.Action) {})
	writeTable(&b, teamTable(r))
	_, err := io.WriteString(out, b.String())
	return err
}

// writeSteps has the headline first.
func writeSteps(b *strings.Builder, r *assess.Result, writeAction func(*strings.Builder, assess.Action)) {
	writeLines(b, "", r.Headline[:]...)
	for i, step := range r.Steps() {
		writeLines(b, "", "", stepTitle(r, i))
		writeLines(b, "   ", step.Summary)
		for _, action := range step.Actions {
			writeAction(b, action)
		}
	}
}

func writeAction(b *strings.Builder, action assess.Action) {
	if action.Command == "" {
		writeLines(b, "   - ", action.What+".")
		return
	}
	writeLines(b, "   - ", action.What+":")
	writeLines(b, "       ", action.Command)
}

func notes(r *assess.Result) []string {
	return append([]string{period(r), sharesExplained}, r.Notes...)
}

// writeLines makes each plain, since names come from a cluster or a file.
func writeLines(b *strings.Builder, prefix string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(b, prefix+display.Plain(line))
	}
}

func writeTable(b *strings.Builder, rows [][]string) {
	if len(rows) == 1 {
		return
	}
	for i, row := range rows {
		for j, cell := range row {
			row[j] = display.Plain(cell)
			if i == 0 {
				row[j] = strings.ToUpper(cell)
			}
		}
	}
	b.WriteString("\n")
	_ = display.PrintTable(b, rows) // A builder takes any write.
}
