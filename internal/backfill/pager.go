package backfill

import (
	"context"
	"slices"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
	"headroom.dev/headroom/predictor/series"
)

const (
	// maxPoints stays under the 11,000 points a series that Prometheus allows in one query.
	maxPoints = 10_000
	// firstPoints is small, since the size of the cluster is not known yet.
	firstPoints = 30
	// pageValues bounds the memory that a page takes here, to some hundred MiB.
	pageValues = 2_000_000
)

// A page holds the answers to all queries for a stretch of time.
type page struct {
	span, factSpan span
	// points are indexed by kind, and then by time in span or factSpan.
	points [promseries.Kinds][][]promseries.Point
	values int
}

// A pager fetches pages that are as long as the server and pageValues allow.
type pager struct {
	client  *client
	queries []query
	found   *findings
	// points is the length of the next page, and ceiling is half of the last length that was refused.
	points, ceiling int
}

func newPager(c *client, queries []query, found *findings) *pager {
	return &pager{client: c, queries: queries, found: found, points: firstPoints, ceiling: maxPoints}
}

// next fetches a page that starts where rest does.
func (p *pager) next(ctx context.Context, rest span) (*page, error) {
	for {
		s := rest.take(p.points)
		page, err := p.fetch(ctx, s)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			p.points = max(1, min(2*s.points, p.ceiling, s.points*pageValues/(page.values+1)))
			return page, nil
		case !tooLarge(err) || s.points == 1:
			return nil, err
		}
		p.points, p.ceiling = s.points/2, s.points/2
		p.found.split = true
	}
}

func (p *pager) fetch(ctx context.Context, s span) (*page, error) {
	page := &page{span: s, factSpan: span{start: promseries.FactTime(s.start), step: promseries.FactStep}}
	page.factSpan.points = page.factSpan.index(promseries.FactTime(s.end())) + 1
	for _, q := range p.queries {
		over := page.span
		if q.kind.IsFact() {
			over = page.factSpan
		}
		page.points[q.kind] = make([][]promseries.Point, over.points)
		if (q.kind == promseries.HostCPU || q.kind == promseries.HostMemory) && page.hasRoots() {
			continue
		}
		matrix, err := p.client.queryRange(ctx, q.expr, over, p.found.warn)
		if err != nil {
			return nil, err
		}
		page.add(q.kind, over, matrix)
	}
	return page, nil
}

func (p *page) add(k promseries.Kind, over span, matrix model.Matrix) {
	for _, stream := range matrix {
		labels := promseries.ReadLabels(func(name string) string { return string(stream.Metric[model.LabelName(name)]) })
		for _, v := range stream.Values {
			if i := over.index(v.Timestamp.Time()); i >= 0 && i < over.points {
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
	var facts *promseries.Facts
	known := -1
	for i := range p.span.points {
		at := p.span.at(i)
		if j := p.factSpan.index(promseries.FactTime(at)); j != known {
			facts, known = promseries.NewFacts(p.factSpan.at(j), p.column(j)), j
		}
		for _, s := range facts.Locate(p.points[promseries.ContainerMemory][i]).Join(at, p.column(i), &found.Remarks) {
			found.count(&s)
			if err := send(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *page) column(i int) func(promseries.Kind) []promseries.Point {
	return func(k promseries.Kind) []promseries.Point { return p.points[k][i] }
}
