package storage

import (
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// markPooled says that the workloads' rollups over all nodes are stored, which they were not before format 3.
const markPooled = "pooled"

// migrate pools what older formats kept by node. It removes nothing, so after a crash it starts over.
func (s *Store) migrate() error {
	if done, err := s.Mark(markPooled); err != nil || !done.IsZero() {
		return err
	}
	for d, record := range s.dayRecords() {
		var b disk.Batch
		if err := s.poolOldDay(&b, d); err != nil {
			return err
		}
		// Where the samples are still there, the next rollup makes the rows as well.
		err := s.db.Scan(dayKey(tagSeries, d).number(record.Generation), func(k, _ []byte) error {
			if _, rest := key(k).cutDay(); key(k).lastNumber() == 0 {
				b.Set(shard{node: rest[4:].firstName(), day: d}.pendingKey(), chunk.EncodeNumber(int64(d.start())))
			}
			return nil
		})
		if err == nil {
			err = s.db.Commit(&b)
		}
		if err != nil {
			return err
		}
	}
	return s.SetMark(markPooled, time.Unix(1, 0))
}

func (s *Store) poolOldDay(b *disk.Batch, d day) error {
	var last series.Workload
	byGeneration := map[uint32][]series.Profile{}
	finish := func() {
		for generation, nodes := range byGeneration {
			b.Set(workloadKey(tagProfile, d, last).number(generation), chunk.EncodeProfile(series.CombineProfiles(nodes...)))
		}
		clear(byGeneration)
	}
	defer finish()
	return s.db.Scan(dayKey(tagBatch, d), func(k, value []byte) error {
		if w := key(k).workload(); w != last {
			finish()
			last = w
		}
		profile, err := chunk.DecodeProfile(value)
		generation := key(k).lastNumber()
		byGeneration[generation] = append(byGeneration[generation], profile)
		return err
	})
}
