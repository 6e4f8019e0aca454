// Package synthetic generates a cluster of any size, the same each time: its pods, their churn and their usage.
package synthetic

import (
	"fmt"
	"math"
	"time"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// PodsPerNode and two containers in each are the proportions of Kubernetes' largest cluster.
const PodsPerNode = 30

var containers = [...]string{"app", "proxy"}

// A Cluster has the workloads of Kubernetes' own load test: half of the pods in fives, a quarter in thirties, and a quarter in 250s.
type Cluster struct {
	Nodes int
	// Life is how long a pod stays, before one of another workload takes its place.
	Life time.Duration
	// Churn replaces a tenth of the nodes each day, and runs 20 short pods a day on each.
	Churn bool
}

func hash(parts ...int) uint64 {
	h := uint64(len(parts))
	for _, p := range parts {
		h = (h + uint64(p) + 1) * 0x9e3779b97f4a7c15
		h = (h ^ h>>29) * 0xbf58476d1ce4e5b9
		h ^= h >> 32
	}
	return h
}

// chance is from 0 to 1.
func chance(parts ...int) float64 { return float64(hash(parts...)>>11) / (1 << 53) }

var sizes = [...]int{5, 5, 30, 250}

// Workloads lists them all, with their usual replicas.
func (c Cluster) Workloads() map[int]int {
	all := map[int]int{}
	for quarter, size := range sizes {
		for i := range c.inQuarter(quarter) {
			all[4*i+quarter] = size
		}
	}
	return all
}

func (c Cluster) inQuarter(quarter int) int { return max(c.Nodes*PodsPerNode/4/sizes[quarter], 1) }

// A pod is one stay on a node.
type pod struct {
	name string
	// owner is the pod's workload, and seed decides that workload's size and daily cycle.
	owner        series.Workload
	seed         int
	containers   []string
	first, until time.Time
	id           int
}

// lastingPod gives the one that is in one of a node's places at some time.
func (c Cluster) lastingPod(n Node, place int, at time.Time) pod {
	life := int64(c.Life / time.Second)
	shift := int64(hash(n.id, place) % uint64(life))
	turn := (at.Unix() + shift) / life
	first := time.Unix(turn*life-shift, 0).UTC()
	id := hash(n.id, place, int(turn))
	quarter := int(id % 4)
	workload := 4*int(id>>8%uint64(c.inQuarter(quarter))) + quarter
	return pod{
		name: fmt.Sprintf("service-%d-7d4b9c6f58-%010x", workload, id>>24), owner: WorkloadName(workload), seed: workload,
		containers: containers[:], first: first, until: first.Add(c.Life), id: int(id >> 24),
	}
}

// NodeName names a node of a cluster without churn.
func NodeName(node int) string {
	return fmt.Sprintf("ip-10-0-%d-%d.compute.internal", node/250, node%250)
}

// WorkloadName names a workload.
func WorkloadName(workload int) series.Workload {
	return series.Workload{Namespace: fmt.Sprint("team-", workload%97), Name: fmt.Sprint("deployment/service-", workload)}
}

func amounts(millicores, mib float64) units.Amounts {
	return units.Amounts{}.With(units.CPU, units.Amount(millicores)).With(units.Memory, units.Amount(mib)*units.MiB)
}

func size(workload, container int) float64 {
	return (0.2 + 1.6*chance(workload)) / float64(1+7*container)
}

func requests(workload, container int) units.Amounts {
	return amounts(1000*size(workload, container), 2000*size(workload, container))
}

// wave is the daily cycle, from 0.4 to 1.6.
var wave = func() (day [288]float64) {
	for i := range day {
		day[i] = 1 + 0.6*math.Sin(2*math.Pi*float64(i)/288)
	}
	return day
}()

// usage is in millicores and MiB. Noise is from 0 to 1.
func usage(size float64, phase int, at series.Bucket, noise float64) (cpu, memory float64) {
	level := wave[(int(at)+phase%72)%288]
	return 300 * size * level * (0.85 + 0.3*noise), 1000 * size * (0.9 + 0.1*level + 0.01*noise)
}

func (n Node) describe() series.Node {
	capacity := amounts(32_000, 128<<10).With(units.Disk, 200*units.GiB)
	return series.Node{Name: n.Name, Capacity: capacity, Allocatable: capacity, Labels: map[string]string{
		"kubernetes.io/hostname": n.Name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "m7a.8xlarge",
		"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": fmt.Sprint("eu-west-1", n.id%3), "karpenter.sh/nodepool": "general",
	}}
}

// Samples are what the agent of the node in a slot sends at some time.
func (c Cluster) Samples(slot int, at time.Time) []*headroomv1.Sample {
	var messages []*headroomv1.Sample
	for _, sample := range c.samples(c.Node(slot, at), at) {
		messages = append(messages, wire.Sample(sample))
	}
	return messages
}

func (c Cluster) samples(n Node, at time.Time) []series.Sample {
	total := amounts(300, 2000).With(units.Disk, 40*units.GiB)
	samples := make([]series.Sample, 1, 2+PodsPerNode*len(containers))
	for _, p := range c.pods(n, at, at.Add(time.Second)) {
		for i, name := range p.containers {
			used := amounts(usage(size(p.seed, i), p.seed, series.BucketOf(at), chance(p.id, i, int(at.Unix()))))
			total = total.Add(used)
			samples = append(samples, series.Sample{
				Time: at, Node: n.Name, Usage: used, Requests: requests(p.seed, i),
				Identity: series.Identity{Namespace: p.owner.Namespace, Pod: p.name, Container: name, Workload: p.owner.Name},
			})
		}
	}
	described := n.describe()
	samples[0] = series.Sample{Time: at, Node: n.Name, Usage: total, Capacity: described.Capacity, Allocatable: described.Allocatable, Labels: described.Labels}
	return samples
}

// pods lists those that a node runs in some period.
func (c Cluster) pods(n Node, from, to time.Time) []pod {
	pods := make([]pod, 0, PodsPerNode+1)
	for place := range PodsPerNode {
		for at := from; at.Before(to); at = pods[len(pods)-1].until {
			pods = append(pods, c.lastingPod(n, place, at))
		}
	}
	return append(pods, c.shortPods(n, from, to)...)
}
