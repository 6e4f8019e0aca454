package backfill

import (
	"context"
	"slices"

	"headroom.dev/headroom/internal/promseries"
)

const (
	// maxPoints stays under the 11,000 points a series that Prometheus allows in one query.
	maxPoints = 10_000
	// firstPoints is small, since the size of the cluster is not known yet.
	firstPoints = 30
	// pageValues bounds the memory that a page takes here, to some hundred MiB.
	pageValues = 2_000_000
)

// A pager fetches pages that are as long as the server and pageValues allow.
type pager struct {
	client   *client
	matchers matchers
	fetch    fetcher
	// points is the length of the next page, and ceiling is half of the last length that was refused.
	points, ceiling int
	// values is how many a page should hold at most.
	values int
	// parts is how many queries a kind takes, if more than one.
	parts map[promseries.Kind]int
	// split says that it has had to ask for less. warnings are the server's.
	split    bool
	warnings []string
}

// A fetcher reads one page for a pager, and gives the kind of the query that fails, if one does.
type fetcher func(context.Context, *pager, span) (_ *page, failed promseries.Kind, _ error)

// newPager asks the same queries for every page.
func newPager(c *client, queries func(matchers) []query, m matchers) *pager {
	fetch := func(ctx context.Context, p *pager, s span) (*page, promseries.Kind, error) {
		return p.fetchAll(ctx, s, queries)
	}
	return &pager{client: c, matchers: m, fetch: fetch, points: firstPoints, ceiling: maxPoints, values: pageValues, parts: map[promseries.Kind]int{}}
}

// next fetches a page that starts where rest does.
func (p *pager) next(ctx context.Context, rest span) (*page, error) {
	for {
		s := rest.take(p.points)
		page, failed, err := p.fetch(ctx, p, s)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			p.points = max(1, min(2*s.points, p.ceiling, s.points*p.values/(page.values+1)))
			return page, nil
		case s.points > 1 && lessMayPass(err):
			p.points = s.points / 2
			p.ceiling = s.points / 2
		case hitLimit(err) && splitLabels[failed] != "" && p.parts[failed] < maxParts:
			p.parts[failed] = max(2, 2*p.parts[failed])
			// The number of series was the problem, not the length of the page, so pages may grow again.
			p.ceiling = maxPoints
		default:
			return nil, err
		}
		p.split = true
	}
}

func (p *pager) fetchAll(ctx context.Context, s span, queries func(matchers) []query) (*page, promseries.Kind, error) {
	facts := span{start: promseries.FactTime(s.start), step: promseries.FactStep}
	facts.points = facts.index(promseries.FactTime(s.end())) + 1
	page := newPage(s, facts)
	for _, q := range queries(p.matchers) {
		if q.kind.IsHost() && page.hasRoots() {
			continue
		}
		if err := p.ask(ctx, page, q.kind, queries); err != nil {
			return nil, q.kind, err
		}
	}
	return page, 0, nil
}

// ask adds the answer to one of some queries to a page, in as many parts as its kind takes.
func (p *pager) ask(ctx context.Context, page *page, k promseries.Kind, queries func(matchers) []query) error {
	parts := []matchers{p.matchers}
	if p.parts[k] > 0 {
		parts = nil
		for _, part := range partMatchers(splitLabels[k], p.parts[k]) {
			parts = append(parts, p.matchers.with(part))
		}
	}
	for _, m := range parts {
		matrix, err := p.client.queryRange(ctx, exprOf(k, queries(m)), page.spanOf(k), p.warn)
		if err != nil {
			return err
		}
		page.add(k, matrix)
	}
	return nil
}

func (p *pager) warn(warning string) {
	if len(p.warnings) < maxWarnings && !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

func exprOf(k promseries.Kind, queries []query) string {
	return queries[slices.IndexFunc(queries, func(q query) bool { return q.kind == k })].expr
}
