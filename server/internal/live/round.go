package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

const (
	// largeFrom is the number of nodes whose refresh takes about half a second.
	largeFrom = 250

	// roundLength divides a bucket, so that the first round of each takes in the bucket before.
	// With publishEvery, it is the longest that a sample waits for a forecast.
	roundLength  = 50 * time.Second
	publishEvery = 3 * time.Second
	// The visits are spread over visitsTake. The rest of a round is for the workloads.
	visitsTake = 44 * time.Second
	// Waking up costs more than most visits do. So they go on for workBetweenPauses, but none comes more than maxEarly before it is due.
	workBetweenPauses = time.Millisecond
	maxEarly          = 100 * time.Millisecond

	// An expiry can make thousands of nodes due that are gone. Nothing waits for them, so a round takes only goneEachRound.
	goneEachRound = 200
)

func isLarge(nodes []*Node) bool { return len(present(nodes)) > largeFrom }

// Large reports whether the cluster is to be followed by Round, and not by Refresh.
func (s *State) Large() bool { return s.Latest() != nil && s.Latest().large }

// A round is one visit to every node.
type round struct {
	*State
	backlog map[string]series.Bucket
	// bucket is the one that it began in.
	bucket series.Bucket
	worked time.Duration
}

// Round takes in the new samples of one node after the other, and returns when the next round is due.
// sleep waits for some time, and reports false if ctx ends first.
func (s *State) Round(ctx context.Context, sleep func(time.Duration) bool) error {
	// A reader with a short deadline would never finish the refresh that it waits for.
	if _, err := s.Current(ctx); err != nil {
		return err
	}
	began := time.Now()
	late := s.clock().Sub(s.clock().Truncate(roundLength))
	r := &round{State: s}
	var names []string
	err := r.step(ctx, func() (err error) {
		names, err = r.begin()
		return err
	})
	if err != nil {
		return err
	}
	published := began
	var pauseAt time.Duration
	var failure error
	for i, name := range names {
		due := began.Add((visitsTake - late) * time.Duration(i) / time.Duration(len(names)))
		if r.worked >= pauseAt || time.Until(due) > maxEarly {
			if !sleep(time.Until(due)) {
				return ctx.Err()
			}
			gctune.Yield()
			pauseAt = r.worked + workBetweenPauses
		}
		// One node that cannot be read must not hold the others up.
		failure = cmp.Or(failure, r.step(ctx, func() error {
			if time.Since(published) >= publishEvery {
				published = time.Now()
				r.publishWithBounds(ctx)
			}
			return r.visit(ctx, name)
		}))
	}
	failure = cmp.Or(failure, r.step(ctx, func() error { return r.end(ctx) }))
	s.refreshSeconds.Observe(r.worked.Seconds())
	sleep(roundLength - late - time.Since(began))
	return failure
}

// step holds the lock only briefly, so that a refresh which a read waits for can come in between.
func (r *round) step(ctx context.Context, f func() error) error {
	return r.locked(ctx, func() error {
		began := time.Now()
		defer func() { r.worked += time.Since(began) }()
		return f()
	})
}

func (r *round) publishWithBounds(ctx context.Context) {
	r.saveBounds(ctx)
	r.publish()
}

// begin moves the basis to the present, and lists the nodes to visit. New ones come first, since they have no forecast at all.
func (r *round) begin() (names []string, err error) {
	next := r.draft
	next.basis = r.newBasis()
	r.forgetIfOutdated(&next.basis)
	r.bucket = series.BucketOf(next.Now)
	next.correction = r.correction
	next.profiles = r.profiles
	if r.bucket != series.BucketOf(r.Now) || next.exclusionsHash != r.exclusionsHash {
		if err := r.completeBasis(&next); err != nil {
			return nil, err
		}
	}
	r.draft = next
	r.takeNodeChanges()
	r.noteRecreated()
	r.backlog, err = r.store.Backlog()
	arriving, deleted := r.changedOutsiders()
	return slices.Concat(arriving, r.dueNodes(), deleted), err
}

