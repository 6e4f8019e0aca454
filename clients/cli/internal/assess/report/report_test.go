package report

import (
	"encoding/csv"
	"strings"
	"testing"

	"headroom.dev/headroom/clients/cli/internal/assess"
)

const awkward = "=1+<b>\x1b[2J"

func awkwardResult() *assess.Result {
	share := assess.Share{Name: awkward, Now: assess.Amounts{Cores: 2}, Cost: new(200.0), CostAfter: new(50.0), Saving: new(150.0)}
	nothing := assess.Share{Cost: new(0.0), CostAfter: new(0.0), Saving: new(-1e-9)}
	nodes := assess.Nodes{Cost: share.Cost, Types: []assess.NodeType{{Type: awkward, Cost: share.Cost}}}
	r := &assess.Result{
		Now: nodes, After: nodes, Saving: share.Saving, Teams: []assess.Share{share}, Shared: nothing, Idle: nothing, Notes: []string{awkward},
		Workloads: []assess.Workload{{Share: share, Team: awkward, Changes: []string{awkward}}},
	}
	r.Repack.WithoutFitting = nodes
	r.Repack.Actions = []assess.Action{{What: awkward, Command: awkward}}
	return r
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	var text, page, sheet strings.Builder
	for _, err := range []error{Text(&text, awkwardResult()), HTML(&page, awkward, awkwardResult()), CSV(&sheet, awkwardResult())} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if strings.Contains(text.String(), "\x1b") || !strings.Contains(text.String(), "=1+<b>") {
		t.Errorf("the text is:\n%q", text.String())
	}
	if strings.Contains(page.String(), "+<b>") || strings.Contains(page.String(), "ZgotmplZ") || !strings.Contains(page.String(), "&lt;b&gt;") {
		t.Errorf("the page is:\n%s", page.String())
	}
	records, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll()
	if err != nil || len(records) != 9 {
		t.Fatalf("got %d records and %v", len(records), err)
	}
	for _, record := range records {
		for _, cell := range record {
			if strings.HasPrefix(cell, "=") || strings.HasPrefix(cell, "-0") {
				t.Errorf("a cell is %q", cell)
			}
		}
	}
}
