package series

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/units"
)

// The ends of time, for a period that is open on one side.
const (
	Earliest Bucket = 0
	Latest   Bucket = math.MaxInt32
)

// A Node is what the latest samples say of a machine.
type Node struct {
	Name        string
	Labels      map[string]string
	Capacity    units.Amounts
	Allocatable units.Amounts
}

// A NodeHistory says what a node used, and which pods ran on it.
type NodeHistory struct {
	Protected, Batch Curves
	// Measured is the time of the last sample of each resource's protected usage.
	Measured [3]time.Time
	// Reported is the time of the last usage of the node as a whole. Sources send all its pods along with that.
	Reported time.Time
	// Pods are sorted by namespace, name and time.
	Pods []Placement
}

// Absence is the longest that a pod can go without samples and still be taken to have stayed.
const Absence = time.Hour

// A Placement is the stay of one pod on one node.
type Placement struct {
	Pod      string
	Workload Workload
	Batch    bool
	// Containers are those that ran last, and those that had ended but were killed or had a CPU limit. They are sorted by name.
	Containers []Container
	// First is the time of its first sample, and Until the time at which its next was overdue.
	First, Until time.Time
	// Measured says for each resource whether any of its samples had usage.
	Measured [3]bool
}

// Requests is the sum of the containers' requests.
func (p Placement) Requests() units.Amounts {
	var sum units.Amounts
	for i := range p.Containers {
		sum = sum.Add(p.Containers[i].Requests)
	}
	return sum
}

type podKey struct {
	namespace, pod string
	batch          bool
}

func (a podKey) compare(b podKey) int {
	if c := strings.Compare(a.namespace, b.namespace); c != 0 {
		return c
	}
	if c := strings.Compare(a.pod, b.pod); c != 0 || a.batch == b.batch {
		return c
	}
	if a.batch {
		return 1
	}
	return -1
}

// LastMeasured is the time of the last sample of protected usage, of any resource.
func (h NodeHistory) LastMeasured() time.Time {
	return later(h.Measured[0], later(h.Measured[1], h.Measured[2]))
}

// lateBy allows for pods that are reported a little after their node.
const lateBy = time.Minute

// LastHeard is about when the last sample came, with usage or without.
func (h NodeHistory) LastHeard() time.Time {
	last := h.LastMeasured()
	for i := range h.Pods {
		last = later(last, later(h.Pods[i].First, h.Pods[i].Until.Add(-maxHold*time.Second)))
	}
	return last
}

// Current reports whether the pod's next sample was not yet overdue at a time.
func (p Placement) Current(at time.Time) bool { return !p.Until.Add(lateBy).Before(at) }

// Current lists the pods that were on the node when it was last heard of.
func (h NodeHistory) Current() []Placement {
	last := h.LastHeard()
	return slices.DeleteFunc(slices.Clone(h.Pods), func(p Placement) bool { return !p.Current(last) })
}

// Slice returns the usage in [from, to), and the pods that ran in that period.
func (h NodeHistory) Slice(from, to Bucket) NodeHistory {
	h.Protected, h.Batch = h.Protected.Slice(from, to), h.Batch.Slice(from, to)
	for r, c := range h.Protected {
		if len(c.Cells) == 0 {
			h.Measured[r] = time.Time{}
		} else if !h.Measured[r].Before(c.End().Time()) {
			h.Measured[r] = (c.End() - 1).Time()
		}
	}
	if !h.Reported.Before(to.Time()) {
		h.Reported = time.Time{}
	}
	h.Pods = slices.DeleteFunc(slices.Clone(h.Pods), func(p Placement) bool {
		return !p.First.Before(to.Time()) || !p.Until.After(from.Time())
	})
	return h
}

// Join makes one history of a node's periods, oldest first. A pod's later description replaces the earlier one, but its OOM kills are kept.
func Join(periods ...NodeHistory) NodeHistory {
	var all NodeHistory
	var protected, batch []Curves
	var stays [][]Placement
	for _, h := range periods {
		protected = append(protected, h.Protected)
		batch = append(batch, h.Batch)
		stays = append(stays, h.Pods)
		for r, t := range h.Measured {
			all.Measured[r] = later(all.Measured[r], t)
		}
		all.Reported = later(all.Reported, h.Reported)
	}
	all.Protected = Combine(protected...)
	all.Batch = Combine(batch...)
	all.Pods = JoinStays(nil, stays...)
	return all
}

// JoinStays is Join for the pods alone. It puts the result in the memory of scratch, which may be nil.
func JoinStays(scratch []Placement, periods ...[]Placement) []Placement {
	type numbered struct {
		*Placement
		number int
	}
	stays := make([]numbered, 0, 128)
	longest := 0
	for _, pods := range periods {
		longest = max(longest, len(pods))
		for i := range pods {
			stays = append(stays, numbered{&pods[i], len(stays)})
		}
	}
	slices.SortFunc(stays, func(a, b numbered) int {
		if c := a.ComparePod(b.Placement); c != 0 {
			return c
		}
		return cmp.Or(a.First.Compare(b.First), a.number-b.number)
	})
	joined := slices.Grow(scratch[:0], longest)
	for _, p := range stays {
		if last := len(joined) - 1; last >= 0 && joined[last].key() == p.key() && p.First.Sub(joined[last].Until) <= Absence {
			joined[last] = joined[last].then(*p.Placement)
		} else {
			joined = append(joined, *p.Placement)
		}
	}
	return joined
}

func (p *Placement) key() podKey { return podKey{p.Workload.Namespace, p.Pod, p.Batch} }

// ComparePod orders stays by their pods, as Join does.
func (p *Placement) ComparePod(o *Placement) int { return p.key().compare(o.key()) }

func (p Placement) then(next Placement) Placement {
	next.First = p.First
	next.Until = later(p.Until, next.Until)
	next.Containers = joinContainers(p.Containers, next.Containers)
	for r, measured := range p.Measured {
		next.Measured[r] = next.Measured[r] || measured
	}
	return next
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
