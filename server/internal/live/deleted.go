package live

import (
	"time"
)

// deletedAfter is the silence after which a node that the cluster lacks counts as deleted. A new node's samples may come before the node does.
const deletedAfter = 15 * time.Minute

// A Cluster knows which nodes Kubernetes has.
type Cluster interface {
	// HasNode reports false for known while it cannot tell.
	HasNode(name string) (has, known bool)
}

// deletedAmong finds the nodes that were deleted from the cluster. While the cluster cannot tell, each stays as it was.
func (s *State) deletedAmong(nodes []*Node, now time.Time) map[string]bool {
	deleted := map[string]bool{}
	for _, n := range nodes {
		// A trace that was moved in time is of some other cluster.
		if s.Cluster == nil || now.Sub(n.LastHeard) < deletedAfter || s.store.Shifted(n.Name) {
			continue
		}
		has, known := s.Cluster.HasNode(n.Name)
		if known && !has || !known && s.deleted[n.Name] {
			deleted[n.Name] = true
		}
	}
	return deleted
}
