package backtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// A Summary is the result of a backtest. Amounts are cores or GiB, and shares go from 0 to 1.
type Summary struct {
	// Start and End are the times of the first and last samples, and FirstForecast is after the warm-up.
	Start          time.Time         `json:"start"`
	FirstForecast  time.Time         `json:"firstForecast"`
	End            time.Time         `json:"end"`
	HorizonSeconds int64             `json:"horizonSeconds"`
	Nodes          int               `json:"nodes"`
	Resources      []ResourceSummary `json:"resources"`
	Requests       []RequestSummary  `json:"requests"`
	Notes          []string          `json:"notes"`
}

// A ResourceSummary scores the forecasts of one resource.
type ResourceSummary struct {
	Resource units.Resource `json:"-"`
	Name     string         `json:"resource"`
	// Unit is "core" or "GiB".
	Unit   string  `json:"unit"`
	Risk   float64 `json:"risk"`
	Target float64 `json:"targetUtilisation"`
	// Verdict is on Headroom's bounds.
	Verdict Verdict `json:"verdict"`
	// Windows counts the forecasts that could be scored.
	Windows int `json:"windows"`
	// CapacityHours sums the capacity of the nodes, over the hours in which they reported. It is 0 if none is known.
	CapacityHours float64 `json:"capacityHours"`
	// Nodes counts those with usage, and NodesWithCapacity those of them that could lend.
	Nodes             int           `json:"nodes"`
	NodesWithCapacity int           `json:"nodesWithCapacity"`
	Scores            []Score       `json:"rules"`
	Calibration       []Calibration `json:"calibration"`
}

// A Score is how one rule did. In Misses and Loss each node counts equally, or less if it has under a day of windows.
type Score struct {
	Rule
	// Misses is the share of windows whose peak passed the bound.
	Misses float64 `json:"missRate"`
	// MeanExcess and WorstExcess are how far it did, as shares of the peak.
	MeanExcess  float64 `json:"meanExcess"`
	WorstExcess float64 `json:"worstExcess"`
	// Loss is the pinball loss, as a share of the node's mean peak.
	Loss float64 `json:"pinballLoss"`
	// Lending is absent if no node's capacity is known.
	*Lending
}

// A Calibration is how often Headroom's bounds at one horizon and risk were exceeded.
type Calibration struct {
	HorizonSeconds int64   `json:"horizonSeconds"`
	Risk           float64 `json:"risk"`
	Misses         float64 `json:"missRate"`
	Windows        int     `json:"windows"`
	// Verdict counts all nodes as one, except at the horizon and risk of the backtest itself.
	Verdict Verdict `json:"verdict"`
}

// Summary scores the replay.
func (r *Replay) Summary() Summary {
	s := Summary{
		Start: r.start.UTC(), FirstForecast: r.hours[0], End: r.end.UTC(), HorizonSeconds: int64(r.opts.Horizon.Seconds()),
		Nodes: len(r.nodes), Resources: []ResourceSummary{}, Requests: r.requests, Notes: []string{},
	}
	for _, res := range units.Resources() {
		if rs := r.summarise(res); rs.Windows > 0 {
			s.Resources = append(s.Resources, rs)
			s.Notes = append(s.Notes, r.caveats(rs)...)
		}
	}
	if r.opts.WarmUp < DefaultWarmUp {
		s.Notes = append(s.Notes, "The warm-up is under 3 days. On so little history Headroom widens its bounds, and the other rules do not.")
	}
	return s
}

func (r *Replay) summarise(res units.Resource) ResourceSummary {
	rs := ResourceSummary{Resource: res, Name: res.String(), Unit: unitOf(res), Risk: r.opts.Risk[res], Target: r.opts.Target[res]}
	rs.NodesWithCapacity = len(r.lenders(res))
	for _, n := range r.nodes {
		rs.Nodes += min(len(n.tracks[res].rows), 1)
		for _, row := range n.tracks[res].rows {
			if row.scored {
				rs.Windows++
			}
			if capacity := n.Capacity.Get(res); row.reporting && capacity.Known() {
				rs.CapacityHours += inUnits(res, float64(res.ToSteps(capacity)))
			}
		}
	}
	for k, rule := range Rules {
		score := r.score(res, k)
		score.Rule = rule
		if rs.CapacityHours > 0 {
			score.Lending = r.lending(res, k)
		}
		rs.Scores = append(rs.Scores, score)
	}
	if rs.Windows > 0 {
		rs.Verdict = r.missRecord(res, rs.Scores[0].Misses).verdict(rs.Risk)
	}
	rs.Calibration = r.calibration(res, rs.Verdict)
	return rs
}

