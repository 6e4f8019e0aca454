package overview

import (
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
)

// An hour is the sums of all nodes' means.
type hour struct{ Requested, Used, Batch, Bound units.Amounts }

func sumDay(s *live.Snapshot, d live.Day) ([]hour, error) {
	hours := make([]hour, (d.To-d.From)/bucketsPerHour)
	changes := make([]units.Amount, d.To-d.From+1)
	err := d.EachNode(func(n *live.NodeDay) {
		for _, r := range units.Resources() {
			addUsage(hours, d.From, n, r, changes)
		}
	})
	if err != nil {
		return nil, err
	}
	err = s.EachBound(d.Period, func(at time.Time, bound units.Amounts) {
		h := &hours[(series.BucketOf(at)-d.From)/bucketsPerHour]
		h.Bound = h.Bound.Add(bound)
	})
	return hours, err
}

// addUsage takes every mean over the buckets in which the node has samples, so that they can be compared.
func addUsage(hours []hour, first series.Bucket, n *live.NodeDay, r units.Resource, changes []units.Amount) {
	known := requestChanges(changes, first, n, r)
	var requests units.Amount
	for i := range hours {
		var requested, used, batch, count units.Amount
		for b := series.Bucket(i) * bucketsPerHour; b < series.Bucket(i+1)*bucketsPerHour; b++ {
			requests += changes[b]
			if c := n.Protected[r].At(first + b); c.Known() {
				requested += requests
				used += r.FromSteps(c.Mean)
				batch += r.FromSteps(n.Batch[r].At(first + b).Mean)
				count++
			}
		}
		if count == 0 {
			continue
		}
		add := func(to *units.Amounts, sum units.Amount) { *to = to.With(r, max(to.Get(r), 0)+sum/count) }
		add(&hours[i].Used, used)
		add(&hours[i].Batch, batch)
		if known {
			add(&hours[i].Requested, requested)
		}
	}
}

// requestChanges counts a pod in the buckets at whose end it ran, so that it and its replacement do not both count.
func requestChanges(changes []units.Amount, first series.Bucket, n *live.NodeDay, r units.Resource) (known bool) {
	clear(changes)
	last := series.Bucket(len(changes) - 1)
	for i := range n.Pods {
		p := &n.Pods[i]
		v, end := p.Requests().Get(r), series.BucketOf(p.Until)-first
		if p.Batch || !v.Known() {
			continue
		}
		known = true
		if n.Runs(p) {
			end = last
		}
		changes[min(max(series.BucketOf(p.First)-first, 0), last)] += v
		changes[min(max(end, 0), last)] -= v
	}
	return known
}
