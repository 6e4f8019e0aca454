package live

import "time"

// AtLastSample gives the cluster as it was at its last sample if every node has gone stale since, and otherwise s itself.
// It is for people who look at an imported trace or a silent cluster. Nothing that lends or places may use it.
func (s *Snapshot) AtLastSample() *Snapshot {
	s.rewindOnce.Do(func() { s.rewound = s.rewind() })
	if s.rewound == nil {
		return s
	}
	return s.rewound
}

// rewind returns nil if a node still reports, or none ever did.
func (s *Snapshot) rewind() *Snapshot {
	var last time.Time
	for _, n := range s.Nodes {
		if !n.Stale {
			return nil
		}
		if n.LastMeasured.After(last) {
			last = n.LastMeasured
		}
	}
	if last.IsZero() {
		return nil
	}
	// The deleted nodes are left out, since their pods may have started later.
	d := draft{basis: s.basis, deleted: newDeletedHosts(nil, dayRange{}), usage: s.usage}
	d.Now = last.Truncate(time.Minute)
	for _, n := range s.Nodes {
		then := n.copy()
		d.date(then)
		d.nodes = append(d.nodes, then)
	}
	d.catalog = d.newCatalog()
	d.profiles = d.newProfiles()
	for _, n := range d.nodes {
		d.prepare(n, nil)
	}
	// Caches tell snapshots apart by Replaced, so this one has its own. It is never closed.
	past := d.snapshot()
	past.Rewound = true
	return past
}
