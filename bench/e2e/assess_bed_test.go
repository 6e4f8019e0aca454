package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/internal/workload"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	assessedNodes = 14
	assessedDays  = 4
	// The HPA of "web" has webNow replicas now, and webAtPeak for two hours of each day. Then reportPods run too.
	webNow, webAtPeak, reportPods = 4, 12, 4
	// webPodLoad is the millicores at which its HPA counts a pod as full.
	webPodLoad = 1400
)

// assessedUsage is what a pod of each app uses at most, in cores and GiB. The names end before any number.
var assessedUsage = map[string][2]float64{
	"web": {1.35, 1}, "service": {0.9, 2}, "single": {0.5, 1.5}, "legacy": {0.4, 1}, "db": {1, 9}, "logs": {0.1, 0.2}, "report": {2.5, 4},
}

func usageOfApp(app string) [2]float64 { return assessedUsage[strings.TrimRight(app, "0123456789")] }

func requesting(cores, gib int) string {
	return appWith(fmt.Sprintf("resources: {requests: {cpu: %d, memory: %dGi}}", cores, gib))
}

// assessedManifests request about four times what they use.
func assessedManifests() map[string]string {
	var shop, office strings.Builder
	shop.WriteString(strings.NewReplacer("minReplicas: 3", "minReplicas: 2", "memory: 1Gi", "memory: 4Gi").Replace(scaledDeployment("web")))
	for i := range 6 {
		name := fmt.Sprint("service", i)
		shop.WriteString(deploymentOf(name, 3, requesting(4, 8)))
		fmt.Fprintf(&shop, `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[1]s}}}
---`, name)
	}
	for i := range 8 {
		office.WriteString(deploymentOf(fmt.Sprint("single", i), 1, requesting(3, 6)))
	}
	office.WriteString(strings.Replace(deploymentOf("legacy", 1, requesting(2, 4)), "replicas: 1", "replicas: 1\n  strategy: {type: Recreate}", 1))
	guaranteed := deploymentOf("db", 2, appWith("resources: {limits: {cpu: 4, memory: 16Gi}}"))
	data := strings.Replace(guaranteed, "kind: Deployment", "kind: StatefulSet", 1) + fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: 0 0 1 1 *
  suspend: true
  jobTemplate: {spec: {parallelism: %d, template: {metadata: {labels: {app: report}}, spec: {restartPolicy: Never, %s}}}}
---`, reportPods, requesting(4, 8)) + strings.Replace(deploymentOf("logs", 0, requesting(1, 1)), "kind: Deployment", "kind: DaemonSet", 1)
	return map[string]string{"shop": shop.String(), "office": office.String(), "data": data}
}

// assessedNode gives a node's name, its instance type and its hourly price.
func assessedNode(i int) (name, instanceType string, hourly float64) {
	if i%3 == 0 {
		return fmt.Sprint("node-", i), "old.4xlarge", 0.9
	}
	return fmt.Sprint("node-", i), "new.4xlarge", 0.7
}

// dailyLoad goes from 0.6 to 1 over a day, with a little noise that differs between pods.
func dailyLoad(at time.Time, pod string) float64 {
	hours := float64(at.Unix()) / 3600
	noise := math.Sin(hours*37 + float64(pod[len(pod)-1]))
	return 0.78 + 0.18*math.Sin(2*math.Pi*hours/24) + 0.04*noise
}

// writePod writes a pod as cAdvisor and kube-state-metrics have it, in a period of minutes.
func (h *history) writePod(pod *corev1.Pod, from, to int) {
	id := fmt.Sprintf("namespace=%q,pod=%q", pod.Namespace, pod.Name)
	usage := usageOfApp(pod.Labels["app"])
	cadvisor := scrape{fmt.Sprintf(`node=%q,container="app",%s`, pod.Spec.NodeName, id), 2 * time.Minute, from, to}
	seconds := 1.0
	h.write("container_cpu_usage_seconds_total", cadvisor, func(age time.Duration) float64 {
		seconds += usage[0] * dailyLoad(h.at(from).Add(age), pod.Name) * cadvisor.every.Seconds()
		return math.Round(seconds)
	})
	h.gauge("container_memory_working_set_bytes", cadvisor, math.Round(usage[1]*gib))

	state := scrape{id, 5 * time.Minute, from, to}
	owner := metav1.GetControllerOf(pod)
	h.gauge("kube_pod_owner", state.with(fmt.Sprintf("owner_kind=%q,owner_name=%q", owner.Kind, owner.Name)), 1)
	resources := pod.Spec.Containers[0].Resources
	for metric, list := range map[string]corev1.ResourceList{"requests": resources.Requests, "limits": resources.Limits} {
		for name, amount := range list {
			h.gauge("kube_pod_container_resource_"+metric, state.with(fmt.Sprintf(`container="app",resource=%q`, name)), amount.AsApproximateFloat64())
		}
	}
}

// assessedHistory has the pods that run now throughout, and more in the two hours of each day that start half a day from now.
func assessedHistory(pods []*corev1.Pod) *history {
	const minutes = assessedDays * 24 * 60
	// It ends so long ago that its pods are overdue once a node reports others.
	h := &history{start: time.Now().Add(-(minutes + 10) * time.Minute)}
	for i := range assessedNodes {
		name, instanceType, hourly := assessedNode(i)
		node := scrape{fmt.Sprintf("node=%q", name), 5 * time.Minute, 0, minutes}
		for _, metric := range []string{"kube_node_status_capacity", "kube_node_status_allocatable"} {
			h.gauge(metric, node.with(`resource="cpu"`), 16)
			h.gauge(metric, node.with(`resource="memory"`), 64*gib)
		}
		h.gauge("node_total_hourly_cost", node.with(fmt.Sprintf("instance=%q,instance_type=%q", name, instanceType)), hourly)
	}
	var web *corev1.Pod
	for _, pod := range pods {
		h.writePod(pod, 0, minutes)
		if pod.Labels["app"] == "web" {
			web = pod
		}
	}
	for day := range assessedDays {
		from := (24*day + 12) * 60
		for i := range webAtPeak - webNow {
			pod := web.DeepCopy()
			pod.Name = fmt.Sprintf("%s-%d-%d", web.Name, day, i)
			pod.Spec.NodeName, _, _ = assessedNode(i)
			h.writePod(pod, from, from+120)
		}
		for i := range reportPods {
			// A CronJob names its Jobs by the minute for which they were scheduled.
			job := fmt.Sprint("report-", h.at(from).Unix()/60)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "data", Name: fmt.Sprint(job, "-", i), Labels: map[string]string{"app": "report"},
				OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Name: job, Controller: new(true)}},
			}}
			pod.Spec.NodeName, _, _ = assessedNode(assessedNodes - 1 - i)
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resourceList("4", "8Gi")}}}
			h.writePod(pod, from, from+120)
		}
	}
	return h
}

func resourceList(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// reportUsage stands in for the agents, once.
func reportUsage(t *testing.T, server *testbed.Server, pods []*corev1.Pod) {
	t.Helper()
	now := time.Now()
	totals := map[string][2]float64{}
	var samples []*headroomv1.Sample
	resources := func(amounts [2]float64) *headroomv1.Resources {
		return &headroomv1.Resources{CpuCores: &amounts[0], MemoryBytes: new(amounts[1] * gib)}
	}
	for _, pod := range pods {
		if !testbed.Serving(pod) {
			continue
		}
		usage, total := usageOfApp(pod.Labels["app"]), totals[pod.Spec.NodeName]
		usage[0] *= dailyLoad(now, pod.Name)
		totals[pod.Spec.NodeName] = [2]float64{total[0] + usage[0], total[1] + usage[1]}
		requests, _ := workload.PodRequests(pod)
		samples = append(samples, &headroomv1.Sample{
			Time: timestamppb.New(now), Node: pod.Spec.NodeName, Namespace: pod.Namespace, Pod: pod.Name, Container: "app", Workload: workload.Of(pod),
			Usage: resources(usage), Requests: wire.Resources(requests),
		})
	}
	for node, total := range totals {
		samples = append(samples, &headroomv1.Sample{Time: timestamppb.New(now), Node: node, Usage: resources(total), Capacity: resources([2]float64{16, 64})})
	}
	server.Write(t, samples)
}
