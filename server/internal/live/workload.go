package live

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
)

// A Workload is what the nodes' placements say of one workload.
type Workload struct {
	series.Workload
	// Replicas counts its pods on nodes that are not stale.
	Replicas int
	// Newest is the pod that started last.
	Newest *series.Placement
}

func workloadsOf(nodes []*Node) []*Workload {
	type tally struct {
		newest   *stay
		replicas int
	}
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
			if !n.Stale && (series.Placement{Until: time.Unix(s.until, 0)}).Current(n.LastHeard) {
				t.replicas++
			}
		}
	}
	all := make([]*Workload, 0, len(byName))
	for w, t := range byName {
		all = append(all, &Workload{Workload: w, Replicas: t.replicas, Newest: &unpack([]stay{*t.newest})[0]})
	}
	slices.SortFunc(all, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}
