package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
)

const (
	gib         = 1 << 30
	nodeCores   = 32
	nodeMemory  = 128 * gib
	daemonSets  = 3
	podsPerNode = 30
	replicas    = 3
	// Each Deployment replaces its pods this often.
	rolloutEvery = 7 * day / 2
	// There is a CronJob for every few nodes, which runs each hour.
	nodesPerCronJob = 5
	cronJobRuns     = 600
)

// A cluster has what cAdvisor, kube-state-metrics and OpenCost would report in the Unix times [from, to).
type cluster struct {
	nodes    int
	from, to int64
	random   *rand.Rand
	series   []series
}

// A pod's first container requests some cores, and 3 GiB for each of them.
type pod struct {
	namespace, name, node string
	ownerKind, ownerName  string
	from, to              int64
	cores                 float64
	// peakAt is the second of the day at which it uses the most.
	peakAt           float64
	sidecar, limited bool
}

func newCluster(nodes int, from, to int64) *cluster {
	c := &cluster{nodes: nodes, from: from, to: to, random: rand.New(rand.NewPCG(1, 2))}
	for n := range nodes {
		c.addNode(nodeName(n))
		for d := range daemonSets {
			name := fmt.Sprint("daemon-", d)
			c.addPod(pod{namespace: "system", name: fmt.Sprint(name, "-", n), node: nodeName(n), ownerKind: "DaemonSet", ownerName: name, from: from, to: to, cores: 0.25})
		}
	}
	for d := range nodes * (podsPerNode - daemonSets) / replicas {
		c.addDeployment(d)
	}
	for j := range nodes / nodesPerCronJob {
		c.addCronJob(j)
	}
	return c
}

func nodeName(n int) string { return fmt.Sprint("node-", n) }

func (c *cluster) add(metric string, s series, pairs ...string) {
	s.labels = labels.FromStrings(append([]string{"__name__", metric}, pairs...)...)
	c.series = append(c.series, s)
}

func (c *cluster) addNode(name string) {
	state := func(metric string, value float64, pairs ...string) {
		c.add(metric, series{from: c.from, to: c.to, constant: value}, append(pairs, "node", name)...)
	}
	for _, metric := range []string{"kube_node_status_capacity", "kube_node_status_allocatable"} {
		state(metric, nodeCores, "resource", "cpu")
		state(metric, nodeMemory, "resource", "memory")
	}
	state("kube_node_info", 1)
	state("machine_cpu_cores", nodeCores)
	state("node_total_hourly_cost", 1.5, "instance_type", "general.8xlarge")
	c.addUsage(pod{from: c.from, to: c.to}, 0.8*nodeCores, "node", name, "id", "/")
}

func (c *cluster) addDeployment(d int) {
	p := pod{
		namespace: fmt.Sprint("team-", d/30), ownerKind: "ReplicaSet", cores: []float64{0.25, 0.5, 1, 2}[d/7%4],
		peakAt: c.random.NormFloat64() * day / 12, sidecar: d%3 == 0, limited: d%2 == 0,
	}
	name := fmt.Sprint("service-", d)
	for start := c.from - c.random.Int64N(rolloutEvery/60)*60; start < c.to; start += rolloutEvery {
		p.from = max(start, c.from)
		p.to = min(start+rolloutEvery, c.to)
		p.ownerName = fmt.Sprint(name, "-", start)
		c.add("kube_replicaset_owner", series{from: p.from, to: p.to, constant: 1},
			"namespace", p.namespace, "replicaset", p.ownerName, "owner_kind", "Deployment", "owner_name", name)
		for i := range replicas {
			p.name = fmt.Sprint(p.ownerName, "-", i)
			p.node = nodeName((d*replicas + i) % c.nodes)
			c.addPod(p)
		}
	}
}

func (c *cluster) addCronJob(j int) {
	name := fmt.Sprint("report-", j)
	for start := c.from + c.random.Int64N(60)*60; start+cronJobRuns < c.to; start += 3600 {
		job := fmt.Sprint(name, "-", start/60)
		c.add("kube_job_owner", series{from: start, to: start + cronJobRuns, constant: 1}, "namespace", "reports", "job_name", job, "owner_kind", "CronJob", "owner_name", name)
		c.addPod(pod{
			namespace: "reports", name: job + "-x", node: nodeName(c.random.IntN(c.nodes)), ownerKind: "Job", ownerName: job, from: start, to: start + cronJobRuns, cores: 1,
		})
	}
}

func (c *cluster) addPod(p pod) {
	id := []string{"namespace", p.namespace, "pod", p.name}
	state := func(metric string, value float64, pairs ...string) {
		c.add(metric, series{from: p.from, to: p.to, constant: value}, slices.Concat(id, pairs)...)
	}
	state("kube_pod_info", 1, "node", p.node)
	state("kube_pod_owner", 1, "owner_kind", p.ownerKind, "owner_name", p.ownerName)
	state("kube_pod_start_time", float64(p.from))
	containers := []string{"app"}
	if p.sidecar {
		containers = append(containers, "proxy")
	}
	for i, container := range containers {
		cores := []float64{p.cores, 0.1}[i]
		state("kube_pod_container_resource_requests", cores, "container", container, "resource", "cpu")
		state("kube_pod_container_resource_requests", math.Round(3*cores*gib), "container", container, "resource", "memory")
		state("kube_pod_container_resource_limits", math.Round(4*cores*gib), "container", container, "resource", "memory")
		state("kube_pod_container_status_restarts_total", 0, "container", container)
		state("kube_pod_container_state_started", float64(p.from), "container", container)
		cadvisor := slices.Concat(id, []string{"node", p.node, "container", container, "id", "/kubepods/" + p.name + "/" + container})
		c.addUsage(p, cores, cadvisor...)
		if p.limited {
			state("kube_pod_container_resource_limits", 2*cores, "container", container, "resource", "cpu")
			for metric, perSecond := range map[string]float64{"container_cpu_cfs_periods_total": 10, "container_cpu_cfs_throttled_periods_total": 0.01} {
				c.add(metric, series{from: p.from, to: p.to, value: func(at int64) float64 { return math.Floor(perSecond * float64(at-p.from)) }}, cadvisor...)
			}
		}
	}
}

// addUsage goes from a sixth to a third of a request over each day. Its values must be asked for in the order of time.
func (c *cluster) addUsage(p pod, cores float64, pairs ...string) {
	load := func(at int64) float64 { return 0.25 + 0.08*math.Cos(2*math.Pi*(float64(at%day)-p.peakAt)/day) }
	seconds, last := 1.0, p.from
	c.add("container_cpu_usage_seconds_total", series{from: p.from, to: p.to, value: func(at int64) float64 {
		seconds += cores * load(at) * (0.7 + 0.6*c.random.Float64()) * float64(at-last)
		last = at
		return seconds
	}}, pairs...)
	c.add("container_memory_working_set_bytes", series{from: p.from, to: p.to, value: func(at int64) float64 {
		const page = 4096
		return page * math.Round(3*cores*gib*(0.2+load(at)+0.01*c.random.Float64())/page)
	}}, pairs...)
}
