package recommendcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/clients/cli/internal/patches"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/units"
)

// A patchSummary is what the user is told of the patches.
type patchSummary struct {
	freed [2]float64
	// skipped has the workloads without a patch, by the reason.
	skipped map[string][]string
	advice  []string
}

func writePatches(ctx context.Context, out io.Writer, path string, cluster *fitplan.Cluster, entries []entry, now time.Time) error {
	folder := &patches.Folder{Path: path, Cluster: cluster, Now: now}
	summary := patchSummary{skipped: map[string][]string{}}
	// Workloads share a quota's room in the order of their names, which is the same in each run.
	entries = slices.SortedFunc(slices.Values(entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetWorkload(), b.GetWorkload()))
	})
	var failure error
	for _, e := range entries {
		w := workloadOf(e.Recommendation)
		template, why := cluster.TemplateOf(w)
		if why != nil {
			summary.skipped[why.Error()] = append(summary.skipped[why.Error()], w.String())
			continue
		}
		var patch fitplan.Patch
		patch, failure = folder.Add(ctx, w, template, wire.Advice(e.Recommendation))
		if failure != nil {
			break
		}
		summary.add(w.String(), patch)
	}
	// What was written before a failure is listed too.
	err := cmp.Or(failure, folder.Close())
	if err != nil {
		return fmt.Errorf("--patches: %w", err)
	}
	fmt.Fprintf(out, "Wrote %s to %s, and left %d as they were. Applying all would %s.\n",
		units.Counted(folder.Written, "file"), path, folder.Unchanged, balance(summary.freed))
	for _, why := range slices.Sorted(maps.Keys(summary.skipped)) {
		fmt.Fprintln(out, display.Plain(fmt.Sprintf("No change for %s: %s.", display.FewNames(summary.skipped[why]), why)))
	}
	for _, line := range summary.advice {
		fmt.Fprintln(out, line)
	}
	return nil
}

func (s *patchSummary) add(workload string, patch fitplan.Patch) {
	before, after := patch.Result.Total()
	for _, r := range fit.Resources() {
		s.freed[r] += float64(patch.Replicas) * r.ToBase(max(before.Requests.Get(r), 0)-max(after.Requests.Get(r), 0))
	}
	if len(patch.Result.Changes()) == 0 {
		why := cmp.Or(patch.Result.FirstReason(), "it is near its advice")
		s.skipped[why] = append(s.skipped[why], workload)
	}
	for _, rescaled := range patch.Autoscalers {
		if rescaled.MinReplicas > 0 && rescaled.MinReplicas < ptr.Deref(rescaled.Autoscaler.Spec.MinReplicas, 1) {
			s.advice = append(s.advice, workload+": "+patches.MinReplicas(rescaled))
		}
	}
}
