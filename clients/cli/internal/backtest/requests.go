package backtest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const hoursPerDay = 24

// scoreRequests sets requests by each rule once a day, and compares them with the usage of the next day.
func (r *Replay) scoreRequests(ctx context.Context, history History, workloads *workloadFacts) error {
	days := 0
	for days*hoursPerDay < len(r.hours) && r.holds(r.hours[days*hoursPerDay], day) {
		days++
	}
	var replays []*requestReplay
	// The order is fixed, so that sums repeat exactly.
	for _, name := range slices.SortedFunc(maps.Keys(workloads.stays), func(a, b series.Workload) int { return cmp.Compare(a.String(), b.String()) }) {
		replays = append(replays, &requestReplay{Replay: r, workload: name, facts: workloads})
	}
	err := Each(ctx, replays, func(w *requestReplay) {
		profile, vpas := history.recordedProfile(w.workload, r.from, r.to), map[string]*[3]vpa{}
		for d := range days {
			w.score(d*hoursPerDay, profile, vpas)
		}
	})
	r.requests = summariseRequests(replays, days)
	return err
}

// A requestReplay takes one workload through the days.
type requestReplay struct {
	*Replay
	workload series.Workload
	facts    *workloadFacts
	tallies  [3][len(RequestRules)]requestTally
}

// staysAt lists the workload's stays as they were known at one of the hours at which requests are set.
func (r *requestReplay) staysAt(hour int) []advice.Stay {
	known := knownAt(r.facts.stays[r.workload], hour)
	// Of pods that began together, the first in this order counts as the newest.
	slices.SortStableFunc(known, func(a, b nodeStay) int {
		return cmp.Or(cmp.Compare(a.node.Name, b.node.Name), cmp.Compare(a.Pod, b.Pod), a.First.Compare(b.First))
	})
	stays := make([]advice.Stay, len(known))
	for i, s := range known {
		stays[i] = advice.Stay{Placement: s.Placement, Node: s.node.days[hour/hoursPerDay]}
	}
	return stays
}

func (r *requestReplay) score(hour int, profile series.Profile, vpas map[string]*[3]vpa) {
	w, now := r.workload, r.hours[hour]
	next := profileIn(profile, now, now.Add(day)).Without(r.facts.impossible[w])
	if next[series.WholePod].Empty() {
		return
	}
	past := profileIn(profile, series.Earliest.Time(), now).Without(knownAt(r.facts.excesses[w], hour))
	subject := advice.Workload{Workload: w, Stays: r.staysAt(hour), Profile: past}
	if !subject.GetsAdvice(now) {
		return
	}
	if len(profile) == 1 {
		subject.Stays = asWholePods(subject.Stays, now)
	}
	for _, container := range advice.For(subject, advice.Options{Now: now, HistoryStart: r.start, Exclusions: r.opts.Exclusions}).Containers {
		if vpas[container.Name] == nil {
			vpas[container.Name] = new([3]vpa)
		}
		for _, res := range units.Resources() {
			before := past[container.Name][res]
			after := next[container.Name][res]
			advised := container.Recommended.Get(res)
			if res == units.Disk || !advised.Known() || len(before.Cells) == 0 || len(after.Cells) == 0 {
				continue
			}
			requests := [len(RequestRules)]units.Amount{
				advised, container.Requests.Get(res), vpas[container.Name][res].request(before, res, now), krr(before, res, now),
			}
			replicas := meanReplicas(after, cmp.Or(r.opts.StaleAfter, forecast.DefaultStaleAfter))
			for rule, request := range requests {
				r.tallies[res][rule].add(request, after, replicas, res)
			}
		}
	}
}

// profileIn gives the part of a profile in [from, to).
func profileIn(profile series.Profile, from, to time.Time) series.Profile {
	part := make(series.Profile, len(profile))
	for name, curves := range profile {
		part[name] = curves.Slice(series.BucketOf(from), series.BucketOf(to))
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
