package democmd

import (
	"context"
	"time"

	"headroom.dev/headroom/clients/cli/internal/democluster"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	demoHistory = 14 * 24 * time.Hour
	// The server lives through the last days hour by hour, so that its bounds, quotas and savings are its own work.
	demoLending  = 5 * 24 * time.Hour
	demoInterval = 15 * time.Second
)

// A feeder plays the simulated cluster to a server.
type feeder struct {
	client *sdk.Client
	clock  *democluster.Clock
	seed   uint64
	batch  democluster.Batch
	// fitted is when two workloads were fitted and two nodes removed, so that there are savings to show.
	fitted time.Time
}

func (d *feeder) catchUp(ctx context.Context) error {
	defer d.clock.Release()
	now := time.Now().Truncate(series.BucketLength)
	for _, plan := range democluster.Plans() {
		if _, err := d.client.CreatePlan(ctx, plan); err != nil {
			return err
		}
	}
	d.fitted = now.Add(-demoHistory / 2).Truncate(24 * time.Hour)
	from := now.Add(-demoHistory)
	through := now.Add(-demoLending).Truncate(time.Hour)
	for !from.After(now) {
		d.clock.Hold(through)
		if err := d.feed(ctx, from, through); err != nil {
			return err
		}
		from = through.Add(series.BucketLength)
		through = through.Add(time.Hour)
		if through.After(now) {
			through = now
		}
	}
	d.clock.Release()
	return d.propose(ctx)
}

// feed writes a sample of everything for each bucket from one time through another, and then offers the quotas.
func (d *feeder) feed(ctx context.Context, from, through time.Time) error {
	w, err := d.client.NewWriter(ctx, nil)
	if err != nil {
		return err
	}
	var batch []*headroomv1.Sample
	for t := from; !t.After(through); t = t.Add(series.BucketLength) {
		samples := democluster.Samples(d.seed, t)
		if t.Before(d.fitted) {
			samples = democluster.BeforeFitting(samples)
		}
		for _, s := range d.batch.AddTo(samples, d.seed) {
			batch = append(batch, wire.Sample(s))
		}
		if len(batch) >= 10_000 || t.Equal(through) {
			if err := w.Send(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return d.offer(ctx, through)
}

func (d *feeder) offer(ctx context.Context, at time.Time) error {
	for n, err := range d.client.Nodes(ctx, &headroomv1.ListNodesRequest{LabelSelector: democluster.Label}) {
		if err != nil {
			return err
		}
		if n.GetStale() {
			continue
		}
		resp, err := d.client.GetQuota(ctx, &headroomv1.GetQuotaRequest{Node: n.GetName()})
		if err != nil {
			return err
		}
		d.batch.Offer(n.GetName(), resp.GetQuota(), at)
	}
	_, err := d.client.RecordDecisions(ctx, &headroomv1.RecordDecisionsRequest{Decisions: d.batch.Decisions()})
	return err
}

// propose plans on fitted requests, as the assessment does. The real ones fill every node.
func (d *feeder) propose(ctx context.Context) error {
	requests := map[series.Workload]units.Amounts{}
	for r, err := range d.client.Recommendations(ctx, &headroomv1.ListRecommendationsRequest{}) {
		if err != nil {
			return err
		}
		_, fitted := fit.Sampled(wire.Advice(r)).ForNewPod(fit.DefaultMaxRatio()).Total()
		requests[series.Workload{Namespace: r.GetNamespace(), Name: r.GetWorkload()}] = fitted.Requests
	}
	plan, err := democluster.Snapshot(requests).Plan(ctx, repack.DefaultOptions())
	if err != nil {
		return err
	}
	m := wire.Repack(plan)
	m.Message = "Planned as if the pods' requests had been fitted, as in the assessment. That also weighs forecasts, so it may keep a node more."
	return d.client.ProposeRepack(ctx, m)
}

func (d *feeder) keepFeeding(ctx context.Context) error {
	for ticks := time.Tick(demoInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			// The ticker's own time would lag the wall clock after a laptop's sleep.
			now := time.Now()
			if err := d.feed(ctx, now, now); err != nil {
				return err
			}
		}
	}
}
