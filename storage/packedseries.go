package storage

import (
	"encoding/binary"
	"hash/maphash"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
)

// A packedSeries is a chunk.Series in a fifth of the memory. The heads of a large cluster hold up to a million.
type packedSeries struct {
	pod      string
	template unique.Handle[template]
	// fingerprint tells whether a sample repeats all of this. Following the pointers would take most of the time of a write.
	fingerprint uint64
	restarts    series.Count
	// asOf is in Unix seconds, and 0 if no sample has described the container.
	asOf uint32
}

// A template is what a container has in common with those of its workload's other pods.
type template struct {
	namespace, container, workload string
	batch                          bool
	requests, limits               units.Amounts
}

// packSeries keeps the memory of the pod's name, and copies the other names.
func packSeries(s chunk.Series) packedSeries {
	return packedSeries{
		pod: s.Pod, restarts: s.Restarts, asOf: uint32(max(s.AsOf.Unix(), 0)), fingerprint: fingerprintOf(&s.Identity, &s.Requests, &s.Limits, s.Restarts),
		template: unique.Make(template{s.Namespace, s.Container, s.Workload, s.Batch, s.Requests, s.Limits}),
	}
}

func (e *packedSeries) unpack() chunk.Series {
	t := e.template.Value()
	s := chunk.Series{
		Identity: series.Identity{Namespace: t.namespace, Pod: e.pod, Container: t.container, Workload: t.workload, Batch: t.batch},
		Requests: t.requests, Limits: t.limits, Restarts: e.restarts,
	}
	if e.asOf > 0 {
		s.AsOf = time.Unix(int64(e.asOf), 0).UTC()
	}
	return s
}

// is compares as lookupID does.
func (e *packedSeries) is(id *series.Identity) bool {
	t := e.template.Value()
	return e.pod == id.Pod && t.container == id.Container && t.namespace == id.Namespace && t.batch == id.Batch
}

// fingerprintOf hashes everything in one piece, which is quicker than field by field.
func fingerprintOf(id *series.Identity, requests, limits *units.Amounts, restarts series.Count) uint64 {
	text := make([]byte, 0, 256)
	for _, r := range units.Resources() {
		text = binary.LittleEndian.AppendUint64(text, uint64(requests.Get(r)))
		text = binary.LittleEndian.AppendUint64(text, uint64(limits.Get(r)))
	}
	if id.Batch {
		text = append(text, 'b')
	}
	if restarts.Known() {
		text = binary.LittleEndian.AppendUint32(append(text, 'r'), uint32(restarts.Value()))
	}
	text = append(append(text, 0), id.Namespace...)
	text = append(append(text, 0), id.Pod...)
	text = append(append(text, 0), id.Container...)
	text = append(append(text, 0), id.Workload...)
	return maphash.Bytes(seed, text)
}
