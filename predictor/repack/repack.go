// Package repack plans the moves and swaps that free nodes, or relieve those that run hot. docs/reference/repack.md explains how.
//
// The search ranks nodes by how much spare capacity and how many moves it takes to free them. It puts each of a node's pods where it fits
// best, or displaces the cheapest other pods, which then need places too. A pod that keeps failing to find one becomes more expensive to
// displace, so the search does not loop. Once the end state is known, the moves are ordered so that each pod goes straight to its place if
// it can, and cycles become swaps. A small cluster is planned several times with noise. Work is counted in integers and limited by the
// number of nodes, so no clock decides anything.
package repack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/price"
)

// A Goal is what a plan is for.
type Goal string

// The goals.
const (
	// Free frees as many nodes as it can or, with prices, the dearest.
	Free Goal = "free"
	// Balance relieves the nodes whose bound passes the threshold.
	Balance Goal = "balance"
)

// Options say what a plan may do. Start from DefaultOptions.
type Options struct {
	Goal Goal
	// MaxMoves limits the plan, and MaxMovesPerNode what is spent on freeing or relieving one node.
	MaxMoves, MaxMovesPerNode int
	// MoveSingleReplicas lets a workload go down, if its only pod cannot start its replacement first.
	MoveSingleReplicas bool
	DeleteEmptyDirData bool
	// MinGain is the least that is worth a plan: a share of the nodes in use or of their cost, or for Balance of a node's capacity.
	MinGain float64
	// Prices make a plan save the most money, also by moving pods to cheaper nodes that are empty.
	Prices price.List
	// FindGains plans once more for each remedy, to say what that would gain.
	FindGains bool
	// Frozen, if not nil, says why a node must neither lose pods nor get any, if so.
	Frozen func(*corev1.Node) string
	// Forecast may be nil, unless the goal is Balance.
	Forecast *Forecast

	// supposed are the causes whose remedies count as applied.
	supposed []Cause
	// ignoreWishes lets services come together that ask to be apart.
	ignoreWishes bool
}

// A Forecast keeps a plan from taking a node's bound past a threshold. Its functions never give nil.
type Forecast struct {
	Threshold [3]float64
	// Node gives a node with the pods that it has in the snapshot.
	Node func(name string) *place.Node
	Pod  func(namespace, name string) *place.Pod
}

// DefaultOptions free nodes, with any number of moves.
func DefaultOptions() Options {
	return Options{Goal: Free, MaxMoves: math.MaxInt32, MaxMovesPerNode: 150, MinGain: 0.01}
}

// Validate returns all that is wrong but for a missing forecast, by the names of the flags.
func (o Options) Validate() error {
	var errs []error
	if o.Goal != Free && o.Goal != Balance {
		errs = append(errs, fmt.Errorf("--goal must be %s or %s, not %q", Free, Balance, o.Goal))
	}
	if o.MaxMoves < 0 || o.MaxMovesPerNode < 1 {
		errs = append(errs, errors.New("--max-moves must not be negative, and --max-moves-per-node must be at least 1"))
	}
	if !(o.MinGain >= 0 && o.MinGain <= 1) {
		errs = append(errs, errors.New("--min-gain must be from 0 to 100%"))
	}
	return errors.Join(append(errs, o.Prices.Validate())...)
}

// Plan gives the same plan for the same snapshot and options, on any machine.
func (s *Snapshot) Plan(ctx context.Context, opts Options) (*Plan, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.MaxMoves = min(opts.MaxMoves, math.MaxInt32)
	m := newModel(s, opts)
	if opts.Goal == Balance {
		if opts.Forecast == nil {
			return nil, errors.New("--goal balance needs forecasts; give a --server")
		}
		p := newPlanner(m, 0)
		p.balance(ctx)
		plan := m.summarise(p.stages, nil)
		p.addStuck(plan, nil)
		return plan, ctx.Err()
	}
	prices, err := m.prices()
	if err != nil {
		return nil, err
	}
	stages, dropped := m.freeing(ctx, valuesOf(prices))
	m.scatter(stages)
	plan, end := m.summarise(stages, prices), m.after(stages)
	if dropped != nil {
		plan.Dropped = dropped.reason
	}
	limited := m.limitedNodes(ctx, stages, dropped, valuesOf(prices))
	end.addStuck(plan, limited)
	end.addBlockers(plan, limited)
	if !opts.Prices.Empty() {
		plan.Smaller = end.smallerNodes(prices)
	}
	if opts.FindGains {
		end.addGains(ctx, plan, prices)
	}
	return plan, ctx.Err()
}

