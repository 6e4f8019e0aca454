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

// Node describes a node, if there is one of that name. Its labels must not be changed.
func (s *Store) Node(name string) (series.Node, bool) {
	s.mu.Lock()
	n := s.nodes[name]
	s.mu.Unlock()
	if n == nil {
		return series.Node{}, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.record.Node, n.stored
}

// NodeHistory reads a node's rollups, as of the last RollUp.
func (s *Store) NodeHistory(name string, p Period) (series.NodeHistory, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	var days []series.NodeHistory
	for _, d := range s.daysIn(p.From, p.To) {
		h, err := s.readHistory(s.shard(name, d), p.OnlyFinal)
		if err != nil {
			return series.NodeHistory{}, err
		}
		days = append(days, h)
	}
	return series.Join(days...).Slice(p.From, p.To), nil
}

// readHistory joins the generations of a node's day.
func (s *Store) readHistory(sh shard, onlyFinal bool) (series.NodeHistory, error) {
	var generations []series.NodeHistory
	err := s.db.Scan(dayKey(tagHistory, sh.day).name(sh.node), func(k, value []byte) error {
		if onlyFinal && key(k).lastNumber() == sh.generation {
			return nil
		}
		h, err := chunk.DecodeHistory(value)
		generations = append(generations, h)
		return err
	})
	if len(generations) == 1 {
		return generations[0], err
	}
	return series.Join(generations...), err
}

// Profile reads a workload's rollups over all nodes, as of the last RollUp.
func (s *Store) Profile(w series.Workload, p Period) (series.Profile, error) {
	return s.profile(p, func(d day) key { return profileKey(d, w) })
}

// ProfileOn is Profile for the replicas on one node.
func (s *Store) ProfileOn(node string, w series.Workload, p Period) (series.Profile, error) {
	return s.profile(p, func(d day) key { return profileKey(d, w).name(node) })
}

func (s *Store) profile(p Period, prefix func(day) key) (series.Profile, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	var days []series.Profile
	for _, d := range s.daysIn(p.From, p.To) {
		current := s.shard("", d).generation
		var nodes []series.Profile
		err := s.db.Scan(prefix(d), func(k, value []byte) error {
			if p.OnlyFinal && key(k).lastNumber() == current {
				return nil
			}
			profile, err := chunk.DecodeProfile(value)
			nodes = append(nodes, profile)
			return err
		})
		if err != nil {
			return nil, err
		}
		days = append(days, series.CombineProfiles(nodes...))
	}
	profile := series.CombineProfiles(days...)
	for name, curves := range profile {
		profile[name] = curves.Slice(p.From, p.To)
	}
	return profile, nil
}
