package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/bench/internal/karmadadouble"
	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/internal/workload"
)

func TestFleet(t *testing.T) {
	testbed.WithFleet(t, 4*time.Minute, []string{"east", "west"}, func(f *testbed.Fleet) {
		b := newFleetBed(t, f)
		b.awaitLending(t, "west", false)
		// This slot runs out by the clock, while the first parts go on in the other member.
		b.west.lend(t, slotUntil(time.Now().Add(slotMargin+90*time.Second)))
		b.awaitLending(t, "west", true)
		for _, part := range []struct {
			name string
			run  func(*testing.T)
		}{
			{"TheInterpreterAgreesWithTheWebhook", b.interpreter},
			{"EstimatesFollowThePlans", b.estimates},
			{"TheLabelFlipsWithASlot", b.label},
			{"TwentyJobsShareTheRoomForFour", b.crowd},
			{"StrandedWorkGoesToAnotherLender", b.anotherLender},
			{"AndThenToTheFallback", b.fallback},
			{"WhatRunsForEverComesBack", b.comeBack},
			{"TheViewRanksTheClusters", b.view},
			{"AMemberGoesAway", b.memberGoesAway},
		} {
			if !t.Run(part.name, part.run) {
				return
			}
		}
	})
}

func (b *fleetBed) needs(t *testing.T, binding string) (replicas int, r karmadadouble.Replica) {
	t.Helper()
	b.hub.Await(t, "get", "resourcebinding", binding)
	var o struct {
		Spec struct {
			Replicas            int
			ReplicaRequirements karmadadouble.Replica
		}
	}
	decode(t, b.hub.Kubectl(t, "get", "resourcebinding", binding, "--output=json"), &o)
	return o.Spec.Replicas, o.Spec.ReplicaRequirements
}

const plainPolicy = `
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: plain}
spec:
  resourceSelectors:
    - {apiVersion: batch/v1, kind: Job, labelSelector: &plain {matchLabels: {plain: "true"}}}
    - {apiVersion: batch/v1, kind: CronJob, labelSelector: *plain}
    - {apiVersion: apps/v1, kind: Deployment, labelSelector: *plain}
  placement: {clusterAffinity: {labelSelector: {matchLabels: {nowhere: "true"}}}}`

func (b *fleetBed) interpreter(t *testing.T) {
	const nowhere = "nodeSelector: {rack: none}, "
	container := func(name, rest string) string { return fmt.Sprintf("{name: %s, image: none, %s}", name, rest) }
	specs := []string{
		"containers: [" + container("a", "resources: {requests: {cpu: 0.57, memory: 1.5Gi, ephemeral-storage: 1Gi}}") + "]",
		"containers: [" + container("a", "") + "]",
		"containers: [" + container("a", "resources: {limits: {cpu: 1100m, memory: 1G}}") + ", " + container("b", "resources: {requests: {cpu: 1m}}") + "]",
		"containers: [" + container("a", "resources: {requests: {cpu: 1, memory: 3Gi}}") + "], initContainers: [" +
			container("side", "restartPolicy: Always, resources: {requests: {cpu: 1, memory: 1Gi}}") + ", " + container("init", "resources: {requests: {cpu: 3}}") + "]",
		"resources: {requests: {cpu: 5}}, containers: [" + container("a", "resources: {requests: {cpu: 1}}") + "]",
	}
	manifests := []string{plainPolicy}
	for i, spec := range specs {
		manifests = append(manifests, fleetWork(workKinds[i%3], fmt.Sprint("w", i), "headroom.dev/class: batch", patient, nowhere+spec))
	}
	for _, kind := range workKinds {
		manifests = append(manifests, fleetWork(kind, "plain", "plain: 'true'", "", nowhere+specs[0]))
	}
	b.hub.Create(t, manifests...)

	for i, spec := range specs {
		var pod corev1.Pod
		converted, err := b.east.TryKubectl(t, "apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {headroom.dev/class: batch}}\nspec: {"+spec+"}",
			"create", "--dry-run=server", "--output=json", "--filename=-")
		if err != nil {
			t.Fatal(err)
		}
		decode(t, converted, &pod)
		_, want := workload.PodRequests(&pod)
		replicas, got := b.needs(t, fmt.Sprint("w", i, "-", strings.ToLower(workKinds[i%3])))
		if r := got.ResourceRequest; want.Count() != 2 || workload.BatchResources(r) != want || !r.Cpu().IsZero() || !r.Memory().IsZero() ||
			r.StorageEphemeral().IsZero() == (i == 0) || replicas != 1+i%3/2 || got.NodeClaim.NodeSelector["rack"] != "none" {
			t.Errorf("%s: Karmada sees %d of %+v, and the member's pod borrows %v", spec, replicas, got, want)
		}
	}
	const ordinary = `{"cpu":"570m","ephemeral-storage":"1Gi","memory":"1536Mi"}`
	for kind, want := range map[string]string{"job": "1 " + ordinary, "deployment": "2 " + ordinary, "cronjob": "0 null"} {
		replicas, r := b.needs(t, "plain-"+kind)
		if requests, _ := json.Marshal(r.ResourceRequest); fmt.Sprint(replicas, " ", string(requests)) != want {
			t.Errorf("an ordinary %s: got %d %s, want %s", kind, replicas, requests, want)
		}
	}
	b.clear(t)
}

