package storage

import (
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
	restarts series.Count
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
		pod: s.Pod, restarts: s.Restarts, asOf: uint32(max(s.AsOf.Unix(), 0)),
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

// repeatedBy reports whether a sample describes the container as the series does.
func (e *packedSeries) repeatedBy(sample *series.Sample) bool {
	t := e.template.Value()
	return sample.Requests == t.requests && sample.Limits == t.limits && sample.Restarts == e.restarts && sample.Workload == t.workload
}
