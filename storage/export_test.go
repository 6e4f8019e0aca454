package storage

import "headroom.dev/headroom/storage/internal/disk"

// ForgetRetention leaves the store without a recorded retention, as format 3 is.
func (s *Store) ForgetRetention() error {
	var b disk.Batch
	b.Delete(settingKey(settingRetention))
	return s.db.Commit(&b)
}

// Segments counts those of all shards.
func (s *Store) Segments() (count int, _ error) {
	err := s.db.ScanKeys(key{tagSegment}, func([]byte) { count++ })
	return count, err
}
