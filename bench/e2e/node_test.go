package e2e

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"headroom.dev/headroom/bench/internal/testbed"
)

// Emulation makes everything wait for the CPU and the disk, so only memory may stop the lending.
// Without an ioLimit, a calm node lifts batch's limit within a minute, and a pod may take longer than that to start.
const modernPlan = `
apiVersion: headroom.dev/v1alpha1
kind: SharePlan
metadata: {name: always}
spec:
  risk: {cpu: 50%, memory: 50%}
  pressure: {cpu: 99, memory: 99, io: 99}
  ioLimit: {bytesPerSecond: 500Mi}
  watermarks: {cpu: {target: 96, throttle: 97, eviction: 98, critical: 99}}
`

// The first thing that each container does is to print what it sees. The Job fails for good if an eviction counts against it.
const modernJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: %s, labels: {headroom.dev/class: batch}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: modern, operator: Exists}]
      containers:
        - name: small
          image: ` + testbed.Load + `
          command: [sh, -c, '%[2]s; exec sleep 86400']
          resources: {requests: {cpu: 10m, memory: 8Mi}, limits: {cpu: 500m, memory: 32Mi}}
        - name: large
          image: ` + testbed.Load + `
          command: [sh, -c, '%[2]s; exec load -hold %[3]d']
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: "1", memory: 400Mi}}
`

const printLimits = `cd /sys/fs/cgroup; read memory <memory.max; read cpu <cpu.max; read cpus <cpuset.cpus; echo "$memory, $cpu, $cpus"`

const modernPod = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  nodeName: ` + testbed.ModernNode + `
  containers: [{name: app, image: ` + testbed.Load + `, resources: {requests: {cpu: 50m, memory: 32Mi}}}]
`

// A modernStory has the chart's agent on the emulated node, and the chart's other pods on the real one.
type modernStory struct {
	*release
	node *testbed.Modern
}

// TestNodeLends is one story, since the node takes long to boot. It runs alone, because emulation needs the whole machine.
func TestNodeLends(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{Services: true}, func(c *testbed.Cluster) {
		s := startModernStory(t, c)
		for _, part := range []struct {
			name string
			run  func()
		}{
			{"ContainersStartWithTheirLimits", s.containersStartWithTheirLimits},
			{"AResizeLowersTheOffer", s.aResizeLowersTheOffer},
			{"RestartsDisturbNoPod", s.restartsDisturbNoPod},
			{"AFrozenAgentIsDropped", s.aFrozenAgentIsDropped},
			{"WithoutNRILimitsComeEarly", s.withoutNRILimitsComeEarly},
			{"ASurgeKillsOnlyBatch", s.aSurgeKillsOnlyBatch},
		} {
			s.tell(part.name)
			part.run()
		}
	})
}

// installOnModernNode boots the node, and does not wait for it.
func installOnModernNode(t *testing.T, c *testbed.Cluster, values ...string) *modernStory {
	image := testbed.Path(t, "bin", "headroom-image-"+runtime.GOARCH+".tar")
	load := testbed.MakeImage(t, testbed.Load, testbed.Build(t, "bench", "load", "build", "./internal/load"))
	s := &modernStory{node: c.StartModernNode(t, image, load, testbed.MakeImage(t, testbed.Image))}
	c.ImportImage(t, image)
	c.AddVolume(t, "first")
	s.release = newRelease(t, c, testbed.ChosenHelm(), append(values, "webhook.replicas=1", "agent.extraArgs={--interval=2s}",
		`agent.nodeSelector.kubernetes\.io/hostname=`+testbed.ModernNode)...)
	s.mustHelm(s.installArgs()...)
	s.tell("the chart is installed")
	return s
}

func (s *modernStory) awaitNode() {
	s.node.AwaitReady(s, s.Cluster)
	s.tell("the node is ready")
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(s.node.Run(s, "tail -n 40 /var/log/pods/*headroom-agent*/agent/*.log"))
		}
	})
}

