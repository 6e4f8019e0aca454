package advice

import (
	"iter"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Workload is all that advice for one rests on.
type Workload struct {
	series.Workload
	// Stays are those of all its pods, in any order.
	Stays []Stay
	// Profile is its usage, without the samples that cannot be true.
	Profile series.Profile
}

// A Stay is the time of one pod on one node.
type Stay struct {
	series.Placement
	Node *Node
}

// A Node is what advice needs to know of one. The stays on a node share it.
type Node struct {
	allocatable units.Amounts
	daemonSets  map[series.Workload]units.Amounts
	heard       time.Time
}

// NewNode describes a node that was last heard of at some time. Of its pods, only those that were there then matter.
func NewNode(node series.Node, heard time.Time, pods []series.Placement) *Node {
	n := &Node{allocatable: node.Allocatable.Or(node.Capacity), daemonSets: map[series.Workload]units.Amounts{}, heard: heard}
	for i := range pods {
		p := &pods[i]
		if p.Workload.IsDaemonSet() && p.Current(heard) {
			// In a rollout, the old pod and the new one may both seem to be there.
			n.daemonSets[p.Workload] = n.daemonSets[p.Workload].Max(p.Requests())
		}
	}
	return n
}

// A Cluster has the stays of all workloads, for callers that hold whole histories. The zero value is empty.
type Cluster struct {
	stays map[series.Workload][]Stay
}

// Add takes one node's pods.
func (c *Cluster) Add(node series.Node, h series.NodeHistory) {
	if c.stays == nil {
		c.stays = map[series.Workload][]Stay{}
	}
	n := NewNode(node, h.LastHeard(), h.Pods)
	for _, p := range h.Pods {
		c.stays[p.Workload] = append(c.stays[p.Workload], Stay{p, n})
	}
}

// Workload gives one, with its profile.
func (c *Cluster) Workload(w series.Workload, profile series.Profile) Workload {
	return Workload{Workload: w, Stays: c.stays[w], Profile: profile}
}

// Newest is the stay that began last.
func (w Workload) Newest() Stay {
	return slices.MaxFunc(w.Stays, func(a, b Stay) int { return a.First.Compare(b.First) })
}

// GetsAdvice is false for batch workloads, whose usage shows what they were given, and for those that will not run again.
// It does not need the profile.
func (w Workload) GetsAdvice(now time.Time) bool {
	switch {
	case len(w.Stays) == 0 || w.Newest().Batch:
		return false
	case !MayEnd(w.Workload) || slices.ContainsFunc(w.Stays, func(s Stay) bool { return s.running(now) }):
		return true
	case isGroup(w.Workload):
		runs := w.runs(now)
		return len(runs) >= enoughRuns && now.Sub(w.lastSeen()) <= longestSilence(runs)
	default:
		return false
	}
}

// MayEnd reports whether a workload is a Job or has no owner, so that it may be over once its pods are.
func MayEnd(w series.Workload) bool {
	return strings.HasPrefix(w.Name, "job/") || strings.HasPrefix(w.Name, "pod/")
}

// isGroup tells the workload of ownerless pods with generated names, such as "pod/runner-".
func isGroup(w series.Workload) bool {
	return strings.HasPrefix(w.Name, "pod/") && strings.HasSuffix(w.Name, "-")
}

// running gives the pods of a silent node the benefit of the doubt for a while.
func (s Stay) running(now time.Time) bool {
	return s.Current(s.Node.heard) && now.Sub(s.Until) <= series.Absence
}

func (w Workload) lastSeen() time.Time {
	return slices.MaxFunc(w.Stays, func(a, b Stay) int { return a.Until.Compare(b.Until) }).Until
}

// recent yields the stays that still say how and where the workload runs: those of its last week.
func (w Workload) recent() iter.Seq[*Stay] {
	since := w.lastSeen().Add(-7 * day)
	return func(yield func(*Stay) bool) {
		for i := range w.Stays {
			if w.Stays[i].Until.After(since) && !yield(&w.Stays[i]) {
				return
			}
		}
	}
}
