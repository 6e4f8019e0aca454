package promseries

import (
	"cmp"
	"net"
)

// A relation links keys to nodes. A key with two nodes, such as a pod that was created again elsewhere
// under its old name, counts as having none.
type relation[K comparable] struct {
	nodes map[K]string
}

func (r *relation[K]) add(key K, node string) {
	if node == "" {
		return
	}
	if r.nodes == nil {
		r.nodes = map[K]string{}
	}
	if old, ok := r.nodes[key]; ok && old != node {
		node = ""
	}
	r.nodes[key] = node
}

func (r *relation[K]) node(key K) string { return r.nodes[key] }

// A Locator finds the node behind a target, at the ticks that share some facts.
// Scrape configurations differ in where they put its name.
type Locator struct {
	facts *Facts
	// byPods is where kube-state-metrics has the pods that a target reports.
	byPods relation[Target]
	// byHost has the kubelets' addresses, which node exporters share.
	byHost relation[string]

	subjects map[sampleKey]*subject
	bySeries map[*Labels]*subject
	// ticks counts the joins, and lastSamples what the last one gave.
	ticks, lastSamples int
}

// Locate learns from the series of containers which targets are kubelets, and of which nodes.
func (f *Facts) Locate(containers []Point) *Locator {
	l := &Locator{facts: f, subjects: map[sampleKey]*subject{}, bySeries: map[*Labels]*subject{}}
	kubelets := map[Target]bool{}
	for _, pt := range containers {
		kubelets[pt.Target] = true
		if pt.Node == "" {
			l.byPods.add(pt.Target, f.podNodes.node(pt.Pod))
		}
	}
	for t := range kubelets {
		l.byHost.add(t.Host(), l.kubelet(t))
	}
	return l
}

// kubelet names the node of a cAdvisor series, or returns "".
func (l *Locator) kubelet(t Target) string {
	if node := cmp.Or(t.Node, l.byPods.node(t), l.facts.addressNodes.node(t.Host())); node != "" {
		return node
	}
	// Node discovery sets the instance to the node's name, which the hostname label does not always equal.
	if t.Host() == t.Instance {
		return cmp.Or(t.Instance, t.Hostname)
	}
	return cmp.Or(t.Hostname, t.Host())
}

// exporter names the node of a node exporter's series. It may be a machine outside the cluster.
func (l *Locator) exporter(t Target) string {
	return cmp.Or(t.Node, l.byHost.node(t.Host()), l.kubelet(t))
}

// Host is the instance without its port.
func (t Target) Host() string {
	if host, _, err := net.SplitHostPort(t.Instance); err == nil {
		return host
	}
	return t.Instance
}