func unitOf(res units.Resource) string {
	if res == units.CPU {
		return "core"
	}
	return "GiB"
}

// inUnits converts millicores to cores, and MiB to GiB.
func inUnits(res units.Resource, steps float64) float64 {
	if res == units.CPU {
		return steps / 1000
	}
	return steps / 1024
}

// weight keeps a node that lived for an hour from counting as much as the others.
func weight(windows int) float64 { return min(float64(windows)/24, 1) }

// trackScore holds the sums over one track's scored rows.
type trackScore struct {
	missed                           tally
	loss, peaks, excess, worstExcess float64
}

func (t track) score(rule int, risk float64) (s trackScore) {
	for i := range t.rows {
		row := &t.rows[i]
		if !row.scored {
			continue
		}
		excess := row.peak - row.bounds[rule]
		s.loss += max((1-risk)*excess, -risk*excess)
		s.peaks += row.peak
		s.missed.add(true, excess > 0)
		if excess > 0 {
			s.excess += excess / row.peak
			s.worstExcess = max(s.worstExcess, excess/row.peak)
		}
	}
	return s
}

func (r *Replay) score(res units.Resource, rule int) (s Score) {
	var nodes, misses float64
	for _, n := range r.nodes {
		if t := n.tracks[res].score(rule, r.opts.Risk[res]); t.peaks > 0 {
			w := weight(t.missed.of)
			nodes += w
			s.Misses += w * t.missed.share()
			s.Loss += w * t.loss / t.peaks
			misses += float64(t.missed.hits)
			s.MeanExcess += t.excess
			s.WorstExcess = max(s.WorstExcess, t.worstExcess)
		}
	}
	s.Misses /= cmp.Or(nodes, 1)
	s.Loss /= cmp.Or(nodes, 1)
	s.MeanExcess /= max(misses, 1)
	return s
}

// calibration takes the verdict at the backtest's own horizon and risk.
func (r *Replay) calibration(res units.Resource, own Verdict) []Calibration {
	var all []Calibration
	for h, horizon := range r.horizons {
		for k, risk := range CalibrationRisks {
			m := r.calibrationRecord(res, h, k)
			if m.windows == 0 {
				continue
			}
			c := Calibration{HorizonSeconds: int64(horizon.Seconds()), Risk: risk, Misses: m.rate, Windows: m.windows, Verdict: m.verdict(risk)}
			if h == 0 && risk == r.opts.Risk[res] {
				c.Verdict = own
			}
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b Calibration) int { return cmp.Compare(a.HorizonSeconds, b.HorizonSeconds) })
	return all
}

// calibrationRecord is for one of the horizons and one of the CalibrationRisks. It has no blocks, since only totals are kept.
func (r *Replay) calibrationRecord(res units.Resource, horizon, risk int) missRecord {
	m := missRecord{horizon: r.horizons[horizon]}
	var nodes float64
	for _, n := range r.nodes {
		if t := n.tracks[res]; t.rows != nil {
			missed := t.calibration[horizon][risk]
			nodes += weight(missed.of)
			m.rate += weight(missed.of) * missed.share()
			m.windows += missed.of
			m.hours = max(m.hours, missed.of)
		}
	}
	m.rate /= cmp.Or(nodes, 1)
	return m
}

func (r *Replay) caveats(rs ResourceSummary) (notes []string) {
	if unknown := rs.Nodes - rs.NodesWithCapacity; unknown > 0 {
		notes = append(notes, fmt.Sprintf("The %s capacity of %d of the %d nodes is not known, so they lend none. For a file, give it with --capacity.",
			rs.Name, unknown, len(r.nodes)))
	}
	return notes
}

// Hours is the number of those at which a forecast was made.
func (r *Replay) Hours() int { return len(r.hours) }
