package backfill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
)

type query struct {
	kind promseries.Kind
	expr string
}

// buildQueries leaves every join to this package: in PromQL, one duplicate series would fail a whole query.
// Each query takes a maximum, never a sum, so that a series that is scraped twice, or lingers after its
// container restarted, counts once.
func buildQueries(matchers []string, step time.Duration) []query {
	const (
		target = "node,kubernetes_io_hostname,instance"
		// Without honor_labels, the labels of kube-state-metrics get this prefix.
		namespace = "namespace,exported_namespace"
		pod       = namespace + ",pod,exported_pod"
		node      = "node,exported_node"
		owner     = ",owner_kind,owner_name"

		// An empty container is a pod's own cgroup or its pause container, which Docker calls POD.
		containers = `container!="",container!="POD",pod!=""`
		root       = `id="/"`
		controller = `owner_is_controller!="false"`
		resources  = `resource=~"` + promseries.Resources + `"`
	)
	// Plain selectors would repeat a dead container's last value for five minutes, as cAdvisor's series
	// get no staleness markers.
	window := "[" + model.Duration(promseries.Window(step)).String() + "]"
	factWindow := "[" + model.Duration(promseries.FactWindow).String() + "]"
	match := func(metric string, own ...string) string {
		return metric + "{" + strings.Join(slices.Concat(own, matchers), ",") + "}"
	}
	peak := func(s string) string { return "max_over_time(" + s + window + ")" }
	fact := func(s string) string { return "max_over_time(" + s + factWindow + ")" }
	// Both functions allow for counter resets. The second is for scrapes too rare to put two samples in the window.
	rate := func(s string) string {
		return fmt.Sprintf("rate(%[1]s%[2]s) or (irate(%[1]s[5m]) and count_over_time(%[1]s%[2]s))", s, window)
	}
	ask := func(k promseries.Kind, by, expr string) query { return query{k, "max by (" + by + ") (" + expr + ")"} }
	const container = target + ",namespace,pod,container"
	return []query{
		ask(promseries.ContainerCPU, container, rate(match("container_cpu_usage_seconds_total", containers))),
		ask(promseries.ContainerMemory, container, peak(match("container_memory_working_set_bytes", containers))),
		ask(promseries.ContainerDisk, container, peak(match("container_fs_usage_bytes", containers))),
		ask(promseries.RootCPU, target, rate(match("container_cpu_usage_seconds_total", root))),
		ask(promseries.RootMemory, target, peak(match("container_memory_working_set_bytes", root))),
		ask(promseries.RootDisk, target+",device", peak(match("container_fs_usage_bytes", root, `device=~"/dev/.+"`))),
		ask(promseries.HostCPU, target, "sum without (cpu,mode) ("+rate(match("node_cpu_seconds_total", `mode!~"idle|iowait|steal"`))+")"),
		// This is how a working set is defined: all memory in use but the inactive page cache.
		ask(promseries.HostMemory, target, peak(match("node_memory_MemTotal_bytes"))+
			" - min_over_time("+match("node_memory_MemFree_bytes")+window+")"+
			" - min_over_time("+match("node_memory_Inactive_file_bytes")+window+")"),

		ask(promseries.PodNodes, pod+","+node, fact(match("kube_pod_info"))),
		ask(promseries.PodOwners, pod+owner, fact(match("kube_pod_owner", controller))),
		ask(promseries.ReplicaSetOwners, namespace+",replicaset"+owner, fact(match("kube_replicaset_owner", controller))),
		ask(promseries.JobOwners, namespace+",job_name"+owner, fact(match("kube_job_owner", controller))),
		ask(promseries.Requests, pod+",container,exported_container,resource",
			fact(match("kube_pod_container_resource_requests", resources))+" or "+
				fact(match("kube_pod_init_container_resource_requests", resources))),
		ask(promseries.NodeAddresses, node+",internal_ip", fact(match("kube_node_info"))),
		ask(promseries.NodeCapacity, node+",resource", fact(match("kube_node_status_capacity", resources))),
		ask(promseries.NodeAllocatable, node+",resource", fact(match("kube_node_status_allocatable", resources))),
		ask(promseries.MachineCores, target, fact(match("machine_cpu_cores"))),
		ask(promseries.MachineMemory, target, fact(match("machine_memory_bytes"))),
		ask(promseries.RootDiskSize, target+",device", fact(match("container_fs_limit_bytes", root, `device=~"/dev/.+"`))),
	}
}
