package promseries

import (
	"errors"
	"fmt"
	"time"

	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Remarks say what joins have assumed or left out.
type Remarks struct {
	source.Report
	// Guessed counts the samples whose workload was guessed from the pod's name.
	Guessed      int64
	UsedExporter bool
}

// Join makes the samples of one time, from the kinds that are not facts. Each node comes before its containers.
func (l *Locator) Join(at time.Time, points func(Kind) []Point, found *Remarks) []series.Sample {
	l.ticks++
	t := tick{at: at, facts: l.facts, locator: l, found: found}
	t.samples = make([]series.Sample, 0, l.lastSamples)
	t.subjects = make([]*subject, 0, l.lastSamples)
	t.join(points)
	t.addStatuses()
	l.lastSamples = len(t.samples)
	return t.samples
}

// A tick gathers the samples of one time.
type tick struct {
	at      time.Time
	facts   *Facts
	locator *Locator
	found   *Remarks
	samples []series.Sample
	// subjects are those of the samples.
	subjects []*subject
}

func (t *tick) join(points func(Kind) []Point) {
	for r, k := range [...]Kind{units.CPU: ContainerCPU, units.Memory: ContainerMemory, units.Disk: ContainerDisk} {
		for _, pt := range points(k) {
			t.use(pt, units.Resource(r))
		}
	}
	for r, k := range [...]Kind{units.CPU: RootCPU, units.Memory: RootMemory} {
		for _, pt := range points(k) {
			t.use(pt, units.Resource(r))
		}
	}
	for _, pt := range points(RootDisk) {
		// Of a node's file systems, ephemeral storage is the one whose size the kubelet gives as its capacity.
		size, ok := t.facts.diskSizes[disk{pt.Target, pt.Detail}]
		if ok && size.Known() && size == t.facts.capacity[t.locator.kubelet(pt.Target)].Get(units.Disk) {
			t.use(pt, units.Disk)
		}
	}
	for r, k := range [...]Kind{units.CPU: HostCPU, units.Memory: HostMemory} {
		for _, pt := range points(k) {
			t.fillFromExporter(pt, units.Resource(r))
		}
	}
}

// use records a point of cAdvisor's. Of two for one container, which differ in their targets, it keeps the larger.
func (t *tick) use(pt Point, r units.Resource) {
	of := t.locator.subjectOf(pt.Labels)
	if of == nil {
		t.found.Skip("no label names the node", 1, func() string { return t.describe(pt, r, "") })
		return
	}
	used, err := usage(r, pt.Value)
	if err != nil {
		t.found.Skip(err.Error(), 1, func() string { return t.describe(pt, r, of.key.node) })
		return
	}
	s := t.sampleOf(of)
	s.Usage = s.Usage.With(r, max(used, s.Usage.Get(r)))
}

func (t *tick) describe(pt Point, r units.Resource, node string) string {
	if pt.Container == "" {
		return fmt.Sprintf("%s of node %q at %s", r, node, t.at.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("%s of %s/%s/%s at %s", r, pt.Pod.Namespace, pt.Pod.Name, pt.Container, t.at.UTC().Format(time.RFC3339))
}

// maxCPU is more than a machine has. A higher rate comes from a counter that leapt.
const maxCPU = 2048 * units.Core

var errLeap = errors.New("the CPU counter rose faster than any machine can run")

func usage(r units.Resource, v float64) (units.Amount, error) {
	used, err := r.FromBase(v)
	if r == units.CPU && used > maxCPU {
		return units.Unknown, errLeap
	}
	return used, err
}

// fillFromExporter stands in for a root cgroup that Prometheus was told to drop.
func (t *tick) fillFromExporter(pt Point, r units.Resource) {
	s := t.sampleOfNode(t.locator.exporter(pt.Target))
	if s == nil || s.Usage.Get(r).Known() {
		return
	}
	used, err := usage(r, pt.Value)
	if err != nil {
		t.found.Skip(err.Error(), 1, func() string { return t.describe(pt, r, s.Node) })
		return
	}
	s.Usage = s.Usage.With(r, used)
	t.found.UsedExporter = true
}

// sampleOf finds or adds one, after that of its node. The result is valid until the next is added.
func (t *tick) sampleOf(of *subject) *series.Sample {
	if of.tick == t.locator.ticks {
		return &t.samples[of.index]
	}
	if of.onNode != nil {
		t.sampleOf(of.onNode)
	}
	if of.guessed {
		t.found.Guessed++
	}
	of.tick = t.locator.ticks
	of.index = len(t.samples)
	t.subjects = append(t.subjects, of)
	t.samples = append(t.samples, of.sample)
	t.samples[of.index].Time = t.at
	return &t.samples[of.index]
}

// sampleOfNode gives nil if the tick has none.
func (t *tick) sampleOfNode(name string) *series.Sample {
	if of := t.locator.subjects[sampleKey{node: name}]; of != nil && of.tick == t.locator.ticks {
		return &t.samples[of.index]
	}
	return nil
}
