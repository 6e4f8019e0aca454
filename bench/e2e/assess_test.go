package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/bench/internal/testbed"
)

// An assessment has the fields of "headroom assess -o json" that say what is promised, and how to get it.
type assessment struct {
	Headline   []string
	Now, After struct {
		Nodes int
		Cost  float64
	}
	Repack struct {
		Summary                   string
		NodesInUse, NodesForPeaks int
		Actions                   []struct{ Command string }
	}
}

// A promiseStory takes the steps of an assessment.
type promiseStory struct {
	*repackBed
	t          *testing.T
	load       atomic.Int64
	prometheus string
}

// TestAssessKeepsItsPromise has a real Prometheus, control plane, HPA controller, server and webhook. The kubelets and the usage are stand-ins.
func TestAssessKeepsItsPromise(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: 70 * time.Second}, func(c *testbed.Cluster) {
		s := &promiseStory{repackBed: &repackBed{Cluster: c, Kubelets: c.StartKubelets(t)}, t: t}
		s.startCluster()
		s.prometheus = testbed.StartPrometheus(t, testbed.PrometheusOptions{History: assessedHistory(s.Pods()).String()}).String()

		patches, page := t.TempDir(), filepath.Join(t.TempDir(), "savings.html")
		said := s.assess("--patches", patches, "--report", page)
		t.Logf("%s\n%s", strings.Join(said.Headline, "\n"), said.Repack.Summary)
		if cost := 730 * (5*0.9 + 9*0.7); math.Abs(said.Now.Cost-cost) > 0.01 || said.After.Nodes > assessedNodes/2 || said.Repack.NodesForPeaks == 0 {
			t.Fatalf("want a cost of %g, half of the nodes at most, and some for the peak; got %+v", cost, said)
		}
		wantParts(t, testbed.Browse(t, "file://"+page).DOM, said.Headline[1], "shop/deployment/service", "<svg")
		s.wantSameFromADump(said)

		s.applyPatches(patches)
		s.repackAsNamed(said)
		inUse := s.nodesInUse()
		t.Logf("it said that %d nodes would be in use, and %d are", said.Repack.NodesInUse, len(inUse))
		if len(inUse) > said.Repack.NodesInUse+1 || len(inUse) < said.Repack.NodesInUse-1 {
			t.Fatalf("that is off by more than one: %v", inUse)
		}
		s.removeNodes(assessedNodes-max(said.After.Nodes, len(inUse)), inUse)

		// The nodes that stay must hold the busiest time too.
		s.load.Store(webAtPeak * (webPodLoad - 50))
		s.Kubectl(t, "create", "job", "--namespace=data", "--from=cronjob/report", "report-now")
		s.awaitApp("web", webAtPeak)
		s.awaitApp("report", reportPods)
	})
}

func (s *promiseStory) startCluster() {
	s.Install(s.t, testbed.Everything, "crds/repacks.yaml", "controller.yaml")
	for i := range assessedNodes {
		name, instanceType, _ := assessedNode(i)
		s.Create(s.t, testbed.FakeNode(name, "node.kubernetes.io/instance-type: "+instanceType))
	}
	s.load.Store(webNow * (webPodLoad - 50))
	s.ServePodMetrics(s.t, s.Cluster, s.load.Load)
	for namespace, manifests := range assessedManifests() {
		newTenant(s.t, s.Cluster, namespace, "").apply(manifests)
	}
	s.awaitApp("web", webNow)
	s.awaitRollouts()
}

func (s *promiseStory) awaitApp(app string, replicas int) {
	s.awaitPods(s.t, app+" to be serving", replicas, func(p *corev1.Pod) bool { return p.Labels["app"] == app && testbed.Serving(p) })
}

func (s *promiseStory) awaitRollouts() {
	for namespace := range assessedManifests() {
		s.Kubectl(s.t, "rollout", "status", "deployments,statefulsets,daemonsets", "--timeout=3m", "--namespace", namespace)
	}
	s.awaitPods(s.t, "no others", 0, func(p *corev1.Pod) bool { return !testbed.Serving(p) })
}

