package live

import (
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A pod whose sample is overdue counts for a little longer, since it may only be late. After a rollout, that would count
// each replica twice. So it is taken to be replaced if its workload has started another pod at about that time.
// Forecasts do not follow this guess: counting both is the safe side there.

// replacedWithin is how long before a pod's end its successor may have started.
const replacedWithin = 10 * time.Minute

type podName struct{ namespace, name string }

func (s *stay) overdue(heard time.Time) bool { return int64(s.until) <= heard.Unix() }

// replacedBy says whether a pod of the same workload that started at a Unix time can be this one's successor.
func (s *stay) replacedBy(started uint32) bool {
	return started > s.first && timeOf(s.until).Sub(timeOf(started)) <= replacedWithin
}

// replacedOn finds a node's overdue pods that have a successor.
func (c *catalog) replacedOn(n *Node) (replaced []podName) {
	for s := range n.stays.all {
		if n.Stale || !s.current(n.LastHeard) || !s.overdue(n.LastHeard) {
			continue
		}
		if w := c.find(s.kind.Value().workload); w != nil && s.replacedBy(w.started) {
			replaced = append(replaced, podName{w.Namespace, s.pod()})
		}
	}
	return replaced
}

// Runs reports whether a pod was on the node when that was last heard of, and has not been replaced.
func (n *Node) Runs(p *series.Placement) bool {
	return p.Current(n.LastHeard) && !slices.Contains(n.replaced, podName{p.Workload.Namespace, p.Pod})
}

// running counts the pods that run, and sums the requests of the protected ones.
func (n *Node) running(pods []series.Placement) (count int, requests units.Amounts) {
	for i := range pods {
		p := &pods[i]
		if !n.Runs(p) {
			continue
		}
		count++
		if !p.Batch {
			requests = requests.Add(p.Requests())
		}
	}
	return count, requests
}
