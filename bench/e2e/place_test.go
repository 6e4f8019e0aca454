package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// Each step has a pool of nodes to itself, named by their prefix. They have 16 cores, so the threshold is at 12.8.
var placeNodes = []testbed.Daily{
	{Node: "peak-later", Cores: 1, PeakCores: 11, PeakIn: 6},
	{Node: "peak-never", Cores: 6},
	{Node: "shift-evening", Cores: 1, PeakCores: 9, PeakIn: 6},
	{Node: "shift-morning", Cores: 1, PeakCores: 9.2, PeakIn: 16},
	{Node: "burst-a", Cores: 0.5},
	{Node: "burst-b", Cores: 2},
	{Node: "burst-c", Cores: 5},
	{Node: "burst-d", Cores: 8},
	{Node: "burst-e", Cores: 1, PeakCores: 11, PeakIn: 6},
	{Node: "overhead-busy", Cores: 8},
	{Node: "overhead-idle", Cores: 1},
	{Node: "zone-a", Cores: 1},
	{Node: "zone-b", Cores: 8},
	{Node: "profile-busy", Cores: 8},
	{Node: "profile-idle", Cores: 1},
	{Node: "hot-a", Cores: 13.5},
	{Node: "hot-b", Cores: 15},
	{Node: "preempt-hot", Cores: 14},
	{Node: "preempt-idle", Cores: 1},
}

var placeWorkloads = []testbed.Daily{
	{Node: "gone", Deployment: "steady", Cores: 3},
	{Node: "gone", Deployment: "evening", Cores: 0.2, PeakCores: 4, PeakIn: 6},
	{Node: "gone", Deployment: "burst", Cores: 0.15},
}

type placeBed struct {
	*testbed.Cluster
	server   *testbed.Server
	extender *testbed.Process
}

// deploy has pods that request next to nothing, unless their spec says more.
func (b *placeBed) deploy(t *testing.T, name, pool string, replicas int, spec ...string) {
	t.Helper()
	b.Apply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {pool: %[3]s}
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: none, resources: {requests: {cpu: 10m, memory: 10Mi}}}]
      %s
