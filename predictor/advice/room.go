package advice

import (
	"math"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// roomFor is what the node leaves for a pod of a workload beside other DaemonSets. It is unknown where the node's size is.
func (n *Node) roomFor(w series.Workload) units.Amounts {
	var taken, room units.Amounts
	for daemonSet, requests := range n.daemonSets {
		if daemonSet != w {
			taken = taken.Add(requests)
		}
	}
	for _, r := range units.Resources() {
		// A node that seems to have no room at all did run the pod, so one of its figures is wrong.
		if left := n.allocatable.Get(r) - max(taken.Get(r), 0); left > 0 {
			room = room.With(r, left)
		}
	}
	return room
}

// room is that of the recent node which cuts the wanted amounts least. A DaemonSet has to fit each of its nodes.
func (w Workload) room(wanted units.Amounts) units.Amounts {
	var room units.Amounts
	leastCut := math.Inf(1)
	seen := map[*Node]bool{}
	for stay := range w.recent() {
		if seen[stay.Node] {
			continue
		}
		seen[stay.Node] = true
		own := stay.Node.roomFor(w.Workload)
		if w.IsDaemonSet() {
			room = smaller(room, own)
		} else if cut := shareCut(wanted, own); cut < leastCut {
			room, leastCut = own, cut
		}
	}
	return room
}

// smaller takes the smaller of each resource, or the one that is known.
func smaller(a, b units.Amounts) units.Amounts {
	a, b = a.Or(b), b.Or(a)
	for _, r := range units.Resources() {
		a = a.With(r, min(a.Get(r), b.Get(r)))
	}
	return a
}

// shareCut sums, over the resources, the share of what is wanted that does not fit.
func shareCut(wanted, room units.Amounts) float64 {
	sum := 0.0
	for _, r := range units.Resources() {
		if room.Get(r).Known() && wanted.Get(r) > room.Get(r) {
			sum += 1 - float64(room.Get(r))/float64(wanted.Get(r))
		}
	}
	return sum
}

// cutToNode makes a new pod fit a node, when each of its containers has the larger of its two figures. It gives that node's room.
func (w Workload) cutToNode(containers []containerSizes) units.Amounts {
	// A pod that is described both as a whole and by its containers has to fit either way.
	var whole, parts [3][]*size
	var wanted units.Amounts
	for _, r := range units.Resources() {
		for i := range containers {
			s := &containers[i].resources[r]
			switch {
			case !s.steady.amount.Known():
			case containers[i].name == series.WholePod:
				whole[r] = append(whole[r], s)
			default:
				parts[r] = append(parts[r], s)
			}
		}
		wanted = wanted.With(r, max(sum(whole[r], (*size).larger), sum(parts[r], (*size).larger)))
	}
	room := w.room(wanted)
	for _, r := range units.Resources() {
		cut(whole[r], room.Get(r))
		cut(parts[r], room.Get(r))
	}
	return room
}

// cut takes from the margins first, and then from the usage, in proportion. A request that is kept stays, since the pod ran with it.
func cut(sizes []*size, room units.Amount) {
	if !room.Known() || sum(sizes, (*size).larger) <= room {
		return
	}
	most, least := (*size).larger, (*size).withoutMargin
	if sum(sizes, least) > room {
		most, least = (*size).withoutMargin, (*size).kept
	}
	spare, asked := max(room-sum(sizes, least), 0), sum(sizes, most)-sum(sizes, least)
	share := float64(spare) / float64(max(asked, 1))
	for _, s := range sizes {
		precision := s.resource.Precision()
		granted := units.Amount(math.Floor(share*float64(most(s)-least(s)) + 1e-6))
		s.cutTo(max((least(s)+granted)/precision*precision, s.kept()), room)
	}
}

func (s *size) cutTo(most, room units.Amount) {
	if s.larger() <= most {
		return
	}
	s.note("the advice is cut from %s, so that the pod fits a node with room for %s", s.resource.Format(s.larger()), s.resource.Format(room))
	s.steady.amount = min(s.steady.amount, most)
	s.startup.amount = min(s.startup.amount, most)
}

func (s *size) larger() units.Amount { return max(s.steady.amount, s.startup.amount) }

func (s *size) withoutMargin() units.Amount {
	return min(max(s.steady.used, s.startup.used, s.kept()), s.larger())
}

// kept is the part of the present request that no node cuts: all of it if it must not be lowered, and otherwise what is used.
func (s *size) kept() units.Amount {
	if s.evidence.Basis == forecast.BasisRequests {
		return max(s.request, 0)
	}
	return max(min(s.request, s.steady.used), 0)
}

func sum(sizes []*size, of func(*size) units.Amount) units.Amount {
	var total units.Amount
	for _, s := range sizes {
		total += of(s)
	}
	return total
}
