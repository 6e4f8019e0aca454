package repack

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// This file decides which steps may be made at the same time. A wave is consecutive steps that are valid in any order, and at any pace.

// LongestWave gives as many of the first steps as may be a wave, going only by their nodes. The first step is always among them.
// They are all for one node, so that a plan can still be stopped after any node without a move made in vain.
func LongestWave(steps []Step, maxSteps, maxNodes int) []Step {
	nodes := map[string]bool{}
	for i, next := range steps {
		nodes[next.For] = true
		for _, v := range next.Moves {
			nodes[v.From] = true
			nodes[v.To] = true
		}
		sharesRoom := func(earlier Step) bool { return next.fills(earlier) || earlier.fills(next) }
		if i > 0 && (i >= maxSteps || len(nodes) > maxNodes || next.For != steps[0].For || slices.ContainsFunc(steps[:i], sharesRoom)) {
			return steps[:i]
		}
	}
	return steps
}

// fills reports whether a step brings a pod to a node from which another takes one, and so may need the room that the other makes.
// Two steps may leave the same node, or go to the same node: pods that fit together do so in any order.
func (s Step) fills(other Step) bool {
	return slices.ContainsFunc(s.Moves, func(arrival Move) bool {
		return slices.ContainsFunc(other.Moves, func(departure Move) bool { return arrival.To == departure.From })
	})
}

// CountIndependent says how many of the first steps of LongestWave are valid now, and have pods that cannot affect each other.
func (s *Snapshot) CountIndependent(wave []Step, opts Options) int {
	// As in Check, the plan has already weighed these.
	opts.ignoreWishes = true
	now := newState(newModel(s, opts))
	var moved []*pod
	for i, next := range wave {
		moves, valid := now.carryOutIfValid(next)
		if !valid {
			return i
		}
		earlier := moved
		for _, v := range moves {
			p := &now.pods[v.pod]
			if slices.ContainsFunc(earlier, p.interferesWith) {
				return i
			}
			moved = append(moved, p)
		}
		if i > 0 && now.competeForQuota(moved) {
			return i
		}
	}
	return len(wave)
}

func (s *state) carryOutIfValid(named Step) (moves step, valid bool) {
	for _, v := range named.Moves {
		found, err := s.find(v)
		if err != nil {
			return nil, false
		}
		moves = append(moves, found)
	}
	if len(moves) == 0 || len(moves) > maxStep || s.together(moves) != "" || s.checkDowntime(named.Moves, moves) != nil {
		return nil, false
	}
	_, obstacle := s.fits(moves)
	return moves, obstacle == allowed
}

// interferesWith reports whether two pods must not be on their way at the same time.
func (p *pod) interferesWith(other *pod) bool {
	sharesBudget := slices.ContainsFunc(p.budgets, func(b *budget) bool { return slices.Contains(other.budgets, b) })
	return p.owner == other.owner || sharesBudget || p.hasRuleThatCounts(other.class) || other.hasRuleThatCounts(p.class)
}

// competeForQuota reports whether a ResourceQuota counts several of some pods, and has no room for all their replacements beside them.
// An evicted pod counts until it has ended.
func (m *model) competeForQuota(pods []*pod) bool {
	for _, quota := range m.quotas {
		isOutside := func(c *class) bool { return c.first.namespace != namespaceOf(quota) || !c.scope().In(quota.Spec) }
		sharing := slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return isOutside(p.class) })
		if len(sharing) < 2 {
			continue
		}
		covered := slices.DeleteFunc(slices.Clone(m.classes), isOutside)
		for name, hard := range quota.Spec.Hard {
			var needed resource.Quantity
			for _, p := range sharing {
				charge, _ := p.charge(name)
				needed.Add(charge)
			}
			if needed.IsZero() {
				continue
			}
			needed.Add(usedOf(quota, name, covered))
			if needed.Cmp(hard) > 0 {
				return true
			}
		}
	}
	return false
}

// hasRuleThatCounts reports whether the nodes that a class may go to depend on where another's pods are, beyond each node itself.
func (c *class) hasRuleThatCounts(other *class) bool {
	return slices.ContainsFunc(other.counted, func(t *tally) bool {
		return slices.Contains(c.avoid, t) ||
			slices.ContainsFunc(c.seek, func(a attraction) bool { return a.tally == t }) ||
			slices.ContainsFunc(c.spreads, func(s spread) bool { return s.tally == t })
	})
}
