package assess

import (
	"cmp"
	"maps"
	"slices"

	"headroom.dev/headroom/clients/internal/fitting"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/reserved"
)

// This file shares the cost and the saving out among workloads, teams, what is shared and what is idle.

// noTeam is that of the workloads that lack the team's label.
const noTeam = "(no label)"

// A part is a share of the cluster. Its money is hourly.
type part struct {
	now, after   price.Size
	cost, saving float64
}

func (p part) plus(o part) part {
	return part{p.now.Plus(o.now), p.after.Plus(o.after), p.cost + o.cost, p.saving + o.saving}
}

func (p part) minus(o part) part {
	return p.plus(part{o.now.Times(-1), o.after.Times(-1), -o.cost, -o.saving})
}

func (a *assessment) share(name string, p part) Share {
	return Share{
		Name: name, Now: amountsOf(p.now), After: amountsOf(p.after),
		Cost: a.monthly(p.cost), CostAfter: a.monthly(p.cost - p.saving), Saving: a.monthly(p.saving),
	}
}

// isShared is true of what every team needs: the pods of each node, and Kubernetes' and Headroom's own.
func isShared(w *assessed, own string) bool {
	return staysOnNode(w.model) || fitting.IsSystem(w.Namespace, own)
}

func (a *assessment) shareOut(after *outcome) {
	whole := part{now: sizeOf(a.cluster.machines), after: sizeOf(after.staying), cost: hourlyCost(a.cluster.machines)}
	whole.saving = whole.cost - hourlyCost(after.staying)
	byName := map[string]*machine{}
	for _, m := range a.cluster.machines {
		byName[m.Name] = m
	}
	// A node that the plan adds is priced under the name of the one that it copies.
	staying := map[string]float64{}
	for _, m := range after.staying {
		staying[m.priced.Name]++
	}
	parts := make([]part, len(a.workloads), len(a.workloads)+1)
	for i, w := range a.workloads {
		parts[i] = a.partOf(w, byName, staying)
	}
	parts = append(parts, a.reservedPart(after.staying))
	order := rankByFreed(parts[:len(a.workloads)])
	idle := settle(parts, whole)

	teams, shared := map[string]part{}, parts[len(parts)-1]
	namespaces := a.cluster.namespaceLabels()
	for _, i := range order {
		w, team := a.workloads[i], ""
		if isShared(w, a.cluster.own) {
			shared = shared.plus(parts[i])
		} else {
			team = a.teamOf(w, namespaces)
			teams[team] = teams[team].plus(parts[i])
		}
		a.result.Workloads = append(a.result.Workloads, a.describeWorkload(w, team, parts[i]))
	}
	for _, name := range slices.SortedFunc(maps.Keys(teams), func(a, b string) int {
		return cmp.Or(cmp.Compare(teams[b].saving, teams[a].saving), cmp.Compare(teams[b].cost, teams[a].cost), cmp.Compare(a, b))
	}) {
		a.result.Teams = append(a.result.Teams, a.share(name, teams[name]))
	}
	a.result.Shared = a.share("(shared)", shared)
	a.result.Idle = a.share("(idle)", idle)
	if _, unlabelled := teams[noTeam]; unlabelled && len(teams) == 1 {
		a.result.note("No workload or namespace has the label %s.", a.opts.TeamLabel)
	}
}

// partOf gives as the saving all that the workload's freed requests cost. staying counts what remains of each node: 0, 1, or more with its copies.
func (a *assessment) partOf(w *assessed, machines map[string]*machine, staying map[string]float64) (p part) {
	pods := w.pods
	if len(pods) == 0 {
		pods = append(pods, w.model)
	}
	weight := w.meanReplicas(a.times) / float64(len(pods))
	for _, pod := range pods {
		rates := a.clusterRates
		if m := machines[pod.Spec.NodeName]; m != nil {
			rates = a.prices.Split(m.hourly, m.priced.Size)
		}
		written, fitted := price.SizeIn(reserved.ByPod(pod)), price.SizeIn(reserved.ByPod(a.withFit(w, pod)))
		a.requested = a.requested.plus(part{now: written.Times(weight), after: fitted.Times(weight)})
		now, after := held(written, w.known.usage).Times(weight), held(fitted, w.known.usage).Times(weight)
		if staysOnNode(pod) {
			after = after.Times(staying[pod.Spec.NodeName])
		}
		p = p.plus(part{now, after, rates.Of(now), rates.Of(now) - rates.Of(after)})
	}
	return p
}

