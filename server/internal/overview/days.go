package overview

import (
	"bytes"
	"encoding/gob"
	"io"
	"log/slog"
	"maps"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/storage"
)

const (
	day = 24 * time.Hour
	// daysLayout changes with finishedDay, and with how an hour is summed.
	daysLayout = "headroom overview 1\n"
)

// Days keeps the sums of the days that are over. Each takes a large cluster about a second.
type Days struct {
	cache storage.Cache

	mu sync.Mutex
	// finished has each by its Unix time.
	finished map[int64]finishedDay
	unsaved  bool
}

type finishedDay struct {
	Version live.Version
	Hours   []hour
}

// NewDays takes up the sums that Prepare has saved.
func NewDays(store *storage.Store, logger *slog.Logger) *Days {
	d := &Days{cache: store.Cache("overview", daysLayout), finished: map[int64]finishedDay{}}
	err := d.cache.Read(func(content []byte) error { return gob.NewDecoder(bytes.NewReader(content)).Decode(&d.finished) })
	if err != nil {
		logger.Warn("the overview's saved sums cannot be used, so they are made again", "error", err)
	}
	return d
}

// Prepare sums the days of the last week that are over, and saves them for the next start.
func (d *Days) Prepare(s *live.Snapshot) error {
	start, _ := hoursOf(s, forecast.MaxHorizon)
	for one := s.Day(start.Truncate(day)); one.Over(); one = s.Day(one.To.Time()) {
		if _, err := d.hoursOf(s, one); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.unsaved {
		return nil
	}
	err := d.cache.Save(func(w io.Writer) error { return gob.NewEncoder(w).Encode(d.finished) })
	d.unsaved = err != nil
	return err
}

// hoursSince gives those up to the end of the snapshot's day.
func (d *Days) hoursSince(s *live.Snapshot, start time.Time) (all []hour, _ error) {
	first := start.Truncate(day)
	for at := first; !at.After(s.Now); at = at.Add(day) {
		hours, err := d.hoursOf(s, s.Day(at))
		if err != nil {
			return nil, err
		}
		all = append(all, hours...)
	}
	return all[start.Sub(first)/time.Hour:], nil
}

func (d *Days) hoursOf(s *live.Snapshot, one live.Day) ([]hour, error) {
	if !one.Over() {
		return sumDay(s, one)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	start := one.From.Time().Unix()
	version, err := one.Version()
	if err != nil || version == d.finished[start].Version {
		return d.finished[start].Hours, err
	}
	hours, err := sumDay(s, one)
	if err != nil {
		return nil, err
	}
	oldest := s.Now.Add(-forecast.MaxHorizon - day).Unix()
	maps.DeleteFunc(d.finished, func(start int64, _ finishedDay) bool { return start < oldest })
	d.finished[start] = finishedDay{version, hours}
	d.unsaved = true
	return hours, nil
}
