package series

import (
	"maps"
	"slices"

	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/units"
)

// Raw holds the samples of one container, or of a whole node.
type Raw struct {
	Identity
	Requests units.Amounts
	Usage    [3]Points
	// Seen holds the times of samples without usage.
	Seen Points

	Limits   units.Amounts
	Restarts Count
	// These have points at the times of the samples that report a kill, or counts of CPU periods.
	Kills, KillLimits, Periods, Throttled Points
}

// A Rollup is what one node's samples come to.
type Rollup struct {
	NodeHistory
	// Workloads covers the replicas on this node only.
	Workloads map[Workload]Profile
	// Batches has the profiles of the workloads with batch pods once more, with AllBatchPods added.
	Batches map[Workload]Profile
}

// A Profile is a workload's usage per replica, by container name. WholePod holds the sum of the containers.
type Profile map[string]Curves

// WholePod is the key of all containers together in a Profile.
const WholePod = ""

// CombineProfiles joins the profiles of different periods or replicas, as Combine does.
func CombineProfiles(profiles ...Profile) Profile {
	parts := map[string][]Curves{}
	for _, p := range profiles {
		for name, curves := range p {
			if !curves.Empty() {
				parts[name] = append(parts[name], curves)
			}
		}
	}
	all := make(Profile, len(parts))
	for name, curves := range parts {
		all[name] = Combine(curves...)
	}
	return all
}

// ConsumeProfiles is CombineProfiles for profiles that are not needed afterwards. Mostly only one has anything, and that is used again.
func ConsumeProfiles(profiles ...Profile) Profile {
	profiles = slices.DeleteFunc(profiles, func(p Profile) bool { return len(p) == 0 })
	if len(profiles) != 1 {
		return CombineProfiles(profiles...)
	}
	maps.DeleteFunc(profiles[0], func(_ string, c Curves) bool { return c.Empty() })
	return profiles[0]
}

// RollUp computes the buckets in [from, to) of one node. The samples should start Lookback before them.
// Usage is summed on aligned ticks first, because the peak of a sum is below the sum of the peaks. memory may be nil.
func RollUp(raws []Raw, from, to Bucket, memory *Placements) Rollup {
	s, pods := span{from.unix(), to.unix()}, podsOf(raws)
	out := Rollup{NodeHistory: s.node(raws, pods, memory), Workloads: s.workloads(pods)}
	out.Batches = s.batches(raws, out.Workloads)
	return out
}

// RollUpNode is the part of RollUp that is about the node.
func RollUpNode(raws []Raw, from, to Bucket, memory *Placements) NodeHistory {
	return span{from.unix(), to.unix()}.node(raws, podsOf(raws), memory)
}

func (s span) node(raws []Raw, pods [][]*Raw, memory *Placements) NodeHistory {
	h := s.presence(raws, pods, memory)
	h.Protected, h.Batch = s.usage(raws)
	for _, r := range units.Resources() {
		countPods(h.Protected[r], raws, pods, r)
	}
	return h
}

// RollUpWorkloads is the part of RollUp that is about workloads. For one workload, it needs only that one's samples.
func RollUpWorkloads(raws []Raw, from, to Bucket) map[Workload]Profile {
	return span{from.unix(), to.unix()}.workloads(podsOf(raws))
}

func (s span) workloads(pods [][]*Raw) map[Workload]Profile {
	profiles := make(map[Workload][]Profile, len(pods))
	for _, containers := range pods {
		if c, _ := s.lastSampled(containers); c != nil {
			profiles[c.Owner()] = append(profiles[c.Owner()], s.profile(containers))
		}
	}
	workloads := make(map[Workload]Profile, len(profiles))
	for w, replicas := range profiles {
		workloads[w] = ConsumeProfiles(replicas...)
	}
	return workloads
}

// NodeUsage is the part of RollUp that says what the node used in [from, to). It has only the curves.
func NodeUsage(raws []Raw, from, to Bucket) (h NodeHistory) {
	h.Protected, h.Batch = span{from.unix(), to.unix()}.usage(raws)
	return h
}

