package storage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// The reasons why Open refuses a directory, which it leaves as it was.
var (
	ErrNewer   = disk.ErrNewer
	ErrDamaged = disk.ErrDamaged
	ErrForeign = disk.ErrForeign
	ErrInUse   = disk.ErrInUse
)

// ErrFull means that a write was refused for lack of disk space. Reads go on, and writes do once there is room.
var ErrFull = disk.ErrFull

// DefaultMaxSeries is the default of Options.MaxSeries.
const DefaultMaxSeries = 1_000_000

// Options configure a Store. Zero values stand for the defaults.
type Options struct {
	// RawRetention and RollupRetention replace the parts of the store's Retention. Without them, it keeps the one that it had.
	RawRetention, RollupRetention time.Duration
	// MaxSeries limits the nodes and containers in one UTC day.
	MaxSeries int
	// Outbox keeps each sample that is appended until Send has passed it on, up to MaxOutboxBytes.
	Outbox         bool
	MaxOutboxBytes int64
	Logger         *slog.Logger
}

// A Store is safe for concurrent use. Whatever depends on the time takes it as an argument.
type Store struct {
	db        *disk.DB
	opts      Options
	retention Retention

	// These three are taken in this order. copying is shared by backups and restores, which put expiry off.
	copying sync.RWMutex
	// rolling is held while rollups are made or added.
	rolling sync.Mutex
	// tailMemory has the pods of the last Advance. It needs rolling.
	tailMemory series.Placements
	// gate is held exclusively, with the other two, while days expire, which Badger cannot do beside reads and writes.
	gate sync.RWMutex
	// swept says that expiry has run since Open.
	swept bool
	// ages belong to Maintain.
	ages   ages
	outbox outbox
	// preparing has a place for each append that may use the CPU and working memory at one time.
	preparing chan struct{}

	mu    sync.Mutex
	days  map[day]*dayState
	nodes map[string]*node
	// changed holds the first bucket of each node whose rollups have changed, and workloadsChanged that of any workload, until a reader takes them.
	changed          map[string]series.Bucket
	workloadsChanged series.Bucket
	// unpooled has the hours whose rows are not in the stored profiles yet.
	unpooled   map[hour]*pool
	exclusions map[string]series.Exclusion
	deletions  map[string]series.Deletion
	// cluster has the labels that name it, if a source has given any.
	cluster map[string]string
}

type dayState struct {
	chunk.Day
	// series is the number of series in this generation, or -1 until they are counted.
	series int
}

// Open opens the store in dir, or makes one if dir is empty or missing.
func Open(dir string, opts Options) (*Store, error) {
	opts.MaxSeries = cmp.Or(opts.MaxSeries, DefaultMaxSeries)
	opts.MaxOutboxBytes = cmp.Or(opts.MaxOutboxBytes, DefaultMaxOutboxBytes)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	db, err := disk.Open(dir, opts.Logger, stampOf)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	s := &Store{
		db: db, opts: opts, days: map[day]*dayState{}, nodes: map[string]*node{}, unpooled: map[hour]*pool{},
		changed: map[string]series.Bucket{}, workloadsChanged: series.Latest, preparing: make(chan struct{}, 4*runtime.GOMAXPROCS(0)),
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w: %w", dir, ErrDamaged, err), db.Close())
	}
	if err := errors.Join(s.settleRetention(), s.dropUnwantedOutbox()); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dir, err), db.Close())
	}
	return s, nil
}

func (s *Store) load() error {
	days := s.db.Scan(key{tagDay}, func(k, value []byte) error {
		record, err := chunk.DecodeDay(value)
		s.days[day(key(k).lastNumber())] = &dayState{Day: record, series: -1}
		return err
	})
	nodes := s.db.Scan(key{tagNode}, func(k, value []byte) error {
		name := key(k[1:]).firstName()
		record, err := chunk.DecodeNode(name, value)
		s.nodes[name] = &node{record: record, savedAsOf: record.AsOf, stored: true, saved: true}
		return err
	})
	settings := errors.Join(s.readSetting(settingCluster, &s.cluster), s.readSetting(settingAges, &s.ages))
	return errors.Join(days, nodes, settings, s.loadExclusions(), s.loadDeletions(), s.loadUnpooled(), s.loadOutbox())
}

