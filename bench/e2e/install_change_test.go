package e2e

import (
	"fmt"
	"strings"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// A node that has died while it lent, and the marks of a repack that would last for a day.
const abandoned = `
apiVersion: v1
kind: Node
metadata: {name: dead, annotations: {headroom.dev/protection: "{}"}}
spec: {taints: [{key: status-taint.cluster-autoscaler.kubernetes.io/headroom-emptied, value: "%[1]d", effect: NoSchedule}]}
status:
  capacity: {headroom.dev/batch-cpu: "4000", headroom.dev/batch-memory: 1Gi}
  allocatable: {headroom.dev/batch-cpu: "4000", headroom.dev/batch-memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: stuck}
spec: {nodeName: dead, priorityClassName: headroom-batch, containers: [{name: app, image: none, resources: {limits: {headroom.dev/batch-cpu: 100}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: gated
  labels: {headroom.dev/steered-until: "%[1]d"}
  annotations: {headroom.dev/original-requests: '{"app":{"cpu":"2"}}'}
spec: {schedulingGates: [{name: headroom.dev/repack}], containers: [{name: app, image: %[2]s}]}
`

func (r *release) tenants() string {
	return r.get("pods", "{range .items[*]}{.metadata['uid', 'deletionTimestamp']} {.status.containerStatuses[*]['containerID', 'restartCount', 'ready']} {end}")
}

func (r *release) upgradesDisturbNoPod() {
	r.tell("an upgrade replaces every part and a CRD, a rollback undoes it, and no other pod notices")
	before, authority := r.tenants(), r.authority()
	image := r.get("statefulset/headroom-server", "{.spec.template.spec.containers[0].image}", "--namespace="+home)
	testbed.Run(r, "ctr", "--namespace=k8s.io", "images", "tag", "docker.io/library/"+image, "docker.io/library/headroom:next")
	undisturbed := func(image, novelty string) {
		r.Helper()
		r.await("every part to run "+image, r.says("doctor"), `(?s)images +ok +`+image+`\n.*error: <nil>`)
		if after := r.tenants(); after != before || r.novelty() != novelty || r.authority() != authority {
			r.Fatalf("the pods were %s\nand are %s\nThe CRD's new field is %q", before, after, r.novelty())
		}
		r.await("the batch pod's limit", r.cgroup("memory.limit_in_bytes", "memory.max"), "^33554432$")
		r.await("the plan", r.says("plan", "list"), "always")
	}
	r.changeCRD()
	r.upgrade("image.tag=next")
	undisturbed("headroom:next", "string")
	r.tell("rolling back")
	r.mustHelm("rollback", "headroom", "--wait")
	undisturbed(image, "")
}

func (r *release) nothingIsTurnedOffWhileInUse() {
	r.tell("neither an upgrade nor a rollback turns off what is in use")
	before := r.tenants()
	out, err := r.tryHelm(r.upgradeArgs("--set=lending.enabled=false")...)
	r.refusal(out, err, "node real has batch resources", "headroom drain --namespace "+home)
	out, err = r.tryHelm("rollback", "headroom", "1")
	r.refusal(out, err, "running batch: default/job/lasting", "users of the second scheduler: default/deployment/placed")
	const record = "sh.helm.release.v1.headroom.v7"
	r.await("the way out of the refused rollback", r.says("doctor"), `release +warning +revision 7 was refused.*\s+Fix: .*delete secret `+record)
	r.Kubectl(r, "delete", "secret", record, "--namespace="+home)
	r.await("a dry run", r.says("drain", "--dry-run"), "(?s)Would evict the batch pod default/lasting-.*Would remove the batch resources of node real.*error: <nil>")
	r.awaitHealth()
	if after := r.tenants(); after != before {
		r.Fatalf("the pods were %s\nand are %s", before, after)
	}
}

func (r *release) theDoctorFindsWhatIsBroken() {
	r.tell("the doctor finds what is broken, and its advice mends it")
	r.Kubectl(r, "delete", "validatingadmissionpolicybinding/headroom-agent-pods")
	r.Kubectl(r, "delete", "deployment/headroom-webhook", "--namespace="+home)
	r.await("a pause", r.says("pause", "--namespace="+home, "--reason=a drill"), "a drill")
	r.await("the findings", r.says("doctor"), `(?s)webhook +problem +the deployment headroom-webhook is missing\s+Fix: Run "helm upgrade"`+
		`.*admission +problem +the API server does not reach the webhook.*policies +problem +the binding of the policy headroom-agent-pods is missing`+
		`.*pause +warning +the cluster is paused: "a drill"\s+Fix: Run "headroom resume.*exit status 1: headroom: problems found: 3`)
	r.Log(r.says("doctor")())
	// No repack has left a mark, so this also passes the check that refused the rollback.
	r.upgrade("repacking.enabled=false")
	r.await("the resume", r.says("resume", "--namespace="+home), "Nothing is paused")
	r.awaitHealth()
}

func (r *release) uninstallingLeavesNothing() {
	r.tell("the doctor lists what depends on Headroom")
	r.Create(r, fmt.Sprintf(abandoned, time.Now().Add(24*time.Hour).Unix(), testbed.Image))
	report := r.says("doctor", "--uninstall")()
	r.Log(report)
	wantParts(r.T, report, "warning running batch: default/job/lasting", "nodes with batch resources: dead, real", "fitted requests: default/pod/gated",
		"problem users of the second scheduler: default/deployment/placed", "marks of repacks: node dead, pod default/gated", "exit status 1")
	r.Kubectl(r, "delete", "deployment/placed")

	r.tell("an uninstall drains batch, and leaves only the users' own")
	r.mustHelm("uninstall", "headroom")
	r.nodesAreUntouched()
	r.await("the batch pod's cgroup to go", r.cgroup("memory.limit_in_bytes", "memory.max"), "^no ")
	r.await("the Job to go on as an ordinary one", r.pods("lasting", "{.status.phase} {.spec.containers[0].resources.requests}"), `^Running \{"cpu":"50m","memory":"16Mi"\}$`)
	r.Await(r, "wait", "--for=condition=Ready", "pod/gated")
	if r.get("pod/stuck", "{.metadata.deletionTimestamp}") == "" {
		r.Error("the dead node's batch pod was not evicted")
	}
	r.await("the chart's objects to go", r.leftovers, "^$")
	r.nodesAreUntouched()
	kept := r.Kubectl(r, "get", "shareplans,persistentvolumeclaims", "--namespace="+home, "--output=name")
	if !strings.Contains(kept, "/always") || !strings.Contains(kept, "/data-headroom-server-0") {
		r.Errorf("of the plan and the history, it kept %q", kept)
	}
}
