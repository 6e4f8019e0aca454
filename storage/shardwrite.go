package storage

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
)

// A shardWrite is what one call adds to one shard.
type shardWrite struct {
	*appender
	node *node
	h    *head
	// next is the series that is likely to come next, since sources keep to an order.
	next    uint32
	columns []chunk.Column
	// described holds the series that are new or changed.
	described []uint32
	// from is the first bucket that changes.
	from series.Bucket
	// report has the samples that were not refused, and values counts their usage values.
	report series.Report
	values int
}

func (w *shardWrite) add(sample *series.Sample) error {
	bucket, usage := series.BucketOf(sample.Time), sample.Usage
	if w.h.hasFinal() {
		var ok bool
		usage, ok = w.withoutFinal(sample, bucket)
		if !ok {
			return nil
		}
	}
	id := sample.WithDefaults()
	fingerprint := fingerprintOf(&id, &sample.Requests, &sample.Limits, sample.Restarts)
	number := w.next
	if int(number) >= len(w.h.series) || w.h.series[number].fingerprint != fingerprint {
		found, ok, err := w.number(id)
		if err != nil || !ok {
			w.receipt.refuse(ErrSeriesLimit, sample, usage.Count())
			return err
		}
		number = found
	}
	if sample.Shifted {
		w.node.noteShifted()
	}
	if sample.IsNode() {
		w.describeNode(sample, bucket)
	} else {
		w.describeContainer(number, sample, fingerprint, bucket)
	}
	w.next = number + 1
	w.report.Add(sample, usage, fingerprint)

	for _, r := range units.Resources() {
		if v := usage.Get(r); v.Known() {
			w.news.Put(chunk.ColumnID{Series: number, Kind: uint8(r)}, sample.Time.Unix(), r.ToSteps(v))
			w.values++
			w.doubtExcess(sample, r)
		}
	}
	if usage == (units.Amounts{}) {
		w.news.Put(chunk.ColumnID{Series: number, Kind: chunk.Seen}, sample.Time.Unix(), 0)
	}
	if !sample.IsNode() && (sample.Kill.Known() || sample.Periods.Known()) {
		sample.Strain(func(kind uint8, value units.Steps) {
			w.news.Put(chunk.ColumnID{Series: number, Kind: kind}, sample.Time.Unix(), value)
		})
	}
	return nil
}

// doubtExcess notes the first value that is far above its node's capacity. It is stored all the same, since the capacity may be wrong.
func (w *shardWrite) doubtExcess(sample *series.Sample, r units.Resource) {
	capacity := w.node.record.Capacity.Get(r)
	if w.receipt.Doubted == nil && series.FarAbove(sample.Usage.Get(r), capacity) {
		w.receipt.Doubted = &Doubted{Sample: *sample, Resource: r, Capacity: capacity}
	}
}

// withoutFinal refuses the values whose bucket is final, and reports whether anything of the sample is left.
func (w *shardWrite) withoutFinal(sample *series.Sample, b series.Bucket) (units.Amounts, bool) {
	usage, final := sample.Usage, false
	for _, r := range units.Resources() {
		if w.h.isFinal(int(r), b) {
			usage = usage.With(r, units.Unknown)
			final = true
		}
	}
	ok := !final || usage.Count() > 0
	if refused := sample.Usage.Count() - usage.Count(); refused > 0 || !ok {
		w.receipt.refuse(ErrRolledUp, sample, refused)
	}
	return usage, ok
}

// number finds or starts a series, unless that would pass the limit.
func (w *shardWrite) number(id series.Identity) (uint32, bool, error) {
	if number, _, ok := w.h.find(&id); ok {
		return number, true, nil
	}
	if len(w.h.series) == 0 && !id.IsNode() {
		if _, ok, err := w.number(series.Identity{}); !ok {
			return 0, false, err
		}
	}
	if ok, err := w.addSeries(w.h.day, 1); !ok {
		return 0, false, err
	}
	number := w.h.add(chunk.Series{Identity: id})
	w.described = append(w.described, number)
	return number, true, nil
}

func (w *shardWrite) describeNode(sample *series.Sample, bucket series.Bucket) {
	description := series.Node{Capacity: sample.Capacity, Allocatable: sample.Allocatable, Labels: sample.Labels}
	changed := w.node.describe(description, describedAt(sample, w.now))
	if changed {
		w.from = min(w.from, bucket)
	}
}

