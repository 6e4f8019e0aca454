package promseries

import (
	"cmp"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
)

// OOMKilled is the value of the label "reason" that counts.
const OOMKilled = "OOMKilled"

const (
	// killLead is how long after a tick a kill may happen and still be reported with that tick.
	// The facts cover more than that, but a killed container's last tick is never much before its kill.
	killLead = 2 * time.Minute
	// lateKillAge is how long a kill is looked for in a container without usage. Its time may be as early as its pod's start.
	lateKillAge = time.Hour
)

// A status holds a container's largest value of each kind, from Restarts on. It is negative if there is none.
type status [ThrottledPeriods - Restarts + 1]float64

func (s *status) get(k Kind) float64 {
	if s == nil {
		return -1
	}
	return s[k-Restarts]
}

func (s *status) restarts() series.Count { return series.CountOf(int64(s.get(Restarts))) }

func (s *status) hasKill() bool { return s.get(Killed) > 0 || s.get(LastKilled) > 0 }

// isOnlyDead reports whether the container was killed and has not restarted.
func (s *status) isOnlyDead() bool { return s.get(Killed) > 0 && s.get(LastKilled) <= 0 }

func (f *Facts) addStatuses(points func(Kind) []Point) {
	for k := Restarts; k <= ThrottledPeriods; k++ {
		for _, pt := range points(k) {
			switch {
			case !(pt.Value >= 0 && pt.Value <= math.MaxUint32):
			case k == PodStarted:
				f.podStarts[pt.Pod] = max(f.podStarts[pt.Pod], pt.Value)
			default:
				s := f.status(container{pt.Pod, pt.Container})
				s[k-Restarts] = max(s[k-Restarts], pt.Value)
			}
		}
	}
	for c, s := range f.statuses {
		if s.hasKill() {
			f.killed = append(f.killed, c)
		}
	}
	slices.SortFunc(f.killed, func(a, b container) int {
		return cmp.Or(cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name), cmp.Compare(a.name, b.name))
	})
}

func (f *Facts) status(c container) *status {
	s := f.statuses[c]
	if s == nil {
		s = new(status)
		for i := range s {
			s[i] = -1
		}
		f.statuses[c] = s
	}
	return s
}

// killTime is the nearest to a container's kill that kube-state-metrics tells, or zero. Before 2.12 it gives no time for the end
// of a run, and then the start of the next stands in. It never gives one for a container that is still dead.
func (f *Facts) killTime(c container) time.Time {
	s := f.statuses[c]
	unix := s.get(LastEnded)
	if unix <= 0 || s.isOnlyDead() {
		unix = max(unix, s.get(Started), f.podStarts[c.pod])
	}
	if unix <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(unix), 0).UTC()
}

// addStatuses adds kills and CPU periods to the samples of a tick.
func (t *tick) addStatuses() {
	measured := map[container]*series.Sample{}
	for i, of := range t.subjects {
		s := of.status
		if s == nil {
			continue
		}
		if t.isDue(time.Unix(int64(s.get(Started)), 0)) {
			t.samples[i].Periods = series.PeriodsOf(s.get(CPUPeriods), s.get(ThrottledPeriods))
		}
		if s.hasKill() {
			measured[of.key.container] = &t.samples[i]
		}
	}
	var late []series.Sample
	for _, c := range t.facts.killed {
		if sample := measured[c]; sample != nil {
			sample.Kill = t.killOfMeasured(c)
		} else {
			late = t.appendLateKill(late, c)
		}
	}
	t.samples = append(t.samples, late...)
}

// isDue reports whether the tick reports on what began at some time. The facts change once in FactStep, so the first minute
// of each is enough, except for what is so new that it may not last until then.
func (t *tick) isDue(began time.Time) bool {
	return t.at.Sub(began) < FactStep || t.at.Sub(t.at.Truncate(FactStep)) < time.Minute
}

func (t *tick) killOfMeasured(c container) series.Kill {
	at := t.facts.killTime(c)
	if at.Sub(t.at) > killLead {
		return series.Kill{}
	}
	// A container that is dead now ran until about this tick. One that waits for its restart may have no time at all.
	if at.IsZero() || at.After(t.at) || t.facts.statuses[c].isOnlyDead() {
		at = t.at
	}
	return series.KillUnder(at, t.facts.limits[c])
}

// appendLateKill reports the kill of a container that has no usage, in a sample of that time.
// One of the tick's time would say that the container still runs.
func (t *tick) appendLateKill(samples []series.Sample, c container) []series.Sample {
	at, node := t.facts.killTime(c), t.facts.podNodes.node(c.pod)
	if t.sampleOfNode(node) == nil || at.After(t.at) || t.at.Sub(at) > lateKillAge || !t.isDue(at) {
		return samples
	}
	s, _ := t.facts.describe(sampleKey{node, c})
	s.Time = at
	s.Kill = series.KillUnder(at, s.Limits)
	return append(samples, s)
}
