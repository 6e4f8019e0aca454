package live

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// A checkpoint is the nodes as they are in memory. With one, a large server reads only the days that have changed since at its start,
// and not weeks of stays. It is a checkpointHead, followed by a savedNode for each node, and a savedHost for each deleted one.

// checkpointLayout changes with these types, and with the text of a stay.
const checkpointLayout = "headroom checkpoint 3\n"

// checkpointEvery limits how often one is written while past days keep changing.
const checkpointEvery = 10 * time.Minute

type checkpointHead struct {
	Now time.Time
	// Stamps are those of the days before Now's.
	Stamps              map[time.Time]string
	Exclusions          []series.Exclusion
	Deletions           []series.Deletion
	Nodes, DeletedNodes int
}

type savedNode struct {
	Name                              string
	Capacity                          units.Amounts
	Reported, LastMeasured, LastHeard time.Time
	BatchUsage                        units.Amounts
	Measured                          [3]time.Time
	Starts                            [3]series.Bucket
	Recent                            series.Curves
	Excesses                          []series.Excess
	Stays                             savedStays
}

type savedHost struct {
	Name        string
	Allocatable units.Amounts
	Heard       time.Time
	Measured    storage.Period
	Excesses    []series.Excess
	Stays       savedStays
}

// saveCheckpoint writes one if a day has ended, expired or changed since the last. It needs the lock.
func (s *State) saveCheckpoint(ctx context.Context) {
	stamps, err := s.store.NodeStamps()
	today := s.Now.Truncate(24 * time.Hour)
	maps.DeleteFunc(stamps, func(day time.Time, _ string) bool { return !day.Before(today) })
	s.takeNodeChanges()
	isBehind := slices.ContainsFunc(slices.Collect(maps.Values(s.behind)), func(from series.Bucket) bool { return from.Time().Before(today) })
	isCurrent := maps.Equal(stamps, s.saved.Stamps) && s.saved.fits(s.exclusions, s.deletions)
	if err == nil && (isBehind || isCurrent || s.Now.Sub(s.saved.Now).Abs() < checkpointEvery) {
		return
	}
	if err == nil {
		s.saved = checkpointHead{s.Now, stamps, s.exclusions, s.deletions, len(s.nodes), len(s.deleted.hosts)}
		err = s.checkpoint.Save(s.writeCheckpoint)
	}
	if err != nil {
		s.logger.WarnContext(ctx, "no checkpoint was written, so the next start will be slower", "error", err)
	}
}

// fits is false if there is an exclusion or a deletion that the checkpoint does not reflect.
func (h checkpointHead) fits(exclusions []series.Exclusion, deletions []series.Deletion) bool {
	ids := map[string]bool{}
	for _, e := range h.Exclusions {
		ids[e.ID()] = true
	}
	for _, d := range h.Deletions {
		ids[d.ID] = true
	}
	return !slices.ContainsFunc(exclusions, func(e series.Exclusion) bool { return !ids[e.ID()] }) &&
		!slices.ContainsFunc(deletions, func(d series.Deletion) bool { return !ids[d.ID] })
}

func (s *State) writeCheckpoint(w io.Writer) error {
	encoder := gob.NewEncoder(w)
	err := encoder.Encode(s.saved)
	kinds := kindNumbers{}
	for i := 0; i < len(s.nodes) && err == nil; i++ {
		n := s.nodes[i]
		err = encoder.Encode(savedNode{
			Name: n.Name, Capacity: n.Capacity, Reported: n.Reported, LastMeasured: n.LastMeasured, LastHeard: n.LastHeard, BatchUsage: n.BatchUsage,
			Measured: n.measured, Starts: n.starts, Recent: n.recent, Excesses: n.excesses, Stays: kinds.save(n.stays),
		})
	}
	for i := 0; i < len(s.deleted.hosts) && err == nil; i++ {
		h := s.deleted.hosts[i]
		err = encoder.Encode(savedHost{h.name, h.allocatable, h.heard, h.measured, h.excesses, kinds.save(h.stays)})
	}
	return err
}

