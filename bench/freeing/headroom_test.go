package freeing

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/predictor/repack"
)

// runHeadroom has the controller carry out plans until one has no moves. The two flags let it move the pods that the peers move.
func runHeadroom(ctx context.Context, b *bed) {
	b.control.Install(b, testbed.Everything, "crds/repacks.yaml", "controller.yaml")
	b.control.StartWebhook(b)
	controller := b.control.StartController(b)
	controller.AwaitPage(b, "127.0.0.1:9475/metrics", `headroom_leader{lease="headroom-controller"} 1`)
	kubeconfig := b.control.Kubeconfig(b, "headroom", "headroom-controller")
	for {
		cmd := exec.CommandContext(ctx, testbed.Headroom(b), "repack", "--kubeconfig", kubeconfig, "--apply", "--output=json",
			"--move-single-replicas", "--delete-emptydir-data")
		var progress strings.Builder
		cmd.Stderr = &progress
		output, err := cmd.Output()
		if ctx.Err() != nil {
			b.Log(b.control.Kubectl(b, "get", "repacks"))
			return
		}
		if err != nil {
			b.Errorf("%v:\n%s", err, &progress)
			return
		}
		var plan repack.Plan
		check(b, json.Unmarshal(output, &plan))
		if plan.Moves == 0 {
			return
		}
		b.Logf("it went from %d nodes to %d in %d moves, after %.0f s", plan.NodesBefore, plan.NodesAfter, plan.Moves, b.meter.current().elapsed.Seconds())
	}
}
