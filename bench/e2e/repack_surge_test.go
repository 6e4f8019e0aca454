package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const (
	secondNode = "second"
	webAddress = "10.96.0.80"
)

// singleReplica answers with its pod's name. Like most servers it takes a while to start, and goes on for a moment when it is told to end.
func singleReplica(namespace, name, budget string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers:
        - name: app
          image: %[4]s
          command: [sh, -c, "hostname >/tmp/index.html; sleep 1; trap exit TERM; httpd -f -p 80 -h /tmp & wait"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 5}
          lifecycle: {preStop: {sleep: {seconds: 3}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[2]s, namespace: %[1]s}
spec: {%[3]s, selector: {matchLabels: {app: %[2]s}}}`, namespace, name, budget, testbed.Image)
}

// anchorAndService keep the first node in use, and give web an address.
var anchorAndService = fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: anchor}
spec: {nodeName: %s, containers: [{name: app, image: %s}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: %s, selector: {app: web}, ports: [{port: 80}]}`, testbed.NodeName, testbed.Image, webAddress)

// A webClient asks the Service again and again, each time on a new connection.
type webClient struct {
	mu       sync.Mutex
	answers  map[string]int
	failures []error
}

func askWeb(ctx context.Context) (pod string, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+webAddress, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	return strings.TrimSpace(string(body)), err
}

func (w *webClient) run(ctx context.Context) {
	for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
		pod, err := askWeb(ctx)
		w.mu.Lock()
		if err != nil {
			w.failures = append(w.failures, err)
		} else {
			w.answers[pod]++
		}
		w.mu.Unlock()
	}
}

// take gives what has happened since the last call.
func (w *webClient) take() (answers map[string]int, failures []error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	answers, failures = w.answers, w.failures
	w.answers, w.failures = map[string]int{}, nil
	return answers, failures
}

// A surgeBed has two real kubelets. On the second run web, whose budget forbids an eviction, and a pod of Headroom's own namespace.
type surgeBed struct {
	repackBed
	client webClient
}

func TestRepackMovesASingleReplicaAndNoRequestFails(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{Services: true, Takes: 80 * time.Second}, func(c *testbed.Cluster) {
		b := &surgeBed{repackBed: repackBed{Cluster: c, kubeconfig: c.AdminKubeconfig}}
		c.AddNode(t, secondNode)
		b.applyIsRefusedWhileRepackingIsOff(t)
		b.start(t)
		b.anInterruptGivesThePodBack(t)
		b.bothPodsMove(t)
		b.theClientNoticesAnOrdinaryDeletion(t)
	})
}

func (b *surgeBed) applyIsRefusedWhileRepackingIsOff(t *testing.T) {
	b.Install(t, "lending.enabled=true", "crds/repacks.yaml", "controller.yaml")
	output, err := b.command(t, "--apply").CombinedOutput()
	wantFailure(t, err, bytes.NewBuffer(output), "repacking is off; upgrade the chart with repacking.enabled=true")
}

func (b *surgeBed) start(t *testing.T) {
	b.Install(t, testbed.Everything, "controller.yaml")
	b.kubeconfig = b.Kubeconfig(t, "headroom", "headroom-controller")
	b.Kubectl(t, "cordon", testbed.NodeName)
	b.Create(t, anchorAndService, singleReplica("default", "web", "minAvailable: 1"), singleReplica("headroom", "part", "maxUnavailable: 1"))
	b.StartWebhook(t)
	b.Kubectl(t, "wait", "deployments", "--all", "--all-namespaces", "--for=condition=Available", "--timeout=2m")
	b.Kubectl(t, "uncordon", testbed.NodeName)
	testbed.Eventually(t, "the Service to answer", func() error {
		_, err := askWeb(t.Context())
		return err
	})
	b.client.take()
	go b.client.run(t.Context())
}

// awaitPlaces waits until each Deployment has one pod, which its ReplicaSet controls.
func (b *surgeBed) awaitPlaces(t *testing.T, node string) {
	t.Helper()
	testbed.Eventually(t, "one pod of each on "+node, func() error {
		got := b.Kubectl(t, "get", "pods", "--all-namespaces", "--selector=app",
			"--output=jsonpath={range .items[*]}{.metadata.labels.app} {.spec.nodeName} {.metadata.ownerReferences[*].kind};{end}")
		if want := fmt.Sprintf("web %s ReplicaSet;part %[1]s ReplicaSet;", node); got != want {
			return fmt.Errorf("they are: %s", got)
		}
		return nil
	})
}

func (b *surgeBed) anInterruptGivesThePodBack(t *testing.T) {
	cmd, output := b.command(t, "--apply"), &strings.Builder{}
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "a replacement to start", func() error {
		steered := b.Kubectl(t, "get", "pods", "--all-namespaces", "--selector=headroom.dev/steered-until", "--field-selector=spec.nodeName="+testbed.NodeName, "--output=name")
		if steered == "" {
			return fmt.Errorf("the repacks are %+v", b.repacks(t))
		}
		return nil
	})
	wantFailure(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()), output, "it was cancelled")
	b.awaitPlaces(t, secondNode)
	if answers, failures := b.client.take(); len(failures) > 0 || len(answers) == 0 {
		t.Fatalf("the client got the answers %v, and the failures %v", answers, failures)
	}
}

func (b *surgeBed) bothPodsMove(t *testing.T) {
	// A change of any spec would raise a generation.
	inGit := func() string {
		return b.Kubectl(t, "get", "deployments,replicasets,poddisruptionbudgets", "--all-namespaces", "--output=jsonpath={range .items[*]}{.metadata['name', 'generation', 'labels', 'annotations']}{end}")
	}
	before := inGit()
	wantParts(t, b.run(t, "--apply"), "Frees 1 of 2 nodes", "starting the new pod first")
	b.awaitPlaces(t, testbed.NodeName)
	answers, failures := b.client.take()
	t.Logf("while web moved, the client got the answers %v, and %d failures", answers, len(failures))
	if len(failures) > 0 || len(answers) < 2 {
		t.Fatalf("the failures are %v", failures)
	}
	if after := inGit(); after != before {
		t.Errorf("the workloads were:\n%s\nand are:\n%s", before, after)
	}
}

func (b *surgeBed) theClientNoticesAnOrdinaryDeletion(t *testing.T) {
	// With both nodes closed, no replacement can hide the gap.
	b.Kubectl(t, "cordon", testbed.NodeName)
	b.Kubectl(t, "delete", "pods", "--selector=app=web", "--wait=false")
	testbed.Eventually(t, "a request to fail", func() error {
		if answers, failures := b.client.take(); len(failures) == 0 {
			return fmt.Errorf("the answers are %v", answers)
		}
		return nil
	})
}
