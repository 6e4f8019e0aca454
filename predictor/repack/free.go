package repack

import (
	"context"
	"slices"
)

const (
	// movesPerPod stands in for no limit, so that moves still break ties between nodes.
	movesPerPod = 30
	// maxFailures in a row say that the cluster is full.
	maxFailures = 200
)

// A stage is the steps that free one node, or relieve it.
type stage struct {
	node  int
	steps []step
}

func (g stage) moves() (n int) {
	for _, s := range g.steps {
		n += len(s)
	}
	return n
}

func movesIn(stages []stage) (n int) {
	for _, g := range stages {
		n += g.moves()
	}
	return n
}

// after gives the state at the end of some stages.
func (m *model) after(stages []stage) *state {
	s := newState(m)
	for _, g := range stages {
		s.carryOut(g.steps...)
	}
	return s
}

// A planner adds stages for as long as moves and work are left.
type planner struct {
	*search
	sequencer *sequencer
	stages    []stage
	left      int
}

func newPlanner(m *model, seed uint64) *planner {
	s := newState(m)
	return &planner{search: newSearch(s, seed), sequencer: newSequencer(s, func(n int) bool { return s.tenants[n] > 0 }), left: m.opts.MaxMoves}
}

func (s *state) tenantsOf(n int) []int {
	return slices.DeleteFunc(slices.Clone(s.on[n]), func(p int) bool { return s.pods[p].resident })
}

// pinnedOn gives a pod that keeps its node in use for good, or -1.
func (s *state) pinnedOn(n int) int {
	for _, p := range s.on[n] {
		if !s.pods[p].resident && s.pods[p].stays != "" {
			return p
		}
	}
	return -1
}

func (s *state) mayFree(n int, values []int64) bool {
	return s.tenants[n] > 0 && s.pinnedOn(n) < 0 && values[n] > 0 && s.tenants[n] <= s.opts.MaxMovesPerNode
}

// realise finds steps for some moves, and carries them out.
func (p *planner) realise(moves []move, limit int) []step {
	q, mark := p.sequencer, len(p.journal)
	var pods []int
	for _, m := range moves {
		q.want[m.pod] = m.to
		pods = append(pods, m.pod)
	}
	q.steps = nil
	q.left = min(limit, p.left)
	done := q.bringAll(func() []int { return pods }) && !slices.ContainsFunc(moves, p.strands)
	for _, m := range moves {
		q.want[m.pod] = lifted
	}
	if !done {
		p.undo(mark)
		return nil
	}
	p.left -= stage{steps: q.steps}.moves()
	return q.steps
}

// shortlist ranks the nodes that may be freed. It marks as doubtful those that could be freed if only the sums of requests counted.
func (p *planner) shortlist(values []int64, blurred bool) (queue []candidate, moveCost int64) {
	for n := range p.nodes {
		p.open[n] = p.tenants[n] > 0
		if p.mayFree(n, values) {
			queue = append(queue, candidate{node: n, value: values[n]})
		}
	}
	reach, moveCost := p.rank(queue, min(p.left, movesPerPod*len(p.pods)))
	if blurred {
		p.blurOrder(queue)
	}
	doubtful := make([]bool, len(p.nodes))
	for _, c := range queue[:reach] {
		p.doubtful = append(p.doubtful, c.node)
		doubtful[c.node] = true
	}
	for n, open := range p.open {
		if open && !doubtful[n] {
			p.keepers = append(p.keepers, n)
		}
	}
	p.setScale(newScale(p.state, p.keepers))
	if blurred {
		p.blurSizes()
	}
	return queue, moveCost
}

// gainAll frees what the nodes in use have room for. With prices, it then turns to the empty ones.
func (p *planner) gainAll(ctx context.Context, values []int64, budget int64, blurred bool) {
	p.freeNodes(ctx, values, budget, blurred)
	if !p.opts.Prices.Empty() {
		// Trades get some work even if all has been spent.
		p.makeTrades(ctx, values, max(budget, p.work+budget/4))
	}
}

// freeNodes tries each candidate with few displacements, and again with more when that has become the best value left.
func (p *planner) freeNodes(ctx context.Context, values []int64, budget int64, blurred bool) {
	queue, moveCost := p.shortlist(values, blurred)
	spare := p.spare()
	for failures := 0; len(queue) > 0 && failures < maxFailures && p.work < budget && ctx.Err() == nil; {
		c := queue[0]
		queue = queue[1:]
		limit := min(p.left, p.opts.MaxMovesPerNode)
		most := min(limit-p.tenants[c.node], 2*len(p.pods))
		if most < 0 || !hasRoom(spare, p.takes(c.node)) {
			continue
		}
		switch {
		case p.free(c.node, min(c.displaced, most), limit):
			spare = p.spare()
			failures = 0
			p.work += int64(len(p.nodes))
		case c.displaced < most:
			more := 3*c.displaced + 2
			c.cost += moveCost * int64(min(more, most)-c.displaced)
			c.displaced = more
			i, _ := slices.BinarySearchFunc(queue, c, byValue)
			queue = slices.Insert(queue, i, c)
		default:
			failures++
		}
	}
}

func (p *planner) free(n, displaced, limit int) bool {
	p.open[n] = false
	moves := p.rehome(p.tenantsOf(n), displaced)
	var steps []step
	if moves != nil {
		steps = p.realise(moves, limit)
	}
	p.open[n] = steps == nil
	if steps == nil {
		return false
	}
	p.addStage(stage{n, steps})
	return true
}

// addStage takes one whose steps have been carried out.
func (p *planner) addStage(g stage) {
	p.stages = append(p.stages, g)
	p.open[g.node] = false
	freed := func(n int) bool { return n == g.node }
	p.keepers = slices.DeleteFunc(p.keepers, freed)
	p.doubtful = slices.DeleteFunc(p.doubtful, freed)
}
