package assess

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/reserved"
	"headroom.dev/headroom/predictor/units"
)

// replay runs the backtest. Its bounds also say what the nodes that stay could lend.
func (a *assessment) replay(ctx context.Context, recording *backtest.Recording, after *outcome, progress func(float64)) error {
	opts := backtest.DefaultOptions()
	opts.Zone = a.opts.Zone
	opts.Progress = progress
	// The first forecast is at a whole hour, and its window must end within the history.
	if a.history.end.Sub(a.history.start) < opts.WarmUp+opts.Horizon+time.Hour {
		return nil
	}
	replay, err := backtest.Run(ctx, recording, opts)
	if err != nil {
		return err
	}
	summary := replay.Summary()
	if len(summary.Resources) == 0 {
		return nil
	}
	a.result.Backtest = &summary

	// A batch pod cannot be counted on to tolerate a taint, such as the control plane's.
	open := slices.DeleteFunc(slices.Clone(after.staying), func(m *machine) bool { return !m.admits(&corev1.Pod{}, nodeaffinity.RequiredNodeAffinity{}) })
	size, openSize, unseen := sizeOf(after.staying), sizeOf(open), a.unseenRequests()
	var lent [2]float64
	for _, r := range fit.Resources() {
		course := replay.Total(r)
		capacity := amountOf(size, r)
		openShare := amountOf(openSize, r) / cmp.Or(capacity, 1)
		for i := range course.Points {
			p := &course.Points[i]
			p.Capacity = capacity
			p.Bound += amountOf(unseen, r)
			// The bounds are those of the nodes as they were. Fewer and fuller nodes have a lower sum, so this errs low.
			p.Lent = openShare * max(idle.DefaultTarget(r)*capacity-p.Bound, 0)
			lent[r] += p.Lent / float64(len(course.Points))
		}
		a.result.Courses[r] = course
	}
	mean := price.Size{Cores: lent[0], GiB: lent[1]}
	a.result.Lend.Idle = new(amountsOf(mean))
	a.result.Lend.Worth = a.monthly(a.meanRates(open).Of(mean))
	return nil
}

func amountOf(s price.Size, r units.Resource) float64 {
	if r == units.CPU {
		return s.Cores
	}
	return s.GiB
}

// unseenRequests are those of the pods that no bound covers, since the history has neither their workload nor their node.
func (a *assessment) unseenRequests() (sum price.Size) {
	for _, w := range a.workloads {
		for _, pod := range w.pods {
			if a.history.workloads[w.Workload] == nil && a.history.nodes[pod.Spec.NodeName] == nil {
				sum = sum.Plus(price.SizeIn(reserved.ByPod(pod)))
			}
		}
	}
	return sum
}

// meanRates are the hourly prices of the nodes' cores, GiB and GPUs.
func (a *assessment) meanRates(machines []*machine) price.Rates {
	return a.prices.Split(hourlyCost(machines), sizeOf(machines))
}
