package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/predictor/repack"
)

// oneNodeToFree has four apps with a replica on the node "leaving", and one with both. They all fit on "staying".
// The other nodes are there because a wave holds only a share of a cluster.
func oneNodeToFree() map[string]app {
	both := []string{"leaving", "staying"}
	others := app{"Deployment", "other", 9, nil}
	for i := range 6 {
		others.nodes = append(others.nodes, fmt.Sprint("other-", i))
	}
	return map[string]app{
		"api": {"Deployment", "wave", 1, both}, "cart": {"Deployment", "wave", 1, both},
		"db": {"StatefulSet", "wave", 1, both}, "shop": {"Deployment", "wave", 1, both},
		"twins":  {"Deployment", "wave", 1, []string{"leaving", "leaving"}},
		"anchor": {"Deployment", "wave", 1, slices.Repeat([]string{"staying"}, 5)},
		"others": others,
	}
}

// stepStates lists what a repack's page says of each step.
const stepStates = `[...document.querySelectorAll('table[aria-label="Steps"] td:last-child')].map(cell => cell.textContent).join()`

func TestRepackMakesIndependentStepsAtOnce(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: time.Minute}, func(c *testbed.Cluster) {
		b := newRepackBed(t, c, oneNodeToFree())
		server := testbed.StartServer(t, "--plans=kubernetes", "--poll-interval=0", "--kubeconfig", c.AdminKubeconfig)
		tab := testbed.OpenTab(t, "about:blank")
		b.Stall(ending)
		cmd := b.command(t, "--apply")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		b.awaitPods(t, "one of each app on the node to be ending", 5, ending)
		// The StatefulSet's replacement waits for its old pod, and must not keep the others waiting.
		b.awaitPods(t, "the Deployments' replacements to serve", 4, func(p *corev1.Pod) bool {
			return p.Annotations[repack.SteeredAnnotation] == "staying" && testbed.Serving(p)
		})
		tab.Go(dashboardOf(server) + "#/repack/" + b.repacks(t)[0].Name)
		tab.Until(stepStates + ` === "Under way,Under way,Under way,Under way,Under way,Waiting"`)
		screenshot(tab, "repack-wave")
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if s := b.repacks(t)[0].Status; s.Done != 0 || s.Moves != 5 || len(s.Current.Pods) != 5 {
			t.Fatalf("in the first wave, its status is %+v", s)
		}
		b.Stall(nil)
		wantParts(t, b.run(t, "resume"), "Freed 1 nodes in 6 moves.")
		b.wantReleased(t)
		if emptied := b.tainted(t, repack.EmptiedTaint); slices.Contains(b.inUse(), "leaving") || !slices.Equal(emptied, []string{"leaving"}) {
			t.Errorf("%v are in use, and %v emptied", b.inUse(), emptied)
		}
	})
}
