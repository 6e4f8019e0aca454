package backtest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const hoursPerDay = 24

// A requestReplay sets requests by each rule once a day, and compares them with the usage of the next day.
type requestReplay struct {
	*Replay
	// known has the pods that each node had reported by the present cut.
	known []series.NodeHistory
}

type replayedWorkload struct {
	series.Workload
	// profile is packed, since all are held at once.
	profile map[string][3]series.Packed
	// impossible are the excesses that the whole history shows. Requests are scored on the usage without them.
	impossible []series.Excess
	vpas       map[string]*[3]vpa
	tallies    [3][len(RequestRules)]requestTally
}

// A cut is what a server would have known at one time, except for the workloads' usage.
type cut struct {
	opts       advice.Options
	cluster    advice.Cluster
	excesses   series.WorkloadExcesses
	staleAfter time.Duration
}

func (r *Replay) scoreRequests(ctx context.Context, workloads []*replayedWorkload) ([]RequestSummary, error) {
	replay := requestReplay{Replay: r, known: make([]series.NodeHistory, len(r.nodes))}
	days := 0
	for hour := 0; hour < len(r.hours) && r.holds(r.hours[hour], day); hour += hoursPerDay {
		c := replay.advanceTo(hour)
		if err := Each(ctx, workloads, func(w *replayedWorkload) { w.score(c) }); err != nil {
			return nil, err
		}
		days++
	}
	return summariseRequests(workloads, days), nil
}

// loadWorkloads keeps the history's order, so that sums repeat exactly.
func (r *Replay) loadWorkloads(ctx context.Context, history History) (all []*replayedWorkload, _ error) {
	impossible := series.WorkloadExcesses{}
	for _, n := range r.nodes {
		if len(n.excesses) > 0 {
			impossible.Add(n.excesses, series.Join(n.updates.between(0, len(r.hours))...).Pods)
		}
	}
	for _, w := range history.Workloads() {
		all = append(all, &replayedWorkload{Workload: w, profile: map[string][3]series.Packed{}, impossible: impossible[w], vpas: map[string]*[3]vpa{}})
	}
	return all, Each(ctx, all, func(w *replayedWorkload) {
		for container, curves := range history.recordedProfile(w.Workload) {
			w.profile[container] = curves.Pack()
		}
	})
}

// advanceTo applies the nodes' updates of the day that ends at one of the replay's hours.
func (r *requestReplay) advanceTo(hour int) *cut {
	at := r.hours[hour]
	c := &cut{
		opts:     advice.Options{Now: at, HistoryStart: r.start, Exclusions: r.opts.Exclusions},
		excesses: series.WorkloadExcesses{}, staleAfter: cmp.Or(r.opts.StaleAfter, forecast.DefaultStaleAfter),
	}
	for i, n := range r.nodes {
		updates := n.updates.between(max(hour-hoursPerDay+1, 0), hour+1)
		r.known[i] = series.Join(slices.Concat(r.known[i:i+1], updates)...)
		c.cluster.Add(n.Node, r.known[i])
		if len(n.excesses) > 0 {
			before := series.NodeHistory{Protected: n.recorded, Batch: n.batch}.Slice(series.Earliest, series.BucketOf(at))
			c.excesses.Add(before.Excesses(n.Capacity), r.known[i].Pods)
		}
	}
	return c
}

func (w *replayedWorkload) score(c *cut) {
	now := c.opts.Now
	next := w.profileIn(now, now.Add(day)).Without(w.impossible)
	if next[series.WholePod].Empty() {
		return
	}
	past := w.profileIn(series.Earliest.Time(), now).Without(c.excesses[w.Workload])
	subject := c.cluster.Workload(w.Workload, past)
	if !subject.GetsAdvice(now) {
		return
	}
	if len(w.profile) == 1 {
		subject.Stays = asWholePods(subject.Stays, now)
	}
	for _, container := range advice.For(subject, c.opts).Containers {
		if w.vpas[container.Name] == nil {
			w.vpas[container.Name] = new([3]vpa)
		}
		for _, res := range units.Resources() {
			before := past[container.Name][res]
			after := next[container.Name][res]
			advised := container.Recommended.Get(res)
			if res == units.Disk || !advised.Known() || len(before.Cells) == 0 || len(after.Cells) == 0 {
				continue
			}
			requests := [len(RequestRules)]units.Amount{
				advised, container.Requests.Get(res), w.vpas[container.Name][res].request(before, res, now), krr(before, res, now),
			}
			replicas := meanReplicas(after, c.staleAfter)
			for rule, request := range requests {
				w.tallies[res][rule].add(request, after, replicas, res)
			}
		}
	}
}

// profileIn gives the part of its profile in [from, to).
func (w *replayedWorkload) profileIn(from, to time.Time) series.Profile {
	part := make(series.Profile, len(w.profile))
	for name, packed := range w.profile {
		part[name] = series.UnpackCurves(packed, series.BucketOf(from), series.BucketOf(to))
	}
	return part
}

// asWholePods makes one container of each pod, for a history that has only the usage of whole pods.
// A server's history says how each stay ended. To hide the future, later kills are left out, and so is the throttling of pods that were still running.
func asWholePods(stays []advice.Stay, now time.Time) []advice.Stay {
	whole := slices.Clone(stays)
	for i, s := range stays {
		if len(s.Containers) == 1 && s.Containers[0].Name == series.WholePod && !s.Containers[0].Strained() {
			continue
		}
		pod := series.Container{Requests: s.Requests(), Limits: s.Limits()}
		for _, c := range s.Containers {
			if c.OOMKilled.Before(now) && c.OOMKilled.After(pod.OOMKilled) {
				pod.OOMKilled = c.OOMKilled
				pod.KilledAt = c.KilledAt
			}
			if s.Until.Before(now) || c.Readings.Known() {
				pod.Throttled = max(pod.Throttled, c.Throttled)
			}
		}
		whole[i].Containers = []series.Container{pod}
	}
	return whole
}