var pointLists recycle.Slices[Points]

func (s span) usage(raws []Raw) (protectedUsage, batchUsage Curves) {
	scratch := pointLists.Get(len(raws) + 1)
	defer pointLists.Put(scratch)
	for _, r := range units.Resources() {
		total, protected, batch := split(raws, r, scratch)
		protectedUsage[r] = s.protected(total, protected, batch).Curve()
		batchUsage[r] = s.sum(batch...)
	}
	return protectedUsage, batchUsage
}

// A span is a period in Unix seconds.
type span struct{ from, to int64 }

func (s span) sum(series ...Points) Curve {
	if !slices.ContainsFunc(series, func(p Points) bool { return len(p.Times) > 0 }) {
		return Curve{}
	}
	// A server rolls up a few minutes at a time, which fit on the stack.
	var ticks [64]int64
	var values [64]units.Steps
	return sumAt(values[:], appendTicks(ticks[:0], s.from, s.to, series...), series...).Curve()
}

// within returns the range of the points that lie in the span.
func (s span) within(p Points) (first, end int) {
	if len(p.Times) == 0 {
		return 0, 0
	}
	first, _ = slices.BinarySearch(p.Times, s.from)
	end, _ = slices.BinarySearch(p.Times, s.to)
	return first, end
}

// split puts the protected series in the memory of scratch.
func split(raws []Raw, r units.Resource, scratch []Points) (total Points, protected, batch []Points) {
	protected = scratch[:0]
	for i := range raws {
		switch raw := &raws[i]; {
		case raw.IsNode():
			total = raw.Usage[r]
		case raw.Batch:
			batch = append(batch, raw.Usage[r])
		default:
			protected = append(protected, raw.Usage[r])
		}
	}
	return total, protected, batch
}

// Protected gives a node's protected usage at each tick in [from, to) that has a sample. It is the larger of two
// measures: the node's total less batch, which includes what runs outside pods, and the sum of the other containers.
func Protected(raws []Raw, r units.Resource, from, to Bucket) Points {
	total, protected, batch := split(raws, r, nil)
	return span{from.unix(), to.unix()}.protected(total, protected, batch)
}

func (s span) protected(total Points, protected, batch []Points) Points {
	rest := less(total, batch)
	ticks := appendTicks(nil, s.from, s.to, append(protected, rest)...)
	sum := sumAt(nil, ticks, protected...)
	for i, v := range sumAt(nil, ticks, rest).Values {
		sum.Values[i] = max(sum.Values[i], v)
	}
	return sum
}

// less subtracts at the total's own times. A total that is only held would still include a batch pod
// that has since gone quiet. Where the parts are clearly more than the total, one of them is wrong, and the rest is unknown.
func less(total Points, parts []Points) Points {
	ticks := make([]int64, len(total.Times))
	for i, t := range total.Times {
		ticks[i] = tickOf(t)
	}
	sums := sumAt(nil, ticks, parts...).Values
	// The sums' memory is reused, since each is read before it is overwritten.
	rest := Points{Times: make([]int64, 0, len(ticks)), Values: sums[:0]}
	for i, whole := range total.Values {
		part := max(sums[i], 0)
		if part-whole <= whole/10 {
			rest.Times = append(rest.Times, total.Times[i])
			rest.Values = append(rest.Values, max(whole-part, 0))
		}
	}
	return rest
}

func (s span) profile(containers []*Raw) Profile {
	var pod Curves
	usage := make([]Points, len(containers))
	for _, r := range units.Resources() {
		for i, c := range containers {
			usage[i] = c.Usage[r]
		}
		pod[r] = s.sum(usage...)
	}
	profile := Profile{}
	for _, c := range containers {
		curves := pod
		if len(containers) > 1 {
			curves = Curves{s.sum(c.Usage[0]), s.sum(c.Usage[1]), s.sum(c.Usage[2])}
		}
		profile[c.Container] = curves
	}
	profile[WholePod] = pod
	return profile
}
