// Package live keeps each node's history and forecast in memory, and up to date with the store.
package live

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// Policy holds the server's settings for forecasts and idle capacity.
type Policy struct {
	Zone       *time.Location
	StaleAfter time.Duration
	// Risk and Target are indexed by resource.
	Risk, Target [3]float64
}

// A Snapshot is the state as of one refresh. It is never changed.
type Snapshot struct {
	Policy
	// Now is a whole minute, so that the same samples give the same answers all through it.
	Now time.Time
	// Nodes and Workloads are sorted by name.
	Nodes     []*Node
	Workloads []*Workload
	// Replaced is closed when there is a newer snapshot.
	Replaced chan struct{}
	// Rewound says that AtLastSample has made it, so that Now is in the past.
	Rewound bool

	exclusions []series.Exclusion
	correction forecast.Correction
	// usage is each workload's, per whole pod. It is storedUsage without the excesses.
	usage, storedUsage usage
	excesses           series.WorkloadExcesses
	profiles           forecast.Profiles
	// nextHours holds the answers of NextHour, by nextHourKey.
	nextHours sync.Map
	// rewound is the answer of AtLastSample.
	rewound    *Snapshot
	rewindOnce sync.Once
}

// ForecastOptions place a forecast at the snapshot's time.
func (s *Snapshot) ForecastOptions() forecast.Options {
	return forecast.Options{Now: s.Now, Zone: s.Zone, StaleAfter: s.StaleAfter, Exclusions: s.exclusions, Correction: s.correction}
}

// A Store is what the state needs of the storage.
type Store interface {
	Changes(ctx context.Context, cores int, now time.Time) (map[string]series.Bucket, error)
	Nodes() []string
	Node(name string) (series.Node, bool)
	NodeHistory(name string, p storage.Period) (series.NodeHistory, error)
	WholePods(ctx context.Context, from series.Bucket, f func(w series.Workload, dayEnd series.Bucket, usage series.Curves)) error
	Exclusions() []series.Exclusion
	EachBound(f func(node string, bound storage.PastBound)) error
	SaveBounds(bounds map[string]storage.PastBound) error
}

// State is the latest snapshot, and the means to refresh it.
type State struct {
	store  Store
	policy Policy
	clock  func() time.Time

	latest atomic.Pointer[Snapshot]
	// awaited counts the writes that reads must reflect, and reflected those that the latest snapshot does.
	awaited, reflected atomic.Uint64
	wanted             chan struct{}
	refreshSeconds     prometheus.Histogram

	// refreshing is a lock that can be waited for with a context. It guards behind, boundsRead and reviewer.
	refreshing chan struct{}
	// behind holds the bucket from which each node has to be read again.
	behind     map[string]series.Bucket
	boundsRead bool
	reviewer   forecast.Reviewer
	logger     *slog.Logger
}

// New makes the state. It has no snapshot until the first refresh.
func New(store Store, policy Policy, clock func() time.Time, registry prometheus.Registerer, logger *slog.Logger) *State {
	s := &State{
		store: store, policy: policy, clock: clock, logger: logger,
		wanted: make(chan struct{}, 1), refreshing: make(chan struct{}, 1), behind: map[string]series.Bucket{},
		refreshSeconds: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: "headroom_refresh_duration_seconds",
			Help: "Time taken to roll up new samples and renew the forecasts.",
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

// Recent is for callers that come too often to cause refreshes. It waits only if the latest snapshot is too old to serve.
func (s *State) Recent(ctx context.Context) (*Snapshot, error) {
	return s.refreshUnless(ctx, func() bool { return s.Latest() != nil && s.clock().Sub(s.Latest().Now).Abs() < maxAge })
}

// refreshUnless gives the latest snapshot, after one refresh unless it is good enough.
func (s *State) refreshUnless(ctx context.Context, good func() bool) (*Snapshot, error) {
	if !good() {
		if err := s.refresh(ctx, good, true); err != nil {
			return nil, err
		}
	}
	return s.Latest(), nil
}

// maxAge keeps old answers from being served as new ones when refreshes fail.
const maxAge = 5 * time.Minute

// Refresh rolls up new samples and renews the forecasts. After the first time, it leaves half of the cores to calls.
func (s *State) Refresh(ctx context.Context) error {
	return s.refresh(ctx, func() bool { return false }, s.Latest() == nil)
}

// Reload has the next refresh read everything again, and every later call of Current wait for that.
func (s *State) Reload() {
	s.refreshing <- struct{}{}
	defer func() { <-s.refreshing }()
	s.forgetAll()
	s.RefreshBeforeReads()
}

// forgetAll has the next refresh read everything again. It needs s.refreshing.
func (s *State) forgetAll() {
	for _, name := range s.store.Nodes() {
		s.behind[name] = series.Earliest
	}
	s.boundsRead = false
}

func coresFor(waiting bool) int {
	if waiting {
		return runtime.GOMAXPROCS(0)
	}
	return max(runtime.GOMAXPROCS(0)/2, 1)
}

// takeChanges rolls new samples up, and notes which nodes have to be read again.
func (s *State) takeChanges(ctx context.Context, cores int) error {
	changes, err := s.store.Changes(ctx, cores, s.clock())
	for name, from := range changes {
		if earlier, ok := s.behind[name]; !ok || from < earlier {
			s.behind[name] = from
		}
	}
	return err
}

func (s *State) refresh(ctx context.Context, done func() bool, waiting bool) error {
	select {
	case s.refreshing <- struct{}{}:
		defer func() { <-s.refreshing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if done() {
		return nil
	}
	return s.renew(ctx, coresFor(waiting))
}

func (s *State) renew(ctx context.Context, cores int) error {
	defer prometheus.NewTimer(s.refreshSeconds).ObserveDuration()
	awaited := s.awaited.Load()
	rolling := ctx
	first := s.Latest() == nil
	if first {
		var cancel context.CancelFunc
		rolling, cancel = context.WithTimeout(ctx, firstWait)
		defer cancel()
	}
	switch err := s.takeChanges(rolling, cores); {
	case first && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		// Quotas go by the rollups that there were before the restart, and other calls wait for the rest.
		s.RefreshBeforeReads()
	case err != nil && !errors.Is(err, storage.ErrFull):
		// On a full disk, forecasts go on from the rollups that there are.
		return err
	}
	old := cmp.Or(s.Latest(), &Snapshot{Replaced: make(chan struct{})})
	next := &Snapshot{Policy: s.policy, Now: s.clock().Truncate(time.Minute), Replaced: make(chan struct{}), exclusions: s.store.Exclusions()}
	if next.Now.Before(old.Now) || next.Now.Sub(old.Now) > time.Hour {
		// The clock has been set, and the histories end where it stood before.
		s.forgetAll()
	}
	if len(s.behind) > 0 || !next.Now.Equal(old.Now) || !slices.Equal(next.exclusions, old.exclusions) {
		if err := s.fill(ctx, next, old, cores); err != nil {
			return err
		}
		clear(s.behind)
		s.boundsRead = true
		s.latest.Store(next)
		close(old.Replaced)
	}
	s.reflected.Store(awaited)
	return nil
}
