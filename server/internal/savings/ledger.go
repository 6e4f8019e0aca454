// Package savings accounts for what nodes cost against a baseline, and what they offered and batch used, in daily totals that outlive the samples.
//
// A day's page holds hours and no money. The baselines and the history of price lists are stored beside the pages, and a report values them.
//
// A day is added up again from the stored samples and decisions whenever they change. Each sample of a pod counts for the time since its
// previous one, and its first for the interval between its node's samples. If adding up today takes over 250 ms, calls get the last totals,
// and at most 0.5% of the time is spent on renewing them.
package savings

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

const (
	day = 24 * time.Hour
	// Tallying today's savings may take a 200th of the server's time. A caller waits for it only if it is quick.
	restFactor = 200
	quick      = 250 * time.Millisecond
	// Until the first tally has been timed, it counts as slow in a store with more than slowFromNodes.
	slowFromNodes = 1000
	// patience limits that wait when many days have changed, as after an import.
	patience = 5 * time.Second
)

// A page is one day's totals. It is stored as JSON.
type page struct {
	// Tallied is a time before which every sample and decision was counted.
	Tallied time.Time `json:"tallied"`
	// Deletions counts those of the day that had been carried out by then. A restart must not hide a later one.
	Deletions int `json:"deletions,omitempty"`
	// Final says that the day's rollups have expired, so that it can never be tallied again.
	Final bool `json:"final,omitempty"`
	// Version is that of the terms that it was tallied with. It is empty in a page of format 3, which has no footprint.
	Version string `json:"version,omitempty"`
	footprint
	// Rows are what was lent.
	Rows []row `json:"rows,omitempty"`
	// Groups are those that the nodes had that day. They are kept for as long as it may be tallied again.
	Groups map[string]string `json:"groups,omitempty"`
}

type row struct {
	Group     string `json:"group,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// On is where batch ran. It is zero for an offer, and in a page of format 3.
	On      machine `json:"on,omitzero"`
	Offered hours   `json:"offered,omitzero"`
	Used    hours   `json:"used,omitzero"`
}

func dayOf(t time.Time) time.Time { return t.UTC().Truncate(day) }

// A Store is what a Ledger needs of the storage.
type Store interface {
	RollUp(ctx context.Context, now time.Time) error
	Backlog() (map[string]series.Bucket, error)
	Days() map[time.Time]time.Time
	Nodes() []string
	Node(name string) (series.Node, bool)
	NodeHistory(name string, p storage.Period) (series.NodeHistory, error)
	ProfileOn(node string, w series.Workload, p storage.Period) (series.Profile, error)
	Decisions(q storage.DecisionQuery, more func(storage.Decision) bool) error
	HasDecisions(p storage.Period) (bool, error)
	Deletions() []series.Deletion
}

// Options configure a Ledger.
type Options struct {
	Store   Store
	Records storage.Records
	// GroupLabel names a node's group. If it is empty, the labels of the common node pools do.
	GroupLabel string
	// Prices may be empty. Nothing is then given in money.
	Prices price.List
	// OwnNamespace is Headroom's, whose cost all teams share. It may be empty.
	OwnNamespace string
	Clock        func() time.Time
	// Stopwatch times the tallies.
	Stopwatch func() time.Time
}

// A Ledger tallies each day anew from the store whenever it has changed. So what was sent twice counts once.
type Ledger struct {
	opts Options
	// pages is replaced, and never changed.
	pages atomic.Pointer[map[time.Time]page]
	terms atomic.Pointer[terms]
	took  atomic.Int64
	// firstDaysChanged says that the automatic baseline has to be recorded again.
	firstDaysChanged atomic.Bool
	// touched has the days that a late decision has changed.
	touched sync.Map

	// tallying is a lock that can be waited for with a context. It guards rested.
	tallying chan struct{}
	rested   time.Time
}

// Open reads the stored pages.
func Open(opts Options) (*Ledger, error) {
	l := &Ledger{opts: opts, tallying: make(chan struct{}, 1)}
	if err := l.load(); err != nil {
		return nil, err
	}
	// A baseline is stored before the days that it is made of, so one that exists is up to date with those.
	l.firstDaysChanged.Store(l.terms.Load().automatic == nil)
	if len(opts.Store.Nodes()) > slowFromNodes {
		l.took.Store(int64(quick))
	}
	return l, nil
}

func (l *Ledger) load() error {
	stored, err := l.opts.Records.Savings()
	if err != nil {
		return err
	}
	pages := map[time.Time]page{}
	for start, data := range stored {
		var p page
		if err := json.Unmarshal(data, &p); err != nil {
			return fmt.Errorf("the savings of %s: %w: %w", start.Format(time.DateOnly), storage.ErrDamaged, err)
		}
		pages[start] = p
	}
	l.pages.Store(&pages)
	return l.loadTerms()
}

func (l *Ledger) lock(ctx context.Context) error {
	select {
	case l.tallying <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Ledger) unlock() { <-l.tallying }

// Restored takes up the pages and terms that a backup has added, and has the days that it changed tallied again.
func (l *Ledger) Restored(days []time.Time) error {
	l.tallying <- struct{}{}
	defer l.unlock()
	for _, start := range days {
		l.touched.Store(start, true)
	}
	l.firstDaysChanged.Store(true)
	return l.load()
}

func (l *Ledger) save(start time.Time, p page) error {
	data, err := json.Marshal(p)
	if err == nil {
		err = l.opts.Records.SaveSavings(start, data)
	}
	if err != nil {
		return err
	}
	pages := maps.Clone(*l.pages.Load())
	pages[start] = p
	l.pages.Store(&pages)
	return nil
}
