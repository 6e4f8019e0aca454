package forecast

import (
	"fmt"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/internal/restate"
	"headroom.dev/headroom/predictor/units"
)

// A Basis is the source of a forecast.
type Basis uint8

// The sources, from the weakest on.
const (
	// BasisNone means that nothing can be relied on. There may be a forecast, but nothing is idle.
	BasisNone Basis = iota
	// BasisRequests means that requests count as used in full.
	BasisRequests
	// BasisWorkload means that a new node's pods are taken to be like their workloads' others.
	BasisWorkload
	BasisHistory
)

// Evidence says what a forecast rests on.
type Evidence struct {
	Basis Basis
	// History is the time covered by samples.
	History time.Duration
	// Notes tell people why the bound is wider than usual, or missing.
	Notes []string
}

// Evidence says what the bounds at this risk rest on.
func (f *Forecast) Evidence(risk float64) Evidence {
	e := f.evidence
	e.Notes = slices.Clone(e.Notes)
	if e.Basis < BasisWorkload {
		return e
	}
	if e.History < needed(risk) {
		e.Notes = append(e.Notes, fmt.Sprintf("a risk of %.3g%% needs %.3g days of history, so the bound is wider", 100*risk, needed(risk).Hours()/24))
	}
	if f.correction[f.resource] > 1 {
		e.Notes = append(e.Notes, "in the last week, the cluster's peaks passed such bounds more often than the risk says, so the bound is wider")
	}
	if f.timeline.Missing >= 0.05 {
		e.Notes = append(e.Notes, fmt.Sprintf("%.0f%% of the recent hours have no samples, so the bound is wider", 100*f.timeline.Missing))
	}
	return e
}

// needed is the history that supports a risk: 3 days for 1%, and 9.5 for 0.1%. It grows more slowly than the
// time between misses, because the model brings what it has learned from other nodes.
func needed(risk float64) time.Duration {
	return min(time.Duration(72*math.Sqrt(0.01/risk))*time.Hour, 27*24*time.Hour)
}

// widening is the factor for a bound's margin above the median. It grows by the share of hours that are missing,
// and by up to a half for a history that is shorter than the risk needs.
func (f *Forecast) widening(risk float64) float64 {
	support := min(float64(f.timeline.Covered)/float64(needed(risk)), 1)
	return 1 + f.timeline.Missing + (1-support)/2
}

// tooShort says why the history cannot be relied on, if so.
func (f *Forecast) tooShort() string {
	switch {
	case f.timeline == nil:
		return "there are no samples"
	case f.timeline.Covered < restate.MinHistory:
		return "there is less than 2 hours of history"
	default:
		return ""
	}
}

// fallBack keeps a lack of evidence from looking like low usage.
func (f *Forecast) fallBack(requests units.Amount, why string) {
	f.floor = requests
	if requests.Known() {
		f.evidence.Basis = BasisRequests
		f.note("%s, so requests count as used in full", why)
	} else {
		f.evidence.Basis = BasisNone
		f.note("%s, and no requests are known", why)
	}
}

// WithNotes adds to the evidence what the caller knows of the history. Call it before the forecast is shared.
func (f *Forecast) WithNotes(notes []string) *Forecast {
	f.evidence.Notes = append(f.evidence.Notes, notes...)
	return f
}

func (f *Forecast) note(format string, args ...any) {
	f.evidence.Notes = append(f.evidence.Notes, fmt.Sprintf(format, args...))
}
