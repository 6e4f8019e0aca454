package savings

import (
	"cmp"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// The measures that a report gives costs in, and their number.
const (
	money = iota
	nodeHours
	coreHours
	measures
)

// A rowKey names a row of a report. What the report is not split by is empty.
type rowKey struct{ month, day, group, namespace string }

func (k rowKey) compare(o rowKey) int {
	return cmp.Or(cmp.Compare(k.month, o.month), cmp.Compare(k.day, o.day), cmp.Compare(k.group, o.group), cmp.Compare(k.namespace, o.namespace))
}

// A sum has the figures of a row.
type sum struct {
	offered, used, freed hours
	earned               float64
	costs                [measures]costs
	// These tell zero from unknown.
	hasEarned, hasCosts, hasMoney bool
}

func (s sum) plus(o sum) sum {
	s.offered.add(o.offered)
	s.used.add(o.used)
	s.freed.add(o.freed)
	s.earned += o.earned
	for i := range s.costs {
		s.costs[i] = s.costs[i].plus(o.costs[i])
	}
	s.hasEarned = s.hasEarned || o.hasEarned
	s.hasCosts = s.hasCosts || o.hasCosts
	s.hasMoney = s.hasMoney || o.hasMoney
	return s
}

func (s sum) message(key rowKey) *headroomv1.SavingsRow {
	m := &headroomv1.SavingsRow{
		Month: key.month, Day: key.day, Group: key.group, Namespace: key.namespace,
		OfferedCoreHours: s.offered[0], OfferedGibHours: s.offered[1], UsedCoreHours: s.used[0], UsedGibHours: s.used[1],
		FreedCoreHours: s.freed[0], FreedGibHours: s.freed[1],
	}
	if s.hasEarned || s.hasMoney && s.used == (hours{}) {
		m.Earned = new(s.earned)
	}
	if s.hasCosts {
		m.NodeHours = s.costs[nodeHours].message()
		m.CoreHours = s.costs[coreHours].message()
	}
	if s.hasMoney {
		m.Money = s.costs[money].message()
	}
	return m
}
