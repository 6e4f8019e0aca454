package storage

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// rawTags are those whose keys go on with a generation, and end with it.
var rawTags = []byte{tagSegment, tagSeries, tagLate, tagRows}

// maxQuietWait is longer than the largest compaction. During an import, compactions may never pause.
const maxQuietWait = 5 * time.Minute

// expire ends the current generation of the days in raw, and removes those in all. During a backup, it leaves that for later.
func (s *Store) expire(ctx context.Context, raw, all []day, now time.Time) error {
	ending := slices.Concat(raw, all)
	if len(ending) > 0 {
		// A drop waits for the compaction that is running. So that wait comes here, while writes still go on.
		waiting, cancel := context.WithTimeout(ctx, maxQuietWait)
		defer cancel()
		s.db.AwaitQuiet(waiting)
	}
	if !s.copying.TryLock() {
		return nil
	}
	defer s.copying.Unlock()
	defer s.exclusively()()
	defer s.db.FreeingSpace()()
	if len(ending) > 0 {
		done := gctune.Hurry()
		err := s.finishDays(ctx, runtime.GOMAXPROCS(0), ending)
		done()
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		maps.DeleteFunc(n.heads, func(d day, _ *head) bool { return slices.Contains(ending, d) })
	}
	for _, d := range raw {
		if err := s.endGeneration(d, now); err != nil {
			return err
		}
	}
	if err := s.noteExpiry(all); err != nil {
		return err
	}
	if err := s.db.Drop(s.expired(all)...); err != nil {
		return err
	}
	s.swept = true
	if len(all) == 0 {
		return nil
	}
	return s.removeDays(all)
}

// endGeneration marks a day's samples as expired, unless more have just come. It needs s.mu.
func (s *Store) endGeneration(d day, now time.Time) error {
	state := s.days[d]
	if s.ages.presentFor(d, now).Sub(state.Arrival) < s.retention.Raw {
		return nil
	}
	if err := s.saveDay(d, chunk.Day{Generation: state.Generation + 1}); err != nil {
		return err
	}
	state.series = 0
	s.opts.Logger.Info("a day's samples have expired, and its rollups stay", "day", d, "retention", inDays(s.retention.Raw))
	return nil
}

// removeDays comes after their keys are dropped, so that all of it is done again after a crash. It needs s.mu.
func (s *Store) removeDays(days []day) error {
	if err := s.removeEmptyNodes(); err != nil {
		return err
	}
	var b disk.Batch
	expiredUntil := slices.Max(days).end().Time()
	for id, e := range s.exclusions {
		if !e.End.After(expiredUntil) {
			b.Delete(key{tagExclusion}.name(id))
			delete(s.exclusions, id)
		}
	}
	for id, order := range s.deletions {
		if !order.End.After(expiredUntil) {
			b.Delete(deletionKey(id))
			delete(s.deletions, id)
		}
	}
	for _, d := range days {
		b.Delete(dayKey(tagDay, d))
		if err := s.db.RemoveCache(wholePodsFile(d)); err != nil {
			return err
		}
	}
	if err := s.db.Commit(&b); err != nil {
		return err
	}
	for _, d := range slices.Sorted(slices.Values(days)) {
		delete(s.days, d)
		delete(s.ages, d)
		s.opts.Logger.Info("a day's history has expired", "day", d, "retention", inDays(s.retention.Rollups))
	}
	return nil
}

// noteExpiry reports the days that expire before an older one, as after an import, as changed. It needs s.mu.
func (s *Store) noteExpiry(days []day) error {
	for _, d := range days {
		keepsOlder := false
		for other := range s.days {
			keepsOlder = keepsOlder || other < d && !slices.Contains(days, other)
		}
		if !keepsOlder {
			continue
		}
		s.noteProfilesChange(d)
		err := s.db.ScanKeys(dayKey(tagHistory, d), func(k []byte) {
			_, rest := key(k).cutDay()
			s.noteChange(rest.firstName(), 0)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// removeEmptyNodes needs s.mu, and the gate exclusively.
func (s *Store) removeEmptyNodes() error {
	empty, err := s.emptyNodes()
	if err != nil {
		return err
	}
	var b disk.Batch
	for name := range empty {
		b.Delete(nodeKey(name))
		s.noteChange(name, 0)
	}
	if err := s.db.Commit(&b); err != nil {
		return err
	}
	maps.DeleteFunc(s.nodes, func(name string, _ *node) bool { return empty[name] != nil })
	return nil
}

// expired lists every past generation, in case a crash came between ending it and dropping it. It needs s.mu.
func (s *Store) expired(whole []day) (prefixes [][]byte) {
	for d, state := range s.days {
		for generation := range state.Generation {
			for _, tag := range rawTags {
				prefixes = append(prefixes, dayKey(tag, d).number(generation))
			}
		}
	}
	for _, d := range whole {
		for _, tag := range append([]byte{tagAlignment, tagBound, tagDecision, tagPodIndex, tagHistory, tagProfile, tagBatch, tagStamp}, rawTags...) {
			prefixes = append(prefixes, dayKey(tag, d))
		}
	}
	return prefixes
}

// emptyNodes finds the nodes that have no history left. It needs s.mu.
func (s *Store) emptyNodes() (map[string]*node, error) {
	empty := maps.Clone(s.nodes)
	for _, tag := range []byte{tagHistory, tagPending} {
		err := s.db.ScanKeys(key{tag}, func(k []byte) {
			_, rest := key(k).cutDay()
			delete(empty, rest.firstName())
		})
		if err != nil {
			return nil, err
		}
	}
	return empty, nil
}
