package savings

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// The rows that stand for no team, as in "headroom assess". No namespace of Kubernetes has such a name.
const (
	shared = "(shared)"
	idle   = "(idle)"
)

// A machine is all that a node's price depends on. It has a name only if a price list has that name, so that like nodes are stored once.
type machine struct {
	Name         string  `json:"name,omitempty"`
	Type         string  `json:"type,omitempty"`
	CapacityType string  `json:"capacityType,omitempty"`
	Cores        float64 `json:"cores,omitempty"`
	GiB          float64 `json:"gib,omitempty"`
}

func machineOf(node series.Node, prices priceHistory) machine {
	n := price.NodeOf(node.Name, node.Labels, node.Capacity)
	// Nodes of one type differ by a few KiB.
	m := machine{Type: n.Type, CapacityType: n.CapacityType, Cores: n.Size.Cores, GiB: math.Round(100*n.Size.GiB) / 100}
	if prices.names(node.Name) {
		m.Name = node.Name
	}
	return m
}

func (m machine) size() price.Size { return price.Size{Cores: m.Cores, GiB: m.GiB} }

func (m machine) node() price.Node {
	return price.Node{Name: m.Name, Type: m.Type, CapacityType: m.CapacityType, Size: m.size()}
}

func (m machine) compare(o machine) int {
	return cmp.Or(cmp.Compare(m.Name, o.Name), cmp.Compare(m.Type, o.Type), cmp.Compare(m.CapacityType, o.CapacityType),
		cmp.Compare(m.Cores, o.Cores), cmp.Compare(m.GiB, o.GiB))
}

// A footprint is what ran in some time. It has no money and no workloads, so it is small, and any price list can value it.
type footprint struct {
	// Hours is the time for which any node had samples.
	Hours    float64        `json:"hours,omitempty"`
	Machines []machineHours `json:"machines,omitempty"`
	Teams    []demand       `json:"teams,omitempty"`
}

type machineHours struct {
	machine
	Hours float64 `json:"hours"`
}

// A demand is what the pods of a namespace requested, apart from batch.
type demand struct {
	Namespace string `json:"namespace"`
	Requested hours  `json:"requested"`
	// Freed is how much more the same pods would have requested in the baseline.
	Freed hours `json:"freed,omitzero"`
}

// A census adds up nodes and pods.
type census struct {
	hours     float64
	machines  map[machine]float64
	workloads map[series.Workload]replicas
	// days has the footprint of each that was taken in.
	days []footprint
	// sampled has the buckets of one day that hours already counts.
	sampled [day / series.BucketLength]bool
}

// replicas are the pods of a workload, over time.
type replicas struct {
	hours     float64
	requested hours
}

func newCensus() *census {
	return &census{machines: map[machine]float64{}, workloads: map[series.Workload]replicas{}}
}

// addNode takes a span that starts with a day and ends within it. It must be the same for all nodes.
func (c *census) addNode(m machine, h series.NodeHistory, whole span) {
	first := series.BucketOf(whole.from)
	for b := first; b.Time().Before(whole.to); b++ {
		if !h.Protected[units.CPU].At(b).Known() && !h.Protected[units.Memory].At(b).Known() {
			continue
		}
		length := span{b.Time(), (b + 1).Time()}.within(whole).hours()
		c.machines[m] += length
		if !c.sampled[b-first] {
			c.sampled[b-first] = true
			c.hours += length
		}
	}
	for _, p := range h.Pods {
		if length := (span{p.First, p.Until}).within(whole).hours(); length > 0 && !p.Batch {
			size := price.SizeOf(p.Requests())
			c.addReplicas(countedAs(p), replicas{length, hours{size.Cores, size.GiB}.times(length)})
		}
	}
}

// countedAs adds a namespace's short one-off pods up under no name. There can be millions, and they have no later pods to compare with.
func countedAs(p series.Placement) series.Workload {
	if p.Workload.IsOneOff(p.Pod) && p.Until.Sub(p.First) < 2*time.Hour {
		return series.Workload{Namespace: p.Workload.Namespace}
	}
	return p.Workload
}

func (c *census) addReplicas(w series.Workload, more replicas) {
	sum := c.workloads[w]
	// A map keeps the last key that it was given, and these names are cut from a node's whole day.
	w = series.Workload{Namespace: strings.Clone(w.Namespace), Name: strings.Clone(w.Name)}
	sum.hours += more.hours
	sum.requested.add(more.requested)
	c.workloads[w] = sum
}

// addDay takes in the census of another day.
func (c *census) addDay(o *census, own string) {
	c.days = append(c.days, o.footprint(nil, own))
	c.hours += o.hours
	for m, length := range o.machines {
		c.machines[m] += length
	}
	for w, more := range o.workloads {
		c.addReplicas(w, more)
	}
}

// footprint compares each workload's requests with the baseline's, if that is not nil. own is Headroom's namespace.
func (c *census) footprint(base *baseline, own string) footprint {
	teams := map[string]demand{}
	for w, r := range c.workloads {
		name := teamOf(w, own)
		team := teams[name]
		team.Requested.add(r.requested)
		// A workload that is new, or whose request has risen, frees nothing.
		for i, before := range base.requestsOf(w).times(r.hours) {
			team.Freed[i] += max(before-r.requested[i], 0)
		}
		teams[name] = team
	}
	f := footprint{Hours: rounded(c.hours)}
	for _, m := range slices.SortedFunc(maps.Keys(c.machines), machine.compare) {
		f.Machines = append(f.Machines, machineHours{m, rounded(c.machines[m])})
	}
	for _, name := range slices.Sorted(maps.Keys(teams)) {
		if team := teams[name]; team != (demand{}) {
			f.Teams = append(f.Teams, demand{name, team.Requested.rounded(), team.Freed.rounded()})
		}
	}
	return f
}

// teamOf sets apart what every team needs: the pods of each node, and Kubernetes' and Headroom's own.
func teamOf(w series.Workload, own string) string {
	if w.IsDaemonSet() || w.Namespace == metav1.NamespaceSystem || w.Namespace == own {
		return shared
	}
	return w.Namespace
}

// countDay takes the census of one UTC day that has ended.
func (l *Ledger) countDay(start time.Time) (*census, error) {
	c, whole, prices := newCensus(), span{start, start.Add(day)}, l.terms.Load().prices
	for _, name := range l.opts.Store.Nodes() {
		history, err := l.opts.Store.NodeHistory(name, whole.period())
		if err != nil {
			return nil, err
		}
		node, _ := l.opts.Store.Node(name)
		c.addNode(machineOf(node, prices), history, whole)
	}
	return c, nil
}
