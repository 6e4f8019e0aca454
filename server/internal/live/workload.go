package live

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Workload is what the nodes' placements say of one workload.
type Workload struct {
	series.Workload
	// Replicas counts its pods on nodes that are not stale.
	Replicas int
	// Newest is the pod that started last, with the containers that ran last.
	Newest *series.Placement
	// OOMKilled is the latest kill in any of its stays, or zero.
	OOMKilled time.Time
	// Restarts is the sum, and Throttled the highest share, among the containers of the pods that Replicas counts.
	Restarts  int
	Throttled float64
	// KnowsThrottling says that one of those containers has readings.
	KnowsThrottling bool

	// started is the latest start of a pod, in Unix seconds. Samples that resume after a gap are no start.
	started int64
}

func (w *Workload) addStrain(s *stay, current bool) {
	_, text, _ := strings.Cut(s.text, "\x00")
	strain := []byte(text)
	for len(strain) > 0 {
		var c series.Container
		strain, _ = c.ReadStrain(strain) // packStay has written it.
		if c.OOMKilled.After(w.OOMKilled) {
			w.OOMKilled = c.OOMKilled
		}
		if current {
			w.Restarts += c.Restarts
			w.Throttled = max(w.Throttled, c.Throttled)
			w.KnowsThrottling = w.KnowsThrottling || c.Readings.Known()
		}
	}
}

// MeanUsage is that of one replica in the last 24 hours.
func (s *Snapshot) MeanUsage(w *Workload) (mean units.Amounts) {
	to := series.BucketOf(s.Now) + 1
	from := series.BucketOf(s.Now.Add(-24 * time.Hour))
	for _, r := range units.Resources() {
		if day := s.usage[w.Workload][r].Slice(from, to).Summary(from, to); day.Known() {
			mean = mean.With(r, r.FromSteps(day.Mean))
		}
	}
	return mean
}

// count adds a stay to the replicas if it is current, and its kills in any case.
func (w *Workload) count(s *stay, current bool) {
	if current {
		w.Replicas++
	}
	w.addStrain(s, current)
}

// workloadsOf also tells each node which of its pods have been replaced.
func workloadsOf(nodes []*Node) []*Workload {
	type tally struct {
		Workload
		newest *stay
	}
	// Whether an overdue pod counts is known only once all of its workload's starts are.
	type overduePod struct {
		node  *Node
		stay  *stay
		tally *tally
	}
	var overdue []overduePod
	// Kinds are quicker to look up than names.
	byKind, byName := map[unique.Handle[kind]]*tally{}, map[series.Workload]*tally{}
	for _, n := range nodes {
		for i := range n.stays {
			s := &n.stays[i]
			t := byKind[s.kind]
			if t == nil {
				w := s.kind.Value().workload
				t = cmp.Or(byName[w], &tally{newest: s})
				byKind[s.kind], byName[w] = t, t
			}
			if s.first > t.newest.first {
				t.newest = s
			}
			if i == 0 || !s.resumes(&n.stays[i-1]) {
				t.started = max(t.started, s.first)
			}
			current := !n.Stale && s.current(n.LastHeard)
			if current && s.overdue(n.LastHeard) {
				overdue = append(overdue, overduePod{n, s, t})
			} else {
				t.count(s, current)
			}
		}
	}
	for _, p := range overdue {
		replaced := p.stay.replacedBy(p.tally.started)
		if replaced {
			p.node.replaced = append(p.node.replaced, podName{p.stay.kind.Value().workload.Namespace, p.stay.pod()})
		}
		p.tally.count(p.stay, !replaced)
	}
	all := make([]*Workload, 0, len(byName))
	for w, t := range byName {
		newest := unpack([]stay{*t.newest})[0]
		newest.Containers = newest.Running()
		described := t.Workload
		described.Workload = w
		described.Newest = &newest
		all = append(all, &described)
	}
	slices.SortFunc(all, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}
