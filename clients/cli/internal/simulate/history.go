package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A History has the samples of each node.
type History interface {
	Span() (start, end time.Time)
	Nodes() []series.Node
	Raws(node string) []series.Raw
	// RawsOf gives those of one pod, and Profile the rollup of all of a workload's.
	RawsOf(w series.Workload, pod string) []series.Raw
	Profile(w series.Workload) series.Profile
}

type podName struct{ namespace, name string }

// A candidate is a pod that runs when the replay starts.
type candidate struct {
	podName
	workload series.Workload
	// requests are by container.
	requests map[string]units.Amounts
}

// FromHistory takes the pods that run when the first opts.History is over.
func FromHistory(ctx context.Context, h History, opts Options) (*Input, error) {
	first, last := h.Span()
	from := series.BucketOf(first)
	split := series.BucketOf(first.Add(opts.History))
	to := min(series.BucketOf(last)+1, series.BucketOf(split.Time().Add(opts.Replay)))
	in := &Input{start: split.Time(), end: to.Time(), samples: int(to - split)}
	if replay := in.end.Sub(in.start); replay < time.Hour {
		return nil, fmt.Errorf("the samples cover %s, which leaves less than an hour to replay after a --history of %s; shorten that",
			length(last.Sub(first)), length(opts.History))
	} else if replay < opts.Replay-time.Hour {
		in.note("Replayed only %s, since the samples end there.", length(replay))
	}
	later := newCensus(in.start, last)
	all, used, stays := in.running(h, later, from, split)
	if len(all) == 0 {
		return nil, errors.New("no pod has samples from just before the end of --history; a simulation needs the usage of pods, not only of nodes")
	}
	if err := cmp.Or(later.check(len(all), in.start), in.choose(opts.Size, used)); err != nil {
		return nil, err
	}
	in.allPods = len(all)
	for _, c := range all {
		for _, requests := range c.requests {
			in.allRequests = in.allRequests.Add(requests)
		}
	}
	chosen := sample(all, opts)
	in.pods = make([]*pod, len(chosen))
	indexes := map[series.Workload][]int{}
	for i, c := range chosen {
		indexes[c.workload] = append(indexes[c.workload], i)
	}
	var cells, missing int
	// Only one workload's rollup and one pod's samples are unpacked at a time.
	for _, w := range slices.SortedFunc(maps.Keys(indexes), func(a, b series.Workload) int { return cmp.Compare(a.String(), b.String()) }) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		profile := h.Profile(w)
		model := learn(stays.Workload(w, profile), containersOf(h.RawsOf(w, chosen[indexes[w][0]].name), in.start), first, forecast.Options{Now: in.start, Zone: opts.Zone})
		for _, i := range indexes[w] {
			raws := h.RawsOf(w, chosen[i].name)
			own := series.NodeUsage(raws, split-recentBuckets, to).Protected
			in.pods[i] = in.newPod(w, model, containersOf(raws, in.start), opts, func(r units.Resource, b series.Bucket) units.Steps {
				// If a pod is replaced, as in a rollout, it is replayed with the usage of its workload's other pods from then on.
				cell := cmp.Or(own[r].At(b), profile[series.WholePod][r].At(b))
				cells++
				if !cell.Known() {
					missing++
				}
				return cell.Mean
			})
		}
	}
	if share := float64(missing) / float64(cells); share >= 0.005 {
		in.note("%.0f%% of the replayed samples are missing, and count as no usage.", 100*share)
	}
	return in, nil
}

func runsAt(raw series.Raw, at time.Time) bool {
	return slices.ContainsFunc(raw.Usage[:], func(p series.Points) bool {
		return len(p.Times) > 0 && p.Times[0] < at.Unix() && p.Times[len(p.Times)-1] >= at.Add(-forecast.DefaultStaleAfter).Unix()
	})
}

// running lists the pods that a scheduler would have placed, the resources that any pod has usage of, and the stays in [from, split).
func (in *Input) running(h History, later *census, from, split series.Bucket) (_ []*candidate, used [3]bool, stays advice.Cluster) {
	seen, candidates := map[podName]bool{}, map[podName]*candidate{}
	for _, n := range h.Nodes() {
		raws := h.Raws(n.Name)
		stays.Add(n, series.Presence(raws, from, split))
		for _, raw := range raws {
			if raw.IsNode() {
				continue
			}
			name := podName{raw.Namespace, raw.Pod}
			seen[name] = true
			later.add(raw)
			for r, points := range raw.Usage {
				used[r] = used[r] || len(points.Times) > 0
			}
			if !runsAt(raw, in.start) || !isPlaceable(raw) {
				continue
			}
			if candidates[name] == nil {
				candidates[name] = &candidate{podName: name, workload: raw.Owner(), requests: map[string]units.Amounts{}}
			}
			candidates[name].requests[raw.Container] = raw.Requests
		}
	}
	if len(candidates) < len(seen) {
		in.note("Left out %d pods that are batch, belong to DaemonSets, or were not running when the replay starts.", len(seen)-len(candidates))
	}
	return slices.SortedFunc(maps.Values(candidates), func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}), used, stays
}

// containersOf counts each once, though a pod of a StatefulSet may have been on several nodes.
func containersOf(raws []series.Raw, at time.Time) (all []series.Container) {
	for _, raw := range raws {
		seen := slices.ContainsFunc(all, func(c series.Container) bool { return c.Name == raw.Container })
		// What a pod requests as a whole may come without usage.
		if !seen && (runsAt(raw, at) || len(raw.Seen.Times) > 0 && raw.Container == series.WholePod) {
			all = append(all, series.Container{Name: raw.Container, Requests: raw.Requests, Limits: raw.Limits})
		}
	}
	return all
}
