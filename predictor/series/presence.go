package series

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// Presence is the part of RollUp that says who was there in [from, to). It has no curves.
func Presence(raws []Raw, from, to Bucket) NodeHistory {
	return span{from.unix(), to.unix()}.presence(raws, podsOf(raws), nil)
}

func (s span) presence(raws []Raw, pods [][]*Raw, memory *Placements) NodeHistory {
	var h NodeHistory
	for i := range raws {
		for r, p := range raws[i].Usage {
			first, end := s.within(p)
			if first == end || raws[i].Batch {
				continue
			}
			last := time.Unix(p.Times[end-1], 0).UTC()
			h.Measured[r] = later(h.Measured[r], last)
			if raws[i].IsNode() {
				h.Reported = later(h.Reported, last)
			}
		}
	}
	h.Pods = memory.List(len(pods))
	for _, containers := range pods {
		for _, stay := range s.stays(containers) {
			if p, ok := stay.placement(containers, memory); ok {
				h.Pods = append(h.Pods, p)
			}
		}
	}
	return h
}

// podsOf groups containers by pod, both in order.
func podsOf(raws []Raw) [][]*Raw {
	containers := make([]*Raw, 0, len(raws))
	for i := range raws {
		if !raws[i].IsNode() {
			containers = append(containers, &raws[i])
		}
	}
	key := func(raw *Raw) podKey { return podKey{raw.Namespace, raw.Pod, raw.Batch} }
	slices.SortFunc(containers, func(a, b *Raw) int {
		if c := key(a).compare(key(b)); c != 0 {
			return c
		}
		return cmp.Compare(a.Container, b.Container)
	})
	// Most pods have a container or two.
	pods := make([][]*Raw, 0, len(containers)*2/3+1)
	for from, i := 0, 1; i <= len(containers); i++ {
		if i == len(containers) || key(containers[i]) != key(containers[from]) {
			pods = append(pods, containers[from:i])
			from = i
		}
	}
	return pods
}

// columns are those that say when the series was there.
func (raw *Raw) columns() [4]Points {
	return [...]Points{raw.Usage[units.CPU], raw.Usage[units.Memory], raw.Usage[units.Disk], raw.Seen}
}

// stays cuts the span wherever the pod was silent for longer than Absence.
func (s span) stays(containers []*Raw) []span {
	const absence = int64(Absence / time.Second)
	if s.to-s.from <= absence {
		return []span{s}
	}
	var runs []span
	for _, c := range containers {
		for _, p := range c.columns() {
			first, end := s.within(p)
			for i := first; i < end; i++ {
				if i == first || p.Times[i]-runs[len(runs)-1].to > absence {
					runs = append(runs, span{from: p.Times[i]})
				}
				runs[len(runs)-1].to = p.heldUntil(i)
			}
		}
	}
	slices.SortFunc(runs, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var stays []span
	for _, run := range runs {
		run.to = min(run.to, s.to)
		if len(stays) == 0 || run.from-stays[len(stays)-1].to > absence {
			stays = append(stays, run)
		}
		stays[len(stays)-1].to = max(stays[len(stays)-1].to, run.to)
	}
	return stays
}

// presentUntil is when a container's next sample is overdue. A column's lone point does not say how often samples come, so it yields to
// columns that do. An agent sends such a point, without usage, as a container starts or ends.
func (s span) presentUntil(c *Raw) int64 {
	var bySpacing, lastLone int64
	for _, points := range c.columns() {
		_, end := s.within(points)
		switch {
		case end == 0:
		case points.hasSpacing(end - 1):
			bySpacing = max(bySpacing, points.heldUntil(end-1))
		default:
			lastLone = max(lastLone, points.Times[end-1])
		}
	}
	if lastLone == 0 || lastLone < bySpacing {
		return bySpacing
	}
	return lastLone + firstHold
}

// lastSeen gives the times of Seen, with the last one spaced from the container's previous point in any column.
// An agent sends Seen only as a container starts and ends, so its own spacing is a lifetime and no interval.
func (s span) lastSeen(c *Raw) Points {
	_, end := s.within(c.Seen)
	if end == 0 || !c.Seen.hasSpacing(end-1) {
		return c.Seen
	}
	previous, last := c.Seen.Times[end-2], c.Seen.Times[end-1]
	for _, points := range c.Usage {
		before, _ := slices.BinarySearch(points.Times, last)
		if before > 0 {
			previous = max(previous, points.Times[before-1])
		}
	}
	return Points{Times: []int64{previous, last}}
}

// lastSampled finds the container with a pod's last sample in the span, and the time of that. It returns nil if there is none.
func (s span) lastSampled(containers []*Raw) (sampled *Raw, last int64) {
	for _, c := range containers {
		for _, points := range c.columns() {
			from, end := s.within(points)
			if from < end && points.Times[end-1] > last {
				sampled, last = c, points.Times[end-1]
			}
		}
	}
	return sampled, last
}

// placement describes a pod as of its last sample in the span, if it has one.
func (s span) placement(containers []*Raw, memory *Placements) (Placement, bool) {
	sampled, last := s.lastSampled(containers)
	if sampled == nil {
		return Placement{}, false
	}
	p := Placement{Pod: sampled.Pod, Workload: sampled.Owner(), Batch: sampled.Batch}
	first, until := s.to, make([]int64, len(containers))
	for i, c := range containers {
		spaced := *c
		spaced.Seen = s.lastSeen(c)
		until[i] = s.presentUntil(&spaced)
		for kind, points := range c.columns() {
			from, end := s.within(points)
			if from == end {
				continue
			}
			first = min(first, points.Times[from])
			if kind < len(p.Measured) {
				p.Measured[kind] = true
			}
		}
	}
	p.Containers = memory.Containers(len(containers))
	for i, c := range containers {
		container := s.container(c)
		if until[i] > last {
			p.Containers = append(p.Containers, container)
		} else if container.outlasts() {
			// A container that ended earlier, as an init container does, holds no requests any more.
			p.Containers = append(p.Containers, container.ended())
		}
	}
	p.First = time.Unix(first, 0).UTC()
	p.Until = time.Unix(slices.Max(until), 0).UTC()
	return p, true
}