// describeContainer keeps the workload, requests, limits and restarts of a container's latest sample that has any.
func (w *shardWrite) describeContainer(number uint32, sample *series.Sample, fingerprint uint64, bucket series.Bucket) {
	if sample.Workload == "" && sample.Requests.Or(sample.Limits).Count() == 0 && !sample.Restarts.Known() {
		return
	}
	packed := &w.h.series[number]
	asOf := describedAt(sample, w.now)
	// Nearly every sample says what the one before did.
	if packed.fingerprint == fingerprint {
		packed.asOf = max(packed.asOf, uint32(asOf.Unix()))
		return
	}
	entry := packed.unpack()
	requests, limits, restarts := entry.Requests, entry.Limits, entry.Restarts
	renamed := false
	if asOf.Before(entry.AsOf) {
		entry.Requests = requests.Or(sample.Requests)
		entry.Limits = limits.Or(sample.Limits)
		entry.Restarts = cmp.Or(restarts, sample.Restarts)
	} else {
		entry.Requests = sample.Requests.Or(requests)
		entry.AsOf = asOf
		entry.Limits = sample.Limits.Or(limits)
		entry.Restarts = cmp.Or(sample.Restarts, restarts)
		renamed = sample.Workload != "" && sample.Workload != entry.Workload
	}
	if renamed {
		// The whole day's usage moves to the other workload.
		entry.Workload = sample.Workload
		bucket = w.h.day.start()
	}
	*packed = packSeries(entry)
	if renamed || entry.Requests != requests || entry.Limits != limits || entry.Restarts != restarts {
		w.described = append(w.described, number)
		w.from = min(w.from, bucket)
	}
}

// dropDuplicates reads the shard only if the new points do not all come after it.
func (w *shardWrite) dropDuplicates() error {
	w.columns = w.news.Columns()
	first, last := spanOf(w.columns)
	if first > w.h.last {
		return nil
	}
	if _, _, err := w.readColumns(&w.stored, w.h.shard, len(w.h.series), first, func(id segmentID) bool { return id.first <= last }); err != nil {
		return err
	}
	for i := range w.columns {
		c := &w.columns[i]
		keepNews(&c.Points, w.stored.Get(c.ColumnID))
	}
	w.columns = slices.DeleteFunc(w.columns, func(c chunk.Column) bool { return len(c.Times) == 0 })
	return nil
}

// countNews accounts for the points that are no duplicates.
func (w *shardWrite) countNews() {
	news := 0
	for i := range w.columns {
		c := &w.columns[i]
		w.from = min(w.from, series.BucketOf(time.Unix(c.Times[0], 0)))
		if c.IsUsage() {
			news += len(c.Times)
		}
	}
	w.receipt.Stored += news
	w.receipt.Duplicate += w.values - news
	if news < w.values {
		// The report's sums include duplicates, so it must not become part of a streak.
		w.report = series.NewReport()
	}
}

// keepNews removes the points for which old has a value that is no smaller.
func keepNews(p *series.Points, old series.Points) {
	n := 0
	for i, t := range p.Times {
		if j, found := slices.BinarySearch(old.Times, t); !found || old.Values[j] < p.Values[i] {
			p.Times[n], p.Values[n] = t, p.Values[i]
			n++
		}
	}
	p.Times, p.Values = p.Times[:n], p.Values[:n]
}

// write orders the batch so that every prefix of it is consistent.
func (w *shardWrite) write() error {
	if w.from == series.Latest && len(w.described) == 0 {
		return nil
	}
	if err := w.noteArrival(w.h.day, w.now); err != nil {
		return err
	}
	w.node.save(&w.batch)
	w.h.markPending(&w.batch, w.from)
	first, last := spanOf(w.columns)
	if len(w.columns) > 0 {
		w.h.markLate(&w.batch, time.Unix(first, 0), w.now)
	}
	if w.from < w.h.lookback.bucket {
		w.h.lookback = lookback{}
	}
	w.h.streak.Add(w.report, w.h.last)
	// A day's last samples also count in the first minutes of the next day, whose rollups may exist already.
	if last >= w.h.day.end().Time().Add(-series.Lookback).Unix() {
		next, err := w.head(w.node, w.h.day+1)
		if err != nil {
			return err
		}
		next.used = w.now
		next.lookback = lookback{}
		if len(next.series) == 0 {
			// The streak goes on over midnight.
			next.streak = w.h.streak.Clone()
		} else {
			next.streak = series.Streak{}
			next.markPending(&w.batch, next.day.start())
		}
	}
	slices.Sort(w.described)
	for _, number := range slices.Compact(w.described) {
		w.batch.Set(w.h.rawKey(tagSeries).number(number), w.h.series[number].unpack().Encode())
	}
	for id, value := range w.h.segments(w.columns, levelFresh) {
		if w.toSend {
			// It comes first, since a sample that is stored already is never queued again.
			w.batch.Set(w.outbox.key(w.h.shard), value)
			w.unsent = append(w.unsent, unsentWrite{w.h.day, len(value)})
		}
		w.batch.Set(id.key(w.h.shard), value)
	}
	return nil
}
