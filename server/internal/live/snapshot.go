package live

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"slices"
	"sync"
	"time"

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

// A basis is what the forecasts of all nodes rest on at one moment.
type basis struct {
	Policy
	// Now is a whole minute, so that the same samples give the same answers all through it.
	Now time.Time

	// kept is the first bucket that has not expired.
	kept           series.Bucket
	exclusions     []series.Exclusion
	exclusionsHash uint64
	correction     forecast.Correction
	profiles       forecast.Profiles
	store          *storage.Store
	logger         *slog.Logger
}

// newBasis has no correction and no profiles yet.
func (s *State) newBasis() basis {
	b := basis{Policy: s.policy, Now: s.clock().Truncate(time.Minute), exclusions: s.store.Exclusions(), store: s.store, logger: s.logger}
	b.kept = s.store.FirstKept()
	for _, e := range b.exclusions {
		b.exclusionsHash += maphash.String(seed, e.ID())
	}
	return b
}

// ForecastOptions place a forecast at the snapshot's time.
func (b *basis) ForecastOptions() forecast.Options {
	return forecast.Options{Now: b.Now, Zone: b.Zone, StaleAfter: b.StaleAfter, Exclusions: b.exclusions, Correction: b.correction}
}

// A draft is what the next snapshot is made of.
type draft struct {
	basis
	// nodes are sorted by name. None of them is among the deleted.
	nodes   []*Node
	deleted *deletedHosts
	catalog *catalog
	usage   workloadUsage
}

// A Snapshot is the state at one moment. It is never changed.
type Snapshot struct {
	basis
	// Nodes and Workloads are sorted by name. They leave out deleted nodes, and one-off workloads that are over.
	Nodes     []*Node
	Workloads []*Workload
	// Replaced is closed when there is a newer snapshot.
	Replaced chan struct{}
	// Rewound says that AtLastSample has made it, so that Now is in the past.
	Rewound bool

	deleted *deletedHosts
	catalog *catalog
	usage   workloadUsage
	large   bool
	// rewound is the answer of AtLastSample.
	rewound    *Snapshot
	rewindOnce sync.Once
}

func (d *draft) snapshot() *Snapshot {
	return &Snapshot{
		basis: d.basis, Nodes: slices.Clone(d.nodes), Workloads: d.catalog.workloads, Replaced: make(chan struct{}),
		deleted: d.deleted, catalog: d.catalog, usage: d.usage, large: isLarge(d.nodes),
	}
}

func (s *State) publish() {
	old := s.latest.Swap(s.snapshot())
	if old != nil {
		close(old.Replaced)
	}
}

func searchNodes(nodes []*Node, name string) (int, bool) {
	return slices.BinarySearchFunc(nodes, name, func(n *Node, name string) int { return cmp.Compare(n.Name, name) })
}

func findNode(nodes []*Node, name string) *Node {
	i, ok := searchNodes(nodes, name)
	if !ok {
		return nil
	}
	return nodes[i]
}

// Node finds a node, or returns nil.
func (s *Snapshot) Node(name string) *Node { return findNode(s.Nodes, name) }
