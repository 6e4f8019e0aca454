package assess

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/reserved"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// This file finds how many replicas each workload has at other times than now, since the nodes that stay must hold those too.

// sameSize is how much larger than today the cluster may have been at a time that still counts. A node that is being replaced is there twice.
const sameSize = 1.05

// comparableTimes are the buckets of the last week that have samples, and in which the cluster was no larger than it is now.
// What ran at other times had nodes that an autoscaler added for it, which are no part of today's cost.
// It also gives the cluster's mean size in that week as a multiple of today's, or zero if the history has no sizes.
func (a *assessment) comparableTimes() (times []series.Bucket, pastSize float64) {
	var past price.Size
	worths := make([]float64, a.history.to-a.history.from)
	for _, name := range slices.Sorted(maps.Keys(a.history.nodes)) {
		n := a.history.nodes[name]
		past = past.Plus(price.SizeOf(n.Capacity))
		for i := range worths {
			b := a.history.from + series.Bucket(i)
			if n.history.Protected[units.CPU].At(b).Known() || n.history.Protected[units.Memory].At(b).Known() {
				// A node of unknown size still shows that there are samples.
				worths[i] += max(price.Worth(price.SizeOf(n.Capacity)), math.SmallestNonzeroFloat64)
			}
		}
	}
	// Only the resources that the history has sizes of can be compared.
	today := sizeOf(a.cluster.machines)
	today.GPUs = 0
	if past.Cores == 0 && past.GiB > 0 {
		today.Cores = 0
	}
	if past.GiB == 0 && past.Cores > 0 {
		today.GiB = 0
	}
	var sum, sampled float64
	for i, worth := range worths {
		if worth == 0 {
			continue
		}
		sum += worth
		sampled++
		if worth <= sameSize*price.Worth(today) {
			times = append(times, a.history.from+series.Bucket(i))
		}
	}
	if price.Worth(past) == 0 || price.Worth(today) == 0 {
		return times, 0
	}
	return times, sum / sampled / price.Worth(today)
}

// replicasAt is the number that the workload would have at a time like that bucket.
// One that does not scale by itself has at least today's, since it may have been started or scaled by hand since.
func (w *assessed) replicasAt(b series.Bucket) int {
	then := w.known.replicas.at(b)
	if staysOnNode(w.model) {
		return len(w.pods)
	}
	if w.elastic && (then > 0 || isJob(w.Workload)) {
		return then
	}
	return max(then, w.wanted())
}

func (w *assessed) meanReplicas(times []series.Bucket) float64 {
	if !w.elastic || len(times) == 0 {
		return float64(len(w.pods))
	}
	sum := 0
	for _, b := range times {
		sum += w.replicasAt(b)
	}
	return float64(sum) / float64(len(times))
}

// replicasAtPeak gives each workload's at the time of the most requested CPU, memory or GPUs, whichever has more of them.
// Workloads that are tied to different nodes have their own such times.
func (a *assessment) replicasAtPeak() map[*assessed]int {
	replicas, classes := map[*assessed]int{}, map[string][]*assessed{}
	for _, w := range a.workloads {
		class := classOf(w.model)
		classes[class] = append(classes[class], w)
	}
	for _, class := range classes {
		peaks := a.peaksOf(class)
		for _, w := range class {
			if len(peaks) == 0 {
				replicas[w] = w.wanted()
			}
			for _, b := range peaks {
				replicas[w] = max(replicas[w], w.replicasAt(b))
			}
		}
	}
	return replicas
}

// classOf is the same for pods that may run on the same nodes.
func classOf(pod *corev1.Pod) string {
	var affinity *corev1.NodeSelector
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		affinity = pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if staysOnNode(pod) {
		return "on each node"
	}
	class, _ := json.Marshal([]any{pod.Spec.NodeSelector, affinity}) // Both have only strings.
	return string(class)
}

func (a *assessment) peaksOf(workloads []*assessed) (peaks []series.Bucket) {
	requested := make([]price.Size, len(a.times))
	for _, w := range workloads {
		size := price.SizeIn(reserved.ByPod(a.withFit(w, w.model)))
		for i, b := range a.times {
			requested[i] = requested[i].Plus(size.Times(float64(w.replicasAt(b))))
		}
	}
	for _, amount := range []func(price.Size) float64{
		func(s price.Size) float64 { return s.Cores },
		func(s price.Size) float64 { return s.GiB },
		func(s price.Size) float64 { return s.GPUs },
	} {
		peak, highest := 0, 0.0
		for i := range requested {
			if amount(requested[i]) >= highest {
				peak, highest = i, amount(requested[i])
			}
		}
		if highest > 0 {
			peaks = append(peaks, a.times[peak])
		}
	}
	return peaks
}
