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

// kindOf leaves the containers to the caller.
func kindOf(p *series.Placement) kind {
	return kind{workload: p.Workload, batch: p.Batch, oneOff: p.Workload.IsOneOff(p.Pod), measured: p.Measured, count: len(p.Containers)}
}

func uniqueKind(p *series.Placement) unique.Handle[kind] {
	k := kindOf(p)
	for _, c := range slices.Backward(p.Containers) {
		k.containers = unique.Make(container{c.Name, c.Requests, c.Limits, c.Ended, k.containers})
	}
	return unique.Make(k)
}

// describes is several times as quick as finding the placement's own kind.
func (k kind) describes(p *series.Placement) bool {
	next := k.containers
	k.containers = unique.Handle[container]{}
	if k != kindOf(p) {
		return false
	}
	for i := range p.Containers {
		c, known := &p.Containers[i], next.Value()
		next = known.next
		if known != (container{c.Name, c.Requests, c.Limits, c.Ended, next}) {
			return false
		}
	}
	return true
}

// packStay takes an earlier stay that is likely to be of the same kind, or nil.
func packStay(p *series.Placement, like *stay) stay {
	s := stay{text: p.Pod, first: uint32(p.First.Unix()), until: uint32(p.Until.Unix())}
	if like != nil && like.kind.Value().describes(p) {
		s.kind = like.kind
	} else {
		s.kind = uniqueKind(p)
	}
	if slices.ContainsFunc(p.Containers, func(c series.Container) bool { return c.Strained() }) {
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
