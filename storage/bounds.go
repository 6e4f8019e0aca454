package storage

import (
	"time"

	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// A PastBound is a bound that the server gave for the hour from Start. It is kept as long as rollups are.
type PastBound struct {
	Start time.Time
	Bound units.Amounts
	// Risk is indexed by resource.
	Risk [3]float64
}

// SaveBounds stores one bound for each of some nodes.
func (s *Store) SaveBounds(bounds map[string]PastBound) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	var b disk.Batch
	for name, bound := range bounds {
		d := dayOf(bound.Start.Unix())
		if err := s.noteDay(d); err != nil {
			return err
		}
		b.Set(dayKey(tagBound, d).name(name).number(uint32(bound.Start.Unix()-d.unix())), chunk.PastBound(bound).Encode())
	}
	return s.db.Commit(&b)
}

// noteDay lets expiry find a day that has no samples.
func (s *Store) noteDay(d day) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.days[d] != nil {
		return nil
	}
	return s.saveDay(d, chunk.Day{})
}

// Bounds gives a node's on the UTC days of a period, oldest first.
func (s *Store) Bounds(node string, p Period) ([]PastBound, error) {
	bounds := make([]PastBound, 0, 24*len(s.daysIn(p.From, p.To)))
	err := s.scanBounds(p, func(d day) key { return dayKey(tagBound, d).name(node) }, func(b PastBound) { bounds = append(bounds, b) })
	return bounds, err
}

// EachBound calls f with the bounds of all nodes on the UTC days of a period. f must not use the store.
func (s *Store) EachBound(p Period, f func(PastBound)) error {
	return s.scanBounds(p, func(d day) key { return dayKey(tagBound, d) }, f)
}

func (s *Store) scanBounds(p Period, prefix func(day) key, f func(PastBound)) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	return s.db.ScanEach(key{tagBound}, s.prefixesIn(p, prefix), func(_, value []byte) error {
		bound, err := chunk.DecodePastBound(value)
		f(PastBound(bound))
		return err
	})
}
