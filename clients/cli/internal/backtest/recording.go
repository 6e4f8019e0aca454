package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/clients/cli/internal/usagefile"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Limits on a recording. A value takes one or two bytes, and two more if its time is uneven.
const (
	maxValues = 1_000_000_000
	maxSpan   = 400 * 24 * time.Hour
)

// A Recording holds samples in memory, packed, in whatever order they came.
type Recording struct {
	report source.Report
	now    time.Time
	// span has the times of all usage. Start and end leave out its strays, which would shift the whole replay.
	span       usagefile.Span
	start, end time.Time
	// implausible counts samples from before 1970 or from the future.
	implausible int
	nodes       map[string]*recordedNode
	values      int
	// bySeries and last, the series of the last sample, are only for reading the source.
	bySeries map[seriesKey]*recordedSeries
	last     *recordedSeries
	// workloads are sorted by namespace and name.
	workloads []recordedWorkload
}

type recordedNode struct {
	series.Node
	series []*recordedSeries
	// excesses are found once all samples are there.
	excesses []series.Excess
	// usage is nil until the node is first rolled up.
	usage *packedUsage
}

type recordedSeries struct {
	// key is what its last sample said, and next is the series whose sample came after that.
	key  seriesKey
	next *recordedSeries
	node *recordedNode
	// The first requests, limits and workload are kept, because later ones would leak the future into the replay.
	size     fit.Size
	workload string
	// resized has the last requests and limits. It is nil unless they have changed, as it is for nearly all series.
	resized *fit.Size
	// columns are those of series.Raw, up to the last kind that has points.
	columns []column
	// latest is the bucket of its latest usage.
	latest series.Bucket
}

type seriesKey struct {
	node string
	series.Identity
}

// Record reads a whole source.
func Record(ctx context.Context, src source.Source, now time.Time, progress func(float64)) (*Recording, error) {
	r := &Recording{now: now, last: &recordedSeries{}, nodes: map[string]*recordedNode{}, bySeries: map[seriesKey]*recordedSeries{}}
	var err error
	r.report, err = src.Read(ctx, source.Sink{Sample: r.add, Progress: progress})
	if err != nil {
		return nil, err
	}
	if r.values == 0 {
		return nil, errors.New(strings.Join(append([]string{"found no usage to replay"}, r.Notes()...), "\n"))
	}
	r.start, r.end = r.span.Bounds(now)
	if r.end.Sub(r.start) > maxSpan {
		return nil, fmt.Errorf("the samples run from %s to %s, and a replay takes up to 400 days; remove those with a wrong date, or give it a shorter period",
			r.start.Format(time.DateOnly), r.end.Format(time.DateOnly))
	}
	r.bySeries = nil
	r.last = nil
	// What the reader leaves is too scattered to be reused for the compacted series, so it would add to the peak.
	debug.FreeOSMemory()
	for _, n := range r.nodes {
		n.compact()
		n.excesses = r.excessesOf(n)
	}
	r.indexWorkloads()
	return r, nil
}

// Notes say how the source was read, and what was left out.
func (r *Recording) Notes() []string {
	notes := slices.Clone(r.report.Notes)
	for _, s := range r.report.Skipped {
		notes = append(notes, fmt.Sprintf("Left out %d values: %s. The first: %s.", s.Count, s.Reason, s.Example))
	}
	if r.implausible > 0 {
		notes = append(notes, fmt.Sprintf("Left out %d samples from the future or from before 1970.", r.implausible))
	}
	if strays := r.span.Strays(r.now); strays > 0 {
		notes = append(notes, fmt.Sprintf("Left out %d samples that are dated far from the rest, which run from %s to %s.",
			strays, r.start.Format(time.RFC3339), r.end.Format(time.RFC3339)))
	}
	return append(notes, r.excessNotes()...)
}

func (r *Recording) add(s series.Sample) error {
	if s.Time.Unix() < 0 || s.Time.Unix() > r.now.Unix()+int64(day/time.Second) {
		r.implausible++
		return nil
	}
	rs := r.seriesOf(seriesKey{s.Node, s.Identity})
	if s.IsNode() {
		rs.node.Capacity = s.Capacity.Or(rs.node.Capacity)
		rs.node.Allocatable = s.Allocatable.Or(rs.node.Allocatable)
		if len(s.Labels) > 0 {
			rs.node.Labels = s.Labels
		}
	}
	rs.workload = cmp.Or(rs.workload, s.Workload)
	rs.noteSize(fit.Size{Requests: s.Requests, Limits: s.Limits}, s.Time)
	s.Strain(func(kind uint8, value units.Steps) { rs.add(int(kind), s.Time, value) })
	if s.Usage.Count() == 0 {
		rs.add(series.SeenColumn, s.Time, 0)
		return nil
	}
	for _, res := range units.Resources() {
		if v := s.Usage.Get(res); v.Known() {
			rs.add(int(res), s.Time, res.ToSteps(v))
			r.values++
		}
	}
	rs.latest = max(rs.latest, series.BucketOf(s.Time))
	r.span.Add(s.Time)
	if r.values > maxValues {
		return fmt.Errorf("a replay takes up to %d values; give it a shorter period, fewer nodes or a longer --step", maxValues)
	}
	return nil
}

