package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const (
	idleScript = "exec sleep 86400"
	// fragileScript stands for a program that a smaller share of the CPU does harm.
	fragileScript = "read first </sys/fs/cgroup/cpu.weight; while read now </sys/fs/cgroup/cpu.weight; [ $now -ge $first ]; do sleep 1; done; exit 1"

	writtenSize = "requests: {cpu: 800m, memory: 64Mi}, limits: {memory: 128Mi}"
)

func modernDeployment(name string, replicas int, script, resources string) string {
	return deploymentOf(name, replicas, fmt.Sprintf(`tolerations: [{key: modern, operator: Exists}], nodeSelector: {kubernetes.io/hostname: %s}, terminationGracePeriodSeconds: 0,
    containers: [{name: app, image: %s, command: [sh, -c, %q], resources: {%s}}]`, testbed.ModernNode, testbed.Load, script, resources))
}

type resizeStory struct{ *modernStory }

// TestResizeInPlace has the chart's parts resize pods on the emulated node, by what its agent measures. It runs alone, as TestNodeLends does.
func TestResizeInPlace(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{Services: true}, func(c *testbed.Cluster) {
		// Emulation makes the node's usage erratic, so its forecast is no bound here.
		s := resizeStory{installOnModernNode(t, c, "fitting.enabled=true", `controller.extraArgs={--resize-step=6s,--threshold=100%}`)}
		s.importPasts()
		s.awaitNode()
		s.Apply(t, modernDeployment("web", 2, idleScript, writtenSize)+modernDeployment("fragile", 2, fragileScript, writtenSize)+
			modernDeployment("hungry", 1, "exec load -hold 100", "requests: {cpu: 50m, memory: 32Mi}, limits: {memory: 64Mi}"))
		s.await("a kill", s.each("hungry", "{..terminated.reason}"), "OOMKilled")
		s.Kubectl(t, "rollout", "status", "--timeout=2m", "deployment/web", "deployment/fragile")
		s.Kubectl(t, "label", "namespace", "default", "headroom.dev/fit-requests=in-place")
		for _, part := range []func(){
			s.aKilledPodRecovers, s.podsAreLoweredOneFirst, s.harmUndoesACut, s.aNewPodStartsHighAndDrops, s.podsAreRaised,
			s.anInfeasibleResizeIsWithdrawn, s.aPersonsValueStays, s.optingOutAndUninstallingRestore,
		} {
			part()
		}
	})
}

func (s resizeStory) importPasts() {
	text := "time,node,namespace,pod,container,workload,cpu,memory,cpu_request,memory_request\n"
	var rows strings.Builder
	for _, name := range []string{"web", "fragile"} {
		p := past{workload: "deployment/" + name, requests: [2]float64{0.8, 64}, usage: [2]float64{0.19, 20}, startupCores: 1.5}
		for _, m := range p.samples(time.Now().Add(-20 * time.Minute)) {
			fmt.Fprintf(&rows, "%s,earlier,default,%s,app,%s,%g,%.0f,%g,%.0f\n", m.GetTime().AsTime().Format(time.RFC3339), m.GetPod(), m.GetWorkload(),
				m.GetUsage().GetCpuCores(), m.GetUsage().GetMemoryBytes(), m.GetRequests().GetCpuCores(), m.GetRequests().GetMemoryBytes())
		}
	}
	path := filepath.Join(s.TempDir(), "past.csv")
	s.check(os.WriteFile(path, []byte(text+rows.String()), 0o644))
	s.await("the import", s.says("import", path), "error: <nil>")
}

// each has a line for each of an app's pods, the oldest first.
func (s resizeStory) each(app, path string) func() string {
	return func() string {
		return s.get("pods", "{range .items[*]}"+path+"{'\\n'}{end}", "--selector=app="+app, "--sort-by=.metadata.creationTimestamp")
	}
}

// sizes are those that the kubelet reports as in force, with the restarts.
func (s resizeStory) sizes(app string) func() string {
	return s.each(app, "{.status.containerStatuses[0].resources.requests['cpu', 'memory']} {.status.containerStatuses[0].restartCount}")
}

func (s resizeStory) webPod(index int) string {
	return strings.Fields(s.each("web", "{.metadata.name}")())[index]
}

func (s resizeStory) aKilledPodRecovers() {
	s.tell("a pod that is killed for memory recovers by itself")
	s.await("a higher limit", s.each("hungry", "{.status.containerStatuses[0]['ready']} {.status.containerStatuses[0].resources.limits.memory}"), `^true \d{3}Mi$`)
	s.await("it to hold its memory", func() string {
		out, err := s.TryKubectl(s, "", "logs", "deployment/hungry", "--insecure-skip-tls-verify-backend")
		return fmt.Sprint(out, err)
	}, "holding")
}

