package restate

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const (
	// MinHistory is how long usage must be watched before it counts for more than requests.
	MinHistory = 2 * time.Hour
	// warmUp is how long a new pod's own usage says too little of what it will use.
	warmUp = 10 * time.Minute
	// Pods that stay for less than passing, as those of jobs and of daily autoscaling do, tend to come back.
	// Their usage remains in the node's history.
	passing = 20 * time.Hour
	// If nothing says that a lasting pod has left, it is taken to run without samples for loneSilence.
	// If others fell silent with it, the fault is more likely in the monitoring, and it gets series.MaxSilence.
	loneSilence = 6 * time.Hour
)

// A tenant is one workload's pods on a node.
type tenant struct {
	profile *Profile
	// replicas counts its pods now. Of those, fresh have not been measured for long enough, and silent have lost their samples.
	replicas, fresh, silent int
	requests                units.Amount
	stays                   []stay
	// warming holds the periods of the fresh pods that have samples. They are not among the stays.
	warming []model.Period
	// newest is when the latest of its present pods came, and young counts those that have run for less than passing.
	newest series.Bucket
	young  int
}

// A stay is the buckets in which a pod was on the node, with samples or without.
type stay struct {
	model.Period
	// lasting says that the pod is still here, or was for long.
	lasting bool
}

// A life is the placements of one pod, between which it was only silent.
type life []series.Placement

func (l life) last() *series.Placement { return &l[len(l)-1] }

func (l life) length() time.Duration { return l.last().Until.Sub(l[0].First) }

// livesOf yields the protected pods among sorted placements.
func livesOf(pods []series.Placement) func(yield func(life) bool) {
	return func(yield func(life) bool) {
		for len(pods) > 0 {
			n := 1
			for n < len(pods) && pods[n].Resumes(&pods[n-1]) {
				n++
			}
			if !pods[0].Batch && !yield(pods[:n]) {
				return
			}
			pods = pods[n:]
		}
	}
}

var tenantLists recycle.Slices[tenant]

// tenantsOf gives the workloads in a fixed order, so that sums repeat exactly.
func tenantsOf(n *Node) []tenant {
	tenants := tenantLists.Get(len(n.History.Pods))[:0]
	index, heard := make(map[series.Workload]int, len(n.History.Pods)), n.History.LastHeard()
	// Most workloads have one stay on a node, and all of those share one allocation.
	firstStays := make([]stay, len(n.History.Pods))
	for pod := range livesOf(n.History.Pods) {
		w := pod[0].Workload
		at, ok := index[w]
		if !ok {
			at = len(tenants)
			index[w] = at
			tenants = append(tenants, tenant{profile: n.Profile(w), stays: firstStays[at : at : at+1]})
		}
		n.add(&tenants[at], pod, heard)
	}
	return tenants
}

// add takes one pod. Heard is when the node's last sample came.
func (n *Node) add(t *tenant, pod life, heard time.Time) {
	last, here := pod.last(), !n.hasLeft(pod, t.profile, heard)
	measured := slices.ContainsFunc(pod, func(p series.Placement) bool { return p.Measured[n.Resource] })
	if here {
		t.replicas++
		t.newest = max(t.newest, series.BucketOf(pod[0].First))
		if pod.length() < passing {
			t.young++
		}
		t.requests += max(last.Requests().Get(n.Resource), 0)
		warmingUp := heard.Sub(pod[0].First) < warmUp && n.usage().At(series.BucketOf(pod[0].First)-1).Known()
		if measured && warmingUp {
			t.warming = append(t.warming, model.Period{From: series.BucketOf(pod[0].First), To: series.BucketFrom(last.Until)})
		}
		if !measured || warmingUp {
			t.fresh++
			return
		}
	}
	if !measured {
		return
	}
	if here {
		t.stays = append(t.stays, stay{model.Period{From: series.BucketOf(pod[0].First), To: series.Latest}, true})
		if !last.Current(heard) {
			t.silent++
		}
		return
	}
	// For a pod that has left, only the periods with samples are taken out of the history.
	for i := range pod {
		period := model.Period{From: series.BucketOf(pod[i].First), To: series.BucketFrom(pod[i].Until)}
		t.stays = append(t.stays, stay{period, pod.length() >= passing})
	}
}