func startModernStory(t *testing.T, c *testbed.Cluster) *modernStory {
	s := installOnModernNode(t, c, "lending.enabled=true")
	s.Kubectl(t, "label", "namespace", "default", "headroom.dev/may-borrow=true")
	s.Await(t, "get", "shareplans")
	s.Apply(t, modernPlan)
	s.awaitNode()
	s.Apply(t, fmt.Sprintf(modernPod, "owner"))
	// The real node has no agent.
	s.awaitHealth("nodes")
	s.tell("the agent runs")
	s.awaitNRI()
	return s
}

func (s *modernStory) onNode(script string) func() string {
	return func() string { return s.node.Run(s, script) }
}

func (s *modernStory) agentPage(path string) func() string {
	return func() string {
		pod := s.get("pods", "{.items[*].metadata.name}", "--namespace="+home, "--selector=app.kubernetes.io/name=headroom-agent")
		page, err := s.TryKubectl(s, "", "get", "--raw", "/api/v1/namespaces/"+home+"/pods/"+pod+":9472/proxy"+path)
		return fmt.Sprint(page, err)
	}
}

func (s *modernStory) awaitNRI() {
	s.Helper()
	s.await("the agent to be a plugin", s.agentPage("/readyz"), `(?s)\[\+\] nri ok.*\[\+\] psi ok`)
}

// startModernJob returns what its two containers saw at their start.
func (s *modernStory) startModernJob(name string, holdMiB int) (small, large string) {
	s.Helper()
	s.Apply(s, fmt.Sprintf(modernJob, name, printLimits, holdMiB))
	s.await("its pod", func() string {
		return s.pods(name, "{.status.phase} {.status.conditions[*].message}")() + "\n" + s.says("explain", "node", testbed.ModernNode)()
	}, "^Running")
	s.pod = s.pods(name, "{.metadata.name}")()
	s.uid = s.pods(name, "{.metadata.uid}")()
	firstLine := func(container, awaited string) string {
		log := func() string {
			out, err := s.TryKubectl(s, "", "logs", s.pod, "--container", container, "--insecure-skip-tls-verify-backend")
			return fmt.Sprintln(out+"\n", err)
		}
		s.await("the output of "+container, log, awaited)
		line, _, _ := strings.Cut(log(), "\n")
		return line
	}
	return firstLine("small", "100000"), firstLine("large", "holding")
}

func (s *modernStory) podFile(name string) func() string {
	return s.onNode("cat /sys/fs/cgroup/kubepods.slice/*/*" + strings.ReplaceAll(s.uid, "-", "_") + ".slice/" + name)
}

func (s *modernStory) wantOwnLimits(job string) {
	s.Helper()
	small, large := s.startModernJob(job, 1)
	// Which whole cores of one NUMA node they get depends on the load.
	const cpus = "(0-1|2-3|0-3|4-5|6-7|4-7)"
	if !regexp.MustCompile("^33554432, 50000 100000, " + cpus + "; 419430400, 100000 100000, " + cpus + "$").MatchString(small + "; " + large) {
		s.Fatalf("at their start, the containers saw %q and %q", small, large)
	}
}

func (s *modernStory) containersStartWithTheirLimits() {
	s.wantOwnLimits("first")
	s.await("the pod's limit", s.podFile("memory.max"), "^452984832$")
	s.await("an I/O limit", s.podFile("io.max"), `wbps=\d+`)
	// The fifth policy is SCHED_IDLE.
	s.await("the lowest priority", s.onNode(`cut -d' ' -f41 /proc/$(grep -lx load /proc/*/comm | cut -d/ -f3)/stat`), "^5$")
	s.await("no limit on an ordinary container", s.onNode("cat /sys/fs/cgroup/kubepods.slice/*/*"+
		strings.ReplaceAll(s.get("pod/owner", "{.metadata.uid}"), "-", "_")+".slice/*/memory.max"), `^max\s+max$`)
	// The protected pods request 100m, which is a weight of 4.
	s.await("the pods to yield", s.onNode("cat /sys/fs/cgroup/kubepods.slice/cpu.weight"), "^4$")
}

