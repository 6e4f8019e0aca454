package backtest

import (
	"slices"
	"sort"

	"headroom.dev/headroom/predictor/series"
)

// A knownHistory is what a node has reported so far. The zero value is empty.
type knownHistory struct {
	series.NodeHistory
	// spare is the memory of the pods before the last update.
	spare []series.Placement
}

// add does what series.Join does, but looks only at the pods in the update, since most others have long ended.
// It reuses the memory of earlier lists of pods.
func (k *knownHistory) add(update series.NodeHistory) {
	var places []int
	for i := range update.Pods {
		from, to := staysOf(k.Pods, &update.Pods[i])
		for place := from; place < to; place++ {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	touched := series.NodeHistory{Measured: k.Measured, Reported: k.Reported, Pods: make([]series.Placement, 0, len(places))}
	for _, place := range slices.Compact(places) {
		touched.Pods = append(touched.Pods, k.Pods[place])
	}
	joined := series.Join(touched, update)

	all, rest := k.spare[:0], k.Pods
	for i := range joined.Pods {
		from, to := staysOf(rest, &joined.Pods[i])
		all = append(append(all, rest[:from]...), joined.Pods[i])
		rest = rest[to:]
	}
	all = append(all, rest...)
	joined.Pods = all
	k.spare = k.Pods
	k.NodeHistory = joined
}

// staysOf finds the range of one pod in a node's sorted placements.
func staysOf(all []series.Placement, pod *series.Placement) (from, to int) {
	from = sort.Search(len(all), func(i int) bool { return all[i].ComparePod(pod) >= 0 })
	for to = from; to < len(all) && all[to].ComparePod(pod) == 0; {
		to++
	}
	return from, to
}
