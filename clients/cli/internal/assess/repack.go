package assess

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
)

// An outcome is a layout after a repack.
type outcome struct {
	plan *repack.Plan
	// staying are the nodes that are still paid for.
	staying []*machine
	// removes says that the plan lets some node of the layout go.
	removes bool
	// reserves name nodes that hold no pods today, and that stay for the busiest time.
	reserves []string
}

// repack plans for today's pods and for those of the busiest time, and keeps the nodes of whichever needs more.
func (a *assessment) repack(ctx context.Context) (*outcome, error) {
	today, peak := map[*assessed]int{}, a.replicasAtPeak()
	for _, w := range a.workloads {
		today[w] = w.wanted()
	}
	_, unfitted, err := a.planBoth(ctx, today, peak, false)
	if err != nil {
		return nil, err
	}
	now, after, err := a.planBoth(ctx, today, peak, true)
	if err != nil {
		return nil, err
	}
	after.reserves = reservesOf(now.staying, after.staying)
	a.recordRepack(now, after, unfitted)
	return after, nil
}

// planBoth gives the outcome for today's replicas, and the dearer of that and the one for the busiest time.
func (a *assessment) planBoth(ctx context.Context, today, peak map[*assessed]int, fitted bool) (now, dearer *outcome, err error) {
	present := a.layOut(today, fitted)
	if fitted && present.homeless > 0 {
		a.result.note("Even with fitted requests, the nodes have no room for %s of today, so those were left out.", units.Counted(present.homeless, "pod"))
	}
	now, err = a.plan(ctx, present, a.shapesByNode(present), fitted)
	if err != nil || maps.Equal(today, peak) {
		return now, now, err
	}
	busiest := a.layOut(peak, fitted)
	if fitted && busiest.homeless > present.homeless {
		a.result.note("Today's nodes have no room for %s of the last week's busiest time, so those were left out.", units.Counted(busiest.homeless-present.homeless, "pod"))
	}
	dearer, err = a.plan(ctx, busiest, a.shapesByPod(busiest), false)
	if err == nil && hourlyCost(dearer.staying) <= hourlyCost(now.staying) {
		dearer = now
	}
	return now, dearer, err
}

// reservesOf names the nodes that the busiest time needs beyond today's. Two plans may pick different ones of nodes that are alike.
func reservesOf(today, busiest []*machine) (names []string) {
	spare := map[string]int{}
	for _, m := range busiest {
		spare[m.pool()]++
	}
	for _, m := range today {
		spare[m.pool()]--
	}
	for _, m := range busiest {
		if spare[m.pool()] > 0 && !slices.Contains(today, m) {
			spare[m.pool()]--
			names = append(names, m.Name)
		}
	}
	return names
}

func (a *assessment) recordRepack(now, after, unfitted *outcome) {
	r := a.result
	r.Now = a.addUp(a.cluster.machines)
	r.After = a.addUp(after.staying)
	r.Saving = a.monthly(hourlyCost(a.cluster.machines) - hourlyCost(after.staying))
	r.Repack = RepackStep{
		Moves: now.plan.Moves, NodesInUse: now.plan.NodesAfter, NodesKept: len(now.staying) - now.plan.NodesAfter,
		NodesForPeaks: max(len(after.staying)-len(now.staying), 0), WithoutFitting: a.addUp(unfitted.staying), Blockers: []repack.Blocker{},
	}
	// Moves that let no node go are not worth making, and could empty one with GPUs.
	if !after.removes {
		r.Repack.Moves = 0
	}
	for _, b := range now.plan.Blockers {
		if b.Gain != nil {
			// The plan's prices are only for comparing nodes.
			b.Gain.Saving = 0
		}
		r.Repack.Blockers = append(r.Repack.Blockers, b)
	}
	if gpus := slices.DeleteFunc(slices.Clone(a.cluster.machines), func(m *machine) bool { return m.priced.Size.GPUs == 0 }); len(gpus) > 0 {
		r.note("The cost keeps %s with GPUs, since the history does not show which pods will need a GPU.", units.Counted(len(gpus), "node"))
	}
}

// plan gives what "headroom repack" would, with a server that has the history.
func (a *assessment) plan(ctx context.Context, l *layout, shapes sdk.ShapeUpdate, findGains bool) (*outcome, error) {
	gatherer, err := snapshot.New(ctx, snapshot.Options{Namespace: a.cluster.own, Threshold: a.opts.Threshold, Patience: repackstore.DefaultTerms().StepTimeout})
	if err != nil {
		return nil, err
	}
	gatherer.SetShapes(shapes)
	for _, object := range a.cluster.others {
		gatherer.Receive(object.DeepCopyObject().(client.Object), "")
	}
	for _, n := range l.nodes {
		gatherer.Receive(n.DeepCopy(), "")
		for _, pod := range n.pods {
			gatherer.Receive(pod.Pod, a.cluster.unknownFields[client.ObjectKeyFromObject(pod)])
		}
	}
	opts := a.opts.Plan
	opts.Prices = a.planningPrices()
	opts.FindGains = findGains
	plan, err := gatherer.Plan(ctx, opts)
	if err != nil {
		return nil, err
	}
	inUse := map[string]bool{}
	for _, change := range plan.Nodes {
		inUse[change.Name] = change.After.Pods > 0
	}
	o := &outcome{plan: plan}
	for _, n := range l.nodes {
		if inUse[n.Name] || n.kept {
			o.staying = append(o.staying, n.machine)
		}
	}
	if len(o.staying) == 0 {
		o.staying = a.cluster.machines[:1]
	}
	o.removes = len(o.staying) < len(l.nodes)
	return o, nil
}
