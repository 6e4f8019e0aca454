package report

import (
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/clients/cli/internal/assess"
	"headroom.dev/headroom/clients/cli/internal/display"
)

func TestTheMessageHasTheWordsOfTheText(t *testing.T) {
	r := awkwardResult()
	r.Headline = [3]string{"It costs 200.", "It could cost 50.", "Confidence is low."}
	var text strings.Builder
	if err := Text(&text, r); err != nil {
		t.Fatal(err)
	}
	m := Message(r)
	words := slices.Clone(m.GetSummary().GetHeadline())
	for _, section := range slices.Concat(m.GetSteps(), m.GetDetails()) {
		words = append(words, section.GetParagraphs()...)
		for _, row := range section.GetRows() {
			words = append(words, row.GetCells()...)
		}
	}
	if len(m.GetSteps()) != 3 || !slices.Contains(words, "150") {
		t.Errorf("the message is %v", m)
	}
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text.String()), strings.ToLower(display.Plain(word))) {
			t.Errorf("the text lacks %q", word)
		}
	}
}

func TestTheFirstActionCanBeTakenFromThePage(t *testing.T) {
	r := awkwardResult()
	if got := firstAction(r).GetCommand(); got != awkward {
		t.Errorf("with nothing to fit, got %q", got)
	}
	r.Fit.Actions = []assess.Action{{What: "Run this command again"}}
	if got := firstAction(r).GetCommand(); !strings.Contains(got, "recommend --patches") {
		t.Errorf("with patches to write, got %q", got)
	}
	r.Fit.Actions = nil
	r.Repack.Actions = nil
	if got := firstAction(r); got != nil {
		t.Errorf("with nothing to do, got %v", got)
	}
}
