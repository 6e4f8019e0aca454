package api

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/storage"
)

func (s forecastService) ListRecommendations(
	ctx context.Context, req *headroomv1.ListRecommendationsRequest,
) (*headroomv1.ListRecommendationsResponse, error) {
	var args arguments
	horizon := args.duration("horizon", req.GetHorizon(), advice.DefaultHorizon)
	args.risk(req.GetRisk())
	if args.err != nil {
		return nil, args.err
	}
	snapshot, err := s.model.view(ctx, req)
	if err != nil {
		return nil, err
	}
	l, err := s.model.listings.workloadsByName(snapshot, "recommendations", req, snapshot.GetsAdvice)
	if err != nil {
		return nil, err
	}
	resp := &headroomv1.ListRecommendationsResponse{TotalSize: int32(len(l.entries)), AsOf: asOf(snapshot)}
	resp.Recommendations, resp.NextPageToken, err = page(req, snapshot, l, func(i int) (*headroomv1.Recommendation, error) {
		m, err := s.model.recommend(ctx, snapshot, snapshot.Workloads[i], horizon, req.GetRisk())
		if err == nil && req.GetWithFitting() {
			addFitting(m)
		}
		return m, err
	})
	return resp, err
}

func (m readModel) recommend(
	ctx context.Context, snapshot *live.Snapshot, w *live.Workload, horizon time.Duration, risk float64,
) (*headroomv1.Recommendation, error) {
	profile, err := m.profiles.Profile(w.Workload, storage.Period{To: series.Latest})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, failed(err)
	}
	r := &headroomv1.Recommendation{Namespace: w.Namespace, Workload: w.Name, Replicas: uint32(w.Replicas)}
	describeAdvice(r, snapshot.Advice(w, profile, horizon, risk), risk)
	return r, nil
}

func describeAdvice(m *headroomv1.Recommendation, a advice.Advice, risk float64) {
	var requests units.Amounts
	var totalFreed difference
	for _, c := range a.Containers {
		container := wire.ContainerRecommendation(c)
		var freed difference
		for _, r := range units.Resources() {
			container.Evidence = append(container.Evidence, live.Evidence(c.Evidence[r], r, risk))
			if request := c.Requests.Get(r); request.Known() {
				amount := (request - c.Recommended.Get(r)) * units.Amount(m.GetReplicas())
				freed.add(r, amount)
				totalFreed.add(r, amount)
			}
		}
		container.Freed = freed.message()
		m.Containers = append(m.Containers, container)
		requests = requests.Add(c.Requests)
	}
	m.Requests = wire.Resources(requests)
	m.Freed = totalFreed.message()
	m.Recommended = wire.Resources(a.Recommended())
	m.Startup = wire.Resources(a.Startup())
	m.NodeRoom = wire.Resources(a.NodeRoom)
}

// addFitting gives what "headroom recommend" works out of the same message when it has no cluster to read.
func addFitting(m *headroomv1.Recommendation) {
	pod := fit.Sampled(wire.Advice(m))
	if m.GetNamespace() == metav1.NamespaceSystem {
		pod.Skipped = fit.CannotOptIn(m.GetNamespace())
	}
	for i, fitted := range pod.ForNewPod(fit.DefaultMaxRatio()) {
		container := m.GetContainers()[i]
		for _, r := range fit.Resources() {
			container.Fitting = append(container.Fitting, &headroomv1.Fitting{
				Resource: wire.Resource(r), Request: wire.Value(wire.Resources(fitted.After.Requests), r), Reasons: fitted.Reasons[r],
			})
		}
	}
}

// A difference is like units.Amounts, but may be negative.
type difference [3]*units.Amount

func (d *difference) add(r units.Resource, v units.Amount) {
	if d[r] == nil {
		d[r] = new(units.Amount)
	}
	*d[r] += v
}

func (d *difference) message() *headroomv1.Resources {
	var values [3]*float64
	for r, v := range d {
		if v != nil {
			values[r] = new(units.Resource(r).ToBase(*v))
		}
	}
	return &headroomv1.Resources{CpuCores: values[units.CPU], MemoryBytes: values[units.Memory], DiskBytes: values[units.Disk]}
}
