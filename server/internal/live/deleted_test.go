package live

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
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
	n, err := s.NodeOrDeleted(t.Context(), "deleted")
	b.check(err)
	h, err := s.History(n, series.Earliest)
	b.check(err)
	if len(h.Protected[units.CPU].Cells) != 55 || n.Summary().NextHour.Idle.Count() > 0 {
		t.Errorf("its history is %v, and it lends %v", h, n.Summary().NextHour.Idle)
	}
	if stays := s.Workloads[0].Stays(); len(stays) != 1 || s.Node("deleted") != nil {
		t.Errorf("its workload's stays are %v, and the nodes are %q", stays, namesOf(s.Nodes))
	}
}

var renewals = map[string]func(*bed) *Snapshot{"refresh": (*bed).refreshed, "round": (*bed).round}

// spotBed has a node that reports, and one that has been silent for two days. The cluster still has both.
func spotBed(t *testing.T) (*bed, *fakeCluster) {
	b := newBed(t)
	cluster := &fakeCluster{nodes: []string{"spot", "steady"}}
	b.Cluster = cluster
	lifetime := period{120 * time.Hour, 48 * time.Hour}
	b.write("spot", lifetime, 3000)
	b.write("spot", period{60 * time.Hour, 60 * time.Hour}, 90_000)
	b.write("spot", lifetime, 800, "web-1", "deployment/web")
	b.write("spot", lifetime, 300, "db-0", "statefulset/db")
	b.write("steady", period{72 * time.Hour, 0}, 2000)
	b.write("steady", period{48 * time.Hour, 0}, 500, "web-2", "deployment/web")
	return b, cluster
}

// deleteSpot has the server notice, in a refresh.
func (b *bed) deleteSpot(cluster *fakeCluster) {
	b.refreshed()
	cluster.nodes = []string{"steady"}
	b.refreshed()
}

// describePast gives all that a deleted node still has a part in.
func (b *bed) describePast(s *Snapshot) (lines []string) {
	for _, w := range s.Workloads {
		profile, err := b.store.Profile(w.Workload, storage.Period{To: series.Latest})
		b.check(err)
		stays := w.Stays()
		slices.SortFunc(stays, func(a, b Stay) int { return a.First.Compare(b.First) })
		lines = append(lines, fmt.Sprint(w.Workload, w.Replicas, w.Newest, stays, s.Advice(w, profile, 0, 0), s.Total(w, time.Minute, 0.01)))
	}
	for ago := range 6 {
		day := s.Day(s.Now.Truncate(24*time.Hour).AddDate(0, 0, -ago))
		version, err := day.Version()
		b.check(err)
		lines = append(lines, fmt.Sprint(version))
		b.check(day.EachNode(func(n *NodeDay) {
			lines = append(lines, fmt.Sprint(n.Protected))
			for i := range n.Pods {
				lines = append(lines, fmt.Sprint(n.Pods[i].Pod, n.Runs(&n.Pods[i])))
			}
		}))
	}
	return append(lines, s.NamesWithDeleted()...)
}

func TestADeletedNodeLeavesTheStateAndKeepsItsPast(t *testing.T) {
	for name, renew := range renewals {
		t.Run(name, func(t *testing.T) {
			b, cluster := spotBed(t)
			before := b.describePast(renew(b))
			cluster.nodes = []string{"steady"}
			s := renew(b)
			if got := namesOf(b.nodes); !slices.Equal(got, []string{"steady"}) {
				t.Errorf("the state has the nodes %q", got)
			}
			if diff := cmp.Diff(before, b.describePast(s)); diff != "" {
				t.Errorf("the deletion has changed the past:\n%s", diff)
			}
			b.now = b.now.Add(10 * time.Minute)
			b.write("steady", period{}, 2000)
			if renew(b).deleted != s.deleted {
				t.Error("the deleted node's stays were added up again")
			}
		})
	}
}

func TestADeletedNodeFollowsItsRollups(t *testing.T) {
	for _, c := range []struct {
		name      string
		change    func(*bed)
		wantNodes string
	}{
		{"it reports again", func(b *bed) { b.write("spot", period{}, 1000) }, "[spot steady] of [spot steady]"},
		{"an import", func(b *bed) { b.write("spot", period{30 * time.Hour, 29 * time.Hour}, 900, "late", "deployment/late") }, "[steady] of [spot steady]"},
		{"its history is deleted", func(b *bed) {
			_, err := b.store.Delete(b.Context(), series.Deletion{ID: "1", Node: "spot", Start: b.now.AddDate(0, 0, -10), End: b.now}, false, b.now)
			b.check(err)
			b.forgetAll()
		}, "[steady] of [steady]"},
	} {
		for name, renew := range renewals {
			t.Run(c.name+" before a "+name, func(t *testing.T) {
				b, cluster := spotBed(t)
				b.deleteSpot(cluster)
				// The server has to remember that the node was deleted.
				cluster.unreachable = true
				b.now = b.now.Add(5 * time.Minute)
				c.change(b)
				s := renew(b)
				if got := fmt.Sprint(namesOf(s.Nodes), " of ", s.NamesWithDeleted()); got != c.wantNodes {
					t.Errorf("it lists %s, want %s", got, c.wantNodes)
				}
				b.wantAsIfReadAfresh(s)
			})
		}
	}
}

