package backtest

import (
	"time"

	"headroom.dev/headroom/predictor/series"
)

// This file cuts series up by pod, so that a short pod costs only as much as its own samples.

// runsOf cuts a list wherever the key changes.
func runsOf[T any, K comparable](all []T, key func(*T) K) (runs [][]T) {
	for len(all) > 0 {
		n := 1
		for n < len(all) && key(&all[n]) == key(&all[0]) {
			n++
		}
		runs = append(runs, all[:n])
		all = all[n:]
	}
	return runs
}

// byNode cuts series that are in the order of their nodes.
func byNode(all []*recordedSeries) [][]*recordedSeries {
	return runsOf(all, func(rs **recordedSeries) *recordedNode { return (*rs).node })
}

// byPod cuts series that are in the order of their pods.
func byPod(raws []series.Raw) [][]series.Raw {
	return runsOf(raws, func(raw *series.Raw) [2]string { return [2]string{raw.Namespace, raw.Pod} })
}

// bucketsOf narrows [from, to) to the buckets from the first sample of some series to the last. It is empty if they have none there.
func bucketsOf(raws []series.Raw, from, to series.Bucket) (first, end series.Bucket) {
	first, end = to, from
	for i := range raws {
		for _, points := range raws[i].Columns() {
			if times := points.Times; len(times) > 0 {
				first = min(first, series.BucketOf(time.Unix(times[0], 0)))
				end = max(end, series.BucketOf(time.Unix(times[len(times)-1], 0))+1)
			}
		}
	}
	first = max(first, from)
	return first, max(min(end, to), first)
}

// presenceOf takes a node's series in the order of their pods. For each period, it looks only at the pods that have samples near it.
func presenceOf(raws []series.Raw) func(from, to series.Bucket) series.NodeHistory {
	type podSpan struct {
		raws       []series.Raw
		first, end series.Bucket
	}
	var pods []podSpan
	for _, containers := range byPod(raws) {
		first, end := bucketsOf(containers, series.Earliest, series.Latest)
		pods = append(pods, podSpan{containers, first, end})
	}
	var near []series.Raw
	return func(from, to series.Bucket) series.NodeHistory {
		near = near[:0]
		for _, pod := range pods {
			if pod.first < to && pod.end > from {
				near = append(near, pod.raws...)
			}
		}
		return series.Presence(near, from, to)
	}
}
