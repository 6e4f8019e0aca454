package storage

import (
	"time"

	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// Mark gives the time that was saved under a name, or zero.
func (s *Store) Mark(name string) (at time.Time, _ error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	err := s.db.Read(key{tagMark}.name(name), func(value []byte) error {
		unix, err := chunk.DecodeNumber(value)
		at = time.Unix(unix, 0)
		return err
	})
	return at, err
}

// SetMark saves how far some task has come. A backup leaves marks out.
func (s *Store) SetMark(name string, at time.Time) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	var b disk.Batch
	b.Set(key{tagMark}.name(name), chunk.EncodeNumber(at.Unix()))
	return s.db.Commit(&b)
}
