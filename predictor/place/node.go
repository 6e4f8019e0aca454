// Package place says which nodes suit a pod, by their shapes. docs/reference/placement.md explains the formula.
//
// In the shipped scheduler configurations, soft spread constraints are worth up to 4 points of the score.
//
// The least bad node is chosen among those that the scheduler offers, so a node that is offered alone passes. The scheduler retries a pod
// that a strict policy has refused when the cluster changes, or after 5 minutes.
package place

import (
	"maps"
	"math"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/units"
)

// hours are amounts. Single precision halves the memory that a pass over all nodes reads.
type hours [24]float32

func (h *hours) peakWith(o *hours) (peak float32, hour int) {
	// Amounts that are not negative sort as their bits do, and integers compare without a branch.
	var top uint64
	for i, v := range h {
		top = max(top, uint64(math.Float32bits(v+o[i]))<<8|uint64(len(h)-i))
	}
	return math.Float32frombits(uint32(top >> 8)), len(h) - int(top&0xff)
}

// requested assumes of a pod without requests what kube-scheduler does.
func requested(requests units.Amounts, r units.Resource) units.Amount {
	if v := requests.Get(r); v > 0 {
		return v
	}
	return [3]units.Amount{units.CPU: 100, units.Memory: 200 * units.MiB}[r]
}

// A Pod is what one pod is expected to use. It is never changed.
type Pod struct {
	workload     string
	hours        [3]hours
	peak, margin [3]float32
	requests     units.Amounts
	guessed      [3]bool
}

// PodOptions describe a pod.
type PodOptions struct {
	// Workload is the same for pods that rise and fall together.
	Workload string
	// Shape is that of one replica. For a resource with no history in it, the requests count as used in full.
	Shape    forecast.Shape
	Requests units.Amounts
	// Overhead is the runtime's, and Raised is how far the requests pass those of the pods behind the shape.
	// The shape shows neither, so the larger is added to it.
	Overhead, Raised units.Amounts
}

// NewPod prepares a pod.
func NewPod(opts PodOptions) *Pod {
	p := &Pod{workload: opts.Workload, requests: opts.Requests}
	for _, r := range units.Resources() {
		day, request := opts.Shape[r], requested(opts.Requests, r)
		overhead, unseen := max(opts.Overhead.Get(r), 0), day.Basis < forecast.BasisWorkload
		p.margin[r] = float32(day.Margin)
		p.guessed[r] = unseen || opts.Raised.Get(r) > overhead
		for h, v := range day.Hours {
			p.hours[r][h] = float32(max(v, 0) + max(overhead, opts.Raised.Get(r)))
			if unseen {
				p.hours[r][h] = float32(max(v, request))
			}
		}
		p.peak[r], _ = p.hours[r].peakWith(&hours{})
	}
	return p
}

// A Node is what a node is expected to use, with the pods that were added to it.
type Node struct {
	capacity, peak, variance, requests [3]float32
	// measured says that a resource has recent samples, and guessed that requests stand for a part of it all the same.
	measured, guessed [3]bool
	// replicas counts the pods that were added and are not in the shape, by workload.
	replicas map[string]int
	hours    [3]hours
	// expected is the shape plus the added pods. Unlike hours, it is never raised to the requests.
	expected [3]hours
}

// NewNode prepares a node. A resource without a capacity is left out of account.
func NewNode(capacity units.Amounts, shape forecast.Shape) *Node {
	n := &Node{}
	for _, r := range units.Resources() {
		day := &shape[r]
		n.capacity[r] = float32(max(capacity.Get(r), 0))
		n.variance[r] = float32(day.Margin) * float32(day.Margin)
		n.measured[r], n.guessed[r] = day.Basis >= forecast.BasisWorkload, day.Guessed
		for h, v := range day.Hours {
			n.hours[r][h] = float32(max(v, 0))
		}
		n.peak[r], _ = n.hours[r].peakWith(&hours{})
	}
	n.expected = n.hours
	return n
}

