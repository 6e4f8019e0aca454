// Package simulate places the pods of a history on empty nodes by several strategies, and replays what they then used.
//
// When requests are ignored, the other systems' rules still estimate a new pod by its unfitted requests. The strategy "fixed" ranks nodes
// by their level and "dynamic" by its rise, so they differ in more than their weights.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/units"
)

const (
	// A node is overloaded while any resource is above overloadAt. Enough nodes keep that under overloadLimit of the time.
	overloadAt    = 0.8
	overloadLimit = 0.001
	// These keep a run to minutes.
	maxNodes  = 10_000
	maxOrders = 1000
)

// Options say what to simulate. Start from DefaultOptions.
type Options struct {
	// Size is each node's. A resource that it lacks is left out.
	Size            units.Amounts
	History, Replay time.Duration
	// Nodes is the cluster's size for the spread and the overload. If 0, it is the fewest that the dynamic strategy needs.
	Nodes   int
	Orders  int
	Seed    uint64
	MaxPods int
	Zone    *time.Location
	// Threshold is the extender's, and MaxRatio the webhook's.
	Threshold, MaxRatio [3]float64
	// Cluster has the HPAs, LimitRanges and heaps that fitting allows for.
	Cluster *fitplan.Cluster
	// Progress, if not nil, is told the share that is done.
	Progress func(done float64)
}

// DefaultOptions lack only the size.
func DefaultOptions() Options {
	return Options{
		History: forecast.MaxHorizon, Replay: forecast.MaxHorizon, Orders: 8, Seed: 1, MaxPods: 2000,
		Threshold: place.DefaultPolicy().Threshold, MaxRatio: fit.DefaultMaxRatio(), Cluster: &fitplan.Cluster{},
	}
}

// Validate returns all that is wrong, by the names of the flags.
func (o Options) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(o.Size.Count() > 0, "give the size of a node, as in --node-size cpu=64,memory=256Gi")
	check(o.Size.Get(units.Memory) < 0 || o.Size.Get(units.Memory) >= 64*units.MiB, "--node-size: memory is in bytes; write 256Gi for GiB")
	check(o.Size.Get(units.Disk) < 0 || o.Size.Get(units.Disk) >= 64*units.MiB, "--node-size: disk is in bytes; write 500Gi for GiB")
	check(o.Size.Get(units.CPU) != 0, "--node-size: cpu must be above zero")
	check(o.History >= 2*time.Hour, "--history must be at least 2h")
	check(o.Replay >= time.Hour, "--replay must be at least 1h")
	check(o.Nodes >= 0 && o.Nodes <= maxNodes, "--nodes must be from 1 to %d", maxNodes)
	check(o.Orders >= 1 && o.Orders <= maxOrders, "--orders must be from 1 to %d", maxOrders)
	check(o.MaxPods >= 1, "--max-pods must be at least 1")
	return errors.Join(errs...)
}

// A Result compares the strategies. Shares are from 0 to 1.
type Result struct {
	Pods   int       `json:"pods"`
	Orders int       `json:"orders"`
	Start  time.Time `json:"replayStart,omitzero"`
	End    time.Time `json:"replayEnd,omitzero"`
	// Size is in cores and bytes.
	Size map[string]float64 `json:"nodeSize"`
	// NodesByRequests is the fewest that cover the sum of the requests.
	NodesByRequests int `json:"nodesByRequests"`
	// Nodes is the cluster's size for each strategy's spread and overload.
	Nodes      int       `json:"nodes"`
	Strategies []Outcome `json:"strategies"`
	Notes      []string  `json:"notes"`
	// All is absent unless the pods that were placed are a sample.
	All *Estimate `json:"allPods,omitempty"`

	resources []units.Resource
	size      units.Amounts
}

// An Estimate scales the extender's outcome on a sample up to all pods: by their requests, or else by their number.
type Estimate struct {
	Pods              int  `json:"pods"`
	NodesByRequests   int  `json:"nodesByRequests"`
	FewestNodes       *int `json:"fewestNodes"`
	FewestNodesFitted *int `json:"fewestNodesFitted"`
}

// An Outcome is one strategy's, as means over the orders.
type Outcome struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// FewestNodes ignores requests, and FewestNodesFitted honours them as the webhook would fit them. Nil means that no number was enough.
	FewestNodes       *int `json:"fewestNodes"`
	FewestNodesFitted *int `json:"fewestNodesFitted"`
	// Spread is the standard deviation over nodes of their 99th percentile of utilisation.
	Spread map[string]float64 `json:"spread"`
	// Overload is the share of node-samples that are above 80% on any resource.
	Overload float64 `json:"overload"`

	// p99 has those percentiles of all nodes in all orders.
	p99 [3][]float64
}

