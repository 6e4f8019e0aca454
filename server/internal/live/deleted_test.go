package live

import (
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

type fakeCluster struct {
	nodes       []string
	unreachable bool
}

func (c *fakeCluster) HasNode(name string) (has, known bool) {
	return slices.Contains(c.nodes, name), !c.unreachable
}

func namesOf(nodes []*Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

func TestOnlyASilentNodeThatTheClusterLacksIsDeleted(t *testing.T) {
	b := newBed(t)
	cluster := &fakeCluster{nodes: []string{"silent"}, unreachable: true}
	b.Cluster = cluster
	earlier := period{5 * time.Hour, 30 * time.Minute}
	b.write("deleted", earlier, 1000)
	b.write("deleted", earlier, 800, "web-1", "deployment/web")
	b.write("silent", earlier, 1000)
	b.write("outside", period{time.Hour, 0}, 1000)
	_, err := b.store.Append([]series.Sample{
		{Time: b.now.Add(-time.Hour), Node: "deleted-without-capacity", Usage: cores(1)},
		{Time: b.now.Add(-time.Hour), Node: "trace", Usage: cores(1), Capacity: cores(1000), Shifted: true},
		{Time: b.now.Add(-time.Hour), Node: "trace-without-capacity", Usage: cores(1), Shifted: true},
	}, b.now)
	b.check(err)

	listed := []string{"outside", "silent", "trace", "trace-without-capacity"}
	for _, step := range []struct {
		unreachable bool
		want        []string
	}{{true, append([]string{"deleted", "deleted-without-capacity"}, listed...)}, {false, listed}, {true, listed}} {
		cluster.unreachable = step.unreachable
		b.now = b.now.Add(time.Minute)
		if got := namesOf(b.refreshed().Nodes); !slices.Equal(got, step.want) {
			t.Errorf("with unreachable %t, the nodes are %q", step.unreachable, got)
		}
	}

	s := b.round()
	h, err := s.History(s.NodeOrDeleted("deleted"), series.Earliest)
	b.check(err)
	if stays := s.Workloads[0].Stays(); len(h.Protected[units.CPU].Cells) != 55 || len(stays) != 1 || s.Node("deleted") != nil {
		t.Errorf("its history is %v, and its workload's stays are %v", h, stays)
	}
}

func TestANodeThatIsGoneIsLeftAloneUntilItReturns(t *testing.T) {
	b := newBed(t)
	b.write("a", period{9 * time.Hour, 3 * time.Hour}, 1000)
	gone := b.refreshed().Node("a")
	b.now = b.now.Add(10 * time.Minute)
	if b.refreshed().Node("a") != gone || b.round().Node("a") != gone || !gone.Stale || gone.Summary().NextHour.Idle.Count() > 0 {
		t.Error("it was renewed, or it lends")
	}
	b.write("a", period{}, 1000)
	if back := b.round().Node("a"); back.Stale || back.Summary().NextHour.Evidence[units.CPU].History < 6*time.Hour {
		t.Errorf("after its return, it is %q", describe(b.Latest()))
	}
}
