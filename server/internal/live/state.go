// Package live keeps each node's forecast in memory, and up to date with the store.
//
// A refresh renews everything at once. A large cluster has one only at its start, and when a read waits for a write such as an import.
// At other times it has rounds, which visit one node after the other, so that calls never wait for a busy core.
//
// The pods' stays and the workloads' usage are in memory, since every forecast needs those of many nodes.
// A node's own usage and bounds are read from the store.
package live

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// State is the latest snapshot, and the means to renew it.
type State struct {
	// Cluster, if it is set before the first refresh, tells deleted nodes from silent ones.
	Cluster Cluster

	store  *storage.Store
	policy Policy
	clock  func() time.Time
	logger *slog.Logger

	latest atomic.Pointer[Snapshot]
	// awaited counts the writes that reads must reflect, and reflected those that the latest snapshot does.
	awaited, reflected atomic.Uint64
	wanted             chan struct{}
	refreshSeconds     prometheus.Histogram

	// renewing is a lock that can be waited for with a context. It guards the fields below.
	renewing chan struct{}
	draft
	// behind holds the bucket from which each node has to be read again, and usageBehind that of the workloads' usage.
	behind      map[string]series.Bucket
	usageBehind series.Bucket
	// askedCluster is the bucket in which the cluster was last asked about the deleted nodes.
	askedCluster series.Bucket
	reviewer     forecast.Reviewer
	recorder     recorder
	// deletions are those that the store had when everything was last forgotten.
	deletions            []series.Deletion
	checkpoint, handover storage.Cache
	saved                checkpointHead
}

// New makes the state. It has no snapshot until the first refresh.
func New(store *storage.Store, policy Policy, clock func() time.Time, registry prometheus.Registerer, logger *slog.Logger) *State {
	s := &State{
		store: store, policy: policy, clock: clock, logger: logger,
		wanted: make(chan struct{}, 1), renewing: make(chan struct{}, 1), behind: map[string]series.Bucket{},
		draft:      draft{deleted: newDeletedHosts(nil, dayRange{}), catalog: &catalog{}},
		checkpoint: store.Cache("checkpoint", checkpointLayout), handover: store.Cache("handover", handoverLayout),
		refreshSeconds: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: "headroom_refresh_duration_seconds",
			Help: "Time taken to roll up new samples and renew the forecasts, without the pauses of a round.",
		}),
	}
	s.forgetAll()
	return s
}

// Latest returns the latest snapshot without waiting, or nil while history is loading.
func (s *State) Latest() *Snapshot { return s.latest.Load() }

// RefreshSoon asks the loop that refreshes for another turn.
func (s *State) RefreshSoon() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

// RefreshWanted delivers a value after each call of RefreshSoon, or after several.
func (s *State) RefreshWanted() <-chan struct{} { return s.wanted }

// RefreshBeforeReads makes every later call of Current reflect all that was written so far.
func (s *State) RefreshBeforeReads() {
	s.awaited.Add(1)
	s.RefreshSoon()
}

// Current returns a snapshot that reflects every awaited write, refreshing if need be.
func (s *State) Current(ctx context.Context) (*Snapshot, error) {
	// The first refresh may leave work that reads have to wait for.
	if _, err := s.Recent(ctx); err != nil {
		return nil, err
	}
	awaited := s.awaited.Load()
	return s.refreshUnless(ctx, func() bool { return s.reflected.Load() >= awaited })
}

// maxAge keeps old answers from being served as new ones when refreshes fail.
const maxAge = 5 * time.Minute

// Recent is for callers that come too often to cause refreshes. It waits only if the latest snapshot is too old to serve.
func (s *State) Recent(ctx context.Context) (*Snapshot, error) {
	return s.refreshUnless(ctx, func() bool { return s.Latest() != nil && s.clock().Sub(s.Latest().Now).Abs() < maxAge })
}

// refreshUnless gives the latest snapshot, after one refresh unless it is good enough.
func (s *State) refreshUnless(ctx context.Context, good func() bool) (*Snapshot, error) {
	if good() {
		return s.Latest(), nil
	}
	err := s.locked(ctx, func() error {
		if good() {
			return nil
		}
		defer gctune.Hurry()()
		return s.refresh(ctx, allCores())
	})
	if err != nil {
		return nil, err
	}
	return s.Latest(), nil
}

// Refresh rolls up new samples and renews the forecasts. After the first time, it leaves half of the cores to calls.
func (s *State) Refresh(ctx context.Context) error {
	return s.locked(ctx, func() error {
		if s.Latest() == nil {
			return s.refresh(ctx, allCores())
		}
		return s.refresh(ctx, max(allCores()/2, 1))
	})
}

// Reload has the next refresh read everything again, and every later call of Current wait for that.
func (s *State) Reload() {
	s.renewing <- struct{}{}
	defer func() { <-s.renewing }()
	s.forgetAll()
	s.RefreshBeforeReads()
}

func (s *State) locked(ctx context.Context, f func() error) error {
	select {
	case s.renewing <- struct{}{}:
		defer func() { <-s.renewing }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// forgetAll has everything read again.
func (s *State) forgetAll() {
	for _, name := range s.store.Nodes() {
		s.behind[name] = series.Earliest
	}
	for _, n := range s.nodes {
		s.behind[n.Name] = series.Earliest
	}
	for _, h := range s.deleted.hosts {
		s.behind[h.name] = series.Earliest
	}
	s.usageBehind = series.Earliest
	s.deletions = s.store.Deletions()
}

// noteBehind has a node read again from some bucket on, unless that is series.Latest.
func (s *State) noteBehind(name string, from series.Bucket) {
	if from < s.behindFrom(name) {
		s.behind[name] = from
	}
}

func (s *State) behindFrom(name string) series.Bucket {
	if from, ok := s.behind[name]; ok {
		return from
	}
	return series.Latest
}
