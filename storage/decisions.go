package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/storage/internal/disk"
)

// A Decision is the record of an agent's action. Its node and its time, which is after 1970, identify it.
type Decision struct {
	Time time.Time
	Node string
	// Pods are those to find it by. They are not read back.
	Pods []Pod
	// Data must not be empty.
	Data []byte
}

// A Pod is a pod's name.
type Pod struct{ Namespace, Name string }

// backwards adds a time, so that the newest key comes first.
func (k key) backwards(t time.Time) key {
	return binary.BigEndian.AppendUint64(k[:len(k):len(k)], ^uint64(t.UnixNano()))
}

func (k key) cutBackwards() (time.Time, key) {
	return time.Unix(0, int64(^binary.BigEndian.Uint64(k))).UTC(), k[8:]
}

func decisionsKey(d day, node string) key { return dayKey(tagDecision, d).name(node) }
func podIndexKey(d day, p Pod) key        { return dayKey(tagPodIndex, d).name(p.Namespace).name(p.Name) }

// AddDecisions stores decisions until the rollups of their day expire, and leaves out those that would have already.
func (s *Store) AddDecisions(decisions []Decision, now time.Time) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	if err := s.CheckDiskSpace(); err != nil {
		return err
	}
	var b disk.Batch
	days := map[day]bool{}
	for _, decision := range decisions {
		d := dayOf(decision.Time.Unix())
		if now.Sub(d.end().Time()) >= s.retention.Rollups {
			continue
		}
		days[d] = true
		b.Set(decisionsKey(d, decision.Node).backwards(decision.Time), decision.Data)
		for _, p := range decision.Pods {
			b.Set(podIndexKey(d, p).backwards(decision.Time).name(decision.Node), []byte{1})
		}
	}
	for d := range days {
		if err := s.noteDay(d); err != nil {
			return err
		}
	}
	return s.db.Commit(&b)
}

// A DecisionQuery selects the decisions of a node or, without one, about a pod.
type DecisionQuery struct {
	Node string
	Pod  Pod
	// Until is the latest time to include. It is from 1970 to 2262.
	Until time.Time
	// Since, if not zero, spares the search the UTC days that ended before it.
	Since time.Time
}

// HasDecisions reports whether there are any on the UTC days of a period.
func (s *Store) HasDecisions(p Period) (bool, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	prefixes := s.prefixesIn(p, func(d day) key { return dayKey(tagDecision, d) })
	err := s.db.ScanEach(key{tagDecision}, prefixes, func(_, _ []byte) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

var errEnough = errors.New("enough")

// Decisions calls more for each decision, newest first and then by node, until it returns false. It must not use the store.
func (s *Store) Decisions(q DecisionQuery, more func(Decision) bool) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	for _, d := range slices.Backward(slices.Sorted(maps.Keys(s.dayRecords()))) {
		if d.start().Time().After(q.Until) || d.end().Time().Before(q.Since) {
			continue
		}
		prefix := decisionsKey(d, q.Node)
		if q.Node == "" {
			prefix = podIndexKey(d, q.Pod)
		}
		err := s.db.ScanFrom(prefix, prefix.backwards(q.Until), func(k, value []byte) (err error) {
			at, rest := key(k[len(prefix):]).cutBackwards()
			found := Decision{Time: at, Node: q.Node, Data: bytes.Clone(value)}
			if q.Node == "" {
				found.Node = rest.firstName()
				found.Data, err = s.db.Get(decisionsKey(d, found.Node).backwards(at))
			}
			if err == nil && !more(found) {
				return errEnough
			}
			return err
		})
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
