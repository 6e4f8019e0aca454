package chunk

import (
	"maps"
	"math"
	"slices"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Node is a node's description, as of the time of the sample that last spoke of it.
type Node struct {
	series.Node
	AsOf time.Time
}

// Encode packs the node, except for its name.
func (n Node) Encode() []byte {
	w := newWriter(64)
	w.time(n.AsOf)
	w.amounts(n.Capacity)
	w.amounts(n.Allocatable)
	w.uint(len(n.Labels))
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		w.string(key)
		w.string(n.Labels[key])
	}
	return w.finish()
}

// DecodeNode reverses Node.Encode.
func DecodeNode(name string, value []byte) (Node, error) {
	r := newReader(value)
	n := Node{AsOf: r.time(), Node: series.Node{Name: name, Capacity: r.amounts(), Allocatable: r.amounts()}}
	if count := r.count(); count > 0 {
		n.Labels = map[string]string{}
		for range count {
			key := r.string()
			n.Labels[key] = r.string()
		}
		n.Labels = SharedLabels(n.Labels)
	}
	return n, r.finish()
}

// SharedLabels copies a node's labels into text that other nodes use too, since most have the same.
func SharedLabels(labels map[string]string) map[string]string {
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return shared
}

// A Series describes one container of a node, as of the time of the sample that last spoke of it.
type Series struct {
	series.Identity
	Requests, Limits units.Amounts
	Restarts         series.Count
	AsOf             time.Time
}

// Encode packs the description.
func (s Series) Encode() []byte {
	w := newWriter(64)
	for _, name := range []string{s.Namespace, s.Pod, s.Container, s.Workload} {
		w.string(name)
	}
	w.bool(s.Batch)
	w.amounts(s.Requests)
	w.time(s.AsOf)
	if s.Limits.Count() > 0 || s.Restarts.Known() {
		w.amounts(s.Limits)
		w.bool(s.Restarts.Known())
		w.uint(s.Restarts.Value())
	}
	return w.finish()
}

// DecodeSeries reverses Series.Encode.
func DecodeSeries(value []byte) (Series, error) {
	r := newReader(value)
	r.shareText()
	id := series.Identity{Namespace: r.string(), Pod: r.string(), Container: r.string(), Workload: r.string(), Batch: r.bool()}
	s := Series{Identity: id, Requests: r.amounts(), AsOf: r.time()}
	// Format 3 ends here, and so does a series without limits and restarts.
	if len(r.buf) > 0 {
		s.Limits = r.amounts()
		known, restarts := r.bool(), r.uint(math.MaxInt32)
		if known {
			s.Restarts = series.CountOf(int64(restarts))
		}
	}
	return s, r.finish()
}

// A Day says how far one UTC day's raw samples have come.
type Day struct {
	// Generation counts how often the day's raw samples have expired.
	Generation uint32
	// Arrival is about when the last sample of this generation came, and zero if none has.
	Arrival time.Time
	// Packed says that each node's segments have been merged since.
	Packed bool
}

// Encode packs the record.
func (d Day) Encode() []byte {
	w := newWriter(64)
	w.uint(int(d.Generation))
	w.time(d.Arrival)
	w.bool(d.Packed)
	return w.finish()
}

// DecodeDay reverses Day.Encode.
func DecodeDay(value []byte) (Day, error) {
	r := newReader(value)
	d := Day{Generation: uint32(r.uint(math.MaxInt32)), Arrival: r.time(), Packed: r.bool()}
	return d, r.finish()
}

// EncodeNumber packs a single number.
func EncodeNumber(v int64) []byte {
	w := newWriter(64)
	w.int(v)
	return w.finish()
}

// DecodeNumber reverses EncodeNumber.
func DecodeNumber(value []byte) (int64, error) {
	r := newReader(value)
	v := r.int()
	return v, r.finish()
}

// A Late says when the last late samples came to a shard, and how far back any of them lay.
type Late struct{ Arrival, Earliest time.Time }

// Encode packs the record.
func (l Late) Encode() []byte {
	w := newWriter(16)
	w.time(l.Arrival)
	w.time(l.Earliest)
	return w.finish()
}

// DecodeLate reverses Late.Encode.
func DecodeLate(value []byte) (Late, error) {
	r := newReader(value)
	l := Late{Arrival: r.time(), Earliest: r.time()}
	return l, r.finish()
}

// EncodeExclusion packs an exclusion.
func EncodeExclusion(e series.Exclusion) []byte {
	w := newWriter(64)
	w.time(e.Start)
	w.time(e.End)
	for _, text := range []string{e.Node, e.Workload.Namespace, e.Workload.Name, e.Reason} {
		w.string(text)
	}
	return w.finish()
}

// DecodeExclusion reverses EncodeExclusion.
func DecodeExclusion(value []byte) (series.Exclusion, error) {
	r := newReader(value)
	e := series.Exclusion{
		Start: r.time(), End: r.time(), Node: r.string(), Workload: series.Workload{Namespace: r.string(), Name: r.string()}, Reason: r.string(),
	}
	return e, r.finish()
}

// A PastBound is a bound that the server gave for the hour from Start.
type PastBound struct {
	Start time.Time
	Bound units.Amounts
	Risk  [3]float64
}

// Encode packs the bound.
func (b PastBound) Encode() []byte {
	w := newWriter(64)
	w.time(b.Start)
	w.amounts(b.Bound)
	for _, risk := range b.Risk {
		w.int(int64(math.Float64bits(risk)))
	}
	return w.finish()
}

// DecodePastBound reverses PastBound.Encode.
func DecodePastBound(value []byte) (PastBound, error) {
	r := newReader(value)
	b := PastBound{Start: r.time(), Bound: r.amounts()}
	for i := range b.Risk {
		b.Risk[i] = math.Float64frombits(uint64(r.int()))
	}
	return b, r.finish()
}
