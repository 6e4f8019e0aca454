package live

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// A workloadUsage is that of each workload, per whole pod. It is never changed.
type workloadUsage struct {
	// corrected is stored without the excesses.
	stored, corrected map[series.Workload][3]series.Packed
	excesses          series.WorkloadExcesses
	// memory has what each day's curves are in.
	memory map[time.Time]any
	// roundBucket is the bucket of the round that has read it, if one has.
	roundBucket series.Bucket
}

// readUsage reads the days that have changed, and keeps the others. kept is the first bucket that has not expired.
func (s *State) readUsage(ctx context.Context, c *catalog, kept series.Bucket, cores int) (workloadUsage, error) {
	days := s.store.DaysFrom(s.usageBehind)
	read := make([]storage.WholePods, len(days))
	err := inParallel(ctx, len(days), cores, func(i int) (err error) {
		read[i], err = s.store.WholePods(days[i], s.clock())
		return err
	})
	if err != nil {
		return workloadUsage{}, err
	}
	memory := map[time.Time]any{}
	maps.Copy(memory, s.usage.memory)
	maps.DeleteFunc(memory, func(day time.Time, _ any) bool { return day.Before(kept.Time()) })
	stored := make(map[series.Workload][3]series.Packed, len(c.workloads))
	maps.Copy(stored, s.usage.stored)
	maps.DeleteFunc(stored, func(w series.Workload, _ [3]series.Packed) bool { return w.MayBeOneOff() })
	for i, day := range read {
		memory[days[i]] = day.Memory
		for w := range day.Usage {
			stored[w] = [3]series.Packed{}
		}
	}
	parts := make([][3]series.Packed, len(read))
	for w := range stored {
		gctune.Yield()
		for i, day := range read {
			parts[i] = day.Usage[w]
		}
		stored[w] = extended(s.usage.stored[w], kept, s.usageBehind, parts, memory)
	}
	if err := s.readOneOffs(ctx, c, stored, kept, cores); err != nil {
		return workloadUsage{}, err
	}
	maps.DeleteFunc(stored, func(_ series.Workload, usage [3]series.Packed) bool { return extentOf(usage) == 0 })
	u := corrected(stored, c.groups)
	u.memory = memory
	return u, nil
}

// extended gives the days of some curves in [from, to), followed by later ones.
func extended(old [3]series.Packed, from, to series.Bucket, later [][3]series.Packed, memory any) (joined [3]series.Packed) {
	parts := make([]series.Packed, 1+len(later))
	for r := range joined {
		parts[0] = old[r].Days(from, to)
		for i := range later {
			parts[1+i] = later[i][r]
		}
		joined[r] = series.ConcatPacked(parts...).Holding(memory)
	}
	return joined
}

// readOneOffs adds the usage of the catalog's workloads that the store's WholePods leaves out.
func (s *State) readOneOffs(ctx context.Context, c *catalog, stored map[series.Workload][3]series.Packed, kept series.Bucket, cores int) error {
	var mu sync.Mutex
	return inParallel(ctx, len(c.workloads), cores, func(i int) error {
		w := c.workloads[i]
		if !w.MayBeOneOff() {
			return nil
		}
		from := s.usageBehind
		old, known := s.usage.stored[w.Workload]
		if !known {
			from = series.Earliest
		}
		profile, err := s.store.Profile(w.Workload, storage.Period{From: from, To: series.Latest})
		usage := extended(old, kept, from, [][3]series.Packed{profile[series.WholePod].Pack()}, nil)
		mu.Lock()
		defer mu.Unlock()
		stored[w.Workload] = usage
		return err
	})
}

// corrected takes the nodes' brief excesses out of the usage of the workloads that ran there.
func corrected(stored map[series.Workload][3]series.Packed, groups []hostGroup) workloadUsage {
	u := workloadUsage{stored: stored, corrected: stored, excesses: series.WorkloadExcesses{}}
	for _, group := range groups {
		for _, h := range group.hosts {
			if len(h.excesses) > 0 {
				u.excesses.Add(h.excesses, unpack(h.stays.sorted(), nil))
			}
		}
	}
	if len(u.excesses) == 0 {
		return u
	}
	u.corrected = maps.Clone(stored)
	for w, excesses := range u.excesses {
		packed := stored[w]
		for _, r := range units.Resources() {
			packed[r] = packed[r].Without(r, excesses)
		}
		u.corrected[w] = packed
	}
	return u
}

func (d *draft) newProfiles() (profiles forecast.Profiles) {
	for _, w := range d.catalog.workloads {
		gctune.Yield()
		profiles.Add(w.Workload, d.usage.corrected[w.Workload], timeOf(w.started), d.ForecastOptions())
	}
	return profiles
}

// completeBasis gives a draft its correction and its profiles.
func (s *State) completeBasis(d *draft) error {
	var problem error
	pasts := make([]forecast.Past, len(d.nodes))
	for i, n := range d.nodes {
		pasts[i].Node = n.Name
		for r := range pasts[i].Usage {
			pasts[i].Usage[r] = storedUsage{&d.basis, n, r, &problem}
		}
	}
	d.correction = s.reviewer.Review(pasts, d.ForecastOptions())
	d.profiles = d.newProfiles()
	return problem
}

// A storedUsage is a forecast.History that is read only if the review chooses its node.
type storedUsage struct {
	basis    *basis
	node     *Node
	resource int
	// problem takes the first error.
	problem *error
}

func (u storedUsage) Span() (from, to series.Bucket) {
	return u.node.starts[u.resource], u.node.recent[u.resource].End()
}

func (u storedUsage) CopyTo(c series.Curve) {
	// A review reads many nodes in one go.
	gctune.Yield()
	scratch := scratchCurves.Get().(*series.Curves)
	defer scratchCurves.Put(scratch)
	usage, err := u.basis.Usage(u.node, c.Start, scratch)
	*u.problem = cmp.Or(*u.problem, err)
	usage[u.resource].AddTo(c)
}

// KnownUntil promises nothing, since a review does not ask.
func (storedUsage) KnownUntil(from series.Bucket) series.Bucket { return from }