// Add charges a pod that the node's shape does not count yet.
func (n *Node) Add(p *Pod) {
	for r := range n.hours {
		for h, v := range p.hours[r] {
			n.hours[r][h] += v
			n.expected[r][h] += v
		}
		n.variance[r] = n.varianceWith(p, r, n.replicas[p.workload])
		n.guessed[r] = n.guessed[r] || p.guessed[r] && p.peak[r] > 0
		n.peak[r], _ = n.hours[r].peakWith(&hours{})
	}
	if n.replicas == nil {
		n.replicas = map[string]int{}
	}
	n.replicas[p.workload]++
	n.Keep(p.requests)
}

// varianceWith adds the margins of different workloads as independent deviations, and those of replicas in full.
func (n *Node) varianceWith(p *Pod, r, replicas int) float32 {
	return n.variance[r] + float32(2*replicas+1)*p.margin[r]*p.margin[r]
}

// Keep notes a pod that the node's shape counts. Without recent samples, its requests count as used in full.
func (n *Node) Keep(requests units.Amounts) {
	for _, r := range units.Resources() {
		n.requests[r] += float32(requested(requests, r))
		if !n.measured[r] {
			for h, v := range n.hours[r] {
				n.hours[r][h] = max(v, n.requests[r])
			}
			n.peak[r] = max(n.peak[r], n.requests[r])
		}
	}
}

// Without gives a copy of the node after some of its pods have left. A measured shape keeps their margins, and what a pod without history may have used.
func (n *Node) Without(pods ...*Pod) *Node {
	rest := *n
	rest.replicas = maps.Clone(n.replicas)
	for _, p := range pods {
		added := rest.replicas[p.workload]
		for _, r := range units.Resources() {
			rest.subtract(p, r)
			if added > 0 {
				rest.variance[r] = max(rest.variance[r]-float32(2*added-1)*p.margin[r]*p.margin[r], 0)
			}
		}
		if added > 0 {
			rest.replicas[p.workload]--
		}
	}
	for r := range rest.hours {
		rest.peak[r], _ = rest.hours[r].peakWith(&hours{})
	}
	return &rest
}

func (n *Node) subtract(p *Pod, r units.Resource) {
	request := float32(requested(p.requests, r))
	n.requests[r] = max(n.requests[r]-request, 0)
	if p.guessed[r] && n.measured[r] && !n.guessed[r] {
		return
	}
	for h, v := range p.hours[r] {
		n.expected[r][h] = max(n.expected[r][h]-v, 0)
		if n.measured[r] {
			n.hours[r][h] = n.expected[r][h]
		} else {
			// The pod counted with its requests if those were higher. The other pods still count with theirs.
			n.hours[r][h] = max(n.hours[r][h]-max(v, request), n.expected[r][h], n.requests[r])
		}
	}
}

// Shares gives each resource's bound, and its busiest hour without the margin, as shares of the capacity.
func (n *Node) Shares() (bounds, peaks [3]float64) {
	for r, capacity := range n.capacity {
		if capacity > 0 {
			bounds[r] = float64((n.peak[r] + sqrt(n.variance[r])) / capacity)
			peaks[r] = float64(n.peak[r] / capacity)
		}
	}
	return bounds, peaks
}

// Measured reports whether any resource has recent samples. Otherwise the bounds are only requests.
func (n *Node) Measured() bool { return n.measured != [3]bool{} }

// Certain reports whether a resource's bound rests on recent samples, and nowhere on requests.
func (n *Node) Certain(r units.Resource) bool { return n.measured[r] && !n.guessed[r] }

// A Cluster is the sums over all nodes, which say what is scarce.
type Cluster struct {
	nodes, capacity, peak [3]float64
}

// Replace takes one node out of the sums and puts another in. Either may be nil.
func (c *Cluster) Replace(old, n *Node) {
	c.add(old, -1)
	c.add(n, 1)
}

func (c *Cluster) add(n *Node, sign float64) {
	for r := range c.nodes {
		if n != nil && n.capacity[r] > 0 {
			c.nodes[r] += sign
			c.capacity[r] += sign * float64(n.capacity[r])
			c.peak[r] += sign * float64(n.peak[r])
		}
	}
}
