package savings

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/storage"
)

// The starts of the names of stored terms. A restore adds those whose names the store lacks, so a name tells apart all that must not be lost.
const (
	pricesPrefix   = "prices/"
	baselinePrefix = "baseline/"
)

// terms are what the days are valued by. They are replaced, and never changed.
type terms struct {
	prices priceHistory
	// automatic is nil until a day with history has ended.
	automatic *baseline
	// chosen starts with the one that was chosen first. Each starts later than the one before.
	chosen []*baseline
}

func (b *baseline) name() string {
	if b.Chosen.IsZero() {
		return baselinePrefix + b.First.Format(time.DateOnly)
	}
	return fmt.Sprint(baselinePrefix, "chosen/", b.Chosen.UnixNano())
}

// baselineOf gives what a day is compared with, or nil if it lies before every baseline.
func (t *terms) baselineOf(start time.Time) *baseline {
	for _, b := range slices.Backward(t.chosen) {
		if !b.First.After(start) {
			return b
		}
	}
	if t.automatic != nil && !t.automatic.First.After(start) {
		return t.automatic
	}
	return nil
}

// versionFor changes whenever a day has to be tallied again: with its baseline, and with the nodes that have a price of their own.
func (t *terms) versionFor(start time.Time) string {
	version := t.prices.digestOfNames
	if b := t.baselineOf(start); b != nil {
		version += b.digest
	}
	return version
}

func digest(data []byte) string { return fmt.Sprintf("%.6x", sha256.Sum256(data)) }

// after gives now, unless the clock has yet to pass an earlier record's time.
func after(earlier, now time.Time) time.Time {
	if now.After(earlier) {
		return now
	}
	return earlier.Add(time.Nanosecond)
}

func (l *Ledger) loadTerms() error {
	stored, err := l.opts.Records.SavingsTerms()
	if err != nil {
		return err
	}
	var lists []datedPrices
	var baselines []*baseline
	for name, data := range stored {
		if strings.HasPrefix(name, pricesPrefix) {
			lists = append(lists, datedPrices{})
			err = json.Unmarshal(data, &lists[len(lists)-1])
		} else {
			b := &baseline{digest: digest(data)}
			baselines = append(baselines, b)
			err = json.Unmarshal(data, b)
		}
		if err != nil {
			return fmt.Errorf("the savings' %.80q: %w: %w", name, storage.ErrDamaged, err)
		}
	}
	t := &terms{prices: newPriceHistory(lists, l.opts.Prices)}
	slices.SortFunc(baselines, func(a, b *baseline) int { return a.Chosen.Compare(b.Chosen) })
	for _, b := range baselines {
		t.addBaseline(b)
	}
	l.terms.Store(t)
	return nil
}

func (t *terms) addBaseline(b *baseline) {
	switch {
	case b.Hours <= 0:
		// Nothing can be compared with it. Only a damaged backup has such a one.
	case !b.Chosen.IsZero():
		t.chosen = append(slices.DeleteFunc(t.chosen, func(old *baseline) bool { return !old.First.Before(b.First) }), b)
	case t.automatic == nil || b.First.Before(t.automatic.First):
		// Of this server's and a backup's, the earlier is nearer to the cluster as it was.
		t.automatic = b
	}
}

func (l *Ledger) saveTerm(name string, term any) error {
	data, err := json.Marshal(term)
	if err == nil {
		err = l.opts.Records.SaveSavingsTerm(name, data)
	}
	if err != nil {
		return err
	}
	return l.loadTerms()
}

func (l *Ledger) removeTerm(name string) error {
	if err := l.opts.Records.SaveSavingsTerm(name, nil); err != nil {
		return err
	}
	return l.loadTerms()
}