// Run compares the strategies on some pods.
func Run(ctx context.Context, in *Input, opts Options) (*Result, error) {
	for _, p := range in.pods {
		in.unpack(p)
	}
	s := &simulation{Options: opts, Input: in}
	res := &Result{
		Pods: len(in.pods), Orders: opts.Orders, Start: in.start, End: in.end, Size: map[string]float64{}, Nodes: opts.Nodes,
		NodesByRequests: s.covering(func(p *pod) shares { return p.requests }), Notes: slices.Clone(in.Notes), resources: in.resources, size: in.size,
	}
	for _, r := range in.resources {
		res.Size[r.String()] = r.ToBase(in.size.Get(r))
	}
	least := s.leastNodes()
	for i, st := range strategies {
		o := Outcome{Name: st.name, Description: st.description, Spread: map[string]float64{}}
		o.FewestNodes = s.fewest(ctx, st, least, false)
		o.FewestNodesFitted = s.fewest(ctx, st, max(least, s.covering(func(p *pod) shares { return p.fitted })), true)
		res.Strategies = append(res.Strategies, o)
		if opts.Progress != nil {
			opts.Progress(float64(i+1) / float64(len(strategies)))
		}
	}
	if dynamic := res.Strategies[len(strategies)-1].FewestNodes; res.Nodes == 0 && dynamic != nil {
		res.Nodes = *dynamic
	} else if res.Nodes == 0 {
		res.Nodes = max(res.NodesByRequests, least)
	}
	for i, st := range strategies {
		res.Strategies[i].describe(s.trials(ctx, st, res.Nodes, false, true), in.resources)
	}
	res.All = s.estimate(res.Strategies[len(strategies)-1])
	return res, ctx.Err()
}

func (s *simulation) estimate(own Outcome) *Estimate {
	if s.allPods == len(s.pods) {
		return nil
	}
	var placed shares
	for _, p := range s.pods {
		placed.add(p.requests)
	}
	all := s.shares(s.allRequests)
	requested, factor := float64(slices.Max(all[:])), float64(s.allPods)/float64(len(s.pods))
	if part := float64(slices.Max(placed[:])); part > 0 && requested >= part {
		factor = requested / part
	}
	scaled := func(nodes *int) *int {
		if nodes == nil {
			return nil
		}
		return new(int(math.Ceil(float64(*nodes) * factor)))
	}
	return &Estimate{Pods: s.allPods, NodesByRequests: int(math.Ceil(requested - 1e-4)), FewestNodes: scaled(own.FewestNodes), FewestNodesFitted: scaled(own.FewestNodesFitted)}
}

type simulation struct {
	Options
	*Input
}

// trials runs every order, on all cores.
func (s *simulation) trials(ctx context.Context, st strategy, nodes int, fitted, detailed bool) []trial {
	all := make([]trial, s.Orders)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for order := range all {
		group.Go(func() error {
			if placed := s.place(ctx, st, nodes, order, fitted); placed == nil {
				all[order].overload = math.Inf(1)
			} else {
				all[order] = s.replay(placed, detailed)
			}
			return nil
		})
	}
	_ = group.Wait() // No trial gives an error.
	return all
}

// fewest tries one size after another, since one node more can be a little worse, which rules out a binary search. Past 100 nodes it goes in steps of 2%.
func (s *simulation) fewest(ctx context.Context, st strategy, least int, fitted bool) *int {
	most := min(4*least+32, len(s.pods), maxNodes)
	for n := least; n <= most && ctx.Err() == nil; n += max(n/50, 1) {
		if meanOverload(s.trials(ctx, st, n, fitted, false)) < overloadLimit {
			return &n
		}
	}
	return nil
}

// covering is the fewest nodes that hold a sum.
func (s *simulation) covering(of func(*pod) shares) (nodes int) {
	for _, r := range s.resources {
		var sum float64
		for _, p := range s.pods {
			sum += float64(of(p)[r])
		}
		nodes = max(nodes, int(math.Ceil(sum-1e-4)))
	}
	return nodes
}

// leastNodes is where the search starts. Whenever the sum of all usage overloads the cluster, it overloads a node.
func (s *simulation) leastNodes() int {
	total := s.sum(s.pods, nil)
	for n := 1; ; n += max(n/100, 1) {
		if float64(total.above(overloadAt*float32(n)))/float64(n*s.samples) < overloadLimit {
			return n
		}
	}
}
