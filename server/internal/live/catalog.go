package live

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
)

// A catalog is the workloads that the stays on some nodes add up to. It is never changed.
type catalog struct {
	// workloads are sorted by name.
	workloads []*Workload
	// groups have the stays. The deleted nodes are a group of their own, which outlasts the catalog.
	groups []hostGroup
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

// renewCatalog makes the catalog anew. After a midnight or an expiry, it also tidies the deleted hosts.
func (d *draft) renewCatalog() {
	d.catalog = d.newCatalog()
	days := dayRange{d.kept, series.BucketOf(d.Now.Truncate(24 * time.Hour))}
	if days == d.deleted.lastTidied || len(d.deleted.hosts) == 0 {
		return
	}
	// Tidying needs the catalog, and may take a workload's last stays.
	d.deleted = newDeletedHosts(d.tidyHosts(), days)
	d.catalog = d.newCatalog()
}

// newCatalog leaves out the one-off workloads whose stays are all over.
func (d *draft) newCatalog() *catalog {
	hosts := hostsOf(d.nodes)
	all := d.deleted.sums().talliesAt(&d.basis)
	all.add(hosts, func(h *host, s *stay) bool { return !d.isOver(new(s.outline()), h.heard) })
	return all.catalog(newHostGroup(hosts), d.deleted.hostGroup)
}

// A tally is a workload while its stays are being added up.
type tally struct {
	Workload
	newest stay
	// overdue are current, but count only if they have no successor. That is known once all of the workload's starts are.
	overdue []*stay
	goesOn  bool
}

type tallies map[series.Workload]*tally

// add takes the stays on some hosts. A workload goes on if any of its stays does.
func (all tallies) add(hosts []*host, goesOn func(*host, *stay) bool) {
	// Kinds are quicker to look up than names.
	byKind := map[unique.Handle[kind]]*tally{}
	for _, h := range hosts {
		gctune.Yield()
		for s := range h.stays.all {
			t := byKind[s.kind]
			if t == nil {
				w := s.kind.Value().workload
				t = cmp.Or(all[w], &tally{Workload: Workload{Workload: w}, newest: *s})
				byKind[s.kind], all[w] = t, t
			}
			t.add(h, s)
			t.goesOn = t.goesOn || goesOn(h, s)
		}
	}
}

// catalog has the workloads that go on. The groups are the hosts that were added.
func (all tallies) catalog(groups ...hostGroup) *catalog {
	c := &catalog{groups: groups, workloads: make([]*Workload, 0, len(all))}
	for _, t := range all {
		if t.goesOn {
			c.workloads = append(c.workloads, t.finish(c))
		}
	}
	slices.SortFunc(c.workloads, func(a, b *Workload) int { return a.Compare(b.Workload) })
	return c
}

func (t *tally) add(h *host, s *stay) {
	// The name decides a tie, since the stays come in no particular order.
	if s.first > t.newest.first || s.first == t.newest.first && s.pod() < t.newest.pod() {
		t.newest = *s
	}
	if s.first > t.started && !h.stays.resumes(s) {
		t.started = s.first
	}
	current := !h.stale && s.current(h.heard)
	if current && s.overdue(h.heard) {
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