// hasLeft tells a pod that is gone from one whose samples are missing. It is gone if its node has reported
// other pods without it, if its workload has started another in its place, or after a long silence.
func (n *Node) hasLeft(pod life, profile *Profile, heard time.Time) bool {
	last := pod.last()
	if last.Current(heard) {
		return false
	}
	silence := heard.Sub(last.Until)
	if silence > series.MaxSilence || silence > n.patience(pod) {
		return true
	}
	reported := func(p series.Placement) bool { return p.Current(n.History.Reported) }
	if !reported(*last) && slices.ContainsFunc(n.History.Pods, reported) {
		return true
	}
	replacedAt := func(start time.Time) bool {
		return start.After(pod[0].First) && last.Until.Sub(start) < series.Lookback
	}
	if last.Workload.IsDaemonSet() {
		// Its pods on other nodes replace none here.
		return slices.ContainsFunc(n.History.Pods, func(p series.Placement) bool {
			return p.Workload == last.Workload && p.Pod != last.Pod && replacedAt(p.First)
		})
	}
	return profile != nil && replacedAt(profile.Started) && profile.regainedReplicas(last.Until)
}

// patience is how long a pod may be silent. One that soon fell silent, and alone, has most likely finished or been scaled away.
func (n *Node) patience(pod life) time.Duration {
	last := pod.last()
	silentToo := func(p series.Placement) bool {
		return p.Pod != last.Pod && p.Until.Sub(last.Until).Abs() < series.Lookback && p.Until.Sub(p.First) >= MinHistory
	}
	switch {
	case pod.length() >= MinHistory && slices.ContainsFunc(n.History.Pods, silentToo):
		return series.MaxSilence
	case pod.length() >= passing:
		return loneSilence
	default:
		return series.Absence
	}
}

// HasPassed reports whether a stay was short, and ended so long before some time that the pod cannot be merely silent.
func HasPassed(first, until, at time.Time) bool {
	patience := series.Absence
	if until.Sub(first) >= MinHistory {
		patience = series.MaxSilence
	}
	return until.Sub(first) < passing && at.Sub(until) > patience
}

// A run is a period with a constant number of a workload's pods.
type run struct {
	model.Period
	pods, lasting int
}

// runs cuts a period at every arrival and departure.
func (t *tenant) runs(whole model.Period, yield func(run)) {
	type event struct {
		at            series.Bucket
		pods, lasting int
	}
	events := make([]event, 0, 8)
	for _, s := range t.stays {
		lasting := 0
		if s.lasting {
			lasting = 1
		}
		events = append(events, event{s.From, 1, lasting}, event{s.To, -1, -lasting})
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	r := run{Period: model.Period{From: whole.From}}
	for _, e := range append(events, event{at: series.Latest}) {
		r.To = min(e.at, whole.To)
		if r.To > r.From {
			yield(r)
			r.From = r.To
		}
		r.pods, r.lasting = r.pods+e.pods, r.lasting+e.lasting
	}
}

// wanted is how many of the present replicas the node's past should have. That leaves out those about which the past has nothing
// to learn: the first pods of a new workload, and pods such as have come and gone here before.
func (t *tenant) wanted(whole model.Period) int {
	if t.profile.seen.From > t.newest-2*hour {
		return 0
	}
	passed, atOnce := 0, 0
	for _, s := range t.stays {
		if !s.lasting {
			passed++
		}
	}
	if passed < 2 {
		return t.replicas
	}
	t.runs(whole, func(r run) { atOnce = max(atOnce, r.pods-r.lasting) })
	return t.replicas - min(t.young, atOnce)
}

// missing is how many replicas a run lacks of those that are wanted, or how many it has too many.
func (t *tenant) missing(r run, wanted int) int {
	return max(wanted-r.pods, min(t.replicas-r.lasting, 0))
}
