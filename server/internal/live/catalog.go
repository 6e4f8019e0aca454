package live

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"unique"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
)

// A catalog is the workloads that the stays on some nodes add up to. It is never changed.
type catalog struct {
	// workloads are sorted by name.
	workloads []*Workload
	nodes     []*Node
	// index is made when someone first asks for a workload's stays, so a server that nobody asks pays nothing.
	index func() *stayIndex
}

// find returns nil if the catalog lacks the workload.
func (c *catalog) find(wanted series.Workload) *Workload {
	i, ok := slices.BinarySearchFunc(c.workloads, wanted, func(w *Workload, wanted series.Workload) int { return w.Compare(wanted) })
	if !ok {
		return nil
	}
	return c.workloads[i]
}

// Workload finds one, or returns nil.
func (s *Snapshot) Workload(w series.Workload) *Workload { return s.catalog.find(w) }

func (b *basis) newCatalog(nodes []*Node) *catalog { return catalogOf(nodes, b.isOver) }

// A tally is a workload while its stays are being added up.
type tally struct {
	Workload
	newest stay
	// overdue are current, but count only if they have no successor. That is known once all of the workload's starts are.
	overdue []*stay
	goesOn  bool
}

// catalogOf leaves out the one-off workloads whose stays are all over.
func catalogOf(nodes []*Node, isOver func(p *series.Placement, heard time.Time) bool) *catalog {
	// Kinds are quicker to look up than names.
	byKind, byName := map[unique.Handle[kind]]*tally{}, map[series.Workload]*tally{}
	for _, n := range nodes {
		gctune.Yield()
		for s := range n.stays.all {
			t := byKind[s.kind]
			if t == nil {
				w := s.kind.Value().workload
				t = cmp.Or(byName[w], &tally{Workload: Workload{Workload: w}, newest: *s})
				byKind[s.kind], byName[w] = t, t
			}
			t.add(n, s)
			t.goesOn = t.goesOn || !isOver(new(s.outline()), n.LastHeard)
		}
	}
	c := &catalog{nodes: slices.Clone(nodes), workloads: make([]*Workload, 0, len(byName))}
	c.index = sync.OnceValue(c.newIndex)
	for _, t := range byName {
		if t.goesOn {
			c.workloads = append(c.workloads, t.finish(c))
		}
	}
	slices.SortFunc(c.workloads, func(a, b *Workload) int { return a.Compare(b.Workload) })
	return c
}

func (t *tally) add(n *Node, s *stay) {
	// The name decides a tie, since the stays come in no particular order.
	if s.first > t.newest.first || s.first == t.newest.first && s.pod() < t.newest.pod() {
		t.newest = *s
	}
	if s.first > t.started && !n.stays.resumes(s) {
		t.started = s.first
	}
	current := !n.Stale && s.current(n.LastHeard)
	if current && s.overdue(n.LastHeard) {
		t.overdue = append(t.overdue, s)
	} else {
		t.count(s, current)
	}
}

func (t *tally) finish(c *catalog) *Workload {
	for _, s := range t.overdue {
		t.count(s, !s.replacedBy(t.started))
	}
	newest := unpack([]stay{t.newest}, nil)[0]
	newest.Containers = newest.Running()
	w := t.Workload
	w.Newest = &newest
	w.catalog = c
	return &w
}