// A droppedPlan gains too little.
type droppedPlan struct {
	stages []stage
	reason string
}

// freeing gives the best plan for the goal Free, unless that is dropped.
func (m *model) freeing(ctx context.Context, values []int64) ([]stage, *droppedPlan) {
	all := newState(m).sumInUse(values)
	best := m.bestOfRuns(ctx, values)
	gain := all - best.value
	small := func() bool { return gain > 0 && float64(gain) < m.opts.MinGain*float64(all) }
	if small() && m.opts.MaxMoves-best.moves < m.opts.MaxMovesPerNode {
		// A plan that ran out of moves may be the first of several.
		unlimited := *m
		unlimited.opts.MaxMoves = math.MaxInt32
		gain = max(gain, all-unlimited.bestOfRuns(ctx, values).value)
	}
	if small() {
		return nil, &droppedPlan{best.stages, fmt.Sprintf("the best plan gains %.2g%%, which is less than --min-gain", 100*float64(gain)/float64(all))}
	}
	return best.stages, nil
}

func (s *state) sumInUse(values []int64) (sum int64) {
	for n, tenants := range s.tenants {
		sum += values[n] * int64(min(tenants, 1))
	}
	return sum
}

// More runs than these have stopped helping.
const plainRuns, maxRuns = 8, 32

// allowance is the work that a plan may take. Each node is an attempt that looks at the others.
func (m *model) allowance() int64 {
	n := int64(len(m.nodes))
	return min(6e7+55*n*n, 9e8)
}

// An outcome is the result of one run.
type outcome struct {
	stages []stage
	// value and millicores are those of the nodes that stay in use. gathered counts the workloads that come onto one node.
	value, millicores int64
	moves, gathered   int
}

func (o outcome) beats(other outcome) bool {
	return cmp.Or(
		cmp.Compare(o.value, other.value), cmp.Compare(o.moves, other.moves),
		cmp.Compare(o.millicores, other.millicores), cmp.Compare(o.gathered, other.gathered),
	) < 0
}

// bestOfRuns starts again with another seed while work is left, which only a small cluster has.
func (m *model) bestOfRuns(ctx context.Context, values []int64) (best outcome) {
	var millicores []int64
	for _, n := range m.nodes {
		millicores = append(millicores, n.allocatable[cpuResource])
	}
	for seed, left := uint64(0), m.allowance(); seed < maxRuns && left > 0; seed++ {
		p := newPlanner(m, seed)
		// In a small cluster, a scheduling rule often blocks the obvious choice. So the later runs choose with noise.
		p.gainAll(ctx, values, left, seed >= plainRuns)
		if len(p.stages) > 0 && ctx.Err() == nil {
			p.shorten()
		}
		run := outcome{p.stages, p.sumInUse(values), p.sumInUse(millicores), movesIn(p.stages), len(p.gathered())}
		if seed == 0 || run.beats(best) {
			best = run
		}
		// Another run that could not finish would be no better.
		left -= p.work
		if left < p.work/2 {
			break
		}
	}
	return best
}

// prices are all 1 if none were given.
func (m *model) prices() ([]float64, error) {
	prices := slices.Repeat([]float64{1}, len(m.nodes))
	if m.opts.Prices.Empty() {
		return prices, nil
	}
	for i, n := range m.nodes {
		node := price.NodeOfObject(n.Node)
		amount, ok := m.opts.Prices.Of(node)
		if !ok {
			return nil, price.Missing(node)
		}
		prices[i] = amount
	}
	return prices, nil
}

func valuesOf(prices []float64) (values []int64) {
	top := slices.Max(append(prices, math.SmallestNonzeroFloat64))
	for _, amount := range prices {
		values = append(values, int64(math.Ceil(amount/top*whole)))
	}
	return values
}