// changedOutsiders names the nodes that have news, but are not in the state. A deleted one with new samples is arriving, as a new one is.
func (r *round) changedOutsiders() (arriving, deleted []string) {
	changed := slices.Concat(slices.Collect(maps.Keys(r.backlog)), slices.Collect(maps.Keys(r.behind)))
	changed = slices.DeleteFunc(changed, func(name string) bool { return findNode(r.nodes, name) != nil })
	slices.Sort(changed)
	for _, name := range slices.Compact(changed) {
		if _, hasSamples := r.backlog[name]; hasSamples || r.deleted.find(name) == nil {
			arriving = append(arriving, name)
		} else {
			deleted = append(deleted, name)
		}
	}
	return arriving, deleted
}

// dueNodes names the known nodes that are to be visited.
func (r *round) dueNodes() (names []string) {
	gone := 0
	for _, n := range r.nodes {
		_, hasSamples := r.backlog[n.Name]
		switch {
		case hasSamples || r.mayHaveNews(n):
			names = append(names, n.Name)
		case gone < goneEachRound && n.hasAged(&r.basis):
			names = append(names, n.Name)
			gone++
		}
	}
	return names
}

// visit renews one node. If that fails, the node counts as stale, so that it lends nothing.
func (r *round) visit(ctx context.Context, name string) error {
	at, known := searchNodes(r.nodes, name)
	var old *Node
	if known {
		old = r.nodes[at]
	} else {
		old = r.deleted.newNode(name)
		r.noteBehind(name, series.Earliest)
	}
	n, err := r.renew(ctx, old)
	if err != nil {
		n = old.copy()
		r.date(n)
		n.Stale = true
		r.prepare(n, nil)
	}
	switch {
	case known && n.forgotten:
		r.nodes = slices.Delete(r.nodes, at, at+1)
	case known:
		r.nodes[at] = n
	case !n.forgotten && err == nil:
		r.nodes = slices.Insert(r.nodes, at, n)
	}
	// A deleted node that is read again must not be listed, even until the end of the round.
	if err == nil && r.deleted.find(name) != nil {
		r.retireDeleted(&r.draft, []*Node{n})
	}
	return err
}

func (r *round) renew(ctx context.Context, old *Node) (*Node, error) {
	backlog, ok := r.backlog[old.Name]
	if !ok {
		backlog = series.Latest
	}
	advance, err := r.store.Advance(old.Name, backlog, r.clock())
	r.noteBehind(old.Name, advance.Changed)
	from := r.behindFrom(old.Name)
	n := old.copy()
	if err == nil || errors.Is(err, storage.ErrFull) {
		reader := nodeReader{&r.basis, func(w series.Workload) bool { return r.catalog.find(w) != nil }}
		err = reader.read(ctx, n, from, advance)
	}
	if err != nil {
		// The tail may have been stored, and will not be reported again.
		r.noteBehind(old.Name, advance.TailFrom)
		return nil, fmt.Errorf("node %s: %w", old.Name, err)
	}
	delete(r.behind, old.Name)
	if n.forgotten {
		return n, nil
	}
	r.prepare(n, &earlierPrediction{old.prediction.Load(), from == series.Latest})
	if !r.isDeleted(n, r.Now) {
		n.Summary()
		r.recorder.add(n, r.Risk)
	}
	return n, nil
}

// end describes the workloads anew. Their usage is added up once in each bucket, since that takes the rollups of all nodes.
func (r *round) end(ctx context.Context) error {
	r.retireDeleted(&r.draft, r.nodes)
	r.publishWithBounds(ctx)
	next := r.draft
	next.renewCatalog()
	if r.usage.roundBucket != r.bucket {
		err := r.takeWorkloadChanges(ctx)
		if err != nil {
			return err
		}
		next.usage, err = r.readUsage(ctx, next.catalog, r.store.FirstKept(), 1)
		if err != nil {
			return err
		}
		r.usageBehind = series.Latest
		next.usage.roundBucket = r.bucket
		next.profiles = next.newProfiles()
	}
	r.draft = next
	r.publish()
	r.saveHandover(ctx)
	r.saveCheckpoint(ctx)
	return nil
}

// phaseOf spreads the nodes evenly over a period. It is the same after a restart.
func phaseOf(node string, period time.Duration) time.Duration {
	return time.Duration(crc32.ChecksumIEEE([]byte(node))) % (period / time.Second) * time.Second
}
