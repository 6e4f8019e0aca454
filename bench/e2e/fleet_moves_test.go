package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const placementPath = `{.metadata.labels.headroom\.dev/placement}`

func (b *fleetBed) anotherLender(t *testing.T) {
	b.awaitEstimate(t, "east", replicaOfCores(t, 8, ""), 4)
	b.hub.Create(t, sharedWork("Job", "train", "", 2), sharedWork("Deployment", "render", "", 2), sharedWork("Deployment", "stays", patient, 2))
	b.awaitPods(t, "train", "batch", "")
	b.awaitPods(t, "render", "batch batch", "")
	b.awaitPods(t, "stays", "batch batch", "")
	// With this, the Job lingers in east once Karmada has deleted it.
	b.east.Kubectl(t, "patch", "job", "train", "--type=merge", `--patch={"metadata": {"finalizers": ["example.com/linger"]}}`)
	b.west.lend(t, "max: {cpu: 8}")
	b.awaitLending(t, "west", true)
	b.east.stopLending(t)

	b.await(t, "moving", "job/train", placementPath)
	b.east.Kubectl(t, "wait", "job/train", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=2m")
	b.controller.Restart(t)
	b.awaitPods(t, "render", "", "batch batch")
	b.awaitPods(t, "stays", "waiting waiting", "")
	b.controller.Await(t, "the replicas that wait to be counted", func() error {
		if n, err := b.estimator.Unschedulable(t.Context(), "east", "stays", 2*strandedAfter); n != 2 {
			return fmt.Errorf("%d are: %w", n, err)
		}
		return nil
	})
	if placed := b.hub.Kubectl(t, "get", "resourcebinding", "train-job", "--output=jsonpath={.spec.clusters[*].name}"); placed != "" || b.west.pods("train") != "" {
		t.Fatalf("the Job went to %q before it was gone from east", placed)
	}
	b.east.Kubectl(t, "patch", "job", "train", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	b.awaitPods(t, "train", "", "batch")
	b.hub.Kubectl(t, "delete", "deployment", "stays")
}

func (b *fleetBed) fallback(t *testing.T) {
	b.hub.Create(t, sharedWork("CronJob", "nightly", "", 1))
	b.west.Await(t, "get", "cronjob", "nightly")
	b.west.stopLending(t)
	b.awaitLending(t, "west", false)
	run := fmt.Sprint(time.Now().Unix() / 60)
	b.west.Kubectl(t, "create", "job", "nightly-"+run, "--from=cronjob/nightly")
	// This one finds no lender in the first place. Its template has the label too.
	b.hub.Create(t, strings.Replace(sharedWork("Deployment", "late", "", 1), "template: {metadata: {labels: {", "template: {metadata: {labels: {headroom.dev/class: batch, ", 1))

	for app, want := range map[string]string{"train": "ordinary", "render": "ordinary ordinary", "late": "ordinary ordinary", "nightly": "ordinary"} {
		b.awaitPods(t, app, "", want)
	}
	b.west.Kubectl(t, "get", "job", "nightly-r"+run)
	if _, r := b.needs(t, "train-job"); r.ResourceRequest.Cpu().Value() != 2 || len(r.ResourceRequest) != 2 {
		t.Errorf("Karmada sees %+v", r)
	}
	b.await(t, "batch 2", "job/train", `{.metadata.labels.headroom\.dev/class} {.spec.template.spec.containers[0].resources.requests.cpu}`)
	if got := b.events(t, "train"); got != "MovedToFallback MovedToLenders Moving Moving" {
		t.Errorf("the Job has these Events: %s", got)
	}
}

func (b *fleetBed) comeBack(t *testing.T) {
	testbed.RunHeadroom(t, "pause", "--kubeconfig", b.hub.AdminKubeconfig)
	b.east.lend(t, "max: {cpu: 8}")
	b.awaitLending(t, "east", true)
	// New work is Karmada's own business. That it runs also shows that time has passed.
	b.hub.Create(t, sharedWork("Job", "once", "", 1), sharedWork("Job", "twice", "headroom.dev/may-run-twice: 'true'", 1))
	b.awaitPods(t, "once", "batch", "")
	b.awaitPods(t, "twice", "batch", "")
	b.await(t, "fallback", "deployment/late", placementPath)
	testbed.RunHeadroom(t, "resume", "--kubeconfig", b.hub.AdminKubeconfig)

	b.awaitPods(t, "render", "batch batch", "")
	b.awaitPods(t, "late", "batch batch", "")
	b.east.Await(t, "get", "cronjob", "nightly")
	b.awaitPods(t, "train", "", "ordinary")
}

func (b *fleetBed) view(t *testing.T) {
	b.controller.Await(t, "the members to be summed up", func() error {
		return lacksPart(testbed.RunHeadroom(t, "fleet", "--karmada", "--kubeconfig", b.kubeconfig), "/", "0.00 west ")
	})
	// Four pods on two nodes would fit on one.
	b.west.Create(t, strings.Replace(fleetWork("Deployment", "spread", "", "", "containers: [{name: app, image: none, resources: {requests: {cpu: 1}}}]"), "replicas: 2", "replicas: 4", 1))
	b.hub.Kubectl(t, "delete", "jobs", "--selector=headroom.dev/placement=fallback")
	b.awaitPods(t, "train", "", "")
	b.awaitPods(t, "nightly", "", "")
	b.awaitPods(t, "spread", "", "ordinary ordinary ordinary ordinary")
	wantParts(t, testbed.RunHeadroom(t, "fleet", "--karmada", "--kubeconfig", b.kubeconfig), "EARNED west 2 1 16 ")
}

func (b *fleetBed) memberGoesAway(t *testing.T) {
	b.east.APIServer.Kill()
	b.awaitLending(t, "east", false)
	b.awaitEstimate(t, "east", replicaOfCores(t, 1, ""), 0)
	b.awaitPods(t, "twice", "batch", "ordinary")
	for _, work := range []string{"job/once", "deployment/render"} {
		b.await(t, "", work, placementPath)
	}
	b.controller.AwaitPage(t, "127.0.0.1:9476/readyz", "ok, but the member east is out of reach")
	b.controller.AwaitPage(t, "127.0.0.1:9476/metrics", `headroom_karmada_member{member="east",state="reachable"} 0`)

	t.Setenv("KUBECONFIG", contextsOf(t, map[string]*testbed.Cluster{"a-east": b.east.Cluster, "b/west": b.west.Cluster, "c-hub": b.hub}))
	wantParts(t, testbed.RunHeadroom(t, "fleet", "--publish", "--server", b.west.server.GRPC),
		"EARNED b/west 2 ", "c-hub 0 0 0 - - - - - - a-east unreachable", "c-hub: it has no Headroom", "a-east: cannot reach it")
	tab := testbed.OpenTab(t, dashboardOf(b.west.server)+"#/fleet")
	tab.See("3 clusters, 1 unreachable", "b/west", "Unreachable", "It has no Headroom")
	tab.See("The totals leave out 1 unreachable cluster", "leave out 1 cluster without figures")
	const clusters = `[...document.querySelectorAll("td:first-child")].map(cell => cell.firstChild.textContent).join()`
	tab.Until(clusters + ` === "b/west,c-hub,a-east" && document.querySelector("[aria-sort=descending]").textContent === "Freeable cores"`)
	screenshot(tab, "fleet")
	tab.Click("Cluster")
	tab.Until(clusters + ` === "a-east,b/west,c-hub"`)

	b.east.APIServer.Restart(t)
	b.awaitLending(t, "east", true)
	b.awaitPods(t, "once", "batch", "")
	b.east.Await(t, "wait", "--for=delete", "job/twice")
}

// contextsOf writes a kubeconfig with a context for each cluster.
func contextsOf(t *testing.T, clusters map[string]*testbed.Cluster) string {
	var paths []string
	for name, c := range clusters {
		data, err := os.ReadFile(c.AdminKubeconfig)
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err == nil {
			err = os.WriteFile(path, []byte(strings.NewReplacer(": testbed", ": "+name).Replace(string(data))), 0o600)
		}
		paths = append(paths, path)
		if err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(paths, string(filepath.ListSeparator))
}
