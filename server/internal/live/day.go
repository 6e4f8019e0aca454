package live

import (
	"crypto/sha256"
	"fmt"
	"time"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage"
)

// A Day is one UTC day of a snapshot.
type Day struct {
	storage.Period
	// Nodes are those that may have usage on it, including deleted ones.
	Nodes    []*Node
	snapshot *Snapshot
}

// Day gives the one that starts at some time.
func (s *Snapshot) Day(start time.Time) Day {
	d := Day{Period: storage.Period{From: series.BucketOf(start), To: series.BucketOf(start.Add(24 * time.Hour))}, snapshot: s}
	for _, n := range s.NodesWithDeleted {
		if n.hasUsageIn(d.Period) {
			d.Nodes = append(d.Nodes, n)
		}
	}
	return d
}

func (h *history) hasUsageIn(p storage.Period) bool {
	for r, c := range h.recent {
		if len(c.Cells) > 0 && h.starts[r] < p.To && c.End() > p.From {
			return true
		}
	}
	return false
}

// Over reports whether the day had ended by the snapshot's time.
func (d Day) Over() bool { return d.To <= series.BucketOf(d.snapshot.Now) }

// History reads what is known of a node on that day. It may go on into the next.
func (d Day) History(n *Node) (series.NodeHistory, error) {
	gctune.Yield()
	if !d.Over() {
		return d.snapshot.History(n, d.From)
	}
	h, err := d.snapshot.store.NodeHistory(n.Name, d.Period)
	return h.Corrected(n.excesses), err
}

// A Version stands for all that the histories and bounds of a day depend on, once it is over. It lasts through a restart.
type Version [sha256.Size]byte

// Version must be asked for before the histories are read.
func (d Day) Version() (Version, error) {
	stamp, err := d.snapshot.store.NodeStamp(d.From.Time())
	text := []byte(stamp)
	for _, n := range d.Nodes {
		text = append(append(text, 0), n.Name...)
		for _, e := range n.excesses {
			if e.From < d.To && e.To > d.From {
				text = fmt.Append(text, e, e.To)
			}
		}
	}
	return sha256.Sum256(text), err
}
