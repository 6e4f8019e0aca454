package backtest

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
)

// updates has, for each hour of a replay, the pods and the times of samples that a node reported since the hour before.
// Most pods are the same from hour to hour but for their times, and are then held once.
type updates struct {
	hours []update
	// latest has the description that each pod was last added with.
	latest map[[2]string]*series.Placement
}

type update struct {
	measured [3]time.Time
	reported time.Time
	stays    []sharedStay
}

type sharedStay struct {
	*series.Placement
	first, until int64
}

// add takes the next hour, which has no curves.
func (u *updates) add(h series.NodeHistory) {
	if u.latest == nil {
		u.latest = map[[2]string]*series.Placement{}
	}
	next := update{measured: h.Measured, reported: h.Reported, stays: make([]sharedStay, len(h.Pods))}
	for i, p := range h.Pods {
		key := [2]string{p.Workload.Namespace, p.Pod}
		if old := u.latest[key]; old == nil || !isSameButForTimes(*old, p) {
			u.latest[key] = &p
		}
		next.stays[i] = sharedStay{u.latest[key], p.First.UnixNano(), p.Until.UnixNano()}
	}
	u.hours = append(u.hours, next)
}

func isSameButForTimes(a, b series.Placement) bool {
	return a.Workload == b.Workload && a.Batch == b.Batch && a.Measured == b.Measured && slices.Equal(a.Containers, b.Containers)
}

// between gives the hours [from, to).
func (u *updates) between(from, to int) (all []series.NodeHistory) {
	for _, hour := range u.hours[from:to] {
		h := series.NodeHistory{Measured: hour.measured, Reported: hour.reported, Pods: make([]series.Placement, len(hour.stays))}
		for i, stay := range hour.stays {
			h.Pods[i] = *stay.Placement
			h.Pods[i].First = time.Unix(0, stay.first).UTC()
			h.Pods[i].Until = time.Unix(0, stay.until).UTC()
		}
		all = append(all, h)
	}
	return all
}

// updatesOf takes a node's series in the order of their pods. Each hour looks only at the pods that have samples near it.
func updatesOf(raws []series.Raw, from series.Bucket, hours []time.Time) (u updates) {
	type podSpan struct {
		raws        []series.Raw
		first, last int64
	}
	var pods []podSpan
	for _, containers := range byPod(raws) {
		pod := podSpan{raws: containers, first: series.Latest.Time().Unix()}
		for i := range containers {
			for _, points := range containers[i].Columns() {
				if times := points.Times; len(times) > 0 {
					pod.first = min(pod.first, times[0])
					pod.last = max(pod.last, times[len(times)-1])
				}
			}
		}
		pods = append(pods, pod)
	}
	var near []series.Raw
	for _, hour := range hours {
		near = near[:0]
		for _, pod := range pods {
			if pod.first < hour.Unix() && pod.last >= from.Time().Unix() {
				near = append(near, pod.raws...)
			}
		}
		u.add(series.Presence(near, from, series.BucketOf(hour)))
		from = series.BucketOf(hour)
	}
	return u
}

// byPod cuts series that are in the order of their pods.
func byPod(raws []series.Raw) (pods [][]series.Raw) {
	for len(raws) > 0 {
		n := 1
		for n < len(raws) && raws[n].Namespace == raws[0].Namespace && raws[n].Pod == raws[0].Pod {
			n++
		}
		pods = append(pods, raws[:n])
		raws = raws[n:]
	}
	return pods
}
