package api

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/storage"
)

// A readModel finds the nodes and workloads that calls are about.
type readModel struct {
	state    *live.State
	profiles profileReader
	listings *listings
	// stopping is closed when the server shuts down.
	stopping <-chan struct{}
}

type profileReader interface {
	Profile(w series.Workload, p storage.Period) (series.Profile, error)
}

func (m readModel) snapshot(ctx context.Context) (*live.Snapshot, error) {
	snapshot, err := m.state.Current(ctx)
	return snapshot, failed(err)
}

// A subjectRequest names a node or a workload.
type subjectRequest interface {
	GetNode() string
	GetNamespace() string
	GetWorkload() string
	GetContainer() string
}

// A subject is the node or workload that a request is about.
type subject struct {
	*live.Snapshot
	usage, batch series.Curves
	// start is the time that the forecast is made at.
	start    time.Time
	forecast func(units.Resource) *forecast.Forecast
}

func (m readModel) subject(ctx context.Context, req subjectRequest) (*subject, error) {
	snapshot, n, err := m.subjectNode(ctx, req)
	if err != nil {
		return nil, err
	}
	if n == nil {
		return m.workloadSubject(ctx, snapshot, req)
	}
	return nodeSubject(snapshot, n, snapshot.Now)
}

// subjectAtLastSample is a node as it was when it was last measured, or a workload as it was when the cluster went silent.
func (m readModel) subjectAtLastSample(ctx context.Context, req subjectRequest) (*subject, error) {
	snapshot, n, err := m.subjectNode(ctx, req)
	if err != nil {
		return nil, err
	}
	snapshot = snapshot.AtLastSample()
	if n == nil {
		return m.workloadSubject(ctx, snapshot, req)
	}
	start := n.LastMeasured.Truncate(time.Minute)
	if start.IsZero() || start.After(snapshot.Now) {
		start = snapshot.Now
	}
	return nodeSubject(snapshot, n, start)
}

// subjectNode finds the node that a request names. It is nil if the request names a workload.
func (m readModel) subjectNode(ctx context.Context, req subjectRequest) (*live.Snapshot, *live.Node, error) {
	isNode := req.GetNode() != ""
	if isNode == (req.GetWorkload() != "") || isNode && req.GetNamespace()+req.GetContainer() != "" {
		return nil, nil, invalid("name either a node, or a workload with its optional namespace and container")
	}
	snapshot, err := m.snapshot(ctx)
	if err != nil || !isNode {
		return snapshot, nil, err
	}
	n, err := findNode(ctx, snapshot, req.GetNode())
	return snapshot, n, err
}

func nodeSubject(snapshot *live.Snapshot, n *live.Node, start time.Time) (*subject, error) {
	history, err := snapshot.History(n, series.Earliest)
	return &subject{
		Snapshot: snapshot, usage: history.Protected, batch: history.Batch, start: start,
		forecast: func(r units.Resource) *forecast.Forecast { return snapshot.ForecastAt(n, history, r, start) },
	}, failed(err)
}

func (m readModel) workloadSubject(ctx context.Context, snapshot *live.Snapshot, req subjectRequest) (*subject, error) {
	w, err := findWorkload(ctx, snapshot, req.GetNamespace(), req.GetWorkload())
	if err != nil {
		return nil, err
	}
	profile, err := m.profiles.Profile(w.Workload, storage.Period{To: series.Latest})
	if err != nil {
		return nil, failed(err)
	}
	profile = snapshot.Corrected(w.Workload, profile)
	requests := map[string]units.Amounts{}
	for name := range profile {
		requests[name] = units.Amounts{}
	}
	for _, c := range w.Newest.Containers {
		requests[c.Name] = c.Requests
	}
	requests[series.WholePod] = w.Newest.Requests()
	container := req.GetContainer()
	if _, ok := requests[container]; !ok {
		return nil, status.Errorf(codes.NotFound, "workload %s has no container %.80q; it has %q",
			w.Workload, container, slices.Sorted(maps.Keys(requests))[1:])
	}
	return &subject{Snapshot: snapshot, usage: profile[container], start: snapshot.Now, forecast: func(r units.Resource) *forecast.Forecast {
		return forecast.ForWorkload(w.Workload, profile[container][r], requests[container].Get(r), r, snapshot.ForecastOptions())
	}}, nil
}