// resume takes the nodes from the checkpoint, if there is one, and notes from where each has to be read. It comes before the first refresh.
func (s *State) resume(ctx context.Context) {
	err := s.checkpoint.Read(func(content []byte) error {
		decoder := gob.NewDecoder(bytes.NewReader(content))
		var head checkpointHead
		if err := decoder.Decode(&head); err != nil || head.Now.After(s.clock()) || !head.fits(s.store.Exclusions(), s.deletions) {
			return err
		}
		stamps, err := s.store.NodeStamps()
		if err != nil {
			return err
		}
		var kinds numberedKinds
		nodes, err := readNodes(decoder, head.Nodes, &kinds)
		if err != nil {
			return err
		}
		hosts, err := readHosts(decoder, head.DeletedNodes, &kinds)
		if err != nil {
			return err
		}
		s.nodes = nodes
		s.deleted = newDeletedHosts(hosts, dayRange{})
		s.saved = head
		s.exclusions = head.Exclusions
		changed := head.firstChange(stamps, s.store.FirstKept())
		for _, n := range nodes {
			s.behind[n.Name] = changed
		}
		for _, h := range hosts {
			s.behind[h.name] = series.Earliest
			if s.isUnchanged(h, changed) {
				delete(s.behind, h.name)
			}
		}
		return nil
	})
	if err != nil {
		s.logger.WarnContext(ctx, "the checkpoint cannot be used, so all history is read", "error", err)
	}
}

// firstChange is the first of the days that are kept which may differ from the checkpoint.
func (h checkpointHead) firstChange(stamps map[time.Time]string, kept series.Bucket) series.Bucket {
	today := h.Now.Truncate(24 * time.Hour)
	for day := kept.Time(); day.Before(today); day = day.Add(24 * time.Hour) {
		if h.Stamps[day] != stamps[day] {
			return series.BucketOf(day)
		}
	}
	return series.BucketOf(today)
}

func readNodes(decoder *gob.Decoder, count int, kinds *numberedKinds) ([]*Node, error) {
	nodes := make([]*Node, count)
	for i := range nodes {
		var saved savedNode
		if err := decoder.Decode(&saved); err != nil {
			return nil, err
		}
		nodes[i] = &Node{Node: series.Node{Name: saved.Name, Capacity: saved.Capacity}, excesses: saved.Excesses, history: history{
			Reported: saved.Reported, LastMeasured: saved.LastMeasured, LastHeard: saved.LastHeard, BatchUsage: saved.BatchUsage,
			measured: saved.Measured, starts: saved.Starts, recent: saved.Recent, stays: kinds.restore(saved.Stays),
		}}
	}
	return nodes, nil
}

func readHosts(decoder *gob.Decoder, count int, kinds *numberedKinds) ([]*host, error) {
	hosts := make([]*host, count)
	for i := range hosts {
		var saved savedHost
		if err := decoder.Decode(&saved); err != nil {
			return nil, err
		}
		hosts[i] = &host{
			name: saved.Name, allocatable: saved.Allocatable, heard: saved.Heard, stale: true,
			stays: kinds.restore(saved.Stays), excesses: saved.Excesses, measured: saved.Measured,
		}
	}
	return hosts, nil
}

// isUnchanged reports whether a deleted node need not be read, given the first bucket that may differ from the checkpoint.
func (s *State) isUnchanged(h *host, changed series.Bucket) bool {
	_, stored := s.store.Node(h.name)
	// A server that no longer reads the cluster lists all nodes.
	if !stored || s.Cluster == nil || h.heard.Add(series.Absence).After(changed.Time()) {
		return false
	}
	since, err := s.store.NodeHistory(h.name, storage.Period{From: changed, To: series.Latest})
	return err == nil && since.LastHeard().IsZero()
}
