package series

import (
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// An agent mostly reports the same containers each time, all measured at one moment. For as long as it does,
// the node's rollup follows from three sums, and the containers' own samples need not be read.

// These index the sums.
const (
	ofNode = iota
	ofProtected
	ofBatch
)

// A moment is those sums at a Unix time, by resource. A sum that no sample has added to is a gap.
type moment struct {
	time int64
	sums [3][3]units.Steps
}

// A Report adds up the samples of one node that have come together. Start it with NewReport.
type Report struct {
	moment
	// makeup stands for the containers, their descriptions, and the resources that each has usage of.
	makeup uint64
	// irregular says that the samples have several times, or tell of a kill.
	irregular bool
}

// NewReport has no samples.
func NewReport() Report {
	gaps := [3]units.Steps{units.Gap, units.Gap, units.Gap}
	return Report{moment: moment{sums: [3][3]units.Steps{gaps, gaps, gaps}}}
}

// Add counts a sample in. description is a hash of its identity, requests, limits and restarts.
func (r *Report) Add(s *Sample, usage units.Amounts, description uint64) {
	r.irregular = r.irregular || s.Kill.Known() || r.time != 0 && r.time != s.Time.Unix()
	r.time = s.Time.Unix()
	sums := &r.sums[ofProtected]
	if s.IsNode() {
		sums = &r.sums[ofNode]
	} else if s.Batch {
		sums = &r.sums[ofBatch]
	}
	// Each set of resources gives the description another odd weight.
	weight := uint64(1)
	for _, resource := range units.Resources() {
		if v := usage.Get(resource); v.Known() {
			sums[resource] = units.ClampSteps(int64(max(sums[resource], 0)) + int64(resource.ToSteps(v)))
			weight += 2 << resource
		}
	}
	r.makeup += weight * description
}

// measuresWhole reports whether the node has its own usage, of at least the resources that protected containers have.
// Otherwise a rollup has to count the pods.
func (m *moment) measuresWhole() bool {
	for r, total := range m.sums[ofNode] {
		if total == units.Gap && m.sums[ofProtected][r] != units.Gap {
			return false
		}
	}
	return slices.Max(m.sums[ofNode][:]) != units.Gap
}

// keptBefore is how many moments before a bucket its rollup may look back to. NeededFrom says why.
const keptBefore = 4

// A Streak is a node's latest reports, for as long as they have been alike and on time. The zero value has none.
type Streak struct {
	moments []moment
	makeup  uint64
	// othersUntil is the Unix time until which containers that are not in the streak may count as present. It is 0 until NoteOthers has found it.
	othersUntil int64
}

// Add takes a report that has been stored, and the Unix time of the latest sample that the node had before.
func (s *Streak) Add(r Report, latest int64) {
	if r.irregular || !r.measuresWhole() || tickOf(r.time) <= tickOf(latest) {
		*s = Streak{}
		return
	}
	if len(s.moments) == 0 || r.makeup != s.makeup || r.time > s.until() {
		*s = Streak{makeup: r.makeup}
	}
	start := r.time - r.time%bucketSeconds
	for len(s.moments) > keptBefore && s.moments[keptBefore].time < start {
		s.moments = slices.Delete(s.moments, 0, 1)
	}
	s.moments = append(s.moments, r.moment)
}

// Clone gives it in memory of its own.
func (s *Streak) Clone() Streak {
	return Streak{moments: slices.Clone(s.moments), makeup: s.makeup, othersUntil: s.othersUntil}
}

func (s *Streak) last() int64 { return s.moments[len(s.moments)-1].time }

// until is when the next report is overdue.
func (s *Streak) until() int64 {
	times := make([]int64, 0, 2)
	for _, m := range s.moments[max(len(s.moments)-2, 0):] {
		times = append(times, m.time)
	}
	return Points{Times: times}.heldUntil(len(times) - 1)
}

// NoteOthers takes all of the node's samples that count in the bucket of the streak's last report.
func (s *Streak) NoteOthers(raws []Raw) {
	if len(s.moments) == 0 || s.othersUntil != 0 {
		return
	}
	s.othersUntil = math.MinInt64
	for i := range raws {
		for _, p := range raws[i].columns() {
			if last := len(p.Times) - 1; last >= 0 && p.Times[last] != s.last() {
				s.othersUntil = max(s.othersUntil, p.Times[last]+maxHold)
			}
		}
	}
}

// RollUp gives what RollUpNode does from one bucket on, without the pods. Those that were there at its start are all there until some time.
// It reports false if it cannot tell: if the streak is not all that counts in the bucket, or goes on after it or after the present.
func (s *Streak) RollUp(b Bucket, present time.Time) (_ NodeHistory, podsUntil time.Time, ok bool) {
	bucket := span{b.unix(), (b + 1).unix()}
	if s.othersUntil == 0 || max(s.othersUntil, s.moments[0].time) >= bucket.from {
		return NodeHistory{}, time.Time{}, false
	}
	if s.last() < bucket.from || s.last() >= bucket.to || s.last() > present.Unix() {
		return NodeHistory{}, time.Time{}, false
	}
	raws := s.raws()
	h := bucket.presence(raws, nil, nil)
	h.Protected, h.Batch = bucket.usage(raws)
	return h, time.Unix(s.until(), 0).UTC(), true
}

// raws gives the sums as the samples of a node that has one protected container, and one of a batch pod.
func (s *Streak) raws() []Raw {
	raws := []Raw{ofNode: {}, ofProtected: {Identity: Identity{Pod: "protected"}}, ofBatch: {Identity: Identity{Pod: "batch", Batch: true}}}
	times := make([]int64, len(s.moments))
	for i, m := range s.moments {
		times[i] = m.time
	}
	for sum := range raws {
		for r, first := range s.moments[0].sums[sum] {
			if first == units.Gap {
				continue
			}
			values := make([]units.Steps, len(times))
			for i := range values {
				values[i] = s.moments[i].sums[sum][r]
			}
			raws[sum].Usage[r] = Points{Times: times, Values: values}
		}
	}
	return raws
}
