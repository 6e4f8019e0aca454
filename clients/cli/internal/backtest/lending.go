package backtest

import (
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/units"
)

// jobLength is that of the batch job whose odds are given.
const jobLength = 6 * time.Hour

// Lending is what would have come of lending on a rule's bounds, had batch pods used all that was offered.
type Lending struct {
	// Hours is the idle capacity, in core-hours or GiB-hours.
	Hours float64 `json:"lentHours"`
	// HoursAtRisk is the same with all bounds scaled by the factor that, in hindsight, makes the share of misses equal the risk.
	HoursAtRisk float64 `json:"lentHoursAtEqualMissRate"`
	// Throttles counts, over all nodes, the hours in which CPU passed the throttle watermark.
	Throttles *float64 `json:"throttlesPerDay,omitempty"`
	// Evictions counts those in which memory or disk passed the eviction watermark.
	Evictions *float64 `json:"evictionsPerDay,omitempty"`
	// JobOdds is the share of lent memory or disk that could be held for six hours without an eviction on its node.
	JobOdds *float64 `json:"sixHourJobOdds,omitempty"`
}

// held is how long a bound decides what is lent: until the next one is made, or until its window ends.
func (r *Replay) held() time.Duration { return min(r.opts.Horizon, time.Hour) }

// lent is the idle capacity in steps, by a rule's bound times a factor.
func (r *Replay) lent(n *replayedNode, res units.Resource, row *row, rule int, factor float64) float64 {
	if !row.reporting || rule == 0 && !row.lends {
		return 0
	}
	bound := res.FromSteps(units.ClampSteps(int64(math.Ceil(row.bounds[rule] * factor))))
	return float64(max(res.ToSteps(idle.Split(n.Capacity.Get(res), bound, r.opts.Target[res]).Idle), 0))
}

func (r *Replay) lending(res units.Resource, rule int) *Lending {
	var l Lending
	var harms, started, finished float64
	factor := r.factor(res, rule)
	limit := idle.DefaultWatermarks(res).Eviction
	if res == units.CPU {
		limit = idle.DefaultWatermarks(res).Throttle
	}
	for _, n := range r.nodes {
		room := limit * float64(res.ToSteps(n.Capacity.Get(res)))
		for i := range n.tracks[res].rows {
			row := &n.tracks[res].rows[i]
			lent := r.lent(n, res, row, rule, 1)
			l.Hours += inUnits(res, lent)
			l.HoursAtRisk += inUnits(res, r.lent(n, res, row, rule, factor))
			if lent > 0 && float64(max(row.heldPeak, 0))+lent > room {
				harms++
			}
			if row.jobPeak != units.Gap && r.holds(r.hours[i], jobLength) {
				started += lent
				if float64(row.jobPeak)+lent <= room {
					finished += lent
				}
			}
		}
	}
	harms *= float64(day) / float64(r.held()) / float64(len(r.hours))
	if res == units.CPU {
		l.Throttles = &harms
		return &l
	}
	l.Evictions = &harms
	if started > 0 {
		l.JobOdds = new(finished / started)
	}
	return &l
}

// factor scales a rule's bounds so that they miss as often as the risk allows.
func (r *Replay) factor(res units.Resource, rule int) float64 {
	var ratios []float64
	for _, n := range r.nodes {
		for _, row := range n.tracks[res].rows {
			if row.scored {
				ratios = append(ratios, row.peak/max(row.bounds[rule], 1))
			}
		}
	}
	if len(ratios) == 0 {
		return 1
	}
	slices.Sort(ratios)
	return ratios[len(ratios)-1-int(r.opts.Risk[res]*float64(len(ratios)))]
}
