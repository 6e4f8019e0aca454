package live

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
)

// stays are those of one node, in two sorted lists that are never changed. New samples replace only the latest,
// so the many snapshots of a day share the weeks before it.
type stays struct {
	// The earlier ones ended before split.
	earlier, latest []stay
	split           time.Time
	// incomplete says that some have been dropped.
	incomplete bool
}

var stayLists recycle.Slices[stay]

// compareStays gives the same order however the stays came together, so that sums repeat exactly.
func compareStays(a, b *stay) int {
	if c := strings.Compare(a.kind.Value().workload.Namespace, b.kind.Value().workload.Namespace); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.pod(), b.pod()), cmp.Compare(a.first, b.first))
}

// all yields them in no particular order.
func (s *stays) all(yield func(*stay) bool) {
	for i := range len(s.earlier) + len(s.latest) {
		if !yield(s.at(i)) {
			return
		}
	}
}

// at gives one by its place in all.
func (s *stays) at(i int) *stay {
	if i < len(s.earlier) {
		return &s.earlier[i]
	}
	return &s.latest[i-len(s.earlier)]
}

// inOrder yields them by namespace, pod and time.
func (s *stays) inOrder(yield func(*stay) bool) {
	earlier, latest := s.earlier, s.latest
	for len(earlier)+len(latest) > 0 {
		list := &earlier
		if len(earlier) == 0 || len(latest) > 0 && compareStays(&latest[0], &earlier[0]) < 0 {
			list = &latest
		}
		if !yield(&(*list)[0]) {
			return
		}
		*list = (*list)[1:]
	}
}

// resumes reports whether one of them is of the same pod as the one before it, after a time without samples.
func (s *stays) resumes(one *stay) bool {
	for _, list := range [...][]stay{s.latest, s.earlier} {
		at, _ := slices.BinarySearchFunc(list, one, func(a stay, b *stay) int { return compareStays(&a, b) })
		if at > 0 && one.resumes(&list[at-1]) {
			return true
		}
	}
	return false
}

func (s *stays) sorted() []stay {
	all := make([]stay, 0, len(s.earlier)+len(s.latest))
	for one := range s.inOrder {
		all = append(all, *one)
	}
	return all
}

// withoutPassed is sorted without the workloads that have only had short stays which are over, as most CronJobs on any one node.
func (s *stays) withoutPassed(heard time.Time) []stay {
	all := s.sorted()
	matters := make(map[series.Workload]bool, 64)
	for i := range all {
		one := &all[i]
		if !forecast.HasPassed(timeOf(one.first), timeOf(one.until), heard) || i > 0 && one.resumes(&all[i-1]) {
			matters[one.kind.Value().workload] = true
		}
	}
	return slices.DeleteFunc(all, func(one stay) bool { return !matters[one.kind.Value().workload] })
}

// current gives those that were there when the node was last heard of.
func (s *stays) current(heard time.Time, memory *series.Placements) []series.Placement {
	some := make([]stay, 0, 64)
	for one := range s.all {
		if one.current(heard) {
			some = append(some, *one)
		}
	}
	return unpackWithoutStrain(some, memory)
}

// hashOfCurrent stands for those pods, and their requests.
func (s *stays) hashOfCurrent(heard time.Time) (hash uint64) {
	for one := range s.all {
		if one.current(heard) {
			hash += maphash.Comparable(seed, one.kind) ^ maphash.String(seed, one.pod())
		}
	}
	return hash
}

// startsBefore reports whether any of them does.
func (s *stays) startsBefore(t time.Time) bool {
	for one := range s.all {
		if int64(one.first) < t.Unix() {
			return true
		}
	}
	return false
}

// since leaves out the time before some day, and the stays that only waited into that day for their next sample.
func (s stays) since(day time.Time) stays {
	all := slices.DeleteFunc(s.sorted(), func(one stay) bool {
		return timeOf(one.first).Before(day) && timeOf(one.until).Before(day.Add(series.Lookback))
	})
	for i := range all {
		all[i].first = max(all[i].first, uint32(day.Unix()))
	}
	s.divide(all)
	return s
}