var workKinds = []string{"Job", "CronJob", "Deployment"}

func replicaOfCores(t *testing.T, cores int, claim string) (r karmadadouble.Replica) {
	t.Helper()
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{resourceRequest: {headroom.dev/batch-cpu: %dk, headroom.dev/batch-memory: 1Gi}, nodeClaim: {%s}}", cores, claim), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func (b *fleetBed) awaitEstimate(t *testing.T, cluster string, r karmadadouble.Replica, want int32) {
	t.Helper()
	for _, format := range []karmadadouble.Format{karmadadouble.Old, karmadadouble.New} {
		b.controller.Await(t, fmt.Sprintf("room for %d of %+v in %s", want, r, cluster), func() error {
			got, err := b.estimator.Replicas(t.Context(), cluster, format, r)
			if err == nil && got != want {
				return fmt.Errorf("there is room for %d", got)
			}
			return err
		})
	}
}

func (b *fleetBed) estimates(t *testing.T) {
	eight := replicaOfCores(t, 8, "")
	b.awaitEstimate(t, "east", eight, 0)
	b.east.lend(t, "max: {cpu: 8}")
	b.awaitEstimate(t, "east", eight, 10)
	b.awaitEstimate(t, "east", replicaOfCores(t, 12, ""), 0)
	b.east.Kubectl(t, "taint", "node", "east-9", "gpu:NoSchedule")
	b.awaitEstimate(t, "east", eight, 9)
	b.awaitEstimate(t, "east", replicaOfCores(t, 8, "tolerations: [{key: gpu, operator: Exists}]"), 10)
	b.awaitEstimate(t, "east", replicaOfCores(t, 4, "nodeSelector: {rack: r0}"), 8)
	b.awaitEstimate(t, "east", replicaOfCores(t, 8, "hardNodeAffinity: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: NotIn, values: [r0]}]}]}"), 5)
	b.awaitEstimate(t, "east", karmadadouble.Replica{}, -1)
	for _, format := range []karmadadouble.Format{karmadadouble.Old, karmadadouble.New} {
		if sets, err := b.estimator.Sets(t.Context(), "east", format, eight, 4); sets != 2 || err != nil {
			t.Errorf("there is room for %d sets of four: %v", sets, err)
		}
	}
	b.east.lend(t, "max: {cpu: 3}")
	b.awaitEstimate(t, "east", replicaOfCores(t, 1, ""), 27)
}

func (b *fleetBed) label(t *testing.T) {
	b.awaitLending(t, "west", false)
	b.awaitEstimate(t, "west", replicaOfCores(t, 1, ""), 0)
	if offered := b.west.Kubectl(t, "get", "node", "west-0", `--output=jsonpath={.status.allocatable.headroom\.dev/batch-cpu}`); offered == "0" || offered == "" {
		t.Errorf("before its slot has closed, west-0 offers %q", offered)
	}
	b.east.lend(t, "max: {cpu: 3}, "+slotUntil(time.Now().Add(2*slotMargin)))
	b.awaitEstimate(t, "east", replicaOfCores(t, 1, ""), 27)
	if got := b.events(t, "west"); got != "LendingStarted LendingStopped LendingStopped" {
		t.Errorf("west's label changed as follows: %s", got)
	}
	b.west.stopLending(t)
}

func (b *fleetBed) crowd(t *testing.T) {
	b.east.lend(t, "max: {cpu: 8}, nodeSelector: {matchLabels: {rack: r0}}")
	b.awaitEstimate(t, "east", replicaOfCores(t, 8, ""), 4)
	b.awaitLending(t, "east", true)
	var jobs []string
	for i := range 20 {
		jobs = append(jobs, strings.ReplaceAll(sharedWork("Job", fmt.Sprint("crowd-", i), patient, 8), fmt.Sprint("app: crowd-", i), "app: crowd"))
	}
	b.hub.Create(t, jobs...)
	b.controller.Await(t, "all to have been tried", func() error {
		if tried := strings.Fields(b.hub.Kubectl(t, "get", "resourcebindings", `--output=jsonpath={.items[*].status.conditions[?(@.type=="Scheduled")].status}`)); len(tried) < 20 {
			return fmt.Errorf("%d have", len(tried))
		}
		return nil
	})
	b.awaitPods(t, "crowd", "batch batch batch batch", "")
	b.await(t, "east east east east", "resourcebindings", "{.items[*].spec.clusters[*].name}")
	b.clear(t)
}
