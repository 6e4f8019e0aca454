package storage

import (
	"io"
	"runtime"
	"time"

	"headroom.dev/headroom/storage/internal/disk"
)

// A stamp is a random value that every commit to one kind of a day's rollups replaces. It tells whether a cached file is still true.

func stampKey(d day, tag byte) key { return append(dayKey(tagStamp, d), tag) }

// stampOf gives the key of the stamp that a write to a key has to replace, or nil.
func stampOf(k []byte) []byte {
	tag := k[0]
	if tag == tagBound {
		tag = tagHistory
	}
	if tag != tagHistory && tag != tagProfile {
		return nil
	}
	d, _ := key(k).cutDay()
	return stampKey(d, tag)
}

// NodeStamps gives a value for the start of each UTC day, which changes whenever a node's rollups or bounds of that day do.
// NodeChanges or Advance has every change to the rollups up to then, unless a deletion has made it.
func (s *Store) NodeStamps() (map[time.Time]string, error) {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	stamps := map[time.Time]string{}
	for d := range s.dayRecords() {
		stamp, err := s.NodeStamp(d.start().Time())
		if err != nil {
			return nil, err
		}
		stamps[d.start().Time()] = stamp
	}
	return stamps, nil
}

// NodeStamp is the one of NodeStamps for the UTC day that holds a time. It does not wait for rollups.
func (s *Store) NodeStamp(at time.Time) (string, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	stamp, err := s.db.Get(stampKey(dayOf(at.Unix()), tagHistory))
	return string(stamp), err
}

// readersCache starts the name of the file of each Cache.
const readersCache = "reader-"

// A Cache is a file for what a reader has made of the rollups, to spare it that work after a restart. It may be lost at any time.
type Cache struct {
	db           *disk.DB
	name, layout string
}

// Cache gives the one with a name. layout names the form of its content.
func (s *Store) Cache(name, layout string) Cache { return Cache{s.db, readersCache + name, layout} }

// Save replaces the content.
func (c Cache) Save(write func(io.Writer) error) error {
	return c.db.WriteCache(c.name, c.layout, write)
}

// Remove does nothing if there is no file.
func (c Cache) Remove() error { return c.db.RemoveCache(c.name) }

// Read calls f with the content, if there is any in that layout.
func (c Cache) Read(f func(content []byte) error) error {
	m := c.db.MapCache(c.name, c.layout)
	if m == nil {
		return nil
	}
	defer runtime.KeepAlive(m)
	return f(m.Content)
}
