package backfill

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
)

// A coarse read costs Prometheus a small part of what an import does. Most of that cost is decoding: a query over a period decodes every sample
// of its series, whatever its step, and facts have four times as many series as usage. So a coarse read differs in these ways:
//
//   - A sample has a container's busiest minute in five. Its peaks are an import's, and its means are higher.
//   - CPU is a plain rate. The import's costly guard against counters that dip is only for the pods that need it.
//   - Facts about pods are read at the end of each half day, and for the pods that ended in it, by their names.
//   - Disk is not read, and the CPU of a node without a root cgroup includes its waiting.

const (
	coarseStep   = 5 * time.Minute
	coarsePage   = 12 * time.Hour
	coarsePoints = int(coarsePage / coarseStep)
	// namesPerQuery keeps a query small.
	namesPerQuery = 500

	cpuMetric    = "container_cpu_usage_seconds_total"
	memoryMetric = "container_memory_working_set_bytes"
)

// factsOfEveryPod have a series for each pod or container. The other facts have few, and are read over the whole page.
var factsOfEveryPod = []promseries.Kind{
	promseries.PodNodes, promseries.PodOwners, promseries.Requests, promseries.Limits, promseries.Restarts, promseries.LastEnded,
	promseries.Started, promseries.PodStarted, promseries.CPUPeriods, promseries.ThrottledPeriods,
}

func newCoarsePager(c *client, m matchers) *pager {
	// Each page reads the facts of all pods. If a larger cluster had shorter pages, the cost would grow with the square of its size.
	const anyValues = math.MaxInt32
	return &pager{client: c, matchers: m, fetch: fetchCoarse, points: coarsePoints, ceiling: maxPoints, values: anyValues, parts: map[promseries.Kind]int{}}
}

func fetchCoarse(ctx context.Context, p *pager, s span) (*page, promseries.Kind, error) {
	// One time stands for the facts of all ticks, since its step is longer than the page.
	c := coarseFetch{pager: p, page: newPage(s, span{start: promseries.FactTime(s.end()), step: 2 * coarsePage, points: 1})}
	for _, read := range []func(context.Context) error{c.readMemory, c.readCPU, c.readNodes, c.readFacts} {
		if err := read(ctx); err != nil {
			return nil, c.asking, err
		}
	}
	return c.page, 0, nil
}

// A coarseFetch fills one page.
type coarseFetch struct {
	*pager
	page *page
	// asking is the kind of the latest query.
	asking promseries.Kind
}

func (c *coarseFetch) read(ctx context.Context, k promseries.Kind, expr func(matchers) string) error {
	c.asking = k
	return c.ask(ctx, c.page, k, func(m matchers) []query { return []query{{k, expr(m)}} })
}

// readPods is read for some pods, which expr is given a regular expression of.
func (c *coarseFetch) readPods(ctx context.Context, k promseries.Kind, pods map[string]bool, expr func(m matchers, names string) string) error {
	for names := range slices.Chunk(slices.Sorted(maps.Keys(pods)), namesPerQuery) {
		for i, name := range names {
			names[i] = regexp.QuoteMeta(name)
		}
		quoted := strconv.Quote(strings.Join(names, "|"))
		if err := c.read(ctx, k, func(m matchers) string { return expr(m, quoted) }); err != nil {
			return err
		}
	}
	return nil
}

// atEnd runs a query that is no part of the page.
func (c *coarseFetch) atEnd(ctx context.Context, expr string) (model.Matrix, error) {
	return c.client.queryRange(ctx, expr, span{start: c.page.span.end(), step: coarseStep, points: 1}, c.warn)
}

// whole is a window at the end of the page that covers all of it.
func (c *coarseFetch) whole() time.Duration {
	return c.page.factSpan.start.Sub(c.page.span.start) + promseries.FactWindow
}

// readMemory leaves the maximum over a container's series to the join, which is much quicker at it than PromQL.
func (c *coarseFetch) readMemory(ctx context.Context) error {
	return c.read(ctx, promseries.ContainerMemory, func(m matchers) string { return m.peak(promseries.Window(coarseStep), memoryMetric, containers) })
}

func busiestMinute(rate string) string { return "max_over_time((" + rate + ")[5m:1m])" }

func (c *coarseFetch) readCPU(ctx context.Context) error {
	c.asking = promseries.ContainerCPU
	window, err := c.rateWindow(ctx)
	if err != nil {
		return err
	}
	err = c.read(ctx, promseries.ContainerCPU, func(m matchers) string {
		return busiestMinute("rate(" + m.match(cpuMetric, containers) + over(window) + ")")
	})
	if err != nil {
		return err
	}
	doubtful, err := c.doubtfulPods(ctx)
	if err != nil || len(doubtful) == 0 {
		return err
	}
	for i, points := range c.page.points[promseries.ContainerCPU] {
		c.page.points[promseries.ContainerCPU][i] = slices.DeleteFunc(points, func(p promseries.Point) bool { return doubtful[p.Pod.Name] })
	}
	return c.readPods(ctx, promseries.ContainerCPU, doubtful, func(m matchers, names string) string {
		return busiestMinute(rate(m.match(cpuMetric, containers, "pod=~"+names), window))
	})
}

