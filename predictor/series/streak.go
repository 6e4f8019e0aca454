package series

import (
	"hash/maphash"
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
	// containersHash stands for all that the samples say, apart from their times, their usage values and their CPU periods.
	containersHash  uint64
	hasSeveralTimes bool
}

// NewReport has no samples.
func NewReport() Report {
	gaps := [3]units.Steps{units.Gap, units.Gap, units.Gap}
	return Report{moment: moment{sums: [3][3]units.Steps{gaps, gaps, gaps}}}
}

var seed = maphash.MakeSeed()

// A sampleOutline is what has to stay the same from one report to the next.
type sampleOutline struct {
	fingerprint uint64
	// A source repeats a container's last kill in every sample.
	killed    int64
	killLimit units.Amount
	// measured has a bit for each resource with usage.
	measured uint64
}

// Add counts a sample in, with the usage that was taken of it. fingerprint is a hash of its identity, requests, limits and restarts.
func (r *Report) Add(s *Sample, usage units.Amounts, fingerprint uint64) {
	r.hasSeveralTimes = r.hasSeveralTimes || r.time != 0 && r.time != s.Time.Unix()
	r.time = s.Time.Unix()
	sums := &r.sums[ofProtected]
	if s.IsNode() {
		sums = &r.sums[ofNode]
	} else if s.Batch {
		sums = &r.sums[ofBatch]
	}
	outline := sampleOutline{fingerprint: fingerprint, killed: s.Kill.Time.Unix(), killLimit: s.Kill.Limit}
	for _, resource := range units.Resources() {
		if v := usage.Get(resource); v.Known() {
			sums[resource] = units.ClampSteps(int64(max(sums[resource], 0)) + int64(resource.ToSteps(v)))
			outline.measured |= 1 << resource
		}
	}
	r.containersHash += maphash.Comparable(seed, outline)
}

// hasNodeTotals reports whether the node has its own usage, of at least the resources that protected containers have.
// Otherwise a rollup has to count the pods.
func (m *moment) hasNodeTotals() bool {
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
	moments        []moment
	containersHash uint64
	// endedCountUntil is the Unix time that NoteEnded has found, if knowsEnded.
	endedCountUntil int64
	knowsEnded      bool
}

// Add takes a report that has been stored, and the Unix time of the latest sample that the node had before.
func (s *Streak) Add(r Report, latest int64) {
	// Of two reports in one tick, a rollup takes each container's larger value, which the sums do not tell.
	if r.hasSeveralTimes || !r.hasNodeTotals() || tickOf(r.time) <= tickOf(latest) {
		*s = Streak{}
		return
	}
	if len(s.moments) == 0 || r.containersHash != s.containersHash || r.time > s.until() {
		*s = Streak{containersHash: r.containersHash}
	}
	start := r.time - r.time%bucketSeconds
	for len(s.moments) > keptBefore && s.moments[keptBefore].time < start {
		s.moments = slices.Delete(s.moments, 0, 1)
	}
	s.moments = append(s.moments, r.moment)
}

// Clone gives it in memory of its own.
func (s *Streak) Clone() Streak {
	clone := *s
	clone.moments = slices.Clone(s.moments)
	return clone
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

// NoteEnded finds out for how long the containers that ended before the streak may still count. Until then, RollUp cannot go by the sums.
// It takes all of the node's samples that the bucket of the last report depends on.
func (s *Streak) NoteEnded(raws []Raw) {
	if len(s.moments) == 0 || s.knowsEnded {
		return
	}
	s.knowsEnded = true
	for i := range raws {
		for _, p := range raws[i].columns() {
			if last := len(p.Times) - 1; last >= 0 && p.Times[last] != s.last() {
				s.endedCountUntil = max(s.endedCountUntil, p.Times[last]+maxHold)
			}
		}
	}
}

// covers reports whether the streak has every sample that counts in a bucket, and none after it.
func (s *Streak) covers(bucket span) bool {
	if !s.knowsEnded || s.endedCountUntil >= bucket.from {
		return false
	}
	// It takes two reports to know their spacing, and so that the pods' stays reach into the bucket.
	beganBefore := len(s.moments) > 2 && s.moments[1].time < bucket.from
	return beganBefore && s.last() >= bucket.from && s.last() < bucket.to
}

// RollUp gives the same as RollUpNode for the bucket that is under way, but no pods. Instead, it says until when the pods stay
// that were there at the bucket's start. It reports false if the samples have to be read.
func (s *Streak) RollUp(b Bucket, present time.Time) (_ NodeHistory, podsUntil time.Time, ok bool) {
	bucket := span{b.unix(), (b + 1).unix()}
	if !s.covers(bucket) || s.last() > present.Unix() {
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
