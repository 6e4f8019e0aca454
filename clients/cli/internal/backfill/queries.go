package backfill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
)

const (
	target = "node,kubernetes_io_hostname,instance"
	// Without honor_labels, the labels of kube-state-metrics get this prefix.
	namespace    = "namespace,exported_namespace"
	pod          = namespace + ",pod,exported_pod"
	node         = "node,exported_node"
	owner        = ",owner_kind,owner_name"
	podContainer = pod + ",container,exported_container"
	container    = target + ",namespace,pod,container"

	// An empty container is a pod's own cgroup or its pause container, which Docker calls POD.
	containers = `container!="",container!="POD",pod!=""`
	root       = `id="/"`
	device     = `device=~"/dev/.+"`
	controller = `owner_is_controller!="false"`
	oomKilled  = `reason="` + promseries.OOMKilled + `"`
	resources  = `resource=~"` + promseries.Resources + `"`
)

var cluster = strings.Join(promseries.ClusterLabels[:], ",")

type query struct {
	kind promseries.Kind
	expr string
}

// matchers are added to every selector.
type matchers []string

func (m matchers) match(metric string, own ...string) string {
	return metric + "{" + strings.Join(slices.Concat(own, m), ",") + "}"
}

func (m matchers) with(more ...string) matchers { return slices.Concat(m, more) }

// peak is each series' highest value in a window.
func (m matchers) peak(window time.Duration, metric string, own ...string) string {
	return "max_over_time(" + m.match(metric, own...) + over(window) + ")"
}

func over(d time.Duration) string { return "[" + model.Duration(d).String() + "]" }

func ask(k promseries.Kind, by, expr string) query {
	return query{k, "max by (" + by + ") (" + expr + ")"}
}

// surveyQueries ask which clusters there are, by metrics that have one series for each node.
func surveyQueries(m matchers) []query {
	const window = promseries.FactWindow
	return []query{ask(promseries.MachineCores, cluster,
		m.peak(window, "machine_cpu_cores")+" or "+m.peak(window, "kube_node_info")+" or "+m.peak(window, "container_memory_working_set_bytes", root))}
}

// buildQueries leaves every join to this package: in PromQL, one duplicate series would fail a whole query.
// Each query takes a maximum, never a sum, so that a series that is scraped twice, or lingers after its
// container restarted, counts once.
func buildQueries(m matchers, step time.Duration) []query {
	return append(usageQueries(m, step), factQueries(m, promseries.FactWindow)...)
}

func usageQueries(m matchers, step time.Duration) []query {
	// Plain selectors would repeat a dead container's last value for five minutes, as cAdvisor's series
	// get no staleness markers.
	window := promseries.Window(step)
	peak := func(metric string, own ...string) string { return m.peak(window, metric, own...) }
	least := func(metric string) string { return "min_over_time(" + m.match(metric) + over(window) + ")" }
	// Usage keeps its cluster's labels. Facts drop them, or a fact that is scraped both with and without them would count twice.
	usage := func(k promseries.Kind, by, expr string) query { return ask(k, by+","+cluster, expr) }
	return []query{
		usage(promseries.ContainerCPU, container, rate(m.match("container_cpu_usage_seconds_total", containers), window)),
		usage(promseries.ContainerMemory, container, peak("container_memory_working_set_bytes", containers)),
		usage(promseries.ContainerDisk, container, peak("container_fs_usage_bytes", containers)),
		usage(promseries.RootCPU, target, rate(m.match("container_cpu_usage_seconds_total", root), window)),
		usage(promseries.RootMemory, target, peak("container_memory_working_set_bytes", root)),
		usage(promseries.RootDisk, target+",device", peak("container_fs_usage_bytes", root, device)),
		ask(promseries.HostCPU, target, "sum without (cpu,mode) ("+rate(m.match("node_cpu_seconds_total", `mode!~"idle|iowait|steal"`), window)+")"),
		// This is how a working set is defined: all memory in use but the inactive page cache.
		ask(promseries.HostMemory, target,
			peak("node_memory_MemTotal_bytes")+" - "+least("node_memory_MemFree_bytes")+" - "+least("node_memory_Inactive_file_bytes")),
	}
}

// factQueries give the highest value of each fact in a window.
func factQueries(m matchers, window time.Duration) []query {
	fact := func(metric string, own ...string) string { return m.peak(window, metric, own...) }
	// kube-state-metrics has the same facts for containers and for init containers.
	containerFact := func(ending string, own ...string) string {
		return fact("kube_pod_container_"+ending, own...) + " or " + fact("kube_pod_init_container_"+ending, own...)
	}
	return []query{
		ask(promseries.PodNodes, pod+","+node, fact("kube_pod_info")),
		ask(promseries.PodOwners, pod+owner, fact("kube_pod_owner", controller)),
		ask(promseries.ReplicaSetOwners, namespace+",replicaset"+owner, fact("kube_replicaset_owner", controller)),
		ask(promseries.JobOwners, namespace+",job_name"+owner, fact("kube_job_owner", controller)),
		ask(promseries.Requests, podContainer+",resource", containerFact("resource_requests", resources)),
		ask(promseries.Limits, podContainer+",resource", containerFact("resource_limits", resources)),
		ask(promseries.Restarts, podContainer, containerFact("status_restarts_total")),
		ask(promseries.Killed, podContainer, containerFact("status_terminated_reason", oomKilled)),
		ask(promseries.LastKilled, podContainer, containerFact("status_last_terminated_reason", oomKilled)),
		ask(promseries.LastEnded, podContainer, containerFact("status_last_terminated_timestamp")),
		ask(promseries.Started, podContainer, containerFact("state_started")),
		ask(promseries.PodStarted, pod, fact("kube_pod_start_time")),
		ask(promseries.CPUPeriods, podContainer, fact("container_cpu_cfs_periods_total", containers)),
		ask(promseries.ThrottledPeriods, podContainer, fact("container_cpu_cfs_throttled_periods_total", containers)),
		ask(promseries.NodeAddresses, node+",internal_ip", fact("kube_node_info")),
		ask(promseries.NodeCapacity, node+",resource", fact("kube_node_status_capacity", resources)),
		ask(promseries.NodeAllocatable, node+",resource", fact("kube_node_status_allocatable", resources)),
		ask(promseries.MachineCores, target, fact("machine_cpu_cores")),
		ask(promseries.MachineMemory, target, fact("machine_memory_bytes")),
		ask(promseries.RootDiskSize, target+",device", fact("container_fs_limit_bytes", root, device)),
	}
}

// rate is a counter's increase per second. PromQL takes every fall for a count up from zero, so one low reading, or
// another replica's older one, would give all the CPU time since boot. Near a fall or a zero, the rate
// is therefore the rise of the highest reading from one window to the next.
func rate(selector string, window time.Duration) string {
	// maxSpacing is for scrapes too rare to put two samples in the window.
	const maxSpacing = 5 * time.Minute
	inWindow := selector + over(window)
	nearby := selector + over(window+maxSpacing)
	usual := fmt.Sprintf("rate(%[1]s) or (irate(%[2]s) and count_over_time(%[1]s))", inWindow, selector+over(maxSpacing))
	doubtful := fmt.Sprintf("resets(%[1]s) > 0 or min_over_time(%[1]s) == 0", nearby)
	rise := fmt.Sprintf("(max_over_time(%[1]s) - (max_over_time(%[1]s offset %[2]s) > 0)) / %[3]g > 0", inWindow, model.Duration(window), window.Seconds())
	return fmt.Sprintf("((%s) unless (%s)) or (%s)", usual, doubtful, rise)
}
