package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// deletedNodes has two nodes that have been silent for half an hour, and deletes one.
func (b plansBed) deletedNodes(t *testing.T) {
	report := func(node string, ago time.Duration) {
		b.server.Write(t, []*headroomv1.Sample{{
			Time: timestamppb.New(time.Now().Add(-ago)), Node: node,
			Usage: &headroomv1.Resources{CpuCores: new(1.25)}, Capacity: &headroomv1.Resources{CpuCores: new(4.0)},
		}})
	}
	awaitListed := func(node string, want bool) {
		testbed.Eventually(t, fmt.Sprintf("the listing of %s to be %t", node, want), func() error {
			// A new sample spares the wait for the next minute's refresh.
			report("reporting", 0)
			_, metrics := b.server.Get(t, "/metrics")
			if list := b.server.Run(t, "nodes"); strings.Contains(list, node) != want || strings.Contains(metrics, node) != want {
				return fmt.Errorf("the list is:\n%s", list)
			}
			return nil
		})
	}
	for _, node := range []string{"spot-kept", "spot-deleted"} {
		b.Apply(t, "apiVersion: v1\nkind: Node\nmetadata: {name: "+node+"}")
		report(node, 30*time.Minute)
		awaitListed(node, true)
	}
	b.Kubectl(t, "delete", "node", "spot-deleted")
	awaitListed("spot-deleted", false)
	awaitListed("spot-kept", true)
	if _, history := b.server.Get(t, "/v1/nodes/spot-deleted/history"); !strings.Contains(history, "1.25") {
		t.Errorf("its history is %s", history)
	}
}
