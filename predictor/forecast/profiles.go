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

// NewProfiles prepares the workloads of all nodes, given the usage of their whole pods.
// Use them with the same options.
func NewProfiles(nodes []series.NodeHistory, usage map[series.Workload]series.Curves, opts Options) (all Profiles) {
	started := make(map[series.Workload]time.Time, len(usage))
	for _, h := range nodes {
		for i := range h.Pods {
			p := &h.Pods[i]
			resumed := i > 0 && p.Resumes(&h.Pods[i-1])
			if !resumed && !p.First.Before(started[p.Workload]) {
				started[p.Workload] = p.First
			}
		}
	}
	for w, at := range started {
		all.AddHistory(w, Plain(usage[w].Slice(series.Earliest, series.Latest)), at, opts)
	}
	return all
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
