package report

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/clients/cli/internal/assess"
	backtestreport "headroom.dev/headroom/clients/cli/internal/backtest/report"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Message gives an assessment for a server's dashboard, with the sentences and tables of the other formats.
func Message(r *assess.Result) *headroomv1.Assessment {
	m := &headroomv1.Assessment{Details: details(r), Summary: &headroomv1.AssessmentSummary{
		HistoryEnd: timestamppb.New(r.End), Headline: r.Headline[:], Currency: r.Currency, Cost: r.Now.Cost, Saving: r.Saving,
		Nodes: int32(r.Now.Count), NodesAfter: int32(r.After.Count), Cores: r.Now.Cores, CoresAfter: r.After.Cores,
		Confidence: string(r.Confidence.Level), FirstAction: firstAction(r),
	}}
	for i, step := range r.Steps() {
		section := &headroomv1.AssessmentSection{Title: stepTitle(r, i), Paragraphs: []string{step.Summary}}
		for _, action := range step.Actions {
			section.Actions = append(section.Actions, actionMessage(action))
		}
		m.Steps = append(m.Steps, section)
	}
	return m
}

func actionMessage(a assess.Action) *headroomv1.AssessmentAction {
	return &headroomv1.AssessmentAction{What: a.What, Command: a.Command}
}

func firstAction(r *assess.Result) *headroomv1.AssessmentAction {
	// The step's own words are to run the assessment again. A reader of the dashboard has a server, which writes the same patches.
	if len(r.Fit.Actions) > 0 && r.Fit.Actions[0].Command == "" && r.Fit.PatchFiles == 0 {
		return &headroomv1.AssessmentAction{
			What:    "Fit requests: write them as patches, for a pull request",
			Command: "kubectl headroom recommend --patches DIR",
		}
	}
	for _, step := range r.Steps() {
		if len(step.Actions) > 0 {
			return actionMessage(step.Actions[0])
		}
	}
	return nil
}

func details(r *assess.Result) []*headroomv1.AssessmentSection {
	sections := []*headroomv1.AssessmentSection{
		tableSection("By team", teamTable(r)),
		tableSection("The workloads to change first", workloadTable(r)),
		tableSection("The nodes", nodeTable(r)),
		tableSection("Why no more can go", blockerTable(r)),
	}
	if r.Backtest != nil {
		brief := backtestreport.NewBrief(*r.Backtest)
		sections = append(sections, &headroomv1.AssessmentSection{Title: "Would it have held?", Paragraphs: append(brief.Verdicts, brief.Caveat)})
		for _, table := range brief.Tables {
			sections = append(sections, tableSection(table.Title, table.Rows))
		}
	}
	sections = append(sections,
		&headroomv1.AssessmentSection{Title: "What was assumed", Paragraphs: r.Assumptions},
		&headroomv1.AssessmentSection{Title: "Notes", Paragraphs: notes(r)})
	return slices.DeleteFunc(sections, func(s *headroomv1.AssessmentSection) bool { return len(s.GetParagraphs()) == 0 && len(s.GetRows()) < 2 })
}

func tableSection(title string, rows [][]string) *headroomv1.AssessmentSection {
	section := &headroomv1.AssessmentSection{Title: title}
	for _, cells := range rows {
		section.Rows = append(section.Rows, &headroomv1.AssessmentRow{Cells: cells})
	}
	return section
}