// seriesOf finds or adds one. Most sources give their series in the same order at each time, which saves looking them up.
func (r *Recording) seriesOf(key seriesKey) *recordedSeries {
	previous := r.last
	if previous.next == nil || previous.next.key != key {
		previous.next = r.lookUp(key)
	}
	r.last = previous.next
	return r.last
}

func (r *Recording) lookUp(key seriesKey) *recordedSeries {
	n := r.nodes[key.node]
	if n == nil {
		n = &recordedNode{Node: series.Node{Name: key.node}}
		r.nodes[key.node] = n
	}
	id := seriesKey{key.node, key.WithDefaults()}
	id.Workload = ""
	rs := r.bySeries[id]
	if rs == nil {
		rs = &recordedSeries{node: n}
		r.bySeries[id] = rs
		n.series = append(n.series, rs)
	}
	rs.key = key
	return rs
}

func (rs *recordedSeries) noteSize(size fit.Size, at time.Time) {
	if size == rs.size && rs.resized == nil {
		return
	}
	rs.size = rs.size.Or(size)
	last := rs.lastSize()
	if next := size.Or(last); next != last && series.BucketOf(at) >= rs.latest {
		rs.resized = new(next)
	}
}

func (rs *recordedSeries) firstSize() fit.Size { return rs.size }

func (rs *recordedSeries) lastSize() fit.Size {
	if rs.resized == nil {
		return rs.size
	}
	return rs.resized.Or(rs.size)
}

func (rs *recordedSeries) add(kind int, at time.Time, value units.Steps) {
	for len(rs.columns) <= kind {
		rs.columns = append(rs.columns, column{})
	}
	rs.columns[kind].add(at.Unix(), value)
}

// compact moves the node's series into three allocations, without the room that they had for growing. That also speeds up the garbage collector.
func (n *recordedNode) compact() {
	var columnCount, byteCount int
	for _, rs := range n.series {
		columnCount += len(rs.columns)
		for _, c := range rs.columns {
			byteCount += len(c.packed)
		}
	}
	moved := make([]recordedSeries, len(n.series))
	columns := make([]column, 0, columnCount)
	packed := make([]byte, 0, byteCount)
	for i, rs := range n.series {
		for _, c := range rs.columns {
			packed = append(packed, c.packed...)
			c.packed = packed[len(packed)-len(c.packed):]
			columns = append(columns, c)
		}
		moved[i] = *rs
		moved[i].columns = columns[len(columns)-len(rs.columns):]
		moved[i].next = nil
		n.series[i] = &moved[i]
		// Series of other nodes still point to the old one.
		*rs = recordedSeries{}
	}
}

func (rs *recordedSeries) identity() series.Identity {
	id := rs.key.Identity
	id.Workload = rs.workload
	return id.WithDefaults()
}

// Nodes lists the nodes by name.
func (r *Recording) Nodes() []series.Node {
	var nodes []series.Node
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		nodes = append(nodes, r.nodes[name].Node)
	}
	return nodes
}

// Raws unpacks the samples of one node, without those that cannot be true.
func (r *Recording) Raws(node string) []series.Raw {
	n := r.nodes[node]
	return withoutExcesses(r.unpack(n.series), n.excesses)
}

// unpack gives some series of one node, in the order of their pods, with their first requests and limits.
func (r *Recording) unpack(some []*recordedSeries) []series.Raw {
	return r.unpackSized(some, (*recordedSeries).firstSize)
}

func (r *Recording) unpackSized(some []*recordedSeries, sizeOf func(*recordedSeries) fit.Size) []series.Raw {
	raws := make([]series.Raw, 0, len(some))
	for _, rs := range some {
		size := sizeOf(rs)
		raw := series.Raw{Identity: rs.identity(), Requests: size.Requests, Limits: size.Limits}
		for kind := range rs.columns {
			*raw.Columns()[kind] = rs.columns[kind].unpack()
		}
		for res, points := range raw.Usage {
			raw.Usage[res] = r.withoutStrays(points)
		}
		if len(raw.Seen.Times) > 0 || slices.ContainsFunc(raw.Usage[:], func(p series.Points) bool { return len(p.Times) > 0 }) {
			raws = append(raws, raw)
		}
	}
	slices.SortFunc(raws, func(a, b series.Raw) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
	})
	return raws
}

func (r *Recording) withoutStrays(p series.Points) series.Points {
	first, _ := slices.BinarySearch(p.Times, r.start.Unix())
	end, _ := slices.BinarySearch(p.Times, r.end.Unix()+1)
	return series.Points{Times: p.Times[first:end], Values: p.Values[first:end]}
}

// Span gives the times of the first and the last usage, without strays.
func (r *Recording) Span() (start, end time.Time) { return r.start, r.end }