func (s resizeStory) podsAreLoweredOneFirst() {
	s.tell("pods are lowered with no restart, one first")
	s.await("the advice", s.sizes("web"), "^198m 38Mi 0\n198m 38Mi 0$")
	s.uid = strings.Fields(s.each("web", "{.metadata.uid}")())[0]
	// 198m are 202 shares, or a weight of 8.
	s.await("the kernel's weight", s.podFile("cpu.weight"), "^8$")
	// The newest come first. Both replicas take the first step, and only one of them as a trial.
	s.await("the decisions", s.says("explain", "workload", "web"),
		`(?s)2 pods, 2 with fitted.*app +cpu +800m +198m +198m.*cpu from 800m to 400m[^\n]*a replica has run well.*cpu from 800m to 400m[^\n]*tries the cut first.*To opt out`)
	s.await("an Event", s.events(s.webPod(0)), "Resized Changed app cpu from")
}

func (s resizeStory) harmUndoesACut() {
	s.tell("harm undoes a cut for all replicas")
	s.await("the hold", func() string { return s.get("fitrecord/deployment.fragile", "{.status.hold.reason}") }, "was restarted|stopped being ready")
	// The emulated kubelet may take longer than a step to report the restart, and the second replica then gets the cut too.
	s.await("the written requests", s.sizes("fragile"), `^(800m 64Mi \d\n?){2}$`)
	s.await("the reason", s.says("explain", "workload", "fragile"), "a cut was undone")
}

func (s resizeStory) aNewPodStartsHighAndDrops() {
	s.tell("a new pod starts with its start-up request")
	s.Kubectl(s, "scale", "deployment/web", "--replicas=3")
	s.await("its drop", s.sizes("web"), "^(198m 38Mi 0\n?){3}$")
	s.await("its story", s.says("explain", "pod", s.webPod(2)), "cpu from 1560m to 198m, since it is ready and calm")
}

func (s resizeStory) podsAreRaised() {
	s.tell("pods are raised with no restart")
	s.Kubectl(s, "exec", s.webPod(0), "--", "sh", "-c", "load -hold 70 >/dev/null 2>&1 &")
	// A sample may catch the load on its way up. The request that follows from it then stays, if it covers the whole load.
	s.await("more than 70Mi for all", s.sizes("web"), `^(\d+m (7[1-9]|[89]\d|1\d\d)Mi 0\n?){3}$`)
}

func (s resizeStory) resize(pod, cpu string, flags ...string) {
	s.Helper()
	s.Kubectl(s, append([]string{
		"patch", "pod", pod, "--subresource=resize", "--patch",
		`{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "` + cpu + `"}}}]}}`,
	}, flags...)...)
}

func (s resizeStory) anInfeasibleResizeIsWithdrawn() {
	s.tell("the kubelet refuses a resize")
	// Headroom never asks for more than a node has, so this does it in its name.
	s.resize(s.webPod(2), "100", "--field-manager=headroom-resize")
	s.await("the Event", s.events(s.webPod(2)), "ResizeRefused The kubelet answered Infeasible")
	s.await("the old request", s.each("web", "{.spec.containers[0].resources.requests.cpu}"), `^(\d+m\n?){3}$`)
}

func (s resizeStory) aPersonsValueStays() {
	s.tell("what a person has just changed stays")
	s.resize(s.webPod(0), "1200m")
	s.await("the record", func() string { return s.get("fitrecord/deployment.web", "{.status.requests[?(@.changed)].written}") }, "^1200m$")
	s.await("the reason", s.says("explain", "pod", s.webPod(0)), "app +cpu +1200m +1200m .* 1200m +its request or limit was changed")
	raised := strings.Replace(s.Kubectl(s, "get", "pod", s.webPod(1), "--output=json"), `{\"cpu\":\"800m\"`, `{\"cpu\":\"900m\"`, 1)
	raised = regexp.MustCompile(`"cpu": "\d+m"`).ReplaceAllString(strings.Replace(raised, s.webPod(1), "raised", 1), `"cpu": "900m"`)
	admitted, err := s.TryKubectl(s, raised, "create", "--dry-run=server", "--filename=-", "--output=jsonpath={.spec.containers[0].resources.requests.cpu}")
	if admitted != "900m" {
		s.Errorf("a pod of a template that was raised to 900m gets %s: %v", admitted, err)
	}
}

func (s resizeStory) optingOutAndUninstallingRestore() {
	s.tell("opting out and uninstalling restore what was written")
	s.Kubectl(s, "label", "pod", s.webPod(1), "headroom.dev/fit-requests=false")
	s.await("the second pod", s.sizes("web"), "^1200m .*\n800m 64Mi 0\n[1-7]\\d\\dm ")
	s.mustHelm("uninstall", "headroom")
	s.await("all pods", s.sizes("web"), "^1200m 64Mi 0\n800m 64Mi 0\n800m 64Mi 0$")
}
