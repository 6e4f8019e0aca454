package api

import (
	"context"
	"maps"
	"slices"
	"strings"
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
	adviser  *live.Adviser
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
		return m.workloadSubject(snapshot, req)
	}
	return nodeSubject(snapshot, n, snapshot.Now), nil
}

// subjectAtLastSample is a node as it was when it was last measured, or a workload as it was when the cluster went silent.
func (m readModel) subjectAtLastSample(ctx context.Context, req subjectRequest) (*subject, error) {
	snapshot, n, err := m.subjectNode(ctx, req)
	if err != nil {
		return nil, err
	}
	snapshot = snapshot.AtLastSample()
	if n == nil {
		return m.workloadSubject(snapshot, req)
	}
	start := n.LastMeasured.Truncate(time.Minute)
	if start.IsZero() || start.After(snapshot.Now) {
		start = snapshot.Now
	}
	return nodeSubject(snapshot, n, start), nil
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
	n, err := findNode(snapshot, req.GetNode())
	return snapshot, n, err
}

func nodeSubject(snapshot *live.Snapshot, n *live.Node, start time.Time) *subject {
	history := n.Unpacked()
	return &subject{
		Snapshot: snapshot, usage: history.Protected, batch: series.UnpackCurves(n.Batch, series.Earliest, series.Latest), start: start,
		forecast: func(r units.Resource) *forecast.Forecast { return snapshot.ForecastAt(n, history, r, start) },
	}
}

func (m readModel) workloadSubject(snapshot *live.Snapshot, req subjectRequest) (*subject, error) {
	w, err := findWorkload(snapshot, req.GetNamespace(), req.GetWorkload())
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

// resolve refuses a node or a workload that is misspelt, and completes the workload's name. Either may be empty.
func (m readModel) resolve(ctx context.Context, node string, w series.Workload) (series.Workload, error) {
	snapshot, err := m.snapshot(ctx)
	if err == nil && node != "" {
		_, err = findNode(snapshot, node)
	}
	if err != nil || w.Name == "" {
		return w, err
	}
	found, err := findWorkload(snapshot, w.Namespace, w.Name)
	if err != nil {
		return w, err
	}
	return found.Workload, nil
}

func findNode(snapshot *live.Snapshot, name string) (*live.Node, error) {
	if name == "" {
		return nil, invalid("name a node")
	}
	if n := snapshot.Node(name); n != nil {
		return n, nil
	}
	return nil, status.Errorf(codes.NotFound, `there is no node %.80q; "headroom nodes" lists them`, name)
}

// isWorkload matches a workload's name with or without its kind.
func isWorkload(name, wanted string) bool {
	_, bare, hasKind := strings.Cut(name, "/")
	return name == wanted || hasKind && bare == wanted
}

func findWorkload(snapshot *live.Snapshot, namespace, name string) (*live.Workload, error) {
	var matches []*live.Workload
	for _, w := range snapshot.Workloads {
		if w.Namespace == namespace && w.Name == name {
			return w, nil
		}
		if (namespace == "" || w.Namespace == namespace) && isWorkload(w.Name, name) {
			matches = append(matches, w)
		}
	}
	switch len(matches) {
	case 0:
		return nil, status.Errorf(codes.NotFound, `there is no workload %.80q; "headroom workloads" lists them`, name)
	case 1:
		return matches[0], nil
	default:
		return nil, invalid("%d workloads match, such as %s in namespace %s and %s in namespace %s; give the kind and the namespace",
			len(matches), matches[0].Name, matches[0].Namespace, matches[1].Name, matches[1].Namespace)
	}
}
