package forecast

import (
	"time"

	"headroom.dev/headroom/predictor/internal/restate"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Profiles holds the workloads' usage per replica at one moment. The zero value knows none.
type Profiles struct {
	byWorkload map[series.Workload][3]*restate.Profile
}

// Add prepares one workload, given the usage of its whole pods and the start of the newest. No forecast may run meanwhile.
func (p *Profiles) Add(w series.Workload, usage [3]series.Packed, started time.Time, opts Options) {
	p.AddHistory(w, [...]restate.History{usage[0], usage[1], usage[2]}, started, opts)
}

// AddHistory is Add for usage in any form.
func (p *Profiles) AddHistory(w series.Workload, usage [3]History, started time.Time, opts Options) {
	if p.byWorkload == nil {
		p.byWorkload = map[series.Workload][3]*restate.Profile{}
	}
	var profiles [3]*restate.Profile
	exclude := opts.excluded("", w)
	for r, history := range usage {
		profiles[r] = restate.NewProfile(history, opts.end(), exclude)
		profiles[r].Started = started
	}
	p.byWorkload[w] = profiles
}

func (p Profiles) of(r units.Resource) func(series.Workload) *restate.Profile {
	return func(w series.Workload) *restate.Profile { return p.byWorkload[w][r] }
}
