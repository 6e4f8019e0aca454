package storage

import (
	"errors"
	"hash/maphash"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// A head indexes one shard.
type head struct {
	shard
	// series is indexed by series number. The node itself is the first.
	series []packedSeries
	// numbers finds them by a hash of their identity. After a collision, the next hash is used.
	numbers map[uint32]uint32
	// last is the latest time of any point.
	last     int64
	sequence uint32
	// fresh is the number of segments that have not been merged.
	fresh int
	// freshFrom is a Unix time before which none of those ends.
	freshFrom int64
	// pending is the first bucket whose rollup is out of date, or series.Latest.
	pending  series.Bucket
	lookback lookback
	streak   series.Streak
	// final is what earlier generations rolled up. Their samples are gone, so those buckets cannot change.
	final series.NodeHistory
	late  chunk.Late
	used  time.Time
}

// lookupID leaves out the workload, which may be learnt late and must not make a container count twice.
func lookupID(id series.Identity) series.Identity {
	id.Workload = ""
	return id
}

var seed = maphash.MakeSeed()

// find gives a series' number, or else the hash that is free for it.
func (h *head) find(id *series.Identity) (number, hash uint32, found bool) {
	for hash = uint32(maphash.Comparable(seed, lookupID(*id))); ; hash++ {
		number, found = h.numbers[hash]
		if !found || h.series[number].is(id) {
			return number, hash, found
		}
	}
}

// add gives a new series its number.
func (h *head) add(described chunk.Series) uint32 {
	number := uint32(len(h.series))
	_, hash, _ := h.find(&described.Identity)
	h.numbers[hash] = number
	// The containers of a pod come one after the other, and share its name.
	if number > 0 && h.series[number-1].pod == described.Pod {
		described.Pod = h.series[number-1].pod
	} else {
		described.Pod = strings.Clone(described.Pod)
	}
	h.series = append(h.series, packSeries(described))
	return number
}

// appendSeries unpacks the shard's series, in the order of their numbers.
func (h *head) appendSeries(all []chunk.Series) []chunk.Series {
	for i := range h.series {
		all = append(all, h.series[i].unpack())
	}
	return all
}

// head needs the node's lock.
func (s *Store) head(n *node, d day) (*head, error) {
	if h := n.heads[d]; h != nil {
		return h, nil
	}
	h := &head{shard: s.shard(n.record.Name, d), numbers: map[uint32]uint32{}, pending: series.Latest}
	stored, err := s.readSeries(h.shard)
	if err != nil {
		return nil, err
	}
	h.series = make([]packedSeries, 0, len(stored))
	for _, described := range stored {
		h.add(described)
	}
	err = s.db.ScanKeys(h.rawKey(tagSegment), func(k []byte) {
		id := parseSegmentKey(k)
		h.last = max(h.last, id.last)
		h.sequence = max(h.sequence, id.sequence)
		if id.level == levelFresh {
			h.noteFresh(id)
		}
	})
	if err != nil {
		return nil, err
	}
	h.final, err = s.readHistory(h.shard, true)
	if err != nil {
		return nil, err
	}
	h.final.Pods = nil
	if err := h.loadMarks(s.db); err != nil {
		return nil, err
	}
	if n.heads == nil {
		n.heads = map[day]*head{}
	}
	n.heads[d] = h
	return h, nil
}

func (h *head) loadMarks(db *disk.DB) error {
	return errors.Join(db.Read(h.pendingKey(), func(value []byte) error {
		bucket, err := chunk.DecodeNumber(value)
		h.pending = series.Bucket(bucket)
		return err
	}), db.Read(h.rawKey(tagLate), func(value []byte) (err error) {
		h.late, err = chunk.DecodeLate(value)
		return err
	}))
}

// lateAfter is the age at which a sample counts as late. A backup since some time finds the others by their own times.
const lateAfter = 5 * time.Minute

func (h *head) markLate(b *disk.Batch, earliest, now time.Time) {
	known := !h.late.Arrival.IsZero() && !earliest.Before(h.late.Earliest)
	if now.Sub(earliest) < lateAfter || known && now.Sub(h.late.Arrival) < arrivalPrecision {
		return
	}
	h.late.Arrival = now.Truncate(time.Second)
	if !known {
		h.late.Earliest = earliest
	}
	b.Set(h.rawKey(tagLate), h.late.Encode())
}

// markPending notes on disk that the rollups from a bucket on are out of date, so that a restart knows too.
func (h *head) markPending(b *disk.Batch, from series.Bucket) {
	if from < h.pending {
		h.pending = from
		b.Set(h.pendingKey(), chunk.EncodeNumber(int64(from)))
	}
}

func (h *head) hasFinal() bool { return !h.final.Protected.Empty() || !h.final.Batch.Empty() }

func (h *head) isFinal(r int, b series.Bucket) bool {
	return h.final.Protected[r].At(b).Known() || h.final.Batch[r].At(b).Known()
}

func (s *Store) readSeries(sh shard) ([]chunk.Series, error) { return s.readSeriesInto(nil, sh) }

// readSeriesInto reuses the memory of a list.
func (s *Store) readSeriesInto(all []chunk.Series, sh shard) ([]chunk.Series, error) {
	all = all[:0]
	err := s.db.Scan(sh.rawKey(tagSeries), func(k, value []byte) error {
		if int(key(k).lastNumber()) != len(all) {
			return chunk.ErrCorrupt
		}
		entry, err := chunk.DecodeSeries(value)
		all = append(all, entry)
		return err
	})
	return all, err
}