// without leaves some out. It copies the others only if there are any such.
func (s stays) without(drop func(stay) bool) stays {
	if slices.ContainsFunc(s.earlier, drop) || slices.ContainsFunc(s.latest, drop) {
		s.divide(slices.DeleteFunc(s.sorted(), drop))
		s.incomplete = true
	}
	return s
}

// divide copies sorted stays into the two lists.
func (s *stays) divide(all []stay) {
	s.earlier = owned(all, func(one *stay) bool { return timeOf(one.until).Before(s.split) })
	s.latest = owned(all, func(one *stay) bool { return !timeOf(one.until).Before(s.split) })
}

// splitOf is before all that today's rollups can change. It moves on at another time of day for each node, since that copies all its stays.
func splitOf(node string, now time.Time) time.Time {
	const day = 24 * time.Hour
	return now.Add(-phaseOf(node, day)).Truncate(day).Add(-series.Absence)
}

// spliced replaces what is known from some bucket on, as series.Join would, and leaves out the stays that can be dropped.
func (s stays) spliced(from series.Bucket, tail []series.Placement, split time.Time, drop func(*series.Placement) bool) stays {
	dropStay := func(one stay) bool { return one.kind.Value().oneOff && drop(new(one.outline())) }
	// A pod that was silent for less than series.Absence may go on in the tail.
	joinsFrom := from.Time().Add(-series.Absence)
	next := stays{split: split, incomplete: s.incomplete}
	old := s.latest
	keepsEarlier := next.split.Equal(s.split) && !joinsFrom.Before(s.split) && !slices.ContainsFunc(s.earlier, dropStay)
	if !keepsEarlier {
		old = s.sorted()
	}

	all := stayLists.Get(len(old) + len(tail))[:0]
	defer stayLists.Put(all)
	joining := make([]stay, 0, 64)
	for _, one := range old {
		switch {
		case !timeOf(one.first).Before(from.Time()):
		case !timeOf(one.until).Before(joinsFrom):
			joining = append(joining, one)
		case dropStay(one):
			next.incomplete = true
		default:
			all = append(all, one)
		}
	}
	if len(joining) > 0 {
		memory := borrowMemory()
		defer returnMemory(memory)
		tail = series.JoinStays(memory.List(len(joining)+len(tail)), unpack(joining, memory), tail)
	}
	for i := range tail {
		// Both lists are sorted, and the tail has each pod that the other has.
		var before *stay
		for len(joining) > 0 && joining[0].pod() == tail[i].Pod {
			before, joining = &joining[0], joining[1:]
		}
		if drop(&tail[i]) {
			next.incomplete = true
		} else {
			all = append(all, packStay(&tail[i], before))
		}
	}
	slices.SortStableFunc(all, func(a, b stay) int { return compareStays(&a, &b) })

	if keepsEarlier {
		next.earlier = s.earlier
		next.latest = owned(all, func(*stay) bool { return true })
		return next
	}
	next.divide(all)
	return next
}

// prolonged has the pods that were there at one time stay until another.
func (s stays) prolonged(at, until time.Time) stays {
	s.latest = slices.Clone(s.latest)
	for i := range s.latest {
		if one := &s.latest[i]; !timeOf(one.until).Before(at) {
			one.until = max(one.until, uint32(until.Unix()))
		}
	}
	return s
}

// owned copies some of the stays. Their names go into one piece of memory, which the collector has to look at only once.
func owned(all []stay, wanted func(*stay) bool) []stay {
	count, size := 0, 0
	for i := range all {
		if wanted(&all[i]) {
			count++
			size += len(all[i].text)
		}
	}
	some := make([]stay, 0, count)
	var names strings.Builder
	names.Grow(size)
	for i, one := range all {
		if wanted(&all[i]) {
			names.WriteString(one.text)
			one.text = names.String()[names.Len()-len(one.text):]
			some = append(some, one)
		}
	}
	return some
}
