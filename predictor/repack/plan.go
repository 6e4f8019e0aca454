package repack

import (
	"cmp"
	"slices"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/units"
)

// A Plan is steps, each of which is valid once those before it are done.
type Plan struct {
	Goal Goal `json:"goal"`
	// NodesBefore and NodesAfter count the nodes in use.
	NodesBefore int `json:"nodesBefore"`
	NodesAfter  int `json:"nodesAfter"`
	// NodesFreed is more than their difference if the plan takes empty nodes into use. FreedCores are those of the freed nodes.
	NodesFreed int     `json:"nodesFreed"`
	FreedCores float64 `json:"freedCores"`
	// Saving is how far the prices of the nodes in use fall, if there are prices. It is in Currency, for each Period.
	Saving   *float64     `json:"saving,omitempty"`
	Currency string       `json:"currency,omitempty"`
	Period   price.Period `json:"period,omitempty"`
	Moves    int          `json:"moves"`
	// Pods counts those that are neither static, a DaemonSet's nor terminating. MovablePods are those of them that may move.
	Pods        int `json:"pods"`
	MovablePods int `json:"movablePods"`
	// Astray counts the pods that were left out, because their nodes are not in the snapshot.
	Astray int `json:"astray,omitempty"`
	// Dropped says why a plan that was found is not given.
	Dropped string `json:"dropped,omitempty"`
	Steps   []Step `json:"steps"`
	// Nodes are all, by name.
	Nodes []Change `json:"nodes"`
	// Stuck are the nodes that stay nearly empty, the emptiest first. For Balance, they are those that stay hot.
	Stuck []Stuck `json:"stuck"`
	// Blockers add up what keeps each node in use after the plan.
	Blockers []Blocker  `json:"blockers,omitempty"`
	Together []Together `json:"together,omitempty"`
	Gathered []Gathered `json:"gathered,omitempty"`
	// Smaller starts with the largest saving.
	Smaller []Smaller `json:"smaller,omitempty"`
	// Notes say what it could not take into account.
	Notes []string `json:"notes,omitempty"`
}

