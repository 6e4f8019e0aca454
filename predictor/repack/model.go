package repack

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/predictor/place"
)

// A model is a snapshot with numbers in place of names, sorted so that the order of its objects does not matter. It is never changed.
type model struct {
	*Snapshot
	opts Options
	// resources starts with pods and CPU. Attach limits count as resources too.
	resources []corev1.ResourceName
	nodes     []node
	pods      []pod
	classes   []*class
	tallies   []*tally
	// bits repeats the bit of each pod's class, which saves the search a cache miss.
	bits []int32
	// pins has all reasons for which each pod must stay.
	pins []pins
	// replicas lists the pods of each owner that keep a node in use.
	replicas map[string][]int
	// homeless sums the requests of the pods on nodes that an autoscaler is removing.
	homeless []int64
	// astray counts each owner's pods on nodes that are not in the snapshot.
	astray map[string]int
	// byLabel finds classes by "key=value".
	byLabel map[string][]*class
	domains map[string]topology
}

const (
	podsResource = iota
	cpuResource
)

type node struct {
	*corev1.Node
	allocatable []int64
	// closed says why it takes no pods, and kept why it must not be freed.
	closed, kept string
	// forecast is nil without one.
	forecast *place.Node
}

type pod struct {
	*record
	*class
	home int
	// stays says why it cannot move, if so.
	stays string
	// resident says that it does not keep its node in use, and single that its owner has no other pod that is ready and will stay so.
	resident, single bool
	// mayStartFirst says that its replacement can run beside it, and mustStartFirst that it may move in no other way.
	mayStartFirst, mustStartFirst bool
}

func (p *pod) String() string { return p.namespace + "/" + p.name }

// A class is the pods that no rule tells apart.
type class struct {
	first    *record
	pods     []int
	requests []int64
	platform platform
	// unclear says that one of its rules cannot be followed, and volumeProblem why a claim keeps it in place.
	unclear, volumeProblem string
	// refusedByQuota says why it would not be replaced at all, and fullQuota why not while it runs.
	refusedByQuota, fullQuota string
	// barred gives the first rule that keeps it off a node whatever runs there. It is nil if there is none.
	barred  func(n int) rule
	budgets []*budget
	usage   *place.Pod

	// conflicts has the bit of each class that it cannot share a node with. Classes without any have the bit 0.
	bit       int
	conflicts bitset
	// counted are the tallies that it counts in. It needs those of avoid to be zero, and those of seek not to be.
	counted, avoid []*tally
	seek           []attraction
	spreads        []spread
	aparts         []apart
}

// countsOthers reports whether the scheduler counts pods on other nodes to tell if the class may go to a node.
func (c *class) countsOthers() bool { return len(c.avoid)+len(c.seek)+len(c.spreads) > 0 }

// wide reports whether it takes more than a look at a node's pods to tell if the class may go there.
func (c *class) wide() bool { return c.countsOthers() || len(c.aparts) > 0 || c.usage != nil }

func newModel(s *Snapshot, opts Options) *model {
	m := &model{Snapshot: s, opts: opts, resources: []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU}, domains: map[string]topology{}}
	index := map[string]int{}
	for i, name := range slices.Sorted(maps.Keys(s.nodes)) {
		index[name] = i
		m.nodes = append(m.nodes, m.newNode(s.nodes[name]))
	}
	m.classify(index)
	m.findResidents()
	attachments := m.addVolumes()
	m.addResources(attachments)
	m.addNodeRules()
	m.addPodRules()
	if !opts.ignoreWishes {
		m.addAparts()
	}
	m.addBudgets()
	m.addQuotas()
	m.pin()
	m.indexPods()
	return m
}

func (m *model) indexPods() {
	m.homeless = make([]int64, len(m.resources))
	for i, p := range m.pods {
		m.bits = append(m.bits, int32(p.bit))
		if p.resident || p.fixed {
			continue
		}
		put(&m.replicas, p.owner, append(m.replicas[p.owner], i))
		if m.nodes[p.home].kept == beingRemoved {
			for r, v := range p.requests {
				m.homeless[r] += v
			}
		}
	}
}

const beingRemoved = "it is being removed"

