package storage

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"time"

	"headroom.dev/headroom/internal/backupfile"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// In a backup, a shard starts with its series, and ends with one of these keys. A whole one also has its rollups.
const (
	tagWholeShard = 'Y'
	tagPartShard  = 'Z'
)

// Backup writes the store as of one moment, while it goes on working. With a time, it may leave out what had arrived by then.
// Expiry waits for a running backup.
func (s *Store) Backup(w io.Writer, since, now time.Time) error {
	s.copying.RLock()
	defer s.copying.RUnlock()
	return s.db.Snapshot(func(r disk.Reader) error {
		b := &backup{Reader: r, out: backupfile.NewWriter(w, disk.Version), since: time.Unix(0, 0), final: true}
		if !since.IsZero() {
			// What has arrived since then cannot have expired yet, unless that is long ago.
			b.since = since.Add(-arrivalPrecision)
			b.final = now.Sub(since)+2*arrivalPrecision >= s.retention.Raw
		}
		// The cluster comes before any data, so that another cluster's store takes none.
		if err := errors.Join(b.summary(now, s.retention.Rollups), b.copyOne(settingKey(settingCluster))); err != nil {
			return err
		}
		for _, tag := range []byte{tagNode, tagPlan, tagExclusion, tagTerm, tagSavings} {
			if err := b.copy(key{tag}, nil); err != nil {
				return err
			}
		}
		if err := b.Scan(key{tagDay}, b.day); err != nil {
			return err
		}
		return b.out.Close()
	})
}

type backup struct {
	disk.Reader
	out   *backupfile.Writer
	since time.Time
	// final says that the rollups whose samples have expired are part of it.
	final bool
}

// summary lets a client tell, before it replaces an older backup, whether this one has lost history.
func (b *backup) summary(now time.Time, retention time.Duration) error {
	summary := backupfile.Summary{KeptSince: now.Add(-retention).UTC().Format(time.DateOnly), Retention: retention}
	err := b.Scan(key{tagDay}, func(k, _ []byte) error {
		d := day(key(k).lastNumber())
		stop := func(_, _ []byte) error { return errEnough }
		err := cmp.Or(b.Scan(dayKey(tagHistory, d), stop), b.Scan(dayKey(tagPending, d), stop))
		if errors.Is(err, errEnough) {
			summary.Days = append(summary.Days, d.String())
			return nil
		}
		return err
	})
	value, _ := json.Marshal(summary) // It has only texts and a number.
	return errors.Join(err, b.out.Write(key{backupfile.SummaryKey}, value))
}

func (b *backup) copy(prefix key, wanted func(key) bool) error {
	return b.Scan(prefix, func(k, value []byte) error {
		if wanted != nil && !wanted(k) {
			return nil
		}
		return b.out.Write(k, value)
	})
}

func (b *backup) copyOne(k key) error {
	return b.Read(k, func(value []byte) error { return b.out.Write(k, value) })
}

// earliest is the time from which on samples and decisions are wanted, unless they came late.
func (b *backup) earliest() time.Time { return b.since.Add(-lateAfter) }

func (b *backup) day(k, value []byte) error {
	d := day(key(k).lastNumber())
	record, err := chunk.DecodeDay(value)
	if err = errors.Join(err, b.out.Write(k, value), b.copy(dayKey(tagAlignment, d), nil)); err != nil {
		return err
	}
	if b.final {
		for _, tag := range []byte{tagHistory, tagProfile, tagBatch} {
			if err := b.copy(dayKey(tag, d), func(k key) bool { return k.lastNumber() != record.Generation }); err != nil {
				return err
			}
		}
	}
	if d.end().Time().After(b.earliest()) {
		if err := b.records(d); err != nil {
			return err
		}
	}
	if record.Arrival.IsZero() || record.Arrival.Before(b.since) {
		return nil
	}
	return b.Scan(dayKey(tagSeries, d).number(record.Generation), func(k, _ []byte) error {
		if _, rest := key(k).cutDay(); key(k).lastNumber() == 0 {
			return b.shard(shard{rest[4:].firstName(), d, record.Generation})
		}
		return nil
	})
}

func (b *backup) records(d day) error {
	decidedAfter := func(names int) func(key) bool {
		return func(k key) bool {
			_, rest := k.cutDay()
			for range names {
				_, rest = rest.cutName()
			}
			at, _ := rest.cutBackwards()
			return at.After(b.earliest())
		}
	}
	return errors.Join(
		b.copy(dayKey(tagBound, d), func(k key) bool { return d.unix()+int64(k.lastNumber()) > b.earliest().Unix() }),
		b.copy(dayKey(tagDecision, d), decidedAfter(1)), b.copy(dayKey(tagPodIndex, d), decidedAfter(2)))
}

func (b *backup) shard(sh shard) error {
	from := b.earliest().Unix()
	err := b.Read(sh.rawKey(tagLate), func(value []byte) error {
		late, err := chunk.DecodeLate(value)
		if !late.Arrival.Before(b.since) {
			from = min(from, late.Earliest.Unix())
		}
		return err
	})
	if err != nil || from >= sh.day.end().Time().Unix() {
		return err
	}
	segments := sh.rawKey(tagSegment)
	if err := errors.Join(b.copy(sh.rawKey(tagSeries), nil), b.ScanFrom(segments, segments.number(uint32(max(from, 0))), b.out.Write)); err != nil {
		return err
	}
	if from > sh.day.unix() {
		return b.out.Write(key{tagPartShard}, chunk.EncodeNumber(from))
	}
	return errors.Join(b.rollups(sh), b.out.Write(key{tagWholeShard}, chunk.EncodeNumber(from)))
}

// A whole shard includes its rollups, so that the receiving store need not compute them again.
func (b *backup) rollups(sh shard) error {
	errs := []error{b.copyOne(sh.pendingKey())}
	for h := hourOf(sh.day.start()); h.day() == sh.day; h++ {
		errs = append(errs, b.copyOne(sh.rowsKey(h)))
	}
	return errors.Join(append(errs, b.Read(sh.historyKey(), func(value []byte) error {
		history, err := chunk.DecodeHistory(value)
		batch := map[series.Workload]bool{}
		for _, p := range history.Pods {
			if p.Batch && !batch[p.Workload] {
				batch[p.Workload] = true
				err = errors.Join(err, b.copyOne(sh.batchKey(p.Workload)))
			}
		}
		return errors.Join(err, b.out.Write(sh.historyKey(), value))
	}))...)
}
