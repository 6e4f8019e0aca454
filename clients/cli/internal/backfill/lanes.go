package backfill

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// eachPage passes the pages of a period to take, in order. The next ones are fetched meanwhile.
// The period is cut into stretches of some points, which the pagers take in turn, each with one query at a time.
func eachPage(ctx context.Context, period span, stretch int, pagers []*pager, take func(*page) error) error {
	group, ctx := errgroup.WithContext(ctx)
	lanes := make([]chan *page, len(pagers))
	for i, p := range pagers {
		lanes[i] = make(chan *page)
		group.Go(func() error {
			for skipped := i * stretch; skipped < period.points; skipped += len(pagers) * stretch {
				if err := p.send(ctx, period.skip(skipped).take(stretch), lanes[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		for taken := 0; taken < period.points; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case page := <-lanes[taken/stretch%len(lanes)]:
				if err := take(page); err != nil {
					return err
				}
				taken += page.span.points
			}
		}
		return nil
	})
	return group.Wait()
}

// send fetches the pages of one stretch.
func (p *pager) send(ctx context.Context, rest span, to chan<- *page) error {
	for rest.points > 0 {
		page, err := p.next(ctx, rest)
		if err != nil {
			return p.client.describe(err)
		}
		rest = rest.skip(page.span.points)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case to <- page:
		}
	}
	return nil
}
