package democluster

import (
	"fmt"
	"slices"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// oversized are the workloads that once requested more, and filled a node each.
var oversized = []string{"deployment/wiki", "deployment/reports"}

// BeforeFitting turns the samples of one time into those of the cluster before two workloads were fitted, and their nodes removed.
func BeforeFitting(samples []series.Sample) []series.Sample {
	retired := make([]series.Sample, len(oversized))
	for i := range retired {
		retired[i] = samples[0]
		retired[i].Node = fmt.Sprint("simulated-retired-", i+1)
		retired[i].Labels = map[string]string{Label: "true", PoolLabel: "retired"}
		retired[i].Usage = amounts(0.25, 1.5, 30)
	}
	for i := range samples {
		pod := &samples[i]
		own := slices.Index(oversized, pod.Workload)
		if own < 0 {
			continue
		}
		node := &samples[slices.IndexFunc(samples, func(s series.Sample) bool { return s.Node == pod.Node })]
		for _, r := range units.Resources() {
			node.Usage = node.Usage.With(r, node.Usage.Get(r)-pod.Usage.Get(r))
		}
		retired[own].Usage = retired[own].Usage.Add(pod.Usage)
		pod.Node = retired[own].Node
		pod.Pod += "-old"
		pod.Requests = amounts(5, 20, 5)
	}
	return append(samples, retired...)
}
