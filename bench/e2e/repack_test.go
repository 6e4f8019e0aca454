package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/predictor/repack"
)

func TestRepackOnARealControlPlane(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: 3 * time.Minute}, func(c *testbed.Cluster) {
		b := newRepackBed(t, c, fragmented())
		for _, part := range []struct {
			name string
			run  func(*testing.T)
		}{
			{"DumpsGiveTheLivePlan", b.dumps},
			{"NothingIsEvictedWithoutTheWebhook", b.noWebhook},
			{"ASurpriseStopsIt", b.surprise},
			{"APodThatItsNodeRefusesGoesElsewhere", b.refusal},
			{"AnInterruptCancelsIt", b.interrupt},
			{"DeletingItEndsIt", b.deletion},
			{"CancelEndsIt", b.cancel},
			{"CleanupReleasesAll", b.cleanup},
			{"TheControllerSweepsWhatADeadCommandLeft", b.sweep},
			{"ResumeTakesOverFromADeadCommand", b.resume},
			{"ApplyFreesANode", b.apply},
			{"TheControllerIsKilledInASwap", b.controller},
		} {
			if !t.Run(part.name, func(t *testing.T) { part.run(t); b.wantReleased(t) }) {
				return
			}
		}
	})
}

func (b *repackBed) dumps(t *testing.T) {
	live := b.plan(t)
	if live.NodesBefore != 18 || live.NodesAfter != 11 {
		t.Fatalf("the plan goes from %d nodes to %d", live.NodesBefore, live.NodesAfter)
	}
	for _, format := range []string{"json", "yaml"} {
		path := filepath.Join(t.TempDir(), "cluster")
		if err := os.WriteFile(path, []byte(b.Kubectl(t, "get", "nodes,pods,deployments,pdb,pvc,pv,csinodes,namespaces", "-A", "-o", format)), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := b.plan(t, "--file", path); !reflect.DeepEqual(got, live) {
			t.Errorf("from %s: %+v\nlive: %+v", format, got, live)
		}
		folder := t.TempDir()
		b.Kubectl(t, "cluster-info", "dump", "-A", "-o", format, "--output-directory", folder)
		if err := os.WriteFile(path, []byte(b.Kubectl(t, "cluster-info", "dump", "-A", "-o", format)), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, dump := range []string{folder, path} {
			got := b.plan(t, "--file", dump)
			// Such a dump has no budgets, and a note says so.
			got.Notes = live.Notes
			if !reflect.DeepEqual(got, live) {
				t.Errorf("from the dump %s in %s: %+v\nlive: %+v", dump, format, got, live)
			}
		}
	}
	if len(b.repacks(t)) > 0 {
		t.Error("a plan was stored without --apply")
	}
	if _, err := b.TryKubectl(t, "", "--as=system:serviceaccount:headroom:headroom-controller", "patch", "node", "busy-0", "--patch", `{"metadata": {"labels": {"a": "b"}}}`); err == nil {
		t.Error("the controller may label nodes")
	}
	b.wantStatusGuarded(t)
}

func (b *repackBed) wantStatusGuarded(t *testing.T) {
	config, _, err := kube.Load(b.kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	controller, err := kubeclient.New(config, kubeclient.NewScheme())
	if err != nil {
		t.Fatal(err)
	}
	err = controller.Status().Patch(t.Context(), b.Pods()[0].DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"message": "x"}}`)))
	if !strings.Contains(fmt.Sprint(err), "may only nominate") {
		t.Errorf("the controller's change of a running pod's status gives %v", err)
	}
}

func (b *repackBed) noWebhook(t *testing.T) {
	b.webhook.Kill()
	before := b.Kubectl(t, "get", "pods", "--output=name")
	output, err := b.command(t, "--apply", "--step-timeout=10s").CombinedOutput()
	wantFailure(t, err, bytes.NewBuffer(output), "the webhook does not answer")
	if after := b.Kubectl(t, "get", "pods", "--output=name"); after != before {
		t.Errorf("the pods were:\n%s\nand are:\n%s", before, after)
	}
	b.webhook.Restart(t)
	b.AwaitWebhook(t, b.webhook)
}

func (b *repackBed) surprise(t *testing.T) {
	cmd, output, first := b.midStep(t)
	if held := b.tainted(t, repack.HeldTaint); !slices.Contains(held, first.From) || !slices.Contains(held, first.To) {
		t.Errorf("%v are held during %+v", held, first)
	}
	b.Kubectl(t, "cordon", first.To)
	b.Stall(nil)
	wantFailure(t, cmd.Wait(), output, "it is cordoned")
	b.Kubectl(t, "uncordon", first.To)
	if s := b.repacks(t)[0].Status; s.Phase != v1alpha1.RepackStopped || len(s.Spoiled) != 1 {
		t.Errorf("its status is %+v", s)
	}
}

// refusal taints the planned node too late for any check to see it.
func (b *repackBed) refusal(t *testing.T) {
	cmd, output, first := b.midStep(t)
	b.Kubectl(t, "taint", "node", first.To, "late:NoSchedule")
	b.Stall(nil)
	wantFailure(t, cmd.Wait(), output, ", not "+first.To)
	b.Kubectl(t, "taint", "node", first.To, "late-")
}

func (b *repackBed) interrupt(t *testing.T) {
	cmd, output, _ := b.midStep(t)
	other, err := b.command(t, "--apply").CombinedOutput()
	wantFailure(t, err, bytes.NewBuffer(other), "has not finished")
	wantFailure(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()), output, "it was cancelled")
}

func (b *repackBed) deletion(t *testing.T) {
	cmd, output, _ := b.midStep(t)
	b.Kubectl(t, "delete", "repacks", "--all")
	wantFailure(t, cmd.Wait(), output, "Ended: it was deleted")
}

func (b *repackBed) cancel(t *testing.T) {
	cmd, output, _ := b.midStep(t)
	b.run(t, "cancel")
	wantFailure(t, cmd.Wait(), output, "it was cancelled")
	again, err := b.command(t, "resume").CombinedOutput()
	wantFailure(t, err, bytes.NewBuffer(again), "no repack is under way")

	b.Stall(nil)
	cancelled := b.repacks(t)[0]
	server := testbed.StartServer(t, "--plans=kubernetes", "--poll-interval=0", "--kubeconfig", b.AdminKubeconfig)
	tab := testbed.OpenTab(t, dashboardOf(server)+"#/repack")
	tab.See("Ended", fmt.Sprintf("0 of %d freed", cancelled.Spec.Outcome.NodesBefore))
	tab.Click(cancelled.Name)
	tab.See("was cancelled", "0 nodes freed", fmt.Sprint(cancelled.Spec.Outcome.NodesAfter, " were planned"))
	tab.Until(`/^(Not done,?)+$/.test(` + stepStates + `) && !/Empty|Freed/.test(document.body.innerText)`)
	screenshot(tab, "repack-cancelled")
}

func (b *repackBed) cleanup(t *testing.T) {
	cmd, _, first := b.midStep(t)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	if got := b.run(t, "cleanup"); !strings.Contains(got, "Released the Node "+first.To) || !strings.Contains(got, "Released the Pod default/") || !strings.Contains(got, "it was cancelled") {
		t.Errorf("got %s", got)
	}
}

func (b *repackBed) sweep(t *testing.T) {
	cmd, _, _ := b.midStep(t)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	b.Stall(nil)
	// Without its Repack, nothing renews or removes a mark.
	b.Kubectl(t, "delete", "repacks", "--all")
	controller := b.StartController(t)
	defer controller.Stop(t)
	b.awaitPods(t, "none to be gated", 0, gated)
	testbed.Eventually(t, "the holds to expire", func() error {
		if held := b.tainted(t, repack.HeldTaint); len(held) > 0 {
			return fmt.Errorf("%v are held", held)
		}
		return nil
	})
}

func (b *repackBed) resume(t *testing.T) {
	cmd, _, _ := b.midStep(t)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	b.Stall(nil)
	wantParts(t, b.run(t, "resume"), "Freed")
}

// Here a controller holds the Lease, and the command only follows.
func (b *repackBed) apply(t *testing.T) {
	b.Kubectl(t, "delete", "repacks", "--all")
	server := testbed.StartServer(t, "--plans=kubernetes", "--poll-interval=0", "--kubeconfig", b.AdminKubeconfig)
	controller := b.StartController(t, "--server", server.GRPC, "--threshold=100%", "--propose", "--repack", "--every=1s", "--window", closedWindow())
	defer controller.Stop(t)
	controller.AwaitPage(t, "127.0.0.1:9475/metrics", leaderMetric+"1")
	plan := b.plan(t, "--apply", "--max-moves=2", "--server", server.GRPC, "--threshold=100%")
	b.awaitCalm(t)
	if got := b.tainted(t, repack.EmptiedTaint); plan.NodesAfter == plan.NodesBefore || len(b.inUse()) != plan.NodesAfter || !slices.Contains(got, plan.Steps[0].For) {
		t.Errorf("%v are in use and %v emptied, after %+v", b.inUse(), got, plan.Steps)
	}
	_, shown := server.Get(t, "/v1/repacks/"+b.repacks(t)[0].Name)
	wantParts(t, strings.ReplaceAll(shown, " ", ""), `"phase":"Succeeded"`, fmt.Sprintf(`"nodesAfter":%d,"stepCount":%d,"stepsDone":%[2]d`, plan.NodesAfter, len(plan.Steps)), `"after":{"pods":0,`)
	next := b.plan(t, "--server", server.GRPC, "--threshold=100%")
	if next.NodesAfter >= plan.NodesAfter {
		t.Fatalf("nothing is left to propose: %+v", next)
	}
	controller.AwaitPage(t, "127.0.0.1:9475/metrics", `headroom_controller_repacks_total{phase="Succeeded"} 1`)
	controller.Await(t, "a proposal", func() error {
		_, shown := server.Get(t, "/v1/repacks/@proposal")
		return lacksPart(shown, fmt.Sprint(`"nodesBefore":`, plan.NodesAfter), fmt.Sprint(`"nodesAfter":`, next.NodesAfter))
	})
}

func closedWindow() string {
	start := time.Now().UTC().Add(6 * time.Hour)
	return start.Format("15:04") + "-" + start.Add(time.Hour).Format("15:04")
}

// killInASwap returns once a restarted controller has got past that swap.
func (b *repackBed) killInASwap(t *testing.T) *testbed.Process {
	// Both pods of the swap are then evicted, and neither has ended.
	swapped := func(p *corev1.Pod) bool { return ending(p) && strings.HasPrefix(p.Spec.NodeName, "tight-") }
	b.Stall(swapped)
	controller := b.StartController(t, "--repack", "--every=1s")
	b.awaitPods(t, "those of a swap to be ending", 2, swapped)
	controller.Kill()
	o := b.repacks(t)[0]
	if moves := o.Spec.Steps[o.Status.Done].Moves; o.Name != "automatic-1" || len(moves) != 2 || moves[0].From != moves[1].To || moves[0].To != moves[1].From {
		t.Fatalf("it was killed in %+v of %s", moves, o.Name)
	}
	b.Stall(func(p *corev1.Pod) bool { return ending(p) && p.Labels["app"] == "lone" })
	b.awaitPods(t, "both replacements to be gated", 2, gated)
	controller.Restart(t)
	b.awaitPods(t, "a plain move's replacement to serve while the old pod ends", 3, func(p *corev1.Pod) bool {
		return p.Labels["app"] == "lone" && p.Status.Phase == corev1.PodRunning
	})
	b.Stall(nil)
	return controller
}

func (b *repackBed) controller(t *testing.T) {
	plan := b.plan(t)
	controller := b.killInASwap(t)
	var o v1alpha1.Repack
	controller.Await(t, "the repack to finish", func() error {
		o = b.repacks(t)[0]
		if !o.Status.Phase.Final() {
			return errors.New(o.Status.Message)
		}
		return nil
	})
	b.awaitCalm(t)
	emptied := b.tainted(t, repack.EmptiedTaint)
	if o.Status.Phase != v1alpha1.RepackSucceeded || len(b.inUse()) != plan.NodesAfter || plan.NodesAfter != 11 || len(emptied) < len(o.Status.Nodes) {
		t.Fatalf("%v are in use and %v emptied, after %+v", b.inUse(), emptied, o.Status)
	}
	for _, reason := range []string{"Started", "Resumed", "StepDone", "Succeeded"} {
		b.Await(t, "get", "events", "--field-selector=involvedObject.name=automatic-1,reason="+reason, "--output=jsonpath={.items[0].message}")
	}
	b.wantMovedPodsFree(t)
	if again := b.plan(t, "--min-gain=0"); again.Moves > 0 {
		t.Errorf("a rerun has the steps %+v", again.Steps)
	}
	if got := b.run(t, "cleanup"); len(b.tainted(t, repack.EmptiedTaint)) > 0 || len(b.repacks(t)) != 2 {
		t.Errorf("after %s, %v are emptied, and there are the repacks %+v", got, b.tainted(t, repack.EmptiedTaint), b.repacks(t))
	}
}

// wantMovedPodsFree asks what cluster-autoscaler asks before it removes a node: whether its pods, as they are, match another.
func (b *repackBed) wantMovedPodsFree(t *testing.T) {
	moved := slices.DeleteFunc(b.Pods(), func(p *corev1.Pod) bool { return p.Annotations[repack.SteeredAnnotation] == "" })
	if len(moved) == 0 {
		t.Error("no pod was steered")
	}
	for _, p := range moved {
		var other corev1.Node
		other.Name = "another"
		other.Labels = map[string]string{"pool": b.apps[p.Labels["app"]].pool}
		if matches, err := nodeaffinity.GetRequiredNodeAffinity(p).Match(&other); !matches || err != nil {
			t.Errorf("%s is bound to its node by %v: %v", p.Name, p.Spec.Affinity.NodeAffinity, err)
		}
	}
}
