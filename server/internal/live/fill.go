package live

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// firstWait is how long the first snapshot waits for rollups, and for its forecasts. The rest are made as they are asked for,
// so that a large cluster is served soon.
const firstWait = 300 * time.Millisecond

// fill makes the next snapshot from the old one and what has changed in the store.
// It forecasts every node again, since a node's forecast also depends on its workloads' pods elsewhere.
func (s *State) fill(ctx context.Context, next, old *Snapshot, cores int) error {
	next.Nodes = s.copyNodes(old)
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(cores)
	group.Go(func() (err error) { next.storedUsage, err = s.readWorkloads(reading, old.storedUsage); return err })
	if !s.boundsRead {
		group.Go(func() error { return next.readBounds(s.store) })
	}
	for _, n := range next.Nodes {
		if from, changed := s.behind[n.Name]; changed {
			group.Go(func() error { return s.readNode(reading, n, from, next.Now) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	next.Nodes = slices.DeleteFunc(next.Nodes, func(n *Node) bool { return n.gone })
	pasts := make([]forecast.Past, len(next.Nodes))
	for i, n := range next.Nodes {
		next.prepare(n)
		pasts[i] = forecast.Past{Node: n.Name, Usage: [...]forecast.History{&n.Protected[0], &n.Protected[1], &n.Protected[2]}}
	}
	next.correction = s.reviewer.Review(pasts, next.ForecastOptions())
	next.correctWorkloads()
	next.addWorkloads()
	waiting := ctx
	if old.Now.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, firstWait)
		defer cancel()
	}
	recorded := next.forecastAll(waiting, cores)
	if err := ctx.Err(); err != nil {
		return err
	}
	// A full disk must not stop the forecasts.
	if err := s.store.SaveBounds(recorded); err != nil {
		s.logger.WarnContext(ctx, "this hour's bounds will not be scored after a restart", "error", err)
	}
	return nil
}

// addWorkloads finds the workloads on the nodes, and their profiles.
func (s *Snapshot) addWorkloads() {
	s.Workloads = workloadsOf(s.Nodes)
	for _, w := range s.Workloads {
		s.profiles.Add(w.Workload, s.usage[w.Workload], time.Unix(w.started, 0), s.ForecastOptions())
	}
}

// copyNodes adds the new ones, with nothing but their names.
func (s *State) copyNodes(old *Snapshot) []*Node {
	nodes := make([]*Node, 0, len(old.Nodes))
	for _, n := range old.Nodes {
		nodes = append(nodes, &Node{Node: n.Node, history: n.history, excesses: n.excesses, bounds: n.bounds, earlierMessage: n.message.Load()})
	}
	for name := range s.behind {
		if old.Node(name) == nil {
			nodes = append(nodes, &Node{Node: series.Node{Name: name}})
			s.behind[name] = series.Earliest
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return byName(a, b.Name) })
	return nodes
}

// readNode reads a node's history from some bucket on. It stops at the present, since a clock that ran ahead may have left more.
func (s *State) readNode(ctx context.Context, n *Node, from series.Bucket, minute time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	described, stored := s.store.Node(n.Name)
	period := storage.Period{From: from, To: series.BucketOf(series.Present(minute.Add(time.Minute))) + 1}
	tail, err := s.store.NodeHistory(n.Name, period)
	if err == nil && from > series.Earliest && n.needsWholeHistory(described.Capacity, from, tail) {
		period.From = series.Earliest
		tail, err = s.store.NodeHistory(n.Name, period)
	}
	if err != nil {
		return err
	}
	if period.From == series.Earliest {
		excesses := tail.Excesses(described.Capacity)
		s.logExcesses(ctx, n, excesses)
		n.excesses = excesses
		tail = tail.Corrected(excesses)
	}
	n.splice(period.From, tail)
	n.Labels = described.Labels
	n.Capacity = described.Capacity
	n.Allocatable = described.Allocatable
	n.gone = !stored
	return nil
}

type usage map[series.Workload][3]series.Packed

// readWorkloads reads them all again, from the first day on which any node has changed.
func (s *State) readWorkloads(ctx context.Context, old usage) (usage, error) {
	if len(s.behind) == 0 {
		return old, nil
	}
	from := slices.Min(slices.Collect(maps.Values(s.behind)))
	next, read := make(usage, len(old)), make(map[series.Workload]series.Bucket, len(old))
	maps.Copy(next, old)
	replace := func(w series.Workload, until series.Bucket, curves series.Curves) (empty bool) {
		packed, empty := next[w], true
		for r := range packed {
			packed[r] = packed[r].With(max(from, read[w]), until, curves[r])
			_, end := packed[r].Span()
			empty = empty && end == 0
		}
		next[w], read[w] = packed, until
		return empty
	}
	err := s.store.WholePods(ctx, from, func(w series.Workload, dayEnd series.Bucket, curves series.Curves) { replace(w, dayEnd, curves) })
	maps.DeleteFunc(next, func(w series.Workload, _ [3]series.Packed) bool { return replace(w, series.Latest, series.Curves{}) })
	return next, err
}

// forecastAll makes the nodes' summaries until ctx ends, and gives the bounds that are new for this hour.
func (s *Snapshot) forecastAll(ctx context.Context, cores int) map[string]storage.PastBound {
	var mu sync.Mutex
	var workers sync.WaitGroup
	recorded := map[string]storage.PastBound{}
	for first := range cores {
		workers.Go(func() {
			for i := first; i < len(s.Nodes) && ctx.Err() == nil; i += cores {
				if past, ok := s.record(s.Nodes[i]); ok {
					mu.Lock()
					recorded[s.Nodes[i].Name] = past
					mu.Unlock()
				}
			}
		})
	}
	workers.Wait()
	return recorded
}
