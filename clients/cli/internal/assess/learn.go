package assess

import (
	"context"
	"sync"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const week = 7 * 24 * time.Hour

// knowledge is what a server would know at the end of the history.
type knowledge struct {
	start, end time.Time
	// The buckets [from, to) are the last week, or all of a shorter history.
	from, to  series.Bucket
	nodes     map[string]*knownNode
	workloads map[series.Workload]*knownWorkload
}

type knownNode struct {
	series.Node
	history series.NodeHistory
	shape   forecast.Shape
}

// A knownWorkload ran in the last week, or still gets advice.
type knownWorkload struct {
	// advice is empty unless advised.
	advice  advice.Advice
	advised bool
	newest  series.Placement
	shape   forecast.Shape
	// usage is the mean of one replica in the last week.
	usage price.Size
	// lastHour is the mean of one replica in the last hour.
	lastHour units.Amounts
	replicas replicaCounts
}

// learn holds the rollups of only a few workloads at a time.
func learn(ctx context.Context, recording *backtest.Recording, zone *time.Location, progress func(float64)) (*knowledge, error) {
	k := &knowledge{nodes: map[string]*knownNode{}, workloads: map[series.Workload]*knownWorkload{}}
	k.start, k.end = recording.Span()
	k.to = series.BucketOf(k.end) + 1
	k.from = max(series.BucketOf(k.start), k.to-series.Bucket(week/series.BucketLength))

	var nodes []*knownNode
	for _, n := range recording.Nodes() {
		k.nodes[n.Name] = &knownNode{Node: n}
		nodes = append(nodes, k.nodes[n.Name])
	}
	if err := backtest.Each(ctx, nodes, func(n *knownNode) { n.history = recording.NodeHistory(n.Name) }); err != nil {
		return nil, err
	}
	var stays advice.Cluster
	var pasts []forecast.Past
	for _, n := range nodes {
		stays.Add(n.Node, n.history)
		pasts = append(pasts, forecast.Past{Node: n.Name, Usage: forecast.Plain(n.history.Protected)})
	}
	opts := forecast.Options{Now: k.end, Zone: zone}
	opts.Correction = new(forecast.Reviewer).Review(pasts, opts)

	var profiles forecast.Profiles
	var mu sync.Mutex
	workloads, done := recording.Workloads(), 0
	err := backtest.Each(ctx, workloads, func(w series.Workload) {
		subject := stays.Workload(w, recording.Profile(w))
		if len(subject.Stays) == 0 {
			return
		}
		known, usage := k.learnWorkload(subject, opts), subject.Profile[series.WholePod].Pack()
		mu.Lock()
		defer mu.Unlock()
		profiles.Add(w, usage, subject.Newest().First, opts)
		if known != nil {
			k.workloads[w] = known
		}
		done++
		progress(float64(done) / float64(len(workloads)))
	})
	if err != nil {
		return nil, err
	}
	return k, backtest.Each(ctx, nodes, func(n *knownNode) {
		for _, r := range units.Resources() {
			n.shape[r] = forecast.ForNode(n.Node, n.history, profiles, r, opts).Daily(forecast.DefaultRisk(r))
		}
	})
}

// learnWorkload gives nil for one that is batch, or that ended before the last week.
func (k *knowledge) learnWorkload(w advice.Workload, opts forecast.Options) *knownWorkload {
	whole := w.Profile[series.WholePod]
	known := &knownWorkload{newest: w.Newest().Placement, advised: w.GetsAdvice(k.end)}
	lastWeek := whole.Slice(k.from, k.to)
	if known.newest.Batch || lastWeek.Empty() && !known.advised {
		return nil
	}
	if known.advised {
		known.advice = advice.For(w, advice.Options{Now: k.end, HistoryStart: k.start})
	}
	for _, r := range units.Resources() {
		daily := forecast.ForWorkload(w.Workload, whole[r], known.newest.Requests().Get(r), r, opts).Daily(forecast.DefaultRisk(r))
		// Where history is short, the requests that count are those of the pod to be placed.
		if daily.Basis >= forecast.BasisWorkload {
			known.shape[r] = daily
		}
	}
	known.usage = price.SizeOf(k.meanSince(lastWeek, k.from))
	known.lastHour = k.meanOfLastHour(lastWeek)
	known.replicas = countReplicas(lastWeek, !isJob(w.Workload))
	return known
}

func (k *knowledge) meanSince(usage series.Curves, from series.Bucket) (mean units.Amounts) {
	for _, r := range units.Resources() {
		if cell := usage[r].Summary(from, k.to); cell.Known() {
			mean = mean.With(r, r.FromSteps(cell.Mean))
		}
	}
	return mean
}

func (k *knowledge) meanOfLastHour(usage series.Curves) units.Amounts {
	return k.meanSince(usage, series.BucketOf(k.end.Add(-time.Hour)))
}

// measures reports whether any node has usage of a resource.
func (k *knowledge) measures(r units.Resource) bool {
	for _, n := range k.nodes {
		if n.history.Protected[r].Summary(k.from, k.to).Known() {
			return true
		}
	}
	return false
}

// alive reports whether the node still reported at the end of the history.
func (k *knowledge) alive(n *knownNode) bool {
	return k.end.Sub(n.history.LastHeard()) <= forecast.DefaultStaleAfter
}
