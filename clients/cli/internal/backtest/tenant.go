package backtest

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// maxRollups is how often a workload is rolled up for its nodes. The usage of one that ran on more nodes is kept instead.
// Keeping that of all would take as much memory again as the samples.
const maxRollups = 4

// A tenant is a workload that has run on the node that is being replayed.
type tenant struct {
	name     series.Workload
	starts   []time.Time
	excesses []*dated[series.Excess]
	whole    [3]series.Packed
	// known is the part of whole that a server would have had at the present hour.
	known [3]usageBefore
}

func (r *Replay) newTenant(history History, workloads *workloadFacts, name series.Workload) *tenant {
	// There is none if its only pod was later given to another workload.
	w := cmp.Or(workloads.all[name], &replayedWorkload{})
	t := &tenant{name: name, starts: w.starts, excesses: workloads.excesses[name]}
	rollUp := func() [3]series.Packed { return history.recordedProfile(name, r.from, r.to)[series.WholePod].Pack() }
	if w.nodes <= maxRollups {
		t.whole = rollUp()
		return t
	}
	w.once.Do(func() { w.usage = new(rollUp()) })
	t.whole = *w.usage
	return t
}

// addTo replaces the workload's profile by that of one of the replay's hours.
func (t *tenant) addTo(profiles *forecast.Profiles, hour int, opts forecast.Options) {
	excesses := knownAt(t.excesses, hour)
	for _, res := range units.Resources() {
		t.known[res] = usageBefore{t.whole[res].Without(res, excesses), series.BucketOf(opts.Now)}
	}
	var started time.Time
	if count, _ := slices.BinarySearchFunc(t.starts, opts.Now, time.Time.Compare); count > 0 {
		started = t.starts[count-1]
	}
	profiles.AddHistory(t.name, [3]forecast.History{&t.known[0], &t.known[1], &t.known[2]}, started, opts)
}

// usageBefore is a forecast.History that hides the buckets from end on.
type usageBefore struct {
	usage series.Packed
	end   series.Bucket
}

func (u *usageBefore) Span() (from, to series.Bucket) {
	from, to = u.usage.Span()
	if from >= u.end {
		return 0, 0
	}
	return from, min(to, u.end)
}

func (u *usageBefore) CopyTo(c series.Curve) {
	if c.Start < u.end {
		c.Cells = c.Cells[:min(c.End(), u.end)-c.Start]
		u.usage.CopyTo(c)
	}
}

func (u *usageBefore) KnownUntil(from series.Bucket) series.Bucket {
	return max(min(u.usage.KnownUntil(from), u.end), from)
}
