package repack

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// mostSuppositions is how many other plans are made at a time. Each has its own model of the cluster.
const mostSuppositions = 3

// addBlockers adds up what keeps the nodes in use. limited are the nodes that only a limit keeps.
func (s *state) addBlockers(plan *Plan, limited map[int]string) {
	sums, examples := map[Cause]Blocker{}, map[Cause]int{}
	for n := range s.nodes {
		for cause, pods := range s.causesOn(n, limited[n] != "") {
			b := sums[cause]
			for _, p := range pods {
				// The best example has no other pin.
				if b.Example == "" || len(s.pins[p]) < len(s.pins[examples[cause]]) {
					b.Example, examples[cause] = s.pods[p].String(), p
				}
			}
			b.Nodes++
			b.Pods += len(pods)
			sums[cause] = b
		}
	}
	for _, w := range wordings {
		if b, found := sums[w.cause]; found {
			b.Cause = w.cause
			b.What = w.what
			b.Remedy = w.remedy
			plan.Blockers = append(plan.Blockers, b)
		}
	}
}

// causesOn gives the pods of a node that each cause pins.
func (s *state) causesOn(n int, limited bool) map[Cause][]int {
	causes := map[Cause][]int{}
	for _, p := range s.tenantsOf(n) {
		for _, pin := range s.pins[p] {
			if !slices.Contains(causes[pin.Cause], p) {
				causes[pin.Cause] = append(causes[pin.Cause], p)
			}
		}
	}
	switch {
	case s.tenants[n] == 0 || len(causes) > 0:
	case limited:
		causes[CauseLimit] = nil
	default:
		causes[CauseRoom] = nil
	}
	return causes
}

// addGains plans again for each remedy, for both flags, and for all remedies together.
func (s *state) addGains(ctx context.Context, plan *Plan, prices []float64) {
	var work errgroup.Group
	work.SetLimit(mostSuppositions)
	suppose := func(causes ...Cause) *Gain {
		gain := &Gain{}
		if s.wouldUnpin(causes) {
			work.Go(func() error {
				*gain = s.gainWithout(ctx, causes, plan, prices)
				return nil
			})
		}
		return gain
	}
	var liftable []Cause
	for i, b := range plan.Blockers {
		if b.Remedy != "" {
			plan.Blockers[i].Gain = suppose(b.Cause)
			liftable = append(liftable, b.Cause)
		}
	}
	flags := []Cause{CauseSingleReplica, CauseEmptyDir}
	if len(liftable) >= len(flags) && slices.Equal(liftable[:len(flags)], flags) {
		plan.Together = append(plan.Together, Together{flags, wordings[0].remedy + " and " + wordings[1].remedy, suppose(flags...)})
	}
	if len(liftable) > 1 && !slices.Equal(liftable, flags) {
		plan.Together = append(plan.Together, Together{liftable, "all of these", suppose(liftable...)})
	}
	_ = work.Wait() // None fails.
}

// wouldUnpin reports whether some node may be pinned by these causes alone.
func (s *state) wouldUnpin(causes []Cause) bool {
	for n := range s.nodes {
		if s.pinnedOn(n) < 0 {
			continue
		}
		remains := func(p int) bool {
			rest := slices.Clone(s.pins[p])
			rest.suppose(causes)
			// A full quota no longer holds a pod once that may go down, so only a new plan can tell.
			rest.lift(CauseQuota)
			return len(rest) > 0
		}
		if !slices.ContainsFunc(s.tenantsOf(n), remains) {
			return true
		}
	}
	return false
}

// gainWithout gives how much more than a plan the same command would free, if some causes were lifted.
func (m *model) gainWithout(ctx context.Context, causes []Cause, plan *Plan, prices []float64) Gain {
	opts := m.opts
	opts.supposed = causes
	other := newModel(m.Snapshot, opts)
	stages, _ := other.freeing(ctx, valuesOf(prices))
	outcome := other.summarise(stages, prices)
	gain := Gain{Nodes: max(outcome.NodesFreed-plan.NodesFreed, 0)}
	if plan.Saving != nil {
		gain.Saving = max(*outcome.Saving-*plan.Saving, 0)
	}
	return gain
}
