package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// firstWait is how long the first snapshot waits for rollups, so that quotas are served soon.
const firstWait = 300 * time.Millisecond

func allCores() int { return runtime.GOMAXPROCS(0) }

// refresh brings everything up to date, and publishes a snapshot if anything has changed. It needs the lock.
func (s *State) refresh(ctx context.Context, cores int) error {
	defer prometheus.NewTimer(s.refreshSeconds).ObserveDuration()
	awaited := s.awaited.Load()
	// On a full disk, forecasts go on from the rollups that there are.
	if err := s.rollUp(ctx, cores); err != nil && !errors.Is(err, storage.ErrFull) {
		return err
	}
	if s.Latest() == nil && s.nodes == nil {
		s.resume(ctx)
	}
	changed := s.takeNodeChanges()
	s.noteRecreated()
	if err := s.takeWorkloadChanges(ctx); err != nil {
		return err
	}
	next := draft{basis: s.newBasis(), deleted: s.deleted}
	s.forgetIfOutdated(&next.basis)
	isBehind := len(s.behind) > 0 || s.usageBehind != series.Latest || awaited > s.reflected.Load()
	if isBehind || !next.Now.Equal(s.Now) || next.kept != s.kept || next.exclusionsHash != s.exclusionsHash {
		if err := s.fill(ctx, &next, cores); err != nil {
			return err
		}
		if err := s.forecastOrDefer(ctx, &next, changed, cores); err != nil {
			return err
		}
		s.draft = next
		s.behind = map[string]series.Bucket{}
		s.usageBehind = series.Latest
		s.publish()
	}
	s.reflected.Store(awaited)
	return nil
}

// rollUp takes in all new samples, except at the start of a server that has many.
func (s *State) rollUp(ctx context.Context, cores int) error {
	if s.Latest() != nil {
		return s.store.RollUpOn(ctx, cores, s.clock())
	}
	backlog, err := s.store.Backlog()
	if err != nil {
		return err
	}
	// These are the agents' last minutes before a restart, which the first round takes in.
	if len(backlog) > largeFrom && slices.Min(slices.Collect(maps.Values(backlog))) >= series.BucketOf(s.clock().Add(-series.Lookback)) {
		return nil
	}
	rolling, cancel := context.WithTimeout(ctx, firstWait)
	defer cancel()
	err = s.store.RollUpOn(rolling, cores, s.clock())
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// Quotas go by the rollups that there were before the restart, and other calls wait for the rest.
		s.RefreshBeforeReads()
		return nil
	}
	return err
}

func (s *State) takeNodeChanges() map[string]series.Bucket {
	changed := s.store.NodeChanges()
	for name, from := range changed {
		s.noteBehind(name, from)
	}
	return changed
}

func (s *State) takeWorkloadChanges(ctx context.Context) error {
	changed, err := s.store.WorkloadChanges(ctx, s.clock())
	s.usageBehind = min(s.usageBehind, changed)
	if errors.Is(err, storage.ErrFull) {
		return nil
	}
	return err
}

// forgetIfOutdated has everything read again if what is in memory does not suit the next basis.
func (s *State) forgetIfOutdated(next *basis) {
	// The histories end where the clock stood before.
	clockWasSet := next.Now.Before(s.Now) || s.Latest() != nil && next.Now.Sub(s.Now) > time.Hour
	// The stays of a one-off workload may have been dropped, and an exclusion needs them.
	excludesOneOff := slices.ContainsFunc(next.exclusions, func(e series.Exclusion) bool {
		return e.Workload.Name != "" && s.catalog.find(e.Workload) == nil && !slices.Contains(s.exclusions, e)
	})
	if clockWasSet || excludesOneOff {
		s.forgetAll()
	}
}

// fill makes the next draft from the present one and what has changed in the store.
func (s *State) fill(ctx context.Context, next *draft, cores int) error {
	var renewed []*Node
	next.nodes, renewed = s.copyNodes(&next.basis)
	running, err := s.runningOneOffs(ctx, next.Now, cores)
	if err != nil {
		return err
	}
	reader := nodeReader{&next.basis, func(w series.Workload) bool { return running[w] || s.catalog.find(w) != nil }}
	err = inParallel(ctx, len(renewed), cores, func(i int) error {
		return reader.read(ctx, renewed[i], s.behindFrom(renewed[i].Name), noTail)
	})
	if err != nil {
		return err
	}
	s.retireDeleted(next, next.nodes)
	next.nodes = slices.DeleteFunc(next.nodes, func(n *Node) bool { return n.forgotten })
	next.renewCatalog()
	next.usage, err = s.readUsage(ctx, next.catalog, next.kept, cores)
	if err != nil {
		return err
	}
	if err := s.completeBasis(next); err != nil {
		return err
	}
	for _, n := range renewed {
		next.prepare(n, nil)
	}
	return nil
}

