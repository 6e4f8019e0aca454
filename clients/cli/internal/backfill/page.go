package backfill

import (
	"slices"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
	"headroom.dev/headroom/predictor/series"
)

// A page holds the answers to all queries for a stretch of time.
type page struct {
	span, factSpan span
	// points are indexed by kind, and then by time in span or factSpan.
	points [promseries.Kinds][][]promseries.Point
	values int
	// clusters are the distinct ones that its series name.
	clusters map[promseries.Cluster]bool
	// lastTicks is for a page whose facts are of its end. It has the index of each pod's last sample.
	lastTicks map[promseries.Object]int
}

func newPage(usage, facts span) *page {
	p := &page{span: usage, factSpan: facts, clusters: map[promseries.Cluster]bool{}}
	for k := range promseries.Kinds {
		p.points[k] = make([][]promseries.Point, p.spanOf(k).points)
	}
	return p
}

func (p *page) spanOf(k promseries.Kind) span {
	if k.IsFact() {
		return p.factSpan
	}
	return p.span
}

func (p *page) add(k promseries.Kind, matrix model.Matrix) {
	over := p.spanOf(k)
	for _, stream := range matrix {
		labels := promseries.ReadLabels(func(name string) string { return string(stream.Metric[model.LabelName(name)]) })
		p.clusters[clusterOf(stream.Metric)] = true
		for _, v := range stream.Values {
			if i := over.index(v.Timestamp.Time()); i >= 0 && i < over.points {
				if p.points[k][i] == nil {
					p.points[k][i] = make([]promseries.Point, 0, len(matrix))
				}
				p.points[k][i] = append(p.points[k][i], promseries.Point{Labels: &labels, Value: float64(v.Value)})
				p.values++
			}
		}
	}
}

// hasRoots reports whether every kubelet with containers also has its root cgroup, at every tick.
// If so, the node exporter's many series need not be read.
func (p *page) hasRoots() bool {
	for i, containers := range p.points[promseries.ContainerMemory] {
		roots := map[promseries.Target]bool{}
		for _, root := range p.points[promseries.RootMemory][i] {
			roots[root.Target] = true
		}
		if slices.ContainsFunc(containers, func(c promseries.Point) bool { return !roots[c.Target] }) {
			return false
		}
	}
	return true
}

// emit joins the page's series into samples, and sends them in the order of time.
func (p *page) emit(found *findings, send func(series.Sample) error) error {
	var locator *promseries.Locator
	known := -1
	for i := range p.span.points {
		at := p.span.at(i)
		if j := p.factsOf(i); j != known {
			locator = promseries.NewFacts(p.factSpan.at(j), p.column(j)).Locate(p.containersFrom(i))
			known = j
		}
		samples := locator.Join(at, p.column(i), &found.Remarks)
		for k := range samples {
			s := &samples[k]
			// Such a page has only each pod's last counts of CPU periods.
			if p.lastTicks != nil && s.Periods.Known() && p.lastTicks[promseries.Object{Namespace: s.Namespace, Name: s.Pod}] != i {
				s.Periods = series.Periods{}
			}
			found.count(s)
			if err := send(*s); err != nil {
				return err
			}
		}
	}
	return nil
}

// factsOf gives the index of the facts that describe a tick.
func (p *page) factsOf(tick int) int { return p.factSpan.index(promseries.FactTime(p.span.at(tick))) }

// containersFrom has a point of each container's series, from the ticks that have the same facts as this one.
func (p *page) containersFrom(tick int) (containers []promseries.Point) {
	seen := map[*promseries.Labels]bool{}
	for i := tick; i < p.span.points && p.factsOf(i) == p.factsOf(tick); i++ {
		for _, pt := range p.points[promseries.ContainerMemory][i] {
			if !seen[pt.Labels] {
				seen[pt.Labels] = true
				containers = append(containers, pt)
			}
		}
	}
	return containers
}

func (p *page) column(i int) func(promseries.Kind) []promseries.Point {
	return func(k promseries.Kind) []promseries.Point { return p.points[k][i] }
}
