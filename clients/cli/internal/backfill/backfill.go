// Package backfill reads past usage from Prometheus, out of the series of cAdvisor and kube-state-metrics.
//
// An import first looks for clusters in the whole period, by machine_cpu_cores, kube_node_info and the root cgroup, and stops before its
// first sample if one is not the server's. A cluster without those series is noticed only when the import reaches it.
//
// CPU is the mean rate in a sample's window, or the rate between the last two scrapes if the window holds only one. PromQL's rate takes
// every fall of a counter for a reset, so one low reading would give all the CPU time since boot. If a counter reads zero, dips, or
// alternates between two replicas, CPU is therefore the rise of the highest reading from one window to the next, for a window and 5
// minutes. With rare scrapes, that is off by up to one scrape's share of the window. A counter that stays at zero gives no CPU, and a value
// of over 2,048 cores is skipped and counted in the notes.
//
// Queries run one at a time, over pages that grow from 30 steps to 10,000 steps or about two million values. Failures are handled like
// this:
//   - After a limit, a timeout or any 422, pages are halved from then on, down to one step.
//   - After a limit at one step, the query is split into as many as 32, by the last character of a label such as pod, and pages grow again.
//     Queries for whole nodes are split by time only.
//   - A partial answer is discarded and treated like a 5xx. That means VictoriaMetrics' isPartial, Cortex's warning of partial data, or a
//     failed remote_read. Thanos is sent partial_response=false.
//   - After a 429, a 5xx or a lost connection, a query is tried up to 12 times in about three minutes, or longer if Retry-After asks. It is
//     tried three times if the server has never answered.
//   - Anything else stops the import.
package backfill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"headroom.dev/headroom/internal/promseries"
	"headroom.dev/headroom/internal/source"
)

// Options say what to read, and from where.
type Options struct {
	// URL is the server's address, without /api/v1. A user and password in it are sent as basic auth.
	URL string
	// Samples are taken at the multiples of Step from Start to End, so that imports that overlap agree.
	Start, End time.Time
	Step       time.Duration
	// Coarse reads much less, for a replay of a large cluster. Step is then 5 minutes. coarse.go says what differs.
	Coarse bool
	// Selector holds label matchers that every series must meet, such as `cluster="prod"`.
	Selector string
	// Headers are sent with every request. Each is "Name: value".
	Headers []string
	// TokenFile holds a bearer token. It is read for every request, since tokens rotate.
	TokenFile string
	// CAFile holds the certificate authorities to trust in place of the system's.
	CAFile string
	// Timeout limits each query.
	Timeout time.Duration
}

type backfill struct {
	client   *client
	matchers matchers
	period   span
	opts     Options
}

// New checks the options, and reports all that is wrong with them. It makes no request.
func New(opts Options) (source.Source, error) { return newBackfill(opts) }

func newBackfill(opts Options) (*backfill, error) {
	client, clientErr := newClient(opts)
	matchers, selectorErr := parseSelector(opts.Selector)
	if opts.Coarse {
		opts.Step = coarseStep
	}
	period, periodErr := alignedSpan(opts.Start, opts.End, opts.Step)
	if err := errors.Join(clientErr, selectorErr, periodErr); err != nil {
		return nil, err
	}
	return &backfill{client: client, matchers: matchers, period: period, opts: opts}, nil
}

// Read implements source.Source.
func (b *backfill) Read(ctx context.Context, sink source.Sink) (source.Report, error) {
	found := findings{coarse: b.opts.Coarse}
	clusters := clusterCheck{report: sink.Cluster}
	if err := b.survey(ctx, &clusters, &found); err != nil {
		return found.Report, err
	}
	pagers, stretch, err := b.pagers()
	if err != nil {
		return found.Report, err
	}
	done := 0
	err = eachPage(ctx, b.period, stretch, pagers, func(p *page) error {
		// The survey misses a cluster that has only series of containers.
		if err := clusters.add(p); err != nil {
			return err
		}
		if err := clusters.confirm(); err != nil {
			return err
		}
		if err := p.emit(&found, sink.Sample); err != nil {
			return err
		}
		done += p.span.points
		if sink.Progress != nil {
			sink.Progress(float64(done) / float64(b.period.points))
		}
		return nil
	})
	if err != nil {
		return found.Report, err
	}
	if found.first.IsZero() {
		return found.Report, fmt.Errorf("no container or node usage at %s from %s to %s: "+
			"check that it scrapes the kubelets' /metrics/cadvisor, and that the selector matches those series",
			b.client.address, stamp(b.period.start), stamp(b.period.end()))
	}
	found.addRemarksOf(pagers...)
	found.conclude(b.period)
	return found.Report, nil
}

// pagers gives those for the samples, and how many points each takes at a turn.
func (b *backfill) pagers() (_ []*pager, stretch int, _ error) {
	if !b.opts.Coarse {
		return []*pager{newPager(b.client, func(m matchers) []query { return buildQueries(m, b.period.step) }, b.matchers)}, b.period.points, nil
	}
	// With two, Prometheus works on a query while the answer to the other is parsed.
	second, err := newClient(b.opts)
	return []*pager{newCoarsePager(b.client, b.matchers), newCoarsePager(second, b.matchers)}, coarsePoints, err
}

// A span is a number of evenly spaced times.
type span struct {
	start  time.Time
	step   time.Duration
	points int
}

func alignedSpan(start, end time.Time, step time.Duration) (span, error) {
	// A longer step would leave 5-minute rollups empty.
	if step < 5*time.Second || step > 5*time.Minute || step%time.Second != 0 {
		return span{}, fmt.Errorf("the step is %s, but must be whole seconds from 5s to 5m", step)
	}
	s := span{start: promseries.RoundUp(start, step), step: step}
	if s.start.After(end) {
		return span{}, fmt.Errorf("the period from %s to %s is empty", stamp(start), stamp(end))
	}
	s.points = int(end.Sub(s.start)/step) + 1
	return s, nil
}

func (s span) at(i int) time.Time    { return s.start.Add(time.Duration(i) * s.step) }
func (s span) index(t time.Time) int { return int(t.Sub(s.start) / s.step) }
func (s span) end() time.Time        { return s.at(s.points - 1) }
func (s span) take(n int) span       { return span{s.start, s.step, min(n, s.points)} }
func (s span) skip(n int) span       { return span{s.at(n), s.step, s.points - n} }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