`, name, replicas, pool, strings.Join(spec, "\n      ")))
}

// placed waits until so many pods are bound, and counts them by node.
func (b *placeBed) placed(t *testing.T, app string, pods int) map[string]int {
	t.Helper()
	counts := map[string]int{}
	testbed.Eventually(t, "the pods of "+app+" to be bound", func() error {
		nodes := strings.Fields(b.Kubectl(t, "get", "pods", "--selector=app="+app, "--output=jsonpath={.items[*].spec.nodeName}"))
		if len(nodes) != pods {
			return fmt.Errorf("%d of %d are", len(nodes), pods)
		}
		for _, node := range nodes {
			counts[node]++
		}
		return nil
	})
	return counts
}

func (b *placeBed) wantPlaced(t *testing.T, app string, want map[string]int) {
	t.Helper()
	pods := 0
	for _, n := range want {
		pods += n
	}
	if got := b.placed(t, app, pods); !maps.Equal(got, want) {
		t.Errorf("%s is on %v, want %v", app, got, want)
	}
}

func (b *placeBed) restartExtender(t *testing.T, readiness string, flags ...string) {
	if b.extender != nil {
		b.extender.Kill()
	}
	b.extender = b.StartExtender(t, "headroom-extender", b.server.GRPC, readiness, flags...)
}

func TestPlaceWithARealScheduler(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: 20 * time.Second}, func(c *testbed.Cluster) {
		b := &placeBed{Cluster: c, server: testbed.StartServer(t)}
		c.Install(t, testbed.OwnScheduler, "extender.yaml")
		c.Install(t, testbed.Everything, "scheduler.yaml")
		var nodes []string
		for _, d := range placeNodes {
			pool, zone, _ := strings.Cut(d.Node, "-")
			nodes = append(nodes, testbed.FakeNode(d.Node, "pool: "+pool+", topology.kubernetes.io/zone: "+zone))
		}
		c.Create(t, nodes...)
		for _, d := range append(placeWorkloads, placeNodes...) {
			b.server.Write(t, d.Samples(7*24*time.Hour, 5*time.Minute))
		}
		b.restartExtender(t, "ok\n")
		c.Scheduler.Kill()
		first := c.StartScheduler(t, c.SchedulerConfig(t, "spread.yaml", ""))
		second := c.Kubectl(t, "get", "configmap", "--namespace=headroom", "headroom-scheduler", `--output=jsonpath={.data.config\.yaml}`)
		c.StartScheduler(t, second+"\nclientConnection: {kubeconfig: "+c.Kubeconfig(t, "headroom", "headroom-scheduler")+"}")

		b.byTimeOfDay(t)
		b.burst(t)
		b.schedulersRules(t)
		b.profiles(t)
		b.whenAllFail(t)
		b.preemption(t)
		first.Kill()
		c.StartScheduler(t, c.SchedulerConfig(t, "pack.yaml", ""))
		b.deploy(t, "packed-by-default", "profile", 2)
		b.wantPlaced(t, "packed-by-default", map[string]int{"profile-busy": 2})
		b.outages(t)
	})
}

func (b *placeBed) byTimeOfDay(t *testing.T) {
	b.deploy(t, "steady", "peak", 1)
	b.wantPlaced(t, "steady", map[string]int{"peak-never": 1})
	pod := b.Kubectl(t, "get", "pods", "--selector=app=steady", "--output=jsonpath={.items[0].metadata.name}")
	explained := strings.Join(strings.Fields(b.server.Run(t, "explain", "placement", pod, "--kubeconfig", b.AdminKubeconfig)), " ")
	wantParts(t, explained, "refused: cpu above 80%", "It runs on peak-never")
	// The samples' noise decides how a half is rounded.
	for _, row := range []string{`peak-later - \S+ cpu (69|70)% 8[789]%`, `peak-never \d+ \S+ cpu 3[78]% 5[67]%`} {
		if !regexp.MustCompile(row).MatchString(explained) {
			t.Errorf("nothing matches %q in: %s", row, explained)
		}
	}

	// The sum of the peaks is over the threshold on both.
	b.deploy(t, "evening", "shift", 1)
	b.wantPlaced(t, "evening", map[string]int{"shift-morning": 1})
}

// The scheduler has chosen all nodes long before its rate limit lets the last binding out.
func (b *placeBed) burst(t *testing.T) {
	b.Kubectl(t, "taint", "nodes", "--selector=pool=burst", "wait:NoSchedule")
	b.deploy(t, "burst", "burst", 200)
	b.Await(t, "wait", "--for=jsonpath={.status.replicas}=200", "deployment/burst")
	b.Kubectl(t, "taint", "nodes", "--selector=pool=burst", "wait-")
	counts := b.placed(t, "burst", 200)
	t.Log("the burst went to", counts)
	for _, d := range placeNodes {
		if peak := max(d.Cores, d.PeakCores) + 0.15*float64(counts[d.Node]); counts[d.Node] > 0 && peak > 12.8 {
			t.Errorf("%s got %d pods, and will peak at %.1f cores", d.Node, counts[d.Node], peak)
		}
	}
	b.extender.AwaitPage(t, testbed.ExtenderHTTP+"/metrics", "headroom_extender_expected_pods 0")
}

func (b *placeBed) schedulersRules(t *testing.T) {
	b.Apply(t, "apiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: heavy}\nhandler: runc\noverhead: {podFixed: {cpu: 5}}")
	const prefersBusy = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
		"[{weight: 1, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [busy]}]}}]}}"
	b.deploy(t, "light", "overhead", 1, prefersBusy)
	b.wantPlaced(t, "light", map[string]int{"overhead-busy": 1})
	b.deploy(t, "heavy", "overhead", 1, prefersBusy, "runtimeClassName: heavy")
	b.wantPlaced(t, "heavy", map[string]int{"overhead-idle": 1})

	b.deploy(t, "zoned", "zone", 6,
		"topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: zoned}}}]")
	b.wantPlaced(t, "zoned", map[string]int{"zone-a": 3, "zone-b": 3})
}

func (b *placeBed) profiles(t *testing.T) {
	b.deploy(t, "spread", "profile", 4, "schedulerName: headroom-spread")
	b.wantPlaced(t, "spread", map[string]int{"profile-idle": 4})
	// The busy node has room for four of these.
	b.deploy(t, "packed", "profile", 6, "schedulerName: headroom-pack", "initContainers: [{name: sidecar, image: none, restartPolicy: Always, resources: {requests: {cpu: 1}}}]")
	b.wantPlaced(t, "packed", map[string]int{"profile-busy": 4, "profile-idle": 2})
}

func (b *placeBed) whenAllFail(t *testing.T) {
	b.deploy(t, "least-bad", "hot", 1)
	b.wantPlaced(t, "least-bad", map[string]int{"hot-a": 1})

	b.restartExtender(t, "ok\n", "--strict")
	b.deploy(t, "without-history", "hot", 1)
	b.placed(t, "without-history", 1)
	b.Kubectl(t, "delete", "deployment", "least-bad", "without-history", "steady", "--cascade=foreground")
	b.deploy(t, "steady", "hot", 1)
	testbed.Eventually(t, "the refusal", func() error {
		if text := b.Kubectl(t, "describe", "pods", "--selector=app=steady"); !strings.Contains(text, "2 node(s) forecast to pass 80 percent CPU with this pod") {
			return fmt.Errorf("it is not in:\n%s", text)
		}
		return nil
	})
	b.Apply(t, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec: {nodeSelector: {pool: hot}, containers: [{name: app, image: none}]}`)
	b.wantPlaced(t, "daemon", map[string]int{"hot-a": 1, "hot-b": 1})
	b.Kubectl(t, "delete", "deployment", "steady", "--cascade=foreground")
}

