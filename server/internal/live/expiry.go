package live

import "headroom.dev/headroom/predictor/series"

// The oldest day expires for all nodes at once. Reading each of them again would take a large cluster's server many seconds.

func (n *Node) startsBefore(b series.Bucket) bool {
	for r, c := range n.recent {
		if len(c.Cells) > 0 && n.starts[r] < b {
			return true
		}
	}
	return n.stays.startsBefore(b.Time())
}

// expire forgets the days before some bucket. It gives the bucket from which the node has to be read again, or series.Latest.
func (n *Node) expire(kept series.Bucket) series.Bucket {
	// An excess is judged against the whole history.
	if len(n.excesses) > 0 || n.LastHeard.Before(kept.Time()) {
		return series.Earliest
	}
	for r, c := range n.recent {
		if len(c.Cells) == 0 {
			continue
		}
		if c.Start < kept {
			return series.Earliest
		}
		n.starts[r] = max(n.starts[r], kept)
	}
	n.stays = n.stays.since(kept.Time())
	return series.Latest
}