// held is what a pod takes of a node: its request, or its mean usage where that is more.
func held(requests, usage price.Size) price.Size {
	return price.Size{Cores: max(requests.Cores, usage.Cores), GiB: max(requests.GiB, usage.GiB), GPUs: requests.GPUs}
}

// reservedPart is what the nodes keep from pods, for their own system.
func (a *assessment) reservedPart(staying []*machine) (p part) {
	reserve := func(m *machine) (price.Size, float64) {
		size := m.priced.Size.Plus(price.SizeIn(m.Status.Allocatable).Times(-1))
		size.GPUs = 0
		return size, a.prices.Split(m.hourly, m.priced.Size).Of(size)
	}
	for _, m := range a.cluster.machines {
		size, cost := reserve(m)
		p = p.plus(part{now: size, cost: cost, saving: cost})
	}
	for _, m := range staying {
		size, cost := reserve(m)
		p = p.plus(part{after: size, saving: -cost})
	}
	return p
}

// rankByFreed gives the indexes of the parts, starting with the one whose freed requests cost the most.
func rankByFreed(parts []part) []int {
	order := make([]int, len(parts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(parts[j].saving, parts[i].saving) })
	return order
}

// settle changes the parts so that they add up to the whole, together with the idle rest, which it returns.
//
// Freed requests are money only as far as nodes go, so all savings shrink by one factor if they are more than the whole's.
// Requests that rise do not offset them in that, or one team would save what another takes up, although no node goes.
// Where the parts would cost more than the nodes do, before or after, they bear that cost in proportion, and nothing is idle.
func settle(parts []part, whole part) (idle part) {
	var sum part
	var freed float64
	for _, p := range parts {
		sum = sum.plus(p)
		freed += max(p.saving, 0)
	}
	fitsNow := min(whole.cost/cmp.Or(sum.cost, 1), 1)
	var realised float64
	switch {
	case whole.saving > 0:
		realised = whole.saving / max(freed*fitsNow, whole.saving)
	case whole.saving < 0 && sum.saving <= 0:
		// Nodes are added, for the requests that rise.
		realised = 1
	}
	costAfter := fitsNow * (sum.cost - realised*sum.saving)
	fitsAfter := min((whole.cost-whole.saving)/cmp.Or(costAfter, 1), 1)
	idle = whole
	for i := range parts {
		p := &parts[i]
		after := fitsAfter * fitsNow * (p.cost - realised*p.saving)
		p.cost *= fitsNow
		p.saving = p.cost - after
		idle = idle.minus(*p)
	}
	idle.now = held(idle.now, price.Size{})
	idle.after = held(idle.after, price.Size{})
	return idle
}

// teamOf looks for the label on the workload and its pods, and then on its namespace.
func (a *assessment) teamOf(w *assessed, namespaces map[string]map[string]string) string {
	label := a.opts.TeamLabel
	if label == "" {
		return w.Namespace
	}
	return cmp.Or(a.cluster.fitting.Labels(w.Workload)[label], namespaces[w.Namespace][label], noTeam)
}

func (a *assessment) describeWorkload(w *assessed, team string, p part) Workload {
	described := Workload{Share: a.share(w.String(), p), Team: team, Replicas: w.meanReplicas(a.times), Changes: append([]string{}, w.fitted.Changes()...)}
	if len(described.Changes) > 0 {
		described.By = w.by
	}
	described.Reason = w.fitted.FirstReason()
	if !w.known.advised {
		described.Reason = "the history gives no advice for it"
	}
	return described
}