// rateWindow is an import's, unless that would not always hold two of the usual container's scrapes.
func (c *coarseFetch) rateWindow(ctx context.Context) (time.Duration, error) {
	const counted = 30 * time.Minute
	matrix, err := c.atEnd(ctx, "quantile(0.5, count_over_time("+c.matchers.match(memoryMetric, containers)+over(counted)+"))")
	window := promseries.Window(time.Minute)
	if err != nil || len(matrix) == 0 || len(matrix[0].Values) == 0 {
		return window, err
	}
	spacing := time.Duration(float64(counted) / max(float64(matrix[0].Values[0].Value), 1))
	return max(window, min(spacing, coarseStep)*9/4).Truncate(time.Second), nil
}

// doubtfulPods names those whose plain rate may be wrong: a counter fell, may have read zero, or was scraped more rarely than most.
func (c *coarseFetch) doubtfulPods(ctx context.Context) (map[string]bool, error) {
	doubtful := map[string]bool{}
	counter := c.matchers.match(cpuMetric, containers)
	fallen, err := c.atEnd(ctx, fmt.Sprintf("resets(%s%s) > 0", counter, over(c.whole())))
	if err != nil {
		return nil, err
	}
	zero, err := c.atEnd(ctx, fmt.Sprintf("min_over_time(%s%s) == 0", counter, over(promseries.FactWindow)))
	if err != nil {
		return nil, err
	}
	for _, stream := range slices.Concat(fallen, zero) {
		doubtful[string(stream.Metric["pod"])] = true
	}
	withCPU := countByPod(c.page.points[promseries.ContainerCPU])
	for pod, withMemory := range countByPod(c.page.points[promseries.ContainerMemory]) {
		// A container's first and last samples often have no rate.
		if 2*withCPU[pod]+2 < withMemory {
			doubtful[pod] = true
		}
	}
	return doubtful, nil
}

func countByPod(ticks [][]promseries.Point) map[string]int {
	bySeries, byPod := map[*promseries.Labels]int{}, map[string]int{}
	for _, points := range ticks {
		for _, p := range points {
			bySeries[p.Labels]++
		}
	}
	for labels, count := range bySeries {
		byPod[labels.Pod.Name] += count
	}
	return byPod
}

func (c *coarseFetch) readNodes(ctx context.Context) error {
	asInImport := func(k promseries.Kind) error {
		return c.read(ctx, k, func(m matchers) string { return exprOf(k, usageQueries(m, coarseStep)) })
	}
	for _, k := range []promseries.Kind{promseries.RootCPU, promseries.RootMemory} {
		if err := asInImport(k); err != nil {
			return err
		}
	}
	if c.page.hasRoots() {
		return nil
	}
	if err := asInImport(promseries.HostMemory); err != nil {
		return err
	}
	// One mode of each core has a fifth of the series that an import reads.
	return c.read(ctx, promseries.HostCPU, func(m matchers) string {
		idle := "rate(" + m.match("node_cpu_seconds_total", `mode="idle"`) + over(promseries.Window(coarseStep)) + ")"
		return ask(promseries.HostCPU, target, "sum without (cpu,mode) (clamp_min(1 - "+idle+", 0))").expr
	})
}

func (c *coarseFetch) readFacts(ctx context.Context) error {
	for k := promseries.PodNodes; k < promseries.Kinds; k++ {
		window := c.whole()
		// A ReplicaSet outlives its pods.
		if slices.Contains(factsOfEveryPod, k) || k == promseries.ReplicaSetOwners {
			window = promseries.FactWindow
		}
		if err := c.read(ctx, k, func(m matchers) string { return exprOf(k, factQueries(m, window)) }); err != nil {
			return err
		}
	}
	c.noteLastTicks()
	missed := c.missedPods()
	for _, k := range factsOfEveryPod {
		err := c.readPods(ctx, k, missed, func(m matchers, names string) string {
			return exprOf(k, factQueries(m.with("pod=~"+names), c.whole())) + " or " + exprOf(k, factQueries(m.with("exported_pod=~"+names), c.whole()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *coarseFetch) noteLastTicks() {
	bySeries := map[*promseries.Labels]int{}
	for _, k := range []promseries.Kind{promseries.ContainerCPU, promseries.ContainerMemory} {
		for i, points := range c.page.points[k] {
			for _, p := range points {
				bySeries[p.Labels] = i
			}
		}
	}
	c.page.lastTicks = map[promseries.Object]int{}
	for labels, i := range bySeries {
		c.page.lastTicks[labels.Pod] = max(c.page.lastTicks[labels.Pod], i)
	}
}

// missedPods names those that ended within the page, or that kube-state-metrics did not report at its end.
func (c *coarseFetch) missedPods() map[string]bool {
	reported, missed := map[promseries.Object]bool{}, map[string]bool{}
	for _, k := range []promseries.Kind{promseries.PodOwners, promseries.Requests} {
		for _, p := range c.page.points[k][0] {
			reported[p.Pod] = true
		}
	}
	for pod, last := range c.page.lastTicks {
		if !reported[pod] || last < c.page.span.points-1 {
			missed[pod.Name] = true
		}
	}
	return missed
}