// The scheduler would rather preempt on the hot node, whose pod matters less.
func (b *placeBed) preemption(t *testing.T) {
	const large = "initContainers: [{name: large, image: none, resources: {requests: {headroom.dev/slot: 1}, limits: {headroom.dev/slot: 1}}}]"
	for i, name := range []string{"hot", "idle", "urgent"} {
		b.Kubectl(t, "create", "priorityclass", name, fmt.Sprint("--value=", i+1))
		if name != "urgent" {
			b.Kubectl(t, "patch", "node", "preempt-"+name, "--subresource=status", "--type=merge", `--patch={"status": {"allocatable": {"headroom.dev/slot": "1"}}}`)
			b.deploy(t, "victim-"+name, "preempt", 1, large, "priorityClassName: "+name, "nodeName: preempt-"+name)
			b.placed(t, "victim-"+name, 1)
		}
	}
	before := b.Kubectl(t, "get", "pods", "--selector=app=victim-hot", "--output=name")
	// Its replacement would take the slot again, past the scheduler.
	b.Kubectl(t, "delete", "deployment", "victim-idle", "--cascade=orphan")
	b.Kubectl(t, "delete", "replicaset", "--selector=app=victim-idle", "--cascade=orphan")
	b.deploy(t, "steady", "preempt", 1, large, "priorityClassName: urgent")
	b.wantPlaced(t, "steady", map[string]int{"preempt-idle": 1})
	if after := b.Kubectl(t, "get", "pods", "--selector=app=victim-hot", "--output=name"); after != before {
		t.Errorf("%s was preempted for nothing", before)
	}
	b.Kubectl(t, "delete", "deployment", "steady", "--cascade=foreground")
}

// Even a strict extender holds no pod up then.
func (b *placeBed) outages(t *testing.T) {
	b.restartExtender(t, "ok\n", "--strict", "--stale-after=3s")
	b.server.Kill()
	b.extender.AwaitPage(t, testbed.ExtenderHTTP+"/readyz", "19 of 19 nodes have no recent forecast")
	b.deploy(t, "steady", "hot", 2)
	b.placed(t, "steady", 2)

	b.restartExtender(t, "no server has answered", "--strict")
	b.deploy(t, "steady", "hot", 4)
	b.placed(t, "steady", 4)

	b.extender.Kill()
	b.deploy(t, "steady", "hot", 6)
	b.placed(t, "steady", 6)
	b.deploy(t, "second", "hot", 2, "schedulerName: headroom-pack")
	b.placed(t, "second", 2)
}
