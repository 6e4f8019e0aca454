// Package overview sums the nodes up for people.
package overview

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
)

const bucketsPerHour = series.Bucket(time.Hour / series.BucketLength)

// Totals gives the state of the moment.
func Totals(s *live.Snapshot, lender *lending.Lender) *headroomv1.GetOverviewResponse {
	resp := &headroomv1.GetOverviewResponse{Scores: s.Scores()}
	var capacity, requested, used, bound, idle, lent, batch units.Amounts
	set, unreadable := lender.Plans.Current()
	for _, n := range s.Nodes {
		m := n.Summary
		if m.GetStale() {
			resp.StaleNodes++
			continue
		}
		resp.Nodes++
		capacity, requested, used = capacity.Add(n.Capacity), requested.Add(wire.Amounts(m.GetRequests())), used.Add(wire.Amounts(m.GetUsage()))
		bound, idle = bound.Add(wire.Amounts(m.GetIdleCapacity().GetBound())), idle.Add(wire.Amounts(m.GetIdleCapacity().GetIdle()))
		last := series.BucketOf(n.History.LastMeasured())
		batch = batch.Add(batchMean(n, last, last+1))
		if unreadable == nil {
			q, _ := lender.QuotaBy(set, s, n.Name)
			if lent = lent.Add(wire.Amounts(q.GetAmount())); lending.Lends(q) {
				resp.LendingNodes++
			}
		}
	}
	resp.Capacity, resp.Requested, resp.Used, resp.Bound = wire.Resources(capacity), wire.Resources(requested), wire.Resources(used), wire.Resources(bound)
	resp.Idle, resp.Lent, resp.BatchUsed = wire.Resources(idle), wire.Resources(lent), wire.Resources(batch)
	return resp
}

// batchMean takes a gap as no batch while the node itself has samples, since all its pods are reported along with it.
func batchMean(n *live.Node, from, to series.Bucket) (mean units.Amounts) {
	for _, r := range units.Resources() {
		var sum, count int64
		for b := from; b < to; b++ {
			if n.History.Protected[r].At(b).Known() {
				sum, count = sum+int64(n.History.Batch[r].At(b).Mean), count+1
			}
		}
		if count > 0 {
			mean = mean.With(r, r.FromSteps(units.Steps(sum/count)))
		}
	}
	return mean
}

// hoursOf gives the start and the number of the hours that cover some of the past, up to the one under way.
func hoursOf(s *live.Snapshot, past time.Duration) (start time.Time, count int) {
	count = int((past + time.Hour - 1) / time.Hour)
	return s.Now.Truncate(time.Hour).Add(-time.Duration(count-1) * time.Hour), count
}

type hour struct{ requested, used, batch, bound units.Amounts }

// Hours gives the sums in each hour that has samples.
func Hours(s *live.Snapshot, past time.Duration) (all []*headroomv1.OverviewHour) {
	start, count := hoursOf(s, past)
	hours := make([]hour, count)
	for _, n := range s.Nodes {
		addUsage(hours, series.BucketOf(start), n)
		addRequests(hours, start, s.Now, n)
		for _, b := range n.Bounds() {
			if i := int(b.Start.Sub(start) / time.Hour); !b.Start.Before(start) && i < count {
				hours[i].bound = hours[i].bound.Add(b.Bound)
			}
		}
	}
	for i, h := range hours {
		if h.used.Count() > 0 {
			all = append(all, &headroomv1.OverviewHour{
				Time:      timestamppb.New(start.Add(time.Duration(i) * time.Hour)),
				Requested: wire.Resources(h.requested), Used: wire.Resources(h.used), BatchUsed: wire.Resources(h.batch), Bound: wire.Resources(h.bound),
			})
		}
	}
	return all
}

func addUsage(hours []hour, from series.Bucket, n *live.Node) {
	for i := range hours {
		var used units.Amounts
		for _, r := range units.Resources() {
			if c := n.History.Protected[r].Summary(from, from+bucketsPerHour); c.Known() {
				used = used.With(r, r.FromSteps(c.Mean))
			}
		}
		hours[i].used, hours[i].batch = hours[i].used.Add(used), hours[i].batch.Add(batchMean(n, from, from+bucketsPerHour))
		from += bucketsPerHour
	}
}

// addRequests weighs each pod by the part of the hour so far that it ran for.
func addRequests(hours []hour, start, now time.Time, n *live.Node) {
	elapsed := cmp.Or(now.Sub(start), time.Second).Hours()
	for _, p := range n.History.Pods {
		if p.Batch {
			continue
		}
		requests := p.Requests()
		from, to := max(p.First.Sub(start).Hours(), 0), min(p.Until.Sub(start).Hours(), elapsed)
		for i := int(from); float64(i) < to && i < len(hours); i++ {
			h := float64(i)
			hours[i].requested = hours[i].requested.Add(scaled(requests, (min(to, h+1)-max(from, h))/(min(elapsed, h+1)-h)))
		}
	}
}

func scaled(a units.Amounts, factor float64) units.Amounts {
	for _, r := range units.Resources() {
		if v := a.Get(r); v.Known() {
			a = a.With(r, units.Amount(float64(v)*max(factor, 0)+0.5))
		}
	}
	return a
}
