package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/repack"
)

// An app has a replica on each of its nodes, and a budget that lets one be down.
type app struct {
	kind, pool string
	cores      int
	nodes      []string
}

// In the pool "blue", six pods that avoid each other each keep a node in use, and fit on none of the six busy ones.
// In the pool "tight", no pod fits anywhere else, so only a swap can make room.
func fragmented() map[string]app {
	apps := map[string]app{
		"seven": {"Deployment", "tight", 7, []string{"tight-a1", "tight-a2"}}, "six": {"Deployment", "tight", 6, []string{"tight-a1", "tight-a2"}},
		"nine": {"Deployment", "tight", 9, []string{"tight-b1", "tight-b2"}}, "four": {"StatefulSet", "tight", 4, []string{"tight-b1", "tight-b2"}},
		"lone": {"Deployment", "tight", 6, []string{"tight-small1", "tight-small2"}},
	}
	blue := app{"Deployment", "blue", 4, nil}
	for i := range 6 {
		apps[fmt.Sprint("filler-", i)] = app{"Deployment", "blue", 2, slices.Repeat([]string{fmt.Sprint("busy-", i)}, 7)}
		blue.nodes = append(blue.nodes, fmt.Sprint("added-", i))
	}
	apps["blue"] = blue
	return apps
}

