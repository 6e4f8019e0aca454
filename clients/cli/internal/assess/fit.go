package assess

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/clients/cli/internal/patches"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/units"
)

// The ways in which a workload is fitted.
const (
	byPatch   = "patch"
	byWebhook = "webhook"
)

// fitWorkloads goes in the order of their names, as "headroom recommend" does, since they share a quota's room.
func (a *assessment) fitWorkloads(ctx context.Context) error {
	objects := a.cluster.fitting
	folder := &patches.Folder{Path: a.opts.PatchFolder, Cluster: objects, Now: a.opts.Now}
	for _, w := range a.workloads {
		if !w.known.advised {
			continue
		}
		template, noPatch := objects.TemplateOf(w.Workload)
		var patch fitplan.Patch
		var err error
		w.by = byPatch
		switch {
		case a.cluster.assumed:
			patch.Result = objects.PatchUnseen(w.Workload, w.known.advice, a.opts.Now)
		case noPatch != nil:
			patch.Result = objects.Fit(w.Workload, w.known.advice, a.opts.MaxRatio, a.opts.Now).Result
			w.by = byWebhook
		case folder.Path != "":
			patch, err = folder.Add(ctx, w.Workload, template, w.known.advice)
		default:
			patch, err = objects.Patch(ctx, w.Workload, w.known.advice, nil, a.opts.Now)
		}
		if err != nil {
			return fmt.Errorf("fitting %s: %w", w, err)
		}
		w.fitted = patch.Result
		// Nothing would replace a pod that has no owner or that never ends, so the webhook would not see it again.
		if w.by == byWebhook && !w.elastic && len(w.model.OwnerReferences) == 0 {
			w.fitted = nil
		}
	}
	if err := folder.Close(); err != nil {
		return fmt.Errorf("--patches: %w", err)
	}
	a.result.Fit.PatchFiles = folder.Written + folder.Unchanged
	a.result.Notes = append(a.result.Notes, objects.Notes...)
	return nil
}

// withFit gives a copy of one of the workload's pods, with the requests that its replacement would have.
func (a *assessment) withFit(w *assessed, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	// What a running pod reports would count where it is more.
	pod.Status.ContainerStatuses = nil
	pod.Status.InitContainerStatuses = nil
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			j := slices.IndexFunc(w.fitted, func(f fit.Fitted) bool { return f.Name == containers[i].Name })
			if j >= 0 {
				resize(&containers[i].Resources, w.fitted[j], a.sized)
			}
		}
	}
	return pod
}

// resize leaves a request alone that the webhook or the controller has already brought lower.
func resize(resources *corev1.ResourceRequirements, fitted fit.Fitted, sized []units.Resource) {
	present := fit.SizeOf(*resources)
	for _, r := range sized {
		before, after := fitted.Before.Requests.Get(r), fitted.After.Requests.Get(r)
		alreadyLower := after < before && present.Requests.Get(r) < after
		if after == before || !after.Known() || alreadyLower {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[fit.Name(r)] = *fit.Quantity(r, after)
	}
}

// raises reports whether any request goes up.
func raises(result fit.Result) bool {
	return slices.ContainsFunc(result, func(c fit.Fitted) bool {
		return slices.ContainsFunc([]units.Resource{units.CPU, units.Memory}, func(r units.Resource) bool {
			return c.After.Requests.Get(r) > max(c.Before.Requests.Get(r), 0)
		})
	})
}
