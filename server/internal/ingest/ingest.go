// Package ingest checks samples, stores the good ones, and accounts for all.
package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// An Ingester is the one way into the store.
type Ingester struct {
	store  *storage.Store
	limits storage.Options
	values *prometheus.CounterVec
}

// New makes an Ingester. The limits are those of the store, and serve to explain its refusals.
func New(store *storage.Store, limits storage.Options, registry prometheus.Registerer) *Ingester {
	in := &Ingester{store: store, limits: limits, values: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_ingested_values_total",
		Help: "Usage values received, by outcome: stored, duplicate, or the reason for refusing them.",
	}, []string{"outcome"})}
	in.count(&headroomv1.Receipt{})
	for reason := range headroomv1.RefusalReason_name {
		if reason != 0 {
			in.values.WithLabelValues(outcome(headroomv1.RefusalReason(reason)))
		}
	}
	return in
}

// Write returns once the samples that it takes are on disk.
func (in *Ingester) Write(messages []*headroomv1.Sample, now time.Time) (*headroomv1.Receipt, error) {
	c := checker{now: now, receipt: &headroomv1.Receipt{ServerTime: timestamppb.New(now)}}
	samples := make([]series.Sample, 0, len(messages))
	for _, m := range messages {
		if sample, ok := c.convert(m); ok {
			samples = append(samples, sample)
		}
	}
	stored, err := in.store.Append(samples, now)
	if err != nil {
		return nil, err
	}
	c.receipt.Stored, c.receipt.Duplicate = uint32(stored.Stored), uint32(stored.Duplicate)
	for _, refusal := range stored.Refusals {
		reason, rule := in.explain(refusal.Reason)
		c.refuse(reason, refusal.Count, &refusal.First, func() string { return rule })
	}
	slices.SortFunc(c.receipt.Refusals, func(a, b *headroomv1.Refusal) int { return int(a.GetReason() - b.GetReason()) })
	in.count(c.receipt)
	return c.receipt, nil
}

func (in *Ingester) explain(err error) (headroomv1.RefusalReason, string) {
	switch {
	case errors.Is(err, storage.ErrTooOld):
		return headroomv1.RefusalReason_REFUSAL_REASON_TOO_OLD,
			fmt.Sprintf("%v (%g days, --rollup-retention)", err, in.limits.RollupRetention.Hours()/24)
	case errors.Is(err, storage.ErrSeriesLimit):
		return headroomv1.RefusalReason_REFUSAL_REASON_SERIES_LIMIT, fmt.Sprintf("%v (%d, --max-series)", err, in.limits.MaxSeries)
	default:
		return headroomv1.RefusalReason_REFUSAL_REASON_ROLLED_UP, err.Error()
	}
}

func (in *Ingester) count(receipt *headroomv1.Receipt) {
	in.values.WithLabelValues("stored").Add(float64(receipt.GetStored()))
	in.values.WithLabelValues("duplicate").Add(float64(receipt.GetDuplicate()))
	for _, refusal := range receipt.GetRefusals() {
		in.values.WithLabelValues(outcome(refusal.GetReason())).Add(float64(refusal.GetCount()))
	}
}

func outcome(reason headroomv1.RefusalReason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "REFUSAL_REASON_"))
}
