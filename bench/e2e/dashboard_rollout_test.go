package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// The plan lends however busy the machine is with other tests.
// The borrower is a Deployment, so that it comes back if the offer lapses before the kubelet admits it.
const rolloutObjects = `
apiVersion: headroom.dev/v1alpha1
kind: SharePlan
metadata: {name: always}
spec:
  pressure: {cpu: 99, memory: 99, io: 99}
  watermarks: {disk: {target: 96, throttle: 97, eviction: 98, critical: 99}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: %[1]s, resources: {requests: {cpu: 200m}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: borrower}
spec:
  selector: {matchLabels: {app: borrower}}
  template:
    metadata: {labels: {app: borrower}}
    spec:
      containers:
        - name: app
          image: %[1]s
          resources: {limits: {headroom.dev/batch-cpu: 100, headroom.dev/batch-memory: 32Mi}}
`

// A rolloutBed has a real node, whose agent samples at its default interval.
type rolloutBed struct{ *testbed.Lending }

func TestDashboardFollowsARealRollout(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{NodeCgroup: true, Takes: 70 * time.Second}, func(c *testbed.Cluster) {
		b := rolloutBed{&testbed.Lending{Cluster: c}}
		c.Install(t, testbed.Everything, "crds/*", "server.yaml", "agent.yaml")
		c.Await(t, "get", "shareplans")
		c.Apply(t, fmt.Sprintf(rolloutObjects, testbed.Image))
		b.NewServer(t, testbed.Habit{CPU: 0.1, Memory: 200})
		old := b.awaitReplicas(t, nil)
		b.StartAgent(t)
		b.awaitTwoSamples(t, old)
		sampled := b.lastSample(t)

		c.Kubectl(t, "rollout", "restart", "deployment/web")
		pods := b.awaitReplicas(t, old)
		b.awaitCountAfterRollout(t, pods, sampled)

		home := dashboardOf(b.Server)
		tab := testbed.OpenTab(t, home)
		tab.Until(`[...document.querySelectorAll(".stat")].some(s => /^Requested\s+0.4 cores/.test(s.innerText))`)
		tab.Go(home + "#/workloads/default/deployment%2Fweb")
		tab.See(slices.Concat([]string{"2 replicas"}, old, pods)...)
		tab.Until(`document.querySelector('table[aria-label="Pods"]').innerText.match(/Running/g).length === 2`)
		screenshot(tab, "real-rollout")
		tab.Go("about:blank")
		b.awaitLendingInSavings(t)
		tab.Go(home + "#/savings")
		tab.See("CPU used by batch", "Lent by day")
		tab.Until(`/% of [\d.]+ offered/.test(document.body.innerText)`)
		screenshot(tab, "real-lending")
	})
}

// awaitReplicas gives the Deployment's two pods, once both run and the old ones are gone.
func (b rolloutBed) awaitReplicas(t *testing.T, old []string) (pods []string) {
	b.Await(t, "rollout", "status", "deployment/web", "--timeout=30s")
	testbed.Eventually(t, "the old pods to go", func() error {
		pods = strings.Fields(b.Kubectl(t, "get", "pods", "--selector=app=web", "--output=jsonpath={.items[*].metadata.name}"))
		if len(pods) != 2 || slices.Contains(old, pods[0]) {
			return fmt.Errorf("there are %q", pods)
		}
		return nil
	})
	return pods
}

// countsOnly says what is wrong, unless these are the replicas that the server counts.
func (b rolloutBed) countsOnly(t *testing.T, pods []string) error {
	var got struct {
		Workload struct{ Replicas int }
		Pods     []struct{ Name, End string }
	}
	_, body := b.Server.Get(t, "/v1/namespaces/default/workloads/deployment%2Fweb")
	decode(t, body, &got)
	var running []string
	for _, p := range got.Pods {
		if p.End == "" {
			running = append(running, p.Name)
		}
	}
	slices.Sort(running)
	if got.Workload.Replicas != len(pods) || !slices.Equal(running, pods) {
		return fmt.Errorf("it counts %d replicas, %q, and not %q", got.Workload.Replicas, running, pods)
	}
	return nil
}

func (b rolloutBed) lastSample(t *testing.T) time.Time {
	var got struct {
		Node struct{ LastSampleTime time.Time }
	}
	_, body := b.Server.Get(t, "/v1/nodes/"+testbed.NodeName)
	decode(t, body, &got)
	return got.Node.LastSampleTime
}

// awaitTwoSamples lets the server learn the interval. Until then it takes a pod's next sample to be due in 90 seconds.
func (b rolloutBed) awaitTwoSamples(t *testing.T, pods []string) {
	testbed.Eventually(t, "a sample of the pods", func() error { return b.countsOnly(t, pods) })
	first := b.lastSample(t)
	testbed.Eventually(t, "another sample", func() error {
		if !b.lastSample(t).After(first) {
			return fmt.Errorf("the last is of %v", first)
		}
		return nil
	})
}

// awaitCountAfterRollout allows a minute. That goes by the samples' times, since a busy machine may be late to show them.
// A pod is held for longer after the agent has stalled, so the limit grows with the largest gap since the previous sample.
func (b rolloutBed) awaitCountAfterRollout(t *testing.T, pods []string, previous time.Time) {
	ended, limit := time.Now(), time.Minute
	testbed.Eventually(t, "the old pods to stop counting", func() error {
		sampled := b.lastSample(t)
		// One gap until the pod's last sample, and a hold of one and a half.
		limit = max(limit, sampled.Sub(previous)*5/2)
		previous = sampled
		err := b.countsOnly(t, pods)
		if err != nil && sampled.Sub(ended) >= limit {
			t.Fatalf("%v after the rollout, %v", limit, err)
		}
		return err
	})
	t.Logf("the old pods counted for %v after the rollout", time.Since(ended).Round(time.Second))
}

func (b rolloutBed) awaitLendingInSavings(t *testing.T) {
	testbed.Eventually(t, "the agent's offer and the borrower's usage", func() error {
		var got struct {
			Total struct{ OfferedCoreHours, UsedGibHours float64 }
		}
		_, body := b.Server.Get(t, "/v1/savings")
		decode(t, body, &got)
		if got.Total.OfferedCoreHours <= 0 || got.Total.UsedGibHours <= 0 {
			return fmt.Errorf("the savings have %+v", got.Total)
		}
		return nil
	})
}