func (a app) manifests(name string) string {
	var policy, affinity string
	if a.kind == "StatefulSet" {
		policy = "podManagementPolicy: Parallel"
	}
	if a.pool == "blue" {
		// A rule that reaches past a node keeps a replacement gated until the old pod has ended, which the tests wait in.
		terms := "{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: none}}}"
		if name == "blue" {
			terms += ", {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: blue}}}"
		}
		affinity = "podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + terms + "]}"
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  replicas: %[3]d
  %[4]s
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      affinity:
        nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [%[5]s]}]}]}}
        %[6]s
      terminationGracePeriodSeconds: 5
      containers: [{name: app, image: none, resources: {requests: {cpu: %[7]d}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[2]s}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[2]s}}}`, a.kind, name, len(a.nodes), policy, a.pool, affinity, a.cores)
}

type repackBed struct {
	*testbed.Cluster
	*testbed.Kubelets
	apps    map[string]app
	webhook *testbed.Process
	// kubeconfig has the controller's rights.
	kubeconfig string
}

// newRepackBed binds the first pods by hand, while the scheduler is down.
func newRepackBed(t *testing.T, c *testbed.Cluster, apps map[string]app) *repackBed {
	b := &repackBed{Cluster: c, Kubelets: c.StartKubelets(t), apps: apps}
	c.Scheduler.Kill()
	c.Install(t, testbed.Everything, "crds/repacks.yaml", "controller.yaml")
	b.webhook = c.StartWebhook(t)
	b.kubeconfig = c.Kubeconfig(t, "headroom", "headroom-controller")
	objects, pods := map[string]string{}, 0
	for name, a := range b.apps {
		objects[name], pods = a.manifests(name), pods+len(a.nodes)
		for _, node := range a.nodes {
			objects[node] = testbed.FakeNode(node, "pool: "+a.pool)
			if strings.Contains(node, "small") {
				objects[node] = strings.Replace(objects[node], `cpu: "16"`, `cpu: "8"`, 1)
			}
		}
	}
	c.Create(t, slices.Collect(maps.Values(objects))...)
	b.awaitPods(t, "all to be made", pods, func(*corev1.Pod) bool { return true })
	var bindings []string
	bound := map[string]int{}
	for _, p := range b.Pods() {
		name := p.Labels["app"]
		bindings = append(bindings, fmt.Sprintf("apiVersion: v1\nkind: Binding\nmetadata: {name: %s}\ntarget: {name: %s}", p.Name, b.apps[name].nodes[bound[name]]))
		bound[name]++
	}
	c.Create(t, bindings...)
	c.Scheduler.Restart(t)
	b.awaitCalm(t)
	b.Fewest()
	return b
}

func (b *repackBed) awaitPods(t *testing.T, what string, want int, which func(*corev1.Pod) bool) {
	t.Helper()
	testbed.Eventually(t, "pods: "+what, func() error {
		if found := slices.DeleteFunc(b.Pods(), func(p *corev1.Pod) bool { return !which(p) }); len(found) != want {
			return fmt.Errorf("%d are, not %d; the repacks:\n%s", len(found), want, b.Kubectl(t, "get", "repacks"))
		}
		return nil
	})
}

// awaitCalm waits until every replica serves, and every budget knows that.
func (b *repackBed) awaitCalm(t *testing.T) {
	t.Helper()
	pods := 0
	for _, a := range b.apps {
		pods += len(a.nodes)
	}
	b.awaitPods(t, "all to be serving", pods, testbed.Serving)
	b.awaitPods(t, "no others", 0, func(p *corev1.Pod) bool { return !testbed.Serving(p) })
	b.Kubectl(t, "wait", "poddisruptionbudgets", "--all", "--for=jsonpath={.status.disruptionsAllowed}=1", "--timeout=2m")
}

func (b *repackBed) command(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), testbed.Headroom(t), slices.Concat([]string{"repack"}, args, []string{"--kubeconfig", b.kubeconfig})...)
}

func (b *repackBed) run(t *testing.T, args ...string) string {
	t.Helper()
	return testbed.Run(t, testbed.Headroom(t), b.command(t, args...).Args[1:]...)
}

func (b *repackBed) plan(t *testing.T, args ...string) (plan repack.Plan) {
	t.Helper()
	if err := json.Unmarshal([]byte(b.run(t, append(args, "--output=json")...)), &plan); err != nil {
		t.Fatal(err)
	}
	return plan
}

func (b *repackBed) repacks(t *testing.T) []v1alpha1.Repack {
	t.Helper()
	var list v1alpha1.RepackList
	if err := json.Unmarshal([]byte(b.Kubectl(t, "get", "repacks", "--output=json")), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

// tainted lists the nodes that have a taint.
func (b *repackBed) tainted(t *testing.T, key string) []string {
	t.Helper()
	return strings.Fields(b.Kubectl(t, "get", "nodes", `--output=go-template={{range .items}}{{$n := .metadata.name}}{{range .spec.taints}}{{if eq .key "`+key+`"}}{{$n}} {{end}}{{end}}{{end}}`))
}

func (b *repackBed) inUse() []string {
	nodes := map[string]bool{}
	for _, p := range b.Pods() {
		nodes[p.Spec.NodeName] = true
	}
	return slices.Sorted(maps.Keys(nodes))
}

// wantReleased also checks that no budget has been broken.
func (b *repackBed) wantReleased(t *testing.T) {
	t.Helper()
	b.Stall(nil)
	if held, marked := b.tainted(t, repack.HeldTaint), b.Kubectl(t, "get", "pods", "--selector=headroom.dev/steered-until", "--output=name"); len(held) > 0 || marked != "" {
		t.Fatalf("the nodes %v and the pods %q are not released", held, marked)
	}
	b.awaitCalm(t)
	for name, fewest := range b.Fewest() {
		if a, ours := b.apps[name]; ours && fewest < len(a.nodes)-1 {
			t.Fatalf("only %d of the %d pods of %s were serving at one time", fewest, len(a.nodes), name)
		}
	}
}

func ending(p *corev1.Pod) bool { return p.DeletionTimestamp != nil }
func gated(p *corev1.Pod) bool  { return len(p.Spec.SchedulingGates) > 0 }

// midStep starts "repack --apply", and returns while its first pod is ending and the replacement is gated.
func (b *repackBed) midStep(t *testing.T) (cmd *exec.Cmd, output *strings.Builder, first v1alpha1.RepackMove) {
	t.Helper()
	b.Kubectl(t, "delete", "repacks", "--all")
	b.Stall(ending)
	cmd, output = b.command(t, "--apply", "--max-moves=2"), &strings.Builder{}
	cmd.Stderr = output
	if cmd.Start() != nil {
		t.Fatal("cannot start", cmd)
	}
	b.awaitPods(t, "one to be gated", 1, gated)
	return cmd, output, b.repacks(t)[0].Spec.Steps[0].Moves[0]
}

func wantFailure(t *testing.T, err error, output fmt.Stringer, text string) {
	t.Helper()
	if err == nil || !strings.Contains(output.String(), text) {
		t.Fatalf("want a failure with %q; got %v:\n%s", text, err, output)
	}
}
