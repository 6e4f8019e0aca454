package live

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"headroom.dev/headroom/predictor/series"
)

// A stay is a series.Placement in a ninth of the memory. Weeks of them add up to millions.
type stay struct {
	kind         unique.Handle[kind]
	pod          string
	first, until int64
}

// A kind is what the pods of a workload mostly share.
type kind struct {
	workload   series.Workload
	batch      bool
	measured   [3]bool
	count      int
	containers unique.Handle[container]
}

// A container leads to the pod's next, since a list could not be shared this way.
type container struct {
	series.Container
	next unique.Handle[container]
}

func packStay(p *series.Placement) stay {
	k := kind{workload: p.Workload, batch: p.Batch, measured: p.Measured, count: len(p.Containers)}
	for _, c := range slices.Backward(p.Containers) {
		k.containers = unique.Make(container{c, k.containers})
	}
	return stay{unique.Make(k), p.Pod, p.First.Unix(), p.Until.Unix()}
}

func unpack(stays []stay) []series.Placement {
	pods, containers := make([]series.Placement, len(stays)), make([]series.Container, 0, 2*len(stays))
	for i, s := range stays {
		k, from := s.kind.Value(), len(containers)
		for c := (container{next: k.containers}); len(containers) < from+k.count; {
			c = c.next.Value()
			containers = append(containers, c.Container)
		}
		pods[i] = series.Placement{
			Pod: s.pod, Workload: k.workload, Batch: k.batch, Measured: k.measured, Containers: slices.Clip(containers[from:]),
			First: time.Unix(s.first, 0).UTC(), Until: time.Unix(s.until, 0).UTC(),
		}
	}
	return pods
}

// spliceStays replaces what is known from some time on, as series.Join would.
func spliceStays(old []stay, from time.Time, tail []series.Placement) []stay {
	var all, near []stay
	for _, s := range old {
		if s.until < from.Add(-series.Absence).Unix() {
			all = append(all, s)
		} else if s.first < from.Unix() {
			near = append(near, s)
		}
	}
	joined := series.Join(series.NodeHistory{Pods: unpack(near)}, series.NodeHistory{Pods: tail}).Pods
	all = append(make([]stay, 0, len(all)+len(joined)), all...)
	for i := range joined {
		all = append(all, packStay(&joined[i]))
	}
	// The same order gives the same sums, however the stays came together.
	slices.SortStableFunc(all, func(a, b stay) int {
		if a.kind != b.kind {
			if c := cmp.Compare(a.kind.Value().workload.Namespace, b.kind.Value().workload.Namespace); c != 0 {
				return c
			}
		}
		return cmp.Or(cmp.Compare(a.pod, b.pod), cmp.Compare(a.first, b.first))
	})
	ownNames(all)
	return all
}

// ownNames moves the names into one piece of memory, which the collector has to look at only once.
func ownNames(stays []stay) {
	var names strings.Builder
	size := 0
	for _, s := range stays {
		size += len(s.pod)
	}
	names.Grow(size)
	for i, s := range stays {
		names.WriteString(s.pod)
		stays[i].pod = names.String()[names.Len()-len(s.pod):]
	}
}