// BeingRemoved reports whether an autoscaler, or anyone else, has begun to take a node out of the cluster.
func BeingRemoved(n *corev1.Node) bool {
	return n.DeletionTimestamp != nil || hasTaint(n, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")
}

func hasTaint(n *corev1.Node, keys ...string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
}

func isNodeReady(n *corev1.Node) bool {
	return !slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

func (m *model) newNode(o *corev1.Node) node {
	n := node{Node: o, kept: forbidden(o.Annotations)}
	switch {
	case BeingRemoved(o):
		n.closed, n.kept = beingRemoved, beingRemoved
	case m.opts.Frozen != nil && m.opts.Frozen(o) != "":
		n.closed = m.opts.Frozen(o)
		n.kept = m.opts.Frozen(o)
	case !isNodeReady(o):
		n.closed, n.kept = "it is not ready", "it is not ready"
	case o.Spec.Unschedulable:
		n.closed = "it is cordoned"
	// A pod that came to a candidate would keep cluster-autoscaler from removing it.
	case hasTaint(o, EmptiedTaint, "DeletionCandidateOfClusterAutoscaler"):
		n.closed = "it is to be removed"
	}
	if f := m.opts.Forecast; f != nil {
		n.forecast = f.Node(o.Name)
	}
	return n
}

// classify leaves out the labels that no selector reads, such as each StatefulSet pod's name.
func (m *model) classify(nodes map[string]int) {
	type identity struct {
		spec                     *corev1.PodSpec
		namespace, owner, labels string
		leaving                  bool
		platform                 platform
	}
	read, classes := m.selectedKeys(), map[identity]*class{}
	m.byLabel = map[string][]*class{}
	for _, name := range slices.Sorted(maps.Keys(m.Snapshot.pods)) {
		r := m.Snapshot.pods[name]
		home, known := nodes[r.node]
		if !known {
			if !r.leaving {
				put(&m.astray, r.owner, m.astray[r.owner]+1)
			}
			continue
		}
		var pairs []string
		for key, value := range r.labels {
			if read[key] {
				pairs = append(pairs, key+"="+value)
			}
		}
		slices.Sort(pairs)
		id := identity{r.spec, r.namespace, r.owner, strings.Join(pairs, "\x00"), r.leaving, platformOf(r.spec, m.nodes[home].Node)}
		if classes[id] == nil {
			c := &class{first: r, platform: id.platform}
			classes[id] = c
			m.classes = append(m.classes, c)
			if m.opts.Forecast != nil {
				c.usage = m.opts.Forecast.Pod(r.namespace, r.name)
			}
			for _, pair := range pairs {
				m.byLabel[pair] = append(m.byLabel[pair], c)
			}
		}
		classes[id].pods = append(classes[id].pods, len(m.pods))
		m.pods = append(m.pods, pod{record: r, class: classes[id], home: home})
	}
}

func amountOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	// No real amount is larger, and sums of these cannot overflow.
	const most = 1 << 47
	q := list[name]
	if q.CmpInt64(most>>10) > 0 && name == corev1.ResourceCPU || q.CmpInt64(most) > 0 {
		return most
	} else if name == corev1.ResourceCPU {
		return max(q.MilliValue(), 0)
	}
	return max(q.Value(), 0)
}

func (m *model) addResources(attachments map[*class]map[corev1.ResourceName]int64) {
	names := map[corev1.ResourceName]bool{corev1.ResourceMemory: true}
	for _, c := range m.classes {
		for name := range c.first.spec.Containers[0].Resources.Requests {
			names[name] = true
		}
		for name := range attachments[c] {
			names[name] = true
		}
	}
	maps.DeleteFunc(names, func(name corev1.ResourceName, _ bool) bool { return slices.Contains(m.resources, name) })
	m.resources = append(m.resources, slices.Sorted(maps.Keys(names))...)
	all := make([]int64, len(m.classes)*len(m.resources))
	for i, c := range m.classes {
		c.requests = all[i*len(m.resources):][:len(m.resources)]
		for r, name := range m.resources {
			c.requests[r] = amountOf(c.first.spec.Containers[0].Resources.Requests, name) + attachments[c][name]
		}
		c.requests[podsResource] = 1
	}
	for i := range m.nodes {
		n := &m.nodes[i]
		for _, name := range m.resources {
			n.allocatable = append(n.allocatable, max(amountOf(n.Status.Allocatable, name), m.attachLimit(n, name)))
		}
	}
}

type bitset []uint64

func (b bitset) has(i int32) bool { return int(i>>6) < len(b) && b[i>>6]>>(i&63)&1 != 0 }

func (b *bitset) set(i int) {
	*b = append(*b, make(bitset, max(i>>6+1-len(*b), 0))...)
	(*b)[i>>6] |= 1 << (i & 63)
}
