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
	for _, rs := range s.Resources {
		v := newVerdict(rs)
		b.Verdicts = append(b.Verdicts, v.Headline+" "+v.Reason)
	}
	b.Tables = append(b.Tables, BriefTable{"Forecasts of the nodes' peaks", peerRows(s)})
	for _, rs := range s.Requests {
		section := newRequestSection(rs)
		b.Tables = append(b.Tables, BriefTable{section.Heading, section.Rows})
	}
	return b
}

// peerRows has a heading, and then Headroom's rule and each peer's.
func peerRows(s backtest.Summary) [][]string {
	heading := []string{"Rule"}
	for _, rs := range s.Resources {
		heading = append(heading, title(rs.Resource)+" misses", title(rs.Resource)+" loss ratio")
	}
	rows := [][]string{heading}
	for i, rule := range backtest.Rules {
		if i > 0 && !rule.Peer {
			continue
		}
		row := []string{rule.Name}
		for _, rs := range s.Resources {
			row = append(row, percent(rs.Scores[i].Misses), lossRatio(rs.Scores[i], rs.Scores[0]))
		}
		rows = append(rows, row)
	}
	return rows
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