func (s *modernStory) aResizeLowersTheOffer() {
	s.Kubectl(s, "patch", "pod/owner", "--subresource=resize", "--patch", `{"spec": {"containers": [{"name": "app", "resources": {"requests": {"memory": "232Mi"}}}]}}`)
	s.await("the rise to be taken off", s.says("explain", "node", testbed.ModernNode), `(?m)new pods .* 200Mi`)
}

func (s *modernStory) containers() string {
	return s.get("pods", "{.items[*].status.containerStatuses[*]['containerID', 'restartCount']} {.items[*].status.phase}")
}

func (s *modernStory) restartsDisturbNoPod() {
	before := s.containers()
	// A reload makes systemd write all the cgroups that it knows.
	s.node.Run(s, "systemctl daemon-reload; systemctl restart containerd kubelet")
	s.await("the pod's limit to be back", s.podFile("memory.max"), "^452984832$")
	s.await("the containers' limits", s.podFile("*/memory.max"), `(?s)33554432.*419430400|419430400.*33554432`)
	s.Kubectl(s, "delete", "pod", "--namespace="+home, "--selector=app.kubernetes.io/name=headroom-agent")
	s.awaitNRI()
	if after := s.containers(); after != before {
		s.Fatalf("the pods were %s\nand are %s", before, after)
	}
	s.wantOwnLimits("second")
	s.Kubectl(s, "delete", "job/first", "job/second")
	s.await("the kubelet's weight to be back", s.onNode("cat /sys/fs/cgroup/kubepods.slice/cpu.weight"), "^313$")
}

func (s *modernStory) aFrozenAgentIsDropped() {
	const agent = "$(grep -lx headroom-agent /proc/*/comm | cut -d/ -f3)"
	s.node.Run(s, "kill -STOP "+agent)
	s.Apply(s, fmt.Sprintf(modernPod, "ordinary"))
	s.Await(s, "wait", "--for=condition=Ready", "pod/ordinary")
	s.node.Run(s, "kill -CONT "+agent)
	s.Kubectl(s, "delete", "pod/ordinary", "--wait=false")
	s.awaitNRI()
}

func (s *modernStory) aSurgeKillsOnlyBatch() {
	// The owner takes 100 MiB more than is left.
	available := s.node.Run(s, "awk '/MemAvailable/ {print int($2 / 1024) + 100}' /proc/meminfo")
	s.Kubectl(s, "exec", "owner", "--", "sh", "-c", "load -hold "+available+" -grow 200 >/tmp/log 2>&1 &")
	s.await("the removal", s.events(s.pod), "Batch(Killed|Evicted).*memory")
	s.Await(s, "exec", "owner", "--", "sh", "-c", "grep holding /tmp/log && killall load")
	s.await("no kill by the kernel", s.onNode("grep oom_kill /proc/vmstat"), "^oom_kill 0$")
	s.Await(s, "wait", "--for=delete", "pod/"+s.pod)
	if failed := s.get("job/third", "{.status.failed}"); failed != "" {
		s.Errorf("the Job counts %s failures", failed)
	}
}

func (s *modernStory) withoutNRILimitsComeEarly() {
	s.node.Run(s, `printf "[plugins.'io.containerd.nri.v1.nri']\ndisable = true\n" >>/etc/containerd/config.toml; systemctl restart containerd`)
	s.await("the doctor to say so", s.says("doctor"), "lenders +warning +no NRI on "+testbed.ModernNode)
	// What they saw is a race, so it is only shown.
	small, large := s.startModernJob("third", 350)
	s.Logf("at their start, the containers saw %q and %q", small, large)
	s.await("the containers' limits", s.podFile("*/memory.max"), `(?s)33554432.*419430400|419430400.*33554432`)
}
