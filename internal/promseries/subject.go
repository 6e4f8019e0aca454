package promseries

import "headroom.dev/headroom/predictor/series"

// A sampleKey names a container on a node or, with only a node, the whole node.
type sampleKey struct {
	node string
	container
}

// A subject is what samples are of: a container or a whole node. A Locator looks it up in the facts once, for all its ticks.
type subject struct {
	key sampleKey
	// sample has all but the time and the usage. guessed says that kube-state-metrics did not know its pod.
	sample  series.Sample
	guessed bool
	status  *status
	// onNode is nil for a whole node.
	onNode *subject

	// index is that of its sample in the tick of this number.
	tick, index int
}

// subjectOf gives that of a series of cAdvisor's, or nil if no label names its node.
func (l *Locator) subjectOf(labels *Labels) *subject {
	s, seen := l.bySeries[labels]
	if seen {
		return s
	}
	if node := l.kubelet(labels.Target); node != "" {
		s = l.nodeSubject(node, labels.Target)
		if labels.Container != "" {
			s = l.containerSubject(s, container{labels.Pod, labels.Container})
		}
	}
	l.bySeries[labels] = s
	return s
}

func (l *Locator) nodeSubject(name string, from Target) *subject {
	key := sampleKey{node: name}
	if l.subjects[key] == nil {
		sample := series.Sample{Node: name, Capacity: l.facts.capacity[name].Or(l.facts.machines[from]), Allocatable: l.facts.allocatable[name]}
		l.subjects[key] = &subject{key: key, sample: sample}
	}
	return l.subjects[key]
}

func (l *Locator) containerSubject(node *subject, c container) *subject {
	key := sampleKey{node.key.node, c}
	if l.subjects[key] == nil {
		sample, known := l.facts.describe(key)
		l.subjects[key] = &subject{key: key, sample: sample, guessed: !known, status: l.facts.statuses[c], onNode: node}
	}
	return l.subjects[key]
}

// describe gives a container's sample without a time, and says whether kube-state-metrics knew its pod.
func (f *Facts) describe(key sampleKey) (_ series.Sample, known bool) {
	workload, known := f.workload(key.pod, key.node)
	return series.Sample{
		Node: key.node,
		Identity: series.Identity{
			Namespace: key.pod.Namespace, Pod: key.pod.Name, Container: key.name,
			Workload: workload, Batch: f.batch[key.pod],
		},
		Requests: f.requests[key.container], Limits: f.limits[key.container], Restarts: f.statuses[key.container].restarts(),
	}, known
}
