package backtest

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/clients/cli/internal/usagefile"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Limits on a recording. A value takes about four bytes.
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
	// last is the series of the last sample.
	last *recordedSeries
	// workloads has the series of each workload, by node.
	workloads map[series.Workload]map[string][]series.Identity
}

type recordedNode struct {
	series.Node
	series map[series.Identity]*recordedSeries
	// excesses are found once all samples are there.
	excesses []series.Excess
}

type recordedSeries struct {
	// key is what its samples say, and next is the series whose sample came after this one's last.
	key  seriesKey
	next *recordedSeries
	node *recordedNode
	// The first requests are kept, because later ones would leak the future into the replay.
	requests units.Amounts
	workload string
	// limits are the first too. strain has the columns of kills and CPU periods by their kind, or is nil.
	limits units.Amounts
	strain *[series.ColumnKinds]column
	// columns has one for each resource, and one for samples without usage.
	columns [4]column
}

type seriesKey struct {
	node string
	series.Identity
}

// A column is a list of changes in time and value.
type column struct {
	packed      []byte
	time, value int64
	count       int
	highest     units.Steps
}

// Record reads a whole source.
func Record(ctx context.Context, src source.Source, now time.Time, progress func(float64)) (*Recording, error) {
	r := &Recording{now: now, last: &recordedSeries{}, nodes: map[string]*recordedNode{}}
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
	for _, n := range r.nodes {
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
	rs.requests = rs.requests.Or(s.Requests)
	rs.workload = cmp.Or(rs.workload, s.Workload)
	rs.limits = rs.limits.Or(s.Limits)
	s.Strain(func(kind uint8, value units.Steps) { rs.addStrain(kind, s.Time, value) })
	if s.Usage.Count() == 0 {
		rs.columns[len(rs.columns)-1].add(s.Time, 0)
		return nil
	}
	for _, res := range units.Resources() {
		if v := s.Usage.Get(res); v.Known() {
			rs.columns[res].add(s.Time, res.ToSteps(v))
			r.values++
		}
	}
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
		n = &recordedNode{Node: series.Node{Name: key.node}, series: map[series.Identity]*recordedSeries{}}
		r.nodes[key.node] = n
	}
	id := key.WithDefaults()
	id.Workload = ""
	if n.series[id] == nil {
		n.series[id] = &recordedSeries{node: n}
	}
	n.series[id].key = key
	return n.series[id]
}

func (rs *recordedSeries) addStrain(kind uint8, at time.Time, value units.Steps) {
	if rs.strain == nil {
		rs.strain = new([series.ColumnKinds]column)
	}
	rs.strain[kind].add(at, value)
}

func (c *column) add(t time.Time, v units.Steps) {
	c.packed = binary.AppendVarint(binary.AppendVarint(c.packed, t.Unix()-c.time), int64(v)-c.value)
	c.time = t.Unix()
	c.value = int64(v)
	c.count++
	c.highest = max(c.highest, v)
}

func (c *column) unpack() series.Points {
	p := series.Points{Times: make([]int64, c.count), Values: make([]units.Steps, c.count)}
	var at, value int64
	rest := c.packed
	next := func() int64 {
		v, n := binary.Varint(rest)
		rest = rest[n:]
		return v
	}
	for i := range c.count {
		at += next()
		value += next()
		p.Times[i] = at
		p.Values[i] = units.Steps(value)
	}
	return p.Sorted()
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
	return withoutExcesses(r.asRecorded(node), r.nodes[node].excesses)
}

func (r *Recording) asRecorded(node string) []series.Raw {
	return r.unpack(r.nodes[node], slices.Collect(maps.Keys(r.nodes[node].series)))
}

// unpack gives some of a node's series.
func (r *Recording) unpack(n *recordedNode, ids []series.Identity) []series.Raw {
	var raws []series.Raw
	for _, id := range ids {
		rs := n.series[id]
		id.Workload = rs.workload
		raw := series.Raw{Identity: id.WithDefaults(), Requests: rs.requests, Limits: rs.limits, Seen: rs.columns[len(rs.columns)-1].unpack()}
		for res := range raw.Usage {
			raw.Usage[res] = r.withoutStrays(rs.columns[res].unpack())
		}
		for kind := series.KillColumn; kind < series.ColumnKinds && rs.strain != nil; kind++ {
			*raw.Columns()[kind] = rs.strain[kind].unpack()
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

func (r *Recording) past(node string, from, to series.Bucket, hours []time.Time) past {
	raws := r.asRecorded(node)
	h := series.RollUpNode(raws, from, to)
	return past{usage: h.Protected, batch: h.Batch, raws: raws, updates: updatesOf(raws, from, hours)}
}
