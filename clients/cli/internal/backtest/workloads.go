package backtest

import (
	"cmp"
	"maps"
	"slices"

	"headroom.dev/headroom/predictor/series"
)

// This file reads a Recording by node or by workload, so that a caller holds the rollups of only one at a time.

func (r *Recording) indexWorkloads() {
	r.workloads = map[series.Workload]map[string][]series.Identity{}
	for name, n := range r.nodes {
		for id, rs := range n.series {
			if id.IsNode() {
				continue
			}
			named := id
			named.Workload = rs.workload
			w := named.WithDefaults().Owner()
			if r.workloads[w] == nil {
				r.workloads[w] = map[string][]series.Identity{}
			}
			r.workloads[w][name] = append(r.workloads[w][name], id)
		}
	}
}

func (r *Recording) buckets() (from, to series.Bucket) {
	return series.BucketOf(r.start), series.BucketOf(r.end) + 1
}

// NodeHistory rolls one node up, without the samples that cannot be true.
func (r *Recording) NodeHistory(node string) series.NodeHistory {
	from, to := r.buckets()
	return series.RollUpNode(r.asRecorded(node), from, to).Corrected(r.nodes[node].excesses)
}

// Workloads lists all, by namespace and name.
func (r *Recording) Workloads() []series.Workload { return sortedWorkloads(r.workloads) }

func sortedWorkloads[V any](all map[series.Workload]V) []series.Workload {
	return slices.SortedFunc(maps.Keys(all), func(a, b series.Workload) int { return cmp.Compare(a.String(), b.String()) })
}

// Profile rolls one workload up, without the samples that cannot be true.
func (r *Recording) Profile(w series.Workload) series.Profile { return r.profile(w, withoutExcesses) }

func (r *Recording) recordedProfile(w series.Workload) series.Profile {
	return r.profile(w, func(raws []series.Raw, _ []series.Excess) []series.Raw { return raws })
}

func (r *Recording) profile(w series.Workload, correct func([]series.Raw, []series.Excess) []series.Raw) series.Profile {
	from, to := r.buckets()
	var parts []series.Profile
	for name, ids := range r.workloads[w] {
		n := r.nodes[name]
		parts = append(parts, series.RollUpWorkloads(correct(r.unpack(n, ids), n.excesses), from, to)[w])
	}
	return series.CombineProfiles(parts...)
}

// RawsOf unpacks the samples of one workload, node by node, without those that cannot be true.
func (r *Recording) RawsOf(w series.Workload) (raws []series.Raw) {
	for _, name := range slices.Sorted(maps.Keys(r.workloads[w])) {
		n := r.nodes[name]
		raws = append(raws, withoutExcesses(r.unpack(n, r.workloads[w][name]), n.excesses)...)
	}
	return raws
}
