package storage

import (
	"maps"
	"slices"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
)

// A Period selects rollups in [From, To).
type Period struct {
	From, To series.Bucket
	// OnlyFinal leaves out the rollups whose raw samples are still kept.
	OnlyFinal bool
}

// daysIn lists in order the days that have data and overlap the period.
func (s *Store) daysIn(from, to series.Bucket) []day {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.days)), func(d day) bool { return d.end() <= from || d.start() >= to })
}

// prefixesIn gives a prefix for each day that has data and overlaps the period.
func (s *Store) prefixesIn(p Period, prefix func(day) key) (all [][]byte) {
	for _, d := range s.daysIn(p.From, p.To) {
		all = append(all, prefix(d))
	}
	return all
}

// Node describes a node, if there is one of that name. Its labels must not be changed.
func (s *Store) Node(name string) (series.Node, bool) {
	record, stored := s.nodeRecord(name)
	return record.Node, stored
}

func (s *Store) nodeRecord(name string) (_ chunk.Node, stored bool) {
	s.mu.Lock()
	n := s.nodes[name]
	s.mu.Unlock()
	if n == nil {
		return chunk.Node{}, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.record, n.stored
}

// NodeHistory reads a node's rollups, as of the last RollUp.
func (s *Store) NodeHistory(name string, p Period) (series.NodeHistory, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	buffers.history.Reset()
	var parts []series.NodeHistory
	err := s.scanHistory(name, p, func(value []byte) error {
		h, err := buffers.history.Decode(value)
		parts = append(parts, h)
		return err
	})
	if len(parts) == 0 {
		return series.NodeHistory{}, err
	}
	h := parts[0]
	if len(parts) > 1 {
		h = series.Join(parts...)
	}
	h = h.Slice(p.From, p.To)
	// The decoder will use its memory again.
	h.Protected = h.Protected.Clone()
	h.Batch = h.Batch.Clone()
	for i := range h.Pods {
		h.Pods[i].Containers = slices.Clone(h.Pods[i].Containers)
	}
	return h, err
}

// scanHistory calls f with the value of each of a node's days and generations.
func (s *Store) scanHistory(name string, p Period, f func(value []byte) error) error {
	prefixes := s.prefixesIn(p, func(d day) key { return dayKey(tagHistory, d).name(name) })
	return s.db.ScanEach(key{tagHistory}, prefixes, func(k, value []byte) error {
		d, _ := key(k).cutDay()
		if p.OnlyFinal && key(k).lastNumber() == s.shard(name, d).generation {
			return nil
		}
		return f(value)
	})
}

// CopyProtected sets the cells of some curves that the node's protected usage has. They must be gaps before.
// It is several times as quick as NodeHistory.
func (s *Store) CopyProtected(name string, into series.Curves) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	from, to := series.Latest, series.Earliest
	for _, c := range into {
		if len(c.Cells) > 0 {
			from = min(from, c.Start)
			to = max(to, c.End())
		}
	}
	return s.scanHistory(name, Period{From: from, To: to}, func(value []byte) error {
		buffers.cells = buffers.cells[:0]
		stored, err := chunk.DecodeProtected(value, &buffers.cells)
		for r, c := range into {
			stored[r].AddTo(c)
		}
		return err
	})
}

// Shifted reports whether a node comes from a trace that was moved in time, and no sample of the present has described it.
func (s *Store) Shifted(name string) bool {
	record, _ := s.nodeRecord(name)
	return isShifted(record)
}

// readGenerations calls f with the value of each generation that a key has. Those are few, and a seek costs more than they do.
func (s *Store) readGenerations(prefix key, current uint32, onlyFinal bool, f func(value []byte) error) error {
	err := s.db.Read(prefix.number(restored), f)
	for generation := uint32(0); err == nil && (generation < current || generation == current && !onlyFinal); generation++ {
		err = s.db.Read(prefix.number(generation), f)
	}
	return err
}

// readHistory joins the generations of a node's day.
func (s *Store) readHistory(sh shard, onlyFinal bool) (series.NodeHistory, error) {
	var generations []series.NodeHistory
	err := s.scanHistory(sh.node, Period{From: sh.day.start(), To: sh.day.end(), OnlyFinal: onlyFinal}, func(value []byte) error {
		h, err := chunk.DecodeHistory(value)
		generations = append(generations, h)
		return err
	})
	return series.Join(generations...), err
}

// Profile reads a workload's rollups over all nodes, as of the last RollUp.
func (s *Store) Profile(w series.Workload, p Period) (series.Profile, error) {
	return s.profile(p, func(d day) (series.Profile, error) { return s.dayProfile(w, d, p.OnlyFinal) })
}

// ProfileOn is Profile for the replicas on one node. It is kept only for the times at which one of them was a batch pod.
func (s *Store) ProfileOn(node string, w series.Workload, p Period) (series.Profile, error) {
	return s.profile(p, func(d day) (series.Profile, error) {
		return s.readProfile(workloadKey(tagBatch, d, w).name(node), d, p.OnlyFinal)
	})
}

func (s *Store) profile(p Period, read func(day) (series.Profile, error)) (series.Profile, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	var days []series.Profile
	for _, d := range s.daysIn(p.From, p.To) {
		profile, err := read(d)
		if err != nil {
			return nil, err
		}
		days = append(days, profile)
	}
	profile := series.ConsumeProfiles(days...)
	for name, curves := range profile {
		profile[name] = curves.Slice(p.From, p.To)
	}
	return profile, nil
}

func (s *Store) readProfile(prefix key, d day, onlyFinal bool) (series.Profile, error) {
	var generations []series.Profile
	err := s.readGenerations(prefix, s.shard("", d).generation, onlyFinal, func(value []byte) error {
		profile, err := chunk.DecodeProfile(value)
		generations = append(generations, profile)
		return err
	})
	return series.ConsumeProfiles(generations...), err
}

func (s *Store) dayProfile(w series.Workload, d day, onlyFinal bool) (series.Profile, error) {
	prefix, open := workloadKey(tagProfile, d, w), s.openHours(d)
	if onlyFinal || len(open) == 0 {
		return s.readProfile(prefix, d, onlyFinal)
	}
	var current series.Profile
	final, err := s.readProfile(prefix, d, true)
	if err == nil {
		err = s.db.Read(prefix.number(s.shard("", d).generation), func(value []byte) (err error) { current, err = chunk.DecodeProfile(value); return err })
	}
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	defer buffers.days.Reset()
	profile := series.ConsumeProfiles(final, open.over(current, w, &buffers.days))
	for name, curves := range profile {
		profile[name] = curves.Clone()
	}
	return profile, err
}
