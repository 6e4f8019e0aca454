package storage

import (
	"io"
	"runtime"
	"time"
)

// A stamp is a random value that every commit to one kind of a day's rollups replaces. It tells whether a cached file is still true.

func stampKey(d day, tag byte) key { return append(dayKey(tagStamp, d), tag) }

// stampOf gives the key of the stamp that a write to a key has to replace, or nil.
func stampOf(k []byte) []byte {
	if k[0] != tagHistory && k[0] != tagProfile {
		return nil
	}
	d, _ := key(k).cutDay()
	return stampKey(d, k[0])
}

// NodeStamps gives a value for the start of each UTC day, which changes whenever a node's rollups of that day do.
// Every change up to then is among the NodeChanges, unless a deletion has made it.
func (s *Store) NodeStamps() (map[time.Time]string, error) {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	stamps := map[time.Time]string{}
	for d := range s.dayRecords() {
		stamp, err := s.db.Get(stampKey(d, tagHistory))
		if err != nil {
			return nil, err
		}
		stamps[d.start().Time()] = string(stamp)
	}
	return stamps, nil
}

const checkpointFile = "checkpoint"

// SaveCheckpoint keeps what a reader has made of the rollups, to spare it that work after a restart. It may be lost at any time.
// layout names the form of the content.
func (s *Store) SaveCheckpoint(layout string, write func(io.Writer) error) error {
	return s.db.WriteCache(checkpointFile, layout, write)
}

// RemoveCheckpoint does nothing if there is none.
func (s *Store) RemoveCheckpoint() error { return s.db.RemoveCaches(checkpointFile) }

// ReadCheckpoint calls f with the content, if there is any in that layout.
func (s *Store) ReadCheckpoint(layout string, f func(content []byte) error) error {
	m := s.db.MapCache(checkpointFile, layout)
	if m == nil {
		return nil
	}
	defer runtime.KeepAlive(m)
	return f(m.Content)
}
