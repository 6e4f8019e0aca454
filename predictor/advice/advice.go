// Package advice gives the requests that a workload should have. docs/reference/advice.md explains the rules.
//
// These are the rules that the manual only outlines. Disk follows those of memory.
//
//   - Start-up: CPU is 1.04 × the 95th percentile of the starts' peaks, and memory 1.08 × the highest of them + 16Mi. A container's restart
//     is no start. A pod that began during a gap in the samples starts when the gap ends. Replicas are not told apart, so another replica's
//     peak during a start counts as the start's.
//   - Jobs: CPU is 1.04 × the larger of the 95th percentiles of all runs and of the last three, starts included. Memory is the sum of
//     1.08 × the peak, 16Mi, and the distance from the median run's peak up to the peak. That distance is at most half of the peak.
//   - With a risk, the level is the hourly peak that this share of hours exceeded. It is the highest such level of all history, the last
//     week and the last day, and gets the usual 4%, or 8% and 16Mi.
//   - A horizon beyond 24 hours needs about that much history, and adds recent growth. For 7 days, it adds what the daily median has grown
//     in the last six.
//   - A container without a request gets a figure only if its samples are recent and span 60 hours. With too little history, that is marked
//     as a guide.
//   - Only exclusions for the workload or the whole cluster apply. An OOM kill within one does not count.
package advice

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const day = 24 * time.Hour

// DefaultHorizon takes in every hour of the day.
const DefaultHorizon = day

// Options say when advice is given, and what it has to suffice for.
type Options struct {
	Now time.Time
	// HistoryStart is the time of the cluster's first stored sample. The pods that were there then did not start then.
	HistoryStart time.Time
	// Horizon is how long a request has to suffice. Anything up to DefaultHorizon gives the same advice.
	Horizon time.Duration
	// Risk is the probability that an hour's peak exceeds the request. If it is zero, each resource has its own rule.
	Risk float64
	// Exclusions are not learned from.
	Exclusions []series.Exclusion
}

// Advice is for the containers of a workload's newest pod.
type Advice struct {
	Containers []Container
	// NodeRoom is the most that a pod can request and still fit the workload's nodes. It is unknown where their size is.
	NodeRoom units.Amounts
}

// A Container is the advice for one.
type Container struct {
	Name string
	// Requests and Limits are those that it has now.
	Requests, Limits units.Amounts
	// Recommended is for steady running. Startup is for a pod's first minutes, and unknown unless a start has been seen.
	Recommended, Startup units.Amounts
	// Evidence is indexed by resource. Only advice that is based on history may lower a request.
	Evidence [3]forecast.Evidence
	Observed
}

// HasSettled reports whether pods have run with a request for long enough to judge it. A source may have rounded the request.
func (c Container) HasSettled(r units.Resource, request units.Amount) bool {
	return slices.ContainsFunc(c.Settled[r], func(settled units.Amount) bool { return r.RoundUp(settled) == r.RoundUp(request) })
}

// Of gives the advice for a container, which is empty if there is none.
func (a Advice) Of(container string) Container {
	for _, c := range a.Containers {
		if c.Name == container {
			return c
		}
	}
	return Container{}
}

// Recommended is the steady figure of the whole pod.
func (a Advice) Recommended() units.Amounts {
	return a.total(func(c *Container) units.Amounts { return c.Recommended })
}

// Startup is the start-up figure of the whole pod. A container that has none counts with its steady figure.
func (a Advice) Startup() units.Amounts {
	seen := a.total(func(c *Container) units.Amounts { return c.Startup })
	total := a.total(func(c *Container) units.Amounts { return c.Startup.Or(c.Recommended) })
	for _, r := range units.Resources() {
		if !seen.Get(r).Known() {
			total = total.With(r, units.Unknown)
		}
	}
	return total
}

// total counts usage once where a pod is described both as a whole and by its containers.
func (a Advice) total(of func(*Container) units.Amounts) units.Amounts {
	var whole, parts units.Amounts
	for i := range a.Containers {
		c := &a.Containers[i]
		if c.Name == series.WholePod {
			whole = of(c)
		} else {
			parts = parts.Add(of(c))
		}
	}
	return whole.Max(parts)
}

// For advises a workload, which must have a stay. Samples after the bucket of opts.Now are not looked at.
func For(w Workload, opts Options) Advice {
	adviser := newAdviser(w, opts)
	containers := w.Newest().Running()
	sizes := make([]containerSizes, len(containers))
	for i, c := range containers {
		sizes[i].name = c.Name
		for _, r := range units.Resources() {
			sizes[i].resources[r] = adviser.size(c, r)
		}
	}
	room := w.cutToNode(sizes)

	advice := Advice{Containers: make([]Container, len(containers)), NodeRoom: room}
	for i, c := range containers {
		advised := Container{Name: c.Name, Requests: c.Requests, Limits: c.Limits, Observed: adviser.observe(sizes[i])}
		for _, r := range units.Resources() {
			s := sizes[i].resources[r]
			advised.Recommended = advised.Recommended.With(r, s.steady.amount)
			advised.Startup = advised.Startup.With(r, s.startup.amount)
			advised.Evidence[r] = s.evidence
		}
		advice.Containers[i] = advised
	}
	return advice
}
