// Package ingest checks samples, stores the good ones, and accounts for all.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/writes"
	"headroom.dev/headroom/storage"
)

// The reasons, besides the store's, why a whole batch is not taken. It should be sent again.
var (
	ErrOverloaded = errors.New("the server is overloaded; send the samples again later")
	ErrCatchingUp = errors.New("the server is catching up on its history; try again later")
)

const (
	// maxAtWork is the samples that are being stored at one time. More wait their turn, for maxWait at most.
	maxAtWork = 50_000
	maxWait   = 8 * time.Second
)

// A Receipt accounts for the usage values of one batch.
type Receipt struct {
	// Time is the server's, when it took the batch.
	Time              time.Time
	Stored, Duplicate int
	// Refusals are in the order of their reasons.
	Refusals []Refusal
	Warnings []string
}

// A Refusal counts the values that were refused for one reason.
type Refusal struct {
	Reason headroomv1.RefusalReason
	Count  int
	// Example names the first of them, and the rule that it breaks.
	Example string
}

// A Store is what an Ingester needs of the storage.
type Store interface {
	Append(samples []series.Sample, now time.Time) (storage.Receipt, error)
	ClaimCluster(labels map[string]string) error
	Retention() storage.Retention
}

// An Ingester is the one way by which new samples enter the store.
type Ingester struct {
	store     Store
	notifier  writes.Notifier
	maxSeries int
	values    *prometheus.CounterVec
	atWork    *semaphore.Weighted
	closed    atomic.Bool
}

// New makes an Ingester. maxSeries is the store's limit, and serves to explain its refusals.
func New(store Store, notifier writes.Notifier, maxSeries int, registry prometheus.Registerer) *Ingester {
	in := &Ingester{store: store, notifier: notifier, maxSeries: maxSeries, values: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_ingested_values_total",
		Help: "Usage values received, by outcome: stored, duplicate, or the reason for refusing them.",
	}, []string{"outcome"})}
	in.atWork = semaphore.NewWeighted(maxAtWork)
	in.count(Receipt{})
	for reason := range headroomv1.RefusalReason_name {
		if reason != 0 {
			in.values.WithLabelValues(outcome(headroomv1.RefusalReason(reason)))
		}
	}
	return in
}

// Write takes the samples of a source inside the server. It returns once those that it accepts are on disk.
func (in *Ingester) Write(samples []series.Sample, now time.Time) (Receipt, error) {
	return in.write(len(samples), now, func(c *checker, i int, checked *series.Sample) bool {
		*checked = samples[i]
		return c.checkSample(checked)
	})
}

// WriteMessages is Write for samples that came through the API.
func (in *Ingester) WriteMessages(messages []*headroomv1.Sample, now time.Time) (Receipt, error) {
	return in.write(len(messages), now, func(c *checker, i int, checked *series.Sample) bool {
		return c.convert(messages[i], checked)
	})
}

// write stores a number of samples. check fills a zero one in, and reports whether it is to be stored.
func (in *Ingester) write(count int, now time.Time, check func(c *checker, i int, checked *series.Sample) bool) (Receipt, error) {
	if in.closed.Load() {
		return Receipt{}, ErrCatchingUp
	}
	weight := int64(min(count, maxAtWork))
	if !in.atWork.TryAcquire(weight) {
		ctx, cancel := context.WithTimeout(context.Background(), maxWait)
		defer cancel()
		if in.atWork.Acquire(ctx, weight) != nil {
			return Receipt{}, ErrOverloaded
		}
	}
	defer in.atWork.Release(weight)

	c := checker{now: now, latest: now.Add(MaxAhead), receipt: Receipt{Time: now}}
	samples := sampleLists.Get(count)
	defer sampleLists.Put(samples)
	accepted := 0
	for i := range count {
		if check(&c, i, &samples[accepted]) {
			accepted++
		} else {
			samples[accepted] = series.Sample{}
		}
	}
	stored, err := in.store.Append(samples[:accepted], now)
	in.notifier.Wrote(writes.Write{})
	if err != nil {
		return Receipt{}, err
	}
	c.receipt.Stored = stored.Stored
	c.receipt.Duplicate = stored.Duplicate
	in.describe(&c, stored.Refusals)
	if stored.Doubted != nil {
		c.receipt.Warnings = []string{warningOf(stored.Doubted)}
	}
	in.count(c.receipt)
	return c.receipt, nil
}

func warningOf(d *storage.Doubted) string {
	r := d.Resource
	return fmt.Sprintf("%s: %s usage of %s is far above the node's capacity of %s. It counts as unknown, or as a full node if it lasts; check the unit and the capacity",
		whereAndWhen(&d.Sample), r, r.Format(d.Sample.Usage.Get(r)), r.Format(d.Capacity))
}

var sampleLists recycle.Slices[series.Sample]

// Accept says whether samples are taken, which they are at first.
func (in *Ingester) Accept(yes bool) { in.closed.Store(!yes) }

// Describe explains the store's refusals.
func (in *Ingester) Describe(refusals []storage.Refusal) []Refusal {
	var c checker
	in.describe(&c, refusals)
	return c.receipt.Refusals
}

func (in *Ingester) describe(c *checker, refusals []storage.Refusal) {
	for _, refusal := range refusals {
		reason, rule := in.explain(refusal.Reason)
		c.refuse(reason, refusal.Count, &refusal.First, func() string { return rule })
	}
	slices.SortFunc(c.receipt.Refusals, func(a, b Refusal) int { return int(a.Reason - b.Reason) })
}

func (in *Ingester) explain(err error) (headroomv1.RefusalReason, string) {
	switch {
	case errors.Is(err, storage.ErrTooOld):
		return headroomv1.RefusalReason_REFUSAL_REASON_TOO_OLD,
			fmt.Sprintf("%v (%g days, --rollup-retention)", err, in.store.Retention().Rollups.Hours()/24)
	case errors.Is(err, storage.ErrSeriesLimit):
		return headroomv1.RefusalReason_REFUSAL_REASON_SERIES_LIMIT, fmt.Sprintf("%v (%d, --max-series)", err, in.maxSeries)
	case errors.Is(err, storage.ErrOtherCapacity):
		return headroomv1.RefusalReason_REFUSAL_REASON_OTHER_CAPACITY, err.Error()
	default:
		return headroomv1.RefusalReason_REFUSAL_REASON_ROLLED_UP, err.Error()
	}
}

func (in *Ingester) count(receipt Receipt) {
	in.values.WithLabelValues("stored").Add(float64(receipt.Stored))
	in.values.WithLabelValues("duplicate").Add(float64(receipt.Duplicate))
	for _, refusal := range receipt.Refusals {
		in.values.WithLabelValues(outcome(refusal.Reason)).Add(float64(refusal.Count))
	}
}

func outcome(reason headroomv1.RefusalReason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "REFUSAL_REASON_"))
}
