package live

import (
	"slices"
	"strings"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A stay is a series.Placement in a ninth of the memory. Weeks of them add up to millions.
type stay struct {
	kind unique.Handle[kind]
	// text is the pod's name and, if any of its containers has strain, a NUL and that of each. Few pods have the same, so it is not in the kind.
	text string
	// first and until are in Unix seconds.
	first, until uint32
}

// A kind is what the pods of a workload mostly share.
type kind struct {
	workload   series.Workload
	batch      bool
	oneOff     bool
	measured   [3]bool
	count      int
	containers unique.Handle[container]
}

// A container leads to the pod's next, since a list could not be shared this way.
type container struct {
	name             string
	requests, limits units.Amounts
	ended            bool
	next             unique.Handle[container]
}

func packStay(p *series.Placement) stay {
	k := kind{workload: p.Workload, batch: p.Batch, oneOff: p.Workload.IsOneOff(p.Pod), measured: p.Measured, count: len(p.Containers)}
	strained := false
	for _, c := range slices.Backward(p.Containers) {
		k.containers = unique.Make(container{c.Name, c.Requests, c.Limits, c.Ended, k.containers})
		strained = strained || c.Strained()
	}
	s := stay{unique.Make(k), p.Pod, uint32(p.First.Unix()), uint32(p.Until.Unix())}
	if strained {
		text := append([]byte(p.Pod), 0)
		for i := range p.Containers {
			text = p.Containers[i].AppendStrain(text)
		}
		s.text = string(text)
	}
	return s
}

func timeOf(unix uint32) time.Time { return time.Unix(int64(unix), 0).UTC() }

// outline is the placement without its containers.
func (s *stay) outline() series.Placement {
	k := s.kind.Value()
	return series.Placement{Pod: s.pod(), Workload: k.workload, Batch: k.batch, Measured: k.measured, First: timeOf(s.first), Until: timeOf(s.until)}
}

func (s *stay) pod() string {
	name, _, _ := strings.Cut(s.text, "\x00")
	return name
}

// resumes reports whether this is the same pod as in the stay before it, after a time without samples.
func (s *stay) resumes(before *stay) bool {
	if s.pod() != before.pod() {
		return false
	}
	return new(s.outline()).Resumes(new(before.outline()))
}

func (s *stay) current(at time.Time) bool {
	return series.Placement{Until: timeOf(s.until)}.Current(at)
}