// Touched gives the nodes that lose or get pods: first those that the plan is for, in its order, and then the others by name.
func (p *Plan) Touched() []Change {
	touched, order := map[string]bool{}, map[string]int{}
	for i, s := range p.Steps {
		order[s.For] = i - len(p.Steps)
		for _, m := range s.Moves {
			touched[m.From], touched[m.To] = true, true
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(p.Nodes), func(c Change) bool { return !touched[c.Name] })
	slices.SortStableFunc(nodes, func(a, b Change) int { return cmp.Compare(order[a.Name], order[b.Name]) })
	return nodes
}

// A Step is a move or a swap between two nodes. All its pods leave, and then they arrive in order.
type Step struct {
	Moves []Move `json:"moves"`
	// For is the node that it helps to free or relieve. That is done after the last of a run of such steps.
	For string `json:"for"`
}

// A Move names a pod as "namespace/name". A pod keeps that name in later steps, whatever its replacement is called.
type Move struct {
	Pod  string `json:"pod"`
	From string `json:"from"`
	To   string `json:"to"`
	// StartsFirst says that the pod runs until its replacement is ready. Such a move is alone in its step.
	StartsFirst bool `json:"startsFirst,omitempty"`
}

// A Change is a node before and after a plan.
type Change struct {
	Name   string `json:"name"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// A Load describes the pods that keep a node in use.
type Load struct {
	Pods int `json:"pods"`
	// Requested is their highest share of any resource that the node can allocate.
	Requested float64 `json:"requested"`
	// Bound is the highest share of any resource that the node's forecast reaches. It is 0 for a node without recent samples.
	Bound float64 `json:"bound,omitempty"`
}

// A Stuck node has a reason, which is of one Pod unless that is empty.
type Stuck struct {
	Node   string `json:"node"`
	Pod    string `json:"pod,omitempty"`
	Reason string `json:"reason"`
}

// A Blocker adds up one cause that keeps nodes in use. A node or a pod may count for several.
type Blocker struct {
	Cause Cause  `json:"cause"`
	What  string `json:"what"`
	Nodes int    `json:"nodes"`
	// Pods are those that it pins, of which Example is one.
	Pods    int    `json:"pods"`
	Example string `json:"example,omitempty"`
	// Remedy is the flag, annotation or change that lifts it, if there is one. Gain is what that alone would add to the plan.
	Remedy string `json:"remedy,omitempty"`
	Gain   *Gain  `json:"gain,omitempty"`
}

// A Gain is how many more nodes a plan would free and, with prices, how much more it would save.
type Gain struct {
	Nodes  int     `json:"nodes"`
	Saving float64 `json:"saving,omitempty"`
}

// Together is what several remedies would gain at once.
type Together struct {
	Causes []Cause `json:"causes"`
	Remedy string  `json:"remedy"`
	Gain   *Gain   `json:"gain"`
}

// A Gathered workload had replicas on several nodes, and ends with all on one.
type Gathered struct {
	// Owner is "namespace/kind/name".
	Owner string `json:"owner"`
	Node  string `json:"node"`
	Pods  int    `json:"pods"`
}

// Smaller says that a node of a smaller and cheaper instance type would hold all that a node has after the plan.
type Smaller struct {
	Node   string  `json:"node"`
	Type   string  `json:"type"`
	Saving float64 `json:"saving"`
}

// summarise gives the steps and their outcome, but no reasons.
func (m *model) summarise(stages []stage, prices []float64) *Plan {
	s := newState(m)
	plan := &Plan{Goal: m.opts.Goal, Steps: []Step{}, Nodes: []Change{}, Stuck: []Stuck{}, Moves: movesIn(stages)}
	m.countPods(plan)
	for n := range m.nodes {
		plan.Nodes = append(plan.Nodes, Change{Name: m.nodes[n].Name, Before: s.load(n)})
	}
	for _, g := range stages {
		for _, moves := range g.steps {
			plan.Steps = append(plan.Steps, Step{Moves: s.named(moves), For: m.nodes[g.node].Name})
			s.carryOut(moves)
		}
	}
	for n := range m.nodes {
		c := &plan.Nodes[n]
		c.After = s.load(n)
		plan.NodesBefore += min(c.Before.Pods, 1)
		plan.NodesAfter += min(c.After.Pods, 1)
	}
	if plan.Goal == Free {
		m.addSavings(plan, prices)
	}
	for _, p := range s.gathered() {
		owner := m.pods[p].owner
		plan.Gathered = append(plan.Gathered, Gathered{owner, m.nodes[s.at[p]].Name, len(m.replicas[owner])})
	}
	return plan
}

func (m *model) countPods(plan *Plan) {
	for _, n := range m.astray {
		plan.Astray += n
	}
	if plan.Astray > 0 {
		plan.Notes = append(plan.Notes, "Left out "+units.Counted(plan.Astray, "pod")+" on nodes that are not in the snapshot.")
	}
	for _, p := range m.pods {
		if p.resident || p.isStatic {
			continue
		}
		plan.Pods++
		if p.stays == "" {
			plan.MovablePods++
		}
	}
}

// named describes the step that is next.
func (s *state) named(moves step) (named []Move) {
	for _, v := range moves {
		p := &s.pods[v.pod]
		startsFirst := (p.single || p.mustStartFirst) && s.canStartFirst(moves)
		named = append(named, Move{p.String(), s.nodes[v.from].Name, s.nodes[v.to].Name, startsFirst})
	}
	return named
}

func (m *model) addSavings(plan *Plan, prices []float64) {
	var saving float64
	var millicores int64
	for n, c := range plan.Nodes {
		switch {
		case c.Before.Pods > 0 && c.After.Pods == 0:
			plan.NodesFreed++
			millicores += m.nodes[n].allocatable[cpuResource]
			saving += prices[n]
		case c.Before.Pods == 0 && c.After.Pods > 0:
			saving -= prices[n]
		}
	}
	plan.FreedCores = float64(millicores) / 1000
	if !m.opts.Prices.Empty() {
		plan.Saving = &saving
		plan.Currency = m.opts.Prices.Currency
		plan.Period = cmp.Or(m.opts.Prices.Period, price.Hour)
	}
}

func (s *state) load(n int) Load {
	l, sums := Load{Pods: s.tenants[n]}, make([]int64, len(s.resources))
	for _, p := range s.tenantsOf(n) {
		for r, v := range s.pods[p].requests {
			sums[r] += v
		}
	}
	for r, all := range s.nodes[n].allocatable {
		if all > 0 {
			l.Requested = max(l.Requested, float64(sums[r]*1000/all)/1000)
		}
	}
	if s.opts.Forecast != nil && s.nodes[n].forecast.Measured() {
		bounds, _ := s.forecastOf(n).Shares()
		l.Bound = float64(int(1000*slices.Max(bounds[:]))) / 1000
	}
	return l
}
