package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"headroom.dev/headroom/internal/backupfile"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// ErrBadBackup means that Restore was given no backup, or one that is cut short, damaged or from a newer release.
var ErrBadBackup = backupfile.ErrBad

// Restored says what a backup held.
type Restored struct {
	// Days are the starts of the UTC days that may have changed, and TooOld counts those that were past the retention.
	Days   []time.Time
	TooOld int
	Nodes  int
	// Refusals are those of samples, as Append gives them.
	Refusals []Refusal
	// Plans are not stored, since they need checking first.
	Plans map[string][]byte
}

// Restore adds what a backup has and the store lacks, while the store goes on working. It removes nothing, and can be repeated.
// After an error, the part before it has been added. Nothing of it goes into the outbox.
func (s *Store) Restore(from io.Reader, now time.Time) (Restored, error) {
	s.copying.RLock()
	defer s.copying.RUnlock()
	r := &restore{Store: s, now: now, result: Restored{Plans: map[string][]byte{}}, finals: map[string][]byte{}, nodes: map[string]chunk.Node{}}
	err := backupfile.Read(from, disk.Version, func(k, value []byte) error {
		if err := r.take(k, value); !errors.Is(err, chunk.ErrCorrupt) {
			return err
		}
		return fmt.Errorf("%w: the record %.60q cannot be read", ErrBadBackup, k)
	})
	if err == nil {
		err = r.flush()
	}
	r.result.Nodes = len(r.nodes)
	return r.result, err
}

type entry struct {
	key   key
	value []byte
}

type restore struct {
	*Store
	now    time.Time
	result Restored
	// nodes are described once something of them is added.
	nodes map[string]chunk.Node

	// day is the one that is being read, with the sender's record. It is 0 while one is passed over.
	day    day
	record chunk.Day
	// shard collects the entries of one, until it ends.
	shard []entry

	// The rest waits for a commit.
	batch   disk.Batch
	finals  map[string][]byte
	samples []series.Sample
}

func (r *restore) take(k key, value []byte) error {
	if !k.wellFormed() || len(value) == 0 {
		return chunk.ErrCorrupt
	}
	switch k[0] {
	case backupfile.SummaryKey:
		return nil
	case tagSetting:
		return r.takeCluster(k, value)
	case tagNode, tagPlan, tagExclusion, tagTerm, tagSavings:
		return r.takeTimeless(k, value)
	case tagDay:
		return r.startDay(day(k.lastNumber()), value)
	case tagWholeShard, tagPartShard:
		return r.endShard(k[0] == tagWholeShard, value)
	}
	if d, _ := k.cutDay(); r.day == 0 {
		return nil
	} else if d != r.day {
		return chunk.ErrCorrupt
	}
	if err := checkValue(k, r.day, value); err != nil {
		return err
	}
	if len(r.shard) > 0 || k[0] == tagSeries {
		r.shard = append(r.shard, entry{k, value})
		return nil
	}
	return r.takeOfDay(k, value)
}

func (r *restore) takeCluster(k key, value []byte) error {
	var labels map[string]string
	if !bytes.Equal(k, settingKey(settingCluster)) || json.Unmarshal(value, &labels) != nil {
		return chunk.ErrCorrupt
	}
	return r.ClaimCluster(labels)
}

func (r *restore) takeTimeless(k key, value []byte) (err error) {
	switch name := k[1:].firstName(); k[0] {
	case tagNode:
		r.nodes[name], err = chunk.DecodeNode(name, value)
	case tagPlan:
		r.result.Plans[name] = value
	case tagExclusion:
		e, err := chunk.DecodeExclusion(value)
		if err != nil || slices.ContainsFunc(r.Exclusions(), func(own series.Exclusion) bool { return own.ID() == e.ID() }) {
			return err
		}
		return r.AddExclusion(e)
	default:
		return r.unlessThere(k, k, k, value)
	}
	return err
}

// unlessThere sets a key if there is none from one to another.
func (r *restore) unlessThere(from, to, k key, value []byte) error {
	there := false
	err := r.db.ScanFrom(k[:max(len(k)-4, 1)], from, func(own, _ []byte) error {
		there = bytes.Compare(own, to) <= 0
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	if !there {
		r.batch.Set(k, value)
	}
	return err
}

func (r *restore) startDay(d day, value []byte) (err error) {
	if err := r.flush(); err != nil {
		return err
	}
	r.day, r.shard = 0, nil
	if r.now.Sub(d.end().Time()) >= r.retention.Rollups {
		r.result.TooOld++
		return nil
	}
	r.record, err = chunk.DecodeDay(value)
	if err != nil || d.start().Time().Sub(r.now) > 24*time.Hour {
		return chunk.ErrCorrupt
	}
	r.day = d
	if r.record.Arrival.After(r.now) {
		r.record.Arrival = r.now
	}
	return r.noteDay(d)
}

func (r *restore) changes() {
	if start := r.day.start().Time(); !slices.Contains(r.result.Days, start) {
		r.result.Days = append(r.result.Days, start)
	}
}

func (r *restore) takeOfDay(k key, value []byte) (err error) {
	switch k[0] {
	case tagHistory, tagProfile, tagBatch:
		return r.takeFinal(string(k[:len(k)-4]), value)
	case tagBound:
		// Replicas record the hour's bound in different minutes.
		node, start := k[:len(k)-4], k.lastNumber()/3600*3600
		err = r.unlessThere(node.number(start), node.number(start+3599), k, value)
	case tagAlignment:
		err = r.unlessThere(k, k, k, value)
	case tagDecision, tagPodIndex:
		r.changes()
		r.batch.Set(k, value)
	default:
		return chunk.ErrCorrupt
	}
	if err == nil && r.batch.Large() {
		return r.flush()
	}
	return err
}

// takeFinal joins the generations of one key, which follow each other, and may be of the same time on different nodes.
func (r *restore) takeFinal(prefix string, value []byte) (err error) {
	// Both values have been checked.
	switch earlier := r.finals[prefix]; {
	case earlier == nil && len(r.finals) >= 1000:
		err = r.flush()
	case earlier == nil:
	case prefix[0] == tagHistory:
		a, _ := chunk.DecodeHistory(earlier)
		b, _ := chunk.DecodeHistory(value)
		value = chunk.EncodeHistory(series.Join(a, b))
	default:
		a, _ := chunk.DecodeProfile(earlier)
		b, _ := chunk.DecodeProfile(value)
		value = chunk.EncodeProfile(series.CombineProfiles(a, b))
	}
	r.changes()
	r.finals[prefix] = value
	return err
}

func (r *restore) flush() error {
	if err := r.CheckDiskSpace(); err != nil {
		return err
	}
	receipt, err := r.append(r.samples, r.now, false)
	for _, refusal := range receipt.Refusals {
		r.result.Refusals = addRefusal(r.result.Refusals, refusal.Reason, &refusal.First, refusal.Count)
	}
	err = errors.Join(err, r.db.Commit(&r.batch), r.addFinals(r.day, r.finals, r.nodes))
	r.samples = r.samples[:0]
	clear(r.finals)
	return err
}