// Close waits for the calls in progress, and releases the directory. After ErrFull, it stays locked until the process ends.
func (s *Store) Close() error {
	s.copying.Lock()
	defer s.copying.Unlock()
	defer s.exclusively()()
	return s.db.Close()
}

// exclusively waits until nothing else uses the database, and gives the function that ends that. It needs s.copying.
func (s *Store) exclusively() (done func()) {
	s.rolling.Lock()
	s.gate.Lock()
	return func() {
		s.gate.Unlock()
		s.rolling.Unlock()
	}
}

// Records gives access to what is kept beside the series, until Close.
func (s *Store) Records() Records { return Records{db: s.db, gate: s.gate.RLocker()} }

// CheckDiskSpace gives ErrFull while samples are refused.
func (s *Store) CheckDiskSpace() error { return s.db.CheckSpace() }

// Bytes is the disk space that the store takes.
func (s *Store) Bytes() int64 { return s.db.Bytes() }

// Nodes lists the nodes by name.
func (s *Store) Nodes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.nodes))
}

// Days gives the start of each UTC day that is kept, and a time after which it has had no samples. That is zero once they have expired.
func (s *Store) Days() map[time.Time]time.Time {
	days := map[time.Time]time.Time{}
	for d, record := range s.dayRecords() {
		days[d.start().Time()] = record.Arrival
		if !record.Arrival.IsZero() {
			days[d.start().Time()] = record.Arrival.Add(arrivalPrecision)
		}
	}
	return days
}

// dayRecords returns a copy of each day's record.
func (s *Store) dayRecords() map[day]chunk.Day {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := make(map[day]chunk.Day, len(s.days))
	for d, state := range s.days {
		records[d] = state.Day
	}
	return records
}

// shard returns the node's current shard of a day. It stays current while the gate is held.
func (s *Store) shard(node string, d day) shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.days[d]; state != nil {
		return shard{node, d, state.Generation}
	}
	return shard{node, d, 0}
}

// dayState needs s.mu.
func (s *Store) dayState(d day) *dayState {
	if s.days[d] == nil {
		s.days[d] = &dayState{}
	}
	return s.days[d]
}

// saveDay needs s.mu.
func (s *Store) saveDay(d day, record chunk.Day) error {
	var b disk.Batch
	b.Set(dayKey(tagDay, d), record.Encode())
	if err := s.db.Commit(&b); err != nil {
		return err
	}
	s.dayState(d).Day = record
	return nil
}

// arrivalPrecision limits how often a day's record is written: not once for every batch of samples.
const arrivalPrecision = time.Minute

// noteArrival comes before the samples are written, so that expiry finds every day that has any.
func (s *Store) noteArrival(d day, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.dayState(d).Day
	if record.Arrival.Sub(now) > time.Hour {
		// It was noted by a clock that ran ahead.
		record.Arrival = time.Time{}
	}
	if !record.Packed && now.Sub(record.Arrival) < arrivalPrecision {
		return nil
	}
	return s.saveDay(d, chunk.Day{Generation: record.Generation, Arrival: later(record.Arrival, now.Truncate(time.Second))})
}

// addSeries counts new series, unless the day has no room for them.
func (s *Store) addSeries(d day, count int) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.dayState(d)
	if state.series < 0 {
		n := 0
		if err := s.db.ScanKeys(dayKey(tagSeries, d).number(state.Generation), func([]byte) { n++ }); err != nil {
			return false, err
		}
		state.series = n
	}
	if state.series+count > s.opts.MaxSeries {
		return false, nil
	}
	state.series += count
	return true, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
