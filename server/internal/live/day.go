package live

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// A Day is one UTC day of a snapshot.
type Day struct {
	storage.Period
	// hosts are the nodes that may have usage on it, including deleted ones. They are sorted by name, so a deletion changes no Version.
	hosts    []*host
	snapshot *Snapshot
}

// Day gives the one that starts at some time.
func (s *Snapshot) Day(start time.Time) Day {
	d := Day{Period: storage.Period{From: series.BucketOf(start), To: series.BucketOf(start.Add(24 * time.Hour))}, snapshot: s}
	for h := range s.eachHost {
		if h.measured.From < d.To && h.measured.To > d.From {
			d.hosts = append(d.hosts, new(h))
		}
	}
	slices.SortFunc(d.hosts, compareHosts)
	return d
}

// Over reports whether the day had ended by the snapshot's time.
func (d Day) Over() bool { return d.To <= series.BucketOf(d.snapshot.Now) }

// A NodeDay is what is known of a node on one day. It may go on into the next.
type NodeDay struct {
	series.NodeHistory
	// Runs is as in a Node.
	Runs func(*series.Placement) bool
}

// EachNode reads one node after the other, including deleted ones.
func (d Day) EachNode(f func(*NodeDay)) error {
	for _, h := range d.hosts {
		gctune.Yield()
		day, err := d.read(h)
		if err != nil {
			return err
		}
		f(&day)
	}
	return nil
}

func (d Day) read(h *host) (NodeDay, error) {
	n := d.snapshot.Node(h.name)
	if n != nil && !d.Over() {
		history, err := d.snapshot.History(n, d.From)
		return NodeDay{history, n.Runs}, err
	}
	runs := func(p *series.Placement) bool { return p.Current(h.heard) }
	if n != nil {
		runs = n.Runs
	}
	history, err := d.snapshot.store.NodeHistory(h.name, d.Period)
	return NodeDay{history.Corrected(h.excesses), runs}, err
}

// A Version stands for all that the histories and bounds of a day depend on, once it is over. It lasts through a restart.
type Version [sha256.Size]byte

// Version must be asked for before the histories are read.
func (d Day) Version() (Version, error) {
	stamp, err := d.snapshot.store.NodeStamp(d.From.Time())
	text := []byte(stamp)
	for _, h := range d.hosts {
		text = append(append(text, 0), h.name...)
		for _, e := range h.excesses {
			if e.From < d.To && e.To > d.From {
				text = fmt.Append(text, e, e.To)
			}
		}
	}
	return sha256.Sum256(text), err
}
