package backtest

import (
	"maps"
	"slices"

	"headroom.dev/headroom/predictor/series"
)

// This file reads a Recording by node or by workload, so that a caller holds the rollups of only one at a time.

type recordedWorkload struct {
	// series are in the order of their nodes.
	series []*recordedSeries
	// latest is the bucket of its latest usage.
	latest series.Bucket
}

func (w recordedWorkload) name() series.Workload { return w.series[0].identity().Owner() }

// indexWorkloads makes a sorted list, which takes a small part of a map's memory when each Job is a workload.
func (r *Recording) indexWorkloads() {
	var all []*recordedSeries
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		all = append(all, r.nodes[name].series...)
	}
	all = slices.DeleteFunc(all, func(rs *recordedSeries) bool { return rs.key.IsNode() })
	slices.SortStableFunc(all, func(a, b *recordedSeries) int { return a.identity().Owner().Compare(b.identity().Owner()) })
	for _, own := range runsOf(all, func(rs **recordedSeries) series.Workload { return (*rs).identity().Owner() }) {
		w := recordedWorkload{series: own}
		for _, rs := range own {
			w.latest = max(w.latest, rs.latest)
		}
		r.workloads = append(r.workloads, w)
	}
}

// workload gives one without series if there is none of that name.
func (r *Recording) workload(name series.Workload) recordedWorkload {
	i, found := slices.BinarySearchFunc(r.workloads, name, func(w recordedWorkload, name series.Workload) int { return w.name().Compare(name) })
	if !found {
		return recordedWorkload{}
	}
	return r.workloads[i]
}

func (r *Recording) usedFrom(w series.Workload, from series.Bucket) bool {
	return r.workload(w).latest >= from
}

type packedUsage struct{ protected, batch [3]series.Packed }

func (r *Recording) buckets() (from, to series.Bucket) {
	return series.BucketOf(r.start), series.BucketOf(r.end) + 1
}

// NodeHistory rolls one node up, without the samples that cannot be true. Its pods have their last requests and limits, as on a server.
// It keeps the usage for a replay.
func (r *Recording) NodeHistory(node string) series.NodeHistory {
	n := r.nodes[node]
	from, to := r.buckets()
	h := series.RollUpNode(r.unpackSized(n.series, (*recordedSeries).lastSize), from, to, nil)
	n.usage = &packedUsage{h.Protected.Pack(), h.Batch.Pack()}
	return h.Corrected(n.excesses)
}

func (r *Recording) usage(node string, from, to series.Bucket) series.NodeHistory {
	n := r.nodes[node]
	if n.usage == nil {
		r.NodeHistory(node)
	}
	return series.NodeHistory{Protected: series.UnpackCurves(n.usage.protected, from, to), Batch: series.UnpackCurves(n.usage.batch, from, to)}
}

func (r *Recording) past(node string, _, _ series.Bucket) past {
	raws := r.unpack(r.nodes[node].series)
	return past{raws: raws, reported: presenceOf(raws)}
}

// Workloads lists all, by namespace and name.
func (r *Recording) Workloads() (all []series.Workload) {
	for _, w := range r.workloads {
		all = append(all, w.name())
	}
	return all
}

// Profile rolls one workload up, without the samples that cannot be true.
func (r *Recording) Profile(w series.Workload) series.Profile {
	from, to := r.buckets()
	return r.profile(w, from, to, withoutExcesses)
}

func (r *Recording) recordedProfile(w series.Workload, from, to series.Bucket) series.Profile {
	return r.profile(w, from, to, func(raws []series.Raw, _ []series.Excess) []series.Raw { return raws })
}

func (r *Recording) profile(w series.Workload, from, to series.Bucket, correct func([]series.Raw, []series.Excess) []series.Raw) series.Profile {
	var parts []series.Profile
	for _, onNode := range byNode(r.workload(w).series) {
		raws := correct(r.unpack(onNode), onNode[0].node.excesses)
		first, end := bucketsOf(raws, from, to)
		parts = append(parts, series.RollUpWorkloads(raws, first, end)[w])
	}
	return series.CombineProfiles(parts...)
}

// RawsOf unpacks the samples of one of a workload's pods, node by node, without those that cannot be true.
func (r *Recording) RawsOf(w series.Workload, pod string) (raws []series.Raw) {
	own := slices.DeleteFunc(slices.Clone(r.workload(w).series), func(rs *recordedSeries) bool { return rs.key.Pod != pod })
	for _, onNode := range byNode(own) {
		raws = append(raws, withoutExcesses(r.unpack(onNode), onNode[0].node.excesses)...)
	}
	return raws
}
