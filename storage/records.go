package storage

import (
	"bytes"
	"sync"
	"time"

	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// Records are what the server keeps beside the series: share plans, savings, the assessment and marks. They never expire, and deletions leave them alone.
type Records struct {
	db *disk.DB
	// gate is the Store's, held shared.
	gate sync.Locker
}

// Plans gives the share plans by name, as they were saved.
func (r Records) Plans() (map[string][]byte, error) {
	return readAll(r, tagPlan, func(k key) string { return k[1:].firstName() })
}

// SavePlan stores a share plan. Nil data removes it.
func (r Records) SavePlan(name string, data []byte) error {
	return r.set(key{tagPlan}.name(name), data)
}

// Savings gives the savings as they were saved, by the start of their UTC day.
func (r Records) Savings() (map[time.Time][]byte, error) {
	return readAll(r, tagSavings, func(k key) time.Time { return day(k.lastNumber()).start().Time() })
}

// SaveSavings stores the savings of the UTC day that holds a time.
func (r Records) SaveSavings(at time.Time, data []byte) error {
	return r.set(dayKey(tagSavings, dayOf(at.Unix())), data)
}

// SavingsTerms gives the baselines and price lists by name, as they were saved. A restore adds those whose names are missing.
func (r Records) SavingsTerms() (map[string][]byte, error) {
	return readAll(r, tagTerm, func(k key) string { return k[1:].firstName() })
}

// SaveSavingsTerm stores a baseline or a price list. Nil data removes it.
func (r Records) SaveSavingsTerm(name string, data []byte) error {
	return r.set(key{tagTerm}.name(name), data)
}

// Assessment gives the latest as it was saved, or nil.
func (r Records) Assessment() (data []byte, _ error) {
	r.gate.Lock()
	defer r.gate.Unlock()
	err := r.db.Read(key{tagAssessment}, func(value []byte) error {
		data = bytes.Clone(value)
		return nil
	})
	return data, err
}

// SaveAssessment replaces it. A backup leaves it out, since it can be made again.
func (r Records) SaveAssessment(data []byte) error { return r.set(key{tagAssessment}, data) }

// Mark gives the time that was saved under a name, or zero.
func (r Records) Mark(name string) (at time.Time, _ error) {
	r.gate.Lock()
	defer r.gate.Unlock()
	err := r.db.Read(key{tagMark}.name(name), func(value []byte) error {
		unix, err := chunk.DecodeNumber(value)
		at = time.Unix(unix, 0)
		return err
	})
	return at, err
}

// SetMark saves how far some task has come. A backup leaves marks out.
func (r Records) SetMark(name string, at time.Time) error {
	return r.set(key{tagMark}.name(name), chunk.EncodeNumber(at.Unix()))
}

func (r Records) set(k key, value []byte) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	var b disk.Batch
	b.Set(k, value)
	return r.db.Commit(&b)
}

func readAll[Name comparable](r Records, tag byte, nameOf func(key) Name) (map[Name][]byte, error) {
	r.gate.Lock()
	defer r.gate.Unlock()
	all := map[Name][]byte{}
	return all, r.db.Scan(key{tag}, func(k, value []byte) error {
		all[nameOf(k)] = bytes.Clone(value)
		return nil
	})
}