func (s *promiseStory) assess(flags ...string) (said assessment) {
	args := append([]string{"assess", "--prometheus", s.prometheus, "--currency=USD", "--output=json"}, flags...)
	if !slices.Contains(flags, "--dump") {
		args = append(args, "--kubeconfig", s.AdminKubeconfig)
	}
	if err := json.Unmarshal([]byte(testbed.RunHeadroom(s.t, args...)), &said); err != nil {
		s.t.Fatal(err)
	}
	return said
}

// wantSameFromADump writes the dump with the command that the help names.
func (s *promiseStory) wantSameFromADump(said assessment) {
	_, command, _ := strings.Cut(testbed.RunHeadroom(s.t, "assess", "--help"), "  kubectl ")
	command, _, _ = strings.Cut(command, "\n")
	dump := filepath.Join(s.t.TempDir(), "cluster.json")
	if err := os.WriteFile(dump, []byte(s.Kubectl(s.t, strings.Fields(command)...)), 0o600); err != nil {
		s.t.Fatal(err)
	}
	if again := s.assess("--dump", dump); again.After != said.After {
		s.t.Errorf("from a dump it says %v, and from the cluster %v", again.Headline, said.Headline)
	}
}

// applyPatches takes the HPA's first, as one "kubectl apply" of the overlay would at about the same time.
func (s *promiseStory) applyPatches(folder string) {
	hpas, _ := filepath.Glob(filepath.Join(folder, "*", "*_hpa-*.yaml"))
	all, _ := filepath.Glob(filepath.Join(folder, "*", "*-*.yaml"))
	for _, file := range slices.Compact(append(hpas, all...)) {
		s.Kubectl(s.t, "patch", "--namespace", filepath.Base(filepath.Dir(file)), "--filename", file, "--patch-file", file)
	}
	s.awaitRollouts()
	s.awaitApp("web", webNow)
}

// repackAsNamed runs the parts outside the cluster, in place of the chart's.
func (s *promiseStory) repackAsNamed(said assessment) {
	s.StartWebhook(s.t)
	s.kubeconfig = s.Kubeconfig(s.t, "headroom", "headroom-controller")

	const repack = "kubectl headroom repack --in-cluster"
	i := slices.IndexFunc(said.Repack.Actions, func(a struct{ Command string }) bool { return strings.HasPrefix(a.Command, repack) })
	if i < 0 {
		s.t.Fatalf("none of %q is a repack", said.Repack.Actions)
	}
	flags := strings.ReplaceAll(strings.TrimPrefix(said.Repack.Actions[i].Command, repack), "'", "")
	for before := assessedNodes + 1; len(s.nodesInUse()) < before; {
		before = len(s.nodesInUse())
		server := s.startInformedServer()
		s.t.Log(s.run(s.t, append(strings.Fields(flags), "--top=3", "--server", server.GRPC)...))
		server.Stop(s.t)
		s.awaitRollouts()
	}
}

// startInformedServer gives one that has the history, and the pods where they now are.
// One that kept running would take minutes to learn that a pod has left its node.
func (s *promiseStory) startInformedServer() *testbed.Server {
	server := testbed.StartServer(s.t)
	server.Run(s.t, "import", "--prometheus", s.prometheus, "--since=5d", "--step=2m")
	reportUsage(s.t, server, s.Pods())
	testbed.Eventually(s.t, "the server to know the pods' nodes", func() error {
		var listed struct{ Nodes []struct{ Pods int } }
		if err := json.Unmarshal([]byte(server.Run(s.t, "nodes", "--output=json")), &listed); err != nil {
			return err
		}
		known := 0
		for _, n := range listed.Nodes {
			known += n.Pods
		}
		if known != len(s.Pods()) {
			return fmt.Errorf("it has %d pods, and the cluster %d", known, len(s.Pods()))
		}
		return nil
	})
	return server
}

func (s *promiseStory) nodesInUse() (nodes []string) {
	for _, p := range s.Pods() {
		if p.Labels["app"] != "logs" && !slices.Contains(nodes, p.Spec.NodeName) {
			nodes = append(nodes, p.Spec.NodeName)
		}
	}
	return nodes
}

// removeNodes deletes some empty ones, and opens the others again.
func (s *promiseStory) removeNodes(count int, inUse []string) {
	for i := 0; count > 0; i++ {
		if name, _, _ := assessedNode(i); !slices.Contains(inUse, name) {
			s.Kubectl(s.t, "delete", "node", name)
			count--
		}
	}
	s.run(s.t, "cleanup")
}