// forecastOrDefer makes a small cluster's forecasts. A large one's take seconds, so they are made as they are asked for, or by Load or a round.
func (s *State) forecastOrDefer(ctx context.Context, next *draft, changed map[string]series.Bucket, cores int) error {
	switch {
	case !isLarge(next.nodes):
		// Nothing would renew these files, so they would outlast the history.
		s.saved = checkpointHead{}
		s.remove(ctx, s.checkpoint)
		s.remove(ctx, s.handover)
		return s.forecastAll(ctx, next.nodes, cores)
	case s.Latest() == nil:
		s.takeOver(ctx, next, changed)
	default:
		// Reads have waited for some write, and a restart must not take that back.
		s.remove(ctx, s.handover)
	}
	return nil
}

func (s *State) remove(ctx context.Context, file storage.Cache) {
	if err := file.Remove(); err != nil {
		s.logger.WarnContext(ctx, "an outdated file cannot be removed from the cache", "error", err)
	}
}

// copyNodes copies those that have to be renewed, and adds the new ones. It gives all nodes, and those.
func (s *State) copyNodes(next *basis) (all, renewed []*Node) {
	for _, n := range s.nodes {
		if s.mayHaveNews(n) || n.hasAged(next) {
			n = n.copy()
			renewed = append(renewed, n)
		}
		all = append(all, n)
	}
	for name := range s.behind {
		if findNode(s.nodes, name) == nil {
			s.behind[name] = series.Earliest
			n := s.deleted.newNode(name)
			all = append(all, n)
			renewed = append(renewed, n)
		}
	}
	slices.SortFunc(all, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	return all, renewed
}

// mayHaveNews is false for a node that is gone, unless its rollups have changed.
func (s *State) mayHaveNews(n *Node) bool { return !n.Gone || s.behindFrom(n.Name) != series.Latest }

// hasAged is true about once a day for a node that is gone, as its scores grow old and its history expires.
func (n *Node) hasAged(next *basis) bool {
	return next.Now.Sub(n.asOf) >= 24*time.Hour || n.startsBefore(next.kept)
}

// Load makes the first snapshot, unless a call has, and then the forecasts that it has left for later.
func (s *State) Load(ctx context.Context) error {
	snapshot, err := s.Recent(ctx)
	if err != nil {
		return err
	}
	return summariseAll(ctx, present(snapshot.Nodes), allCores())
}

// Summarise makes the nodes' summaries that nobody has asked for yet, on one core.
func (s *Snapshot) Summarise(ctx context.Context) error { return summariseAll(ctx, s.Nodes, 1) }

func present(nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Gone })
}

func summariseAll(ctx context.Context, nodes []*Node, cores int) error {
	return inParallel(ctx, len(nodes), cores, func(i int) error {
		nodes[i].Summary()
		return nil
	})
}

// forecastAll makes the nodes' summaries, and records this hour's bounds.
func (s *State) forecastAll(ctx context.Context, nodes []*Node, cores int) error {
	if err := summariseAll(ctx, present(nodes), cores); err != nil {
		return err
	}
	for _, n := range nodes {
		s.recorder.add(n, s.policy.Risk)
	}
	s.saveBounds(ctx)
	return nil
}

// inParallel calls f for each number below count on so many cores, until one fails or ctx ends.
func inParallel(ctx context.Context, count, cores int, f func(i int) error) error {
	group, working := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range cores {
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(count); i = taken.Add(1) {
				gctune.Yield()
				if err := cmp.Or(working.Err(), f(int(i-1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// runningOneOffs finds those that ran in the last hour on the nodes that are behind. All of their stays are needed.
func (s *State) runningOneOffs(ctx context.Context, now time.Time, cores int) (map[series.Workload]bool, error) {
	var mu sync.Mutex
	running := map[series.Workload]bool{}
	lastHour := storage.Period{From: series.BucketOf(now.Add(-series.Absence)), To: series.Latest}
	names := slices.Collect(maps.Keys(s.behind))
	err := inParallel(ctx, len(names), cores, func(i int) error {
		h, err := s.store.NodeHistory(names[i], lastHour)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range h.Pods {
			if p.Workload.IsOneOff(p.Pod) {
				running[p.Workload] = true
			}
		}
		return err
	})
	return running, err
}
