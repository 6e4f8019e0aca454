package assess

import (
	"fmt"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/units"
)

// mostShort is twice what CPU requests aim at. Replayed requests that are short more often were set on a history that does not foretell the next day.
const mostShort = 0.1

// mostUnknown is the share of the pods that may lack a history.
const mostUnknown = 0.2

// mostResized is how far the cluster's mean size may be from today's, for today's cost to stand for a month's.
const mostResized = 0.1

type doubt struct {
	level  Level
	reason string
}

// judgeConfidence takes the level of the worst doubt.
func (a *assessment) judgeConfidence() {
	doubts := slices.Concat(a.doubtsOfInput(), a.doubtsOfBacktest())
	c := Confidence{Level: High}
	for _, level := range []Level{Low, Medium} {
		for _, d := range doubts {
			if d.level != level {
				continue
			}
			c.Reasons = append(c.Reasons, d.reason)
			if c.Level == High {
				c.Level = level
			}
		}
	}
	if c.Level == High {
		c.Reasons = []string{fmt.Sprintf("it rests on the cluster's objects and %s of history, and a replay of that history found no fault", a.historyLength())}
	}
	a.result.Confidence = c
}

func (a *assessment) historyLength() string {
	length := a.history.end.Sub(a.history.start)
	if length < time.Hour {
		return units.Counted(int(length.Minutes()+0.5), "minute")
	}
	if length < 2*day {
		return units.Counted(int(length.Hours()+0.5), "hour")
	}
	return units.Counted(int(length.Hours()/24+0.5), "day")
}

func (a *assessment) doubtsOfInput() (doubts []doubt) {
	switch length := a.history.end.Sub(a.history.start); {
	case length < advice.EnoughHistory:
		doubts = append(doubts, doubt{Low, fmt.Sprintf("the history has only %s, and no request is lowered on less than %.0f hours", a.historyLength(), advice.EnoughHistory.Hours())})
	case length < week-day/2:
		doubts = append(doubts, doubt{Medium, fmt.Sprintf("the history has only %s, so it lacks part of the week", a.historyLength())})
	}
	if a.cluster.assumed {
		doubts = append(doubts, doubt{Low, "without the cluster's objects every pod counts as free to move, so take the saving as the most to expect"})
	}
	for _, r := range fit.Resources() {
		if !a.history.measures(r) {
			doubts = append(doubts, doubt{Medium, fmt.Sprintf("the history has no %s usage", r)})
		}
	}
	if a.pastSize > 0 && math.Abs(a.pastSize-1) > mostResized {
		doubts = append(doubts, doubt{Medium, a.describePastSize()})
	}
	unknown := 0
	for _, w := range a.workloads {
		if a.history.workloads[w.Workload] == nil {
			unknown += len(w.pods)
		}
	}
	if share := float64(unknown) / float64(max(len(a.cluster.pods), 1)); share > mostUnknown {
		doubts = append(doubts, doubt{Medium, fmt.Sprintf("%.0f%% of the pods have no history, and keep their requests", 100*share)})
	}
	return doubts
}

func (a *assessment) describePastSize() string {
	text := fmt.Sprintf("the figures are for today's nodes, but in the last week the cluster had %.0f%% of that size on average", 100*a.pastSize)
	if !a.result.Priced() {
		return text
	}
	return fmt.Sprintf("%s, which would cost %s a month", text, a.result.Money(new(*a.result.Now.Cost*a.pastSize)))
}

func (a *assessment) doubtsOfBacktest() (doubts []doubt) {
	summary := a.result.Backtest
	if summary == nil {
		return []doubt{{Medium, "the history is too short or too sparse to check the forecasts on"}}
	}
	for _, rs := range summary.Resources {
		// Disk is neither fitted nor priced.
		if rs.Resource == units.Disk {
			continue
		}
		if rs.Verdict.Outcome == backtest.DidNotHold {
			doubts = append(doubts, doubt{Low, fmt.Sprintf("%s peaks passed their forecast %s of the time, at a risk of %s",
				rs.Name, display.Percent(rs.Scores[0].Misses), display.Percent(rs.Risk))})
		}
		if rs.Verdict.Outcome == backtest.TooFew && rs.Scores[0].Misses > backtest.Tolerance*rs.Risk {
			doubts = append(doubts, doubt{Medium, fmt.Sprintf("%s peaks passed their forecast %s of the time", rs.Name, display.Percent(rs.Scores[0].Misses))})
		}
	}
	for _, rs := range summary.Requests {
		if short := rs.Scores[0].Short; short > mostShort {
			doubts = append(doubts, doubt{Medium, fmt.Sprintf("in a replay, the advised %s requests were too low %s of the time", rs.Name, display.Percent(short))})
		}
	}
	return doubts
}
