package report

import (
	"strings"

	"headroom.dev/headroom/clients/cli/internal/backtest"
)

// A Brief is the little of a backtest that another report shows.
type Brief struct {
	// Verdicts has a line for each resource.
	Verdicts []string
	Tables   []BriefTable
	Caveat   string
}

// A BriefTable compares the rules. Its first row is the heading.
type BriefTable struct {
	Title string
	Rows  [][]string
}

// NewBrief compares Headroom's forecasts and requests with those of the peers.
func NewBrief(s backtest.Summary) Brief {
	b := Brief{Caveat: "The peers' rules are re-implemented at their defaults, and were not tuned for this risk."}
	forecasts := BriefTable{Title: "Forecasts of the nodes' peaks", Rows: [][]string{{"Rule"}}}
	for _, rule := range backtest.Rules {
		forecasts.Rows = append(forecasts.Rows, []string{rule.Name})
	}
	for _, rs := range s.Resources {
		v := newVerdict(rs)
		b.Verdicts = append(b.Verdicts, v.Headline+" "+v.Reason)
		forecasts.Rows[0] = append(forecasts.Rows[0], title(rs.Resource)+" misses", title(rs.Resource)+" loss ratio")
		for i, score := range rs.Scores {
			forecasts.Rows[i+1] = append(forecasts.Rows[i+1], percent(score.Misses), lossRatio(score, rs.Scores[0]))
		}
	}
	shown := forecasts.Rows[:2:2]
	for i, rule := range backtest.Rules {
		if rule.Peer {
			shown = append(shown, forecasts.Rows[i+1])
		}
	}
	forecasts.Rows = shown
	b.Tables = append(b.Tables, forecasts)
	for _, rs := range s.Requests {
		section := newRequestSection(rs)
		b.Tables = append(b.Tables, BriefTable{section.Heading, section.Rows})
	}
	return b
}

// Text writes it for a terminal.
func (b Brief) Text() string {
	var text strings.Builder
	text.WriteString(strings.Join(b.Verdicts, "\n") + "\n")
	for _, table := range b.Tables {
		text.WriteString("\n" + table.Title + ":")
		writeTable(&text, table.Rows)
	}
	return text.String() + b.Caveat + "\n"
}
