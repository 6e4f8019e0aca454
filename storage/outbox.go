package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// DefaultMaxOutboxBytes is the default of Options.MaxOutboxBytes.
const DefaultMaxOutboxBytes = 1 << 30

// An outbox counts the copies of segments that wait for Send. They need their day's series, so that day's samples do not expire.
type outbox struct {
	last atomic.Uint64
	// cursor is where Send starts, so that Badger need not step over the keys that it has deleted.
	cursor  key
	rewound time.Time

	mu    sync.Mutex
	days  map[day]int
	bytes int64
	// dropped counts the writes that were given up on.
	dropped int
}

type unsentWrite struct {
	day   day
	bytes int
}

func (o *outbox) key(sh shard) key {
	return key(binary.BigEndian.AppendUint64(key{tagUnsent}, o.last.Add(1))).number(uint32(sh.day)).number(sh.generation).name(sh.node)
}

func parseUnsentKey(k key) (number uint64, sh shard) {
	d, rest := k[9:].cutNumber()
	sh.generation, rest = rest.cutNumber()
	sh.day = day(d)
	sh.node = rest.firstName()
	return binary.BigEndian.Uint64(k[1:]), sh
}

func (o *outbox) count(writes []unsentWrite, change int) {
	if len(writes) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range writes {
		o.bytes += int64(change * w.bytes)
		o.days[w.day] += change
		if o.days[w.day] == 0 {
			delete(o.days, w.day)
		}
	}
}

func (o *outbox) holds(d day) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.days[d] > 0
}

func (s *Store) loadOutbox() error {
	s.outbox.days = map[day]int{}
	return s.db.Scan(key{tagUnsent}, func(k, value []byte) error {
		number, sh := parseUnsentKey(k)
		s.outbox.last.Store(number)
		s.outbox.count([]unsentWrite{{sh.day, len(value)}}, 1)
		return nil
	})
}

// dropUnwantedOutbox empties that of a store which is opened without one.
func (s *Store) dropUnwantedOutbox() error {
	if s.opts.Outbox || len(s.outbox.days) == 0 {
		return nil
	}
	s.opts.Logger.Warn("there is no remote storage any more, so the samples that wait for it stay local only", "writes", s.Unsent())
	return s.dropOutbox()
}

// limitOutbox gives up on the samples that wait, once they pass the limit or the disk is full. That lets their days expire.
// They stay in the store, so the rollups that are sent later still have them.
func (s *Store) limitOutbox() error {
	s.outbox.mu.Lock()
	size := s.outbox.bytes
	s.outbox.mu.Unlock()
	if size == 0 || size <= s.opts.MaxOutboxBytes && s.CheckDiskSpace() == nil {
		return nil
	}
	if !s.copying.TryLock() {
		return nil
	}
	defer s.copying.Unlock()
	defer s.exclusively()()
	s.opts.Logger.Warn("samples that wait for the remote storage are given up on, to keep the disk from filling; their rollups will be sent",
		"writes", s.Unsent(), "bytes", size)
	return s.dropOutbox()
}

// dropOutbox needs the gate exclusively.
func (s *Store) dropOutbox() error {
	if err := s.db.Drop(key{tagUnsent}); err != nil {
		return err
	}
	writes := s.Unsent()
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	s.outbox.dropped += writes
	s.outbox.bytes = 0
	clear(s.outbox.days)
	return nil
}

// NeverSent is the number of writes that were dropped from the outbox since Open.
func (s *Store) NeverSent() int {
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	return s.outbox.dropped
}

// Unsent is the number of writes, each of one node and day, that wait for Send.
func (s *Store) Unsent() (writes int) {
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	for _, n := range s.outbox.days {
		writes += n
	}
	return writes
}

// A Parcel is some samples of one node.
type Parcel struct {
	Node   series.Node
	Series []series.Raw
}

// Send passes the oldest samples of the outbox on, about so many values of them, and removes them if that succeeds.
// After a crash they may be passed on again. Call it from one goroutine.
func (s *Store) Send(values int, to func([]Parcel) error) error {
	// An append that was slow to commit may lie before the cursor.
	if time.Since(s.outbox.rewound) > time.Minute {
		s.outbox.cursor = nil
		s.outbox.rewound = time.Now()
	}
	parcels, keys, err := s.readOutbox(values)
	if err != nil || len(keys) == 0 {
		if s.Unsent() > 0 {
			s.outbox.cursor = nil
		}
		return err
	}
	if err := to(parcels); err != nil {
		return err
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	var b disk.Batch
	var sent []unsentWrite
	for _, k := range keys {
		// The write may have been dropped or changed meanwhile.
		err := s.db.Read(k, func(value []byte) error {
			_, sh := parseUnsentKey(k)
			sent = append(sent, unsentWrite{sh.day, len(value)})
			b.Delete(k)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := s.db.Commit(&b); err != nil {
		return err
	}
	s.outbox.count(sent, -1)
	s.outbox.cursor = keys[len(keys)-1]
	return nil
}

func (s *Store) readOutbox(values int) (parcels []Parcel, keys []key, _ error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	segments := map[shard][][]byte{}
	start := s.outbox.cursor
	if start == nil {
		start = key{tagUnsent}
	}
	err := s.db.ScanFrom(key{tagUnsent}, start, func(k, value []byte) error {
		_, sh := parseUnsentKey(k)
		keys = append(keys, bytes.Clone(k))
		segments[sh] = append(segments[sh], bytes.Clone(value))
		// A value takes about a byte.
		values -= len(value)
		if values <= 0 {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, nil, err
	}
	for sh, values := range segments {
		p, err := s.parcel(sh, values)
		if err != nil {
			return nil, nil, err
		}
		parcels = append(parcels, p)
	}
	return parcels, keys, nil
}

// parcel is empty for a day that has passed the retention of rollups.
func (s *Store) parcel(sh shard, segments [][]byte) (Parcel, error) {
	n := s.lock(sh.node)
	defer n.mu.Unlock()
	h, err := s.head(n, sh.day)
	if err != nil || h.generation != sh.generation {
		return Parcel{Node: n.record.Node}, err
	}
	var t chunk.Table
	for _, value := range segments {
		if err := t.Decode(value, len(h.series)); err != nil {
			return Parcel{}, err
		}
	}
	return Parcel{n.record.Node, t.Raws(t.Columns(), h.appendSeries(nil), 0)}, nil
}

// Refill is Append for samples that were sent before, and so do not go into the outbox. It leaves out those that Append would refuse,
// and those after the next day.
func (s *Store) Refill(p Parcel, now time.Time) error {
	var samples []series.Sample
	for sample := range interleave(series.Node{Name: p.Node.Name}, p.Series) {
		if sample.Time.Sub(now) > 24*time.Hour {
			break
		}
		samples = append(samples, sample)
		if len(samples) > batchSamples {
			if _, err := s.append(samples[:batchSamples], now, false); err != nil {
				return err
			}
			samples = append(samples[:0], sample)
		}
	}
	receipt, err := s.append(samples, now, false)
	if err != nil || len(samples) == 0 || len(receipt.Refusals) > 0 && receipt.Stored+receipt.Duplicate == 0 {
		return err
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	return s.describe(chunk.Node{Node: p.Node, AsOf: samples[len(samples)-1].Time})
}