func TestASilentNodeThatIsCreatedAgainIsListedAgain(t *testing.T) {
	for name, renew := range renewals {
		b, cluster := spotBed(t)
		b.deleteSpot(cluster)
		cluster.nodes = []string{"spot", "steady"}
		b.now = b.now.Add(5 * time.Minute)
		if s := renew(b); !slices.Equal(s.NamesWithDeleted(), cluster.nodes) || s.Node("spot") == nil || !s.Node("spot").Stale {
			t.Errorf("after a %s, there are %q", name, describe(s))
		}
	}
}

func TestADeletedNodeIsNotListedWhileARoundReadsIt(t *testing.T) {
	b, cluster := spotBed(t)
	b.deleteSpot(cluster)
	b.forgetAll()
	r := &round{State: b.State}
	names, err := r.begin()
	b.check(err)
	b.check(r.visit(t.Context(), "spot"))
	if listed := namesOf(r.snapshot().Nodes); !slices.Equal(names, []string{"steady", "spot"}) || len(listed) != 1 {
		t.Errorf("the round visits %q, and lists %q", names, listed)
	}
}

func TestARewoundSnapshotHasNoLaterPodOfADeletedNode(t *testing.T) {
	b := newBed(t)
	b.Cluster = &fakeCluster{nodes: []string{"silent"}}
	b.write("silent", period{30 * time.Hour, 20 * time.Hour}, 500, "web-1", "deployment/web")
	b.write("spot", period{10 * time.Hour, 5 * time.Hour}, 500, "web-2", "deployment/web")
	if s := b.refreshed().AtLastSample(); !s.Rewound || s.Workloads[0].Newest.Pod != "web-1" {
		t.Errorf("as of %v, there are %q", s.Now, describe(s))
	}
}

func TestAJobEndsWithItsDeletedNode(t *testing.T) {
	b := newBed(t)
	b.Cluster = &fakeCluster{}
	b.write("spot", period{time.Hour, 20 * time.Minute}, 500, "task-x", "job/task")
	if s := b.refreshed(); len(s.Nodes) != 0 || len(s.Workloads) != 1 {
		t.Errorf("soon after the deletion, there are %q", describe(s))
	}
	b.now = b.now.Add(time.Hour)
	if s := b.refreshed(); len(s.Workloads) != 0 {
		t.Errorf("an hour later, there are %q", describe(s))
	}
	for range 12 {
		b.now = b.now.Add(time.Hour)
		b.current()
	}
	if stays := b.deleted.find("spot").stays.sorted(); len(stays) != 0 {
		t.Errorf("after midnight, %d stays are left", len(stays))
	}
	w, err := b.Latest().Recall(t.Context(), series.Workload{Namespace: "shop", Name: "job/task"}, storage.Period{To: series.Latest})
	b.check(err)
	if stays := w.Stays(); len(stays) != 1 || stays[0].Node != "spot" || w.Replicas != 0 {
		t.Errorf("it has %d replicas, and the stays %v", w.Replicas, stays)
	}
}

func TestWhatIsLeftOfADeletedNodeExpires(t *testing.T) {
	b := newBed(t)
	b.Cluster = &fakeCluster{}
	const day = 24 * time.Hour
	b.write("old", period{34 * day, 34*day - 3*time.Hour}, 500, "gone-1", "deployment/gone")
	b.write("newer", period{34 * day, 32 * day}, 900, "web-0", "deployment/web")
	b.expireAfterTwoDays()
	s := b.refreshed()
	if !slices.Equal(s.NamesWithDeleted(), []string{"newer"}) || len(s.Workloads) != 1 || !s.Workloads[0].Stays()[0].First.Equal(s.kept.Time()) {
		t.Errorf("the nodes %q are left, and %q", s.NamesWithDeleted(), describe(s))
	}
	b.wantAsIfReadAfresh(s)
}

func TestAStartFromACheckpointReadsADeletedNodeOnlyIfItMayHaveChanged(t *testing.T) {
	for _, c := range []struct {
		name     string
		change   func(*bed)
		wantRead bool
	}{
		{"no change", func(*bed) {}, false},
		{"it reports again", func(b *bed) { b.write("spot", period{}, 1000) }, true},
		{"an import into its life", func(b *bed) { b.write("spot", period{70 * time.Hour, 69 * time.Hour}, 900, "late", "deployment/late") }, true},
		{"an import after its end", func(b *bed) { b.write("spot", period{30 * time.Hour, 29 * time.Hour}, 900, "late", "deployment/late") }, true},
		{"an expiry of all its history", func(b *bed) {
			b.now = b.now.AddDate(0, 0, 34)
			b.check(b.store.Maintain(b.Context(), b.now, 34*24*time.Hour))
		}, true},
		{"no cluster", func(b *bed) { b.Cluster = nil }, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, cluster := spotBed(t)
			b.deleteSpot(cluster)
			b.round()
			cluster.unreachable = true
			c.change(b)
			b.check(b.store.RollUp(t.Context(), b.now))
			// A restart loses them.
			b.store.NodeChanges()
			known := b.Cluster
			b.restart()
			b.Cluster = known
			b.resume(t.Context())
			if _, read := b.behind["spot"]; read != c.wantRead {
				t.Errorf("read is %t", read)
			}
			resumed := b.describePast(b.current())
			b.wantAsIfReadAfresh(b.current())
			if diff := cmp.Diff(b.describePast(b.current()), resumed); diff != "" {
				t.Errorf("its past differs from a fresh read:\n%s", diff)
			}
		})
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
