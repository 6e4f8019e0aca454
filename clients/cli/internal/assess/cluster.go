package assess

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A cluster is what the steps start from.
type cluster struct {
	*Objects
	// assumed says that the objects were made up from the history.
	assumed  bool
	machines []*machine
}

// A machine is a node with its price.
type machine struct {
	*corev1.Node
	priced price.Node
	// hourly is its price or, without prices, its worth in cores.
	hourly float64
	// kept says that it stays even if it has no pods.
	kept bool
}

// pool is the same for nodes that suit the same pods.
func (m *machine) pool() string {
	labels := maps.Clone(m.Labels)
	delete(labels, corev1.LabelHostname)
	var taints []string
	for _, taint := range m.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	return fmt.Sprint(labels, taints, m.priced.Size)
}

// An assessed workload gathers what the stages find out about it.
type assessed struct {
	series.Workload
	// known is empty if the history lacks the workload.
	known *knownWorkload
	// pods run now. model is the newest of them, or else one as the workload would make.
	pods  []*corev1.Pod
	model *corev1.Pod
	// pending counts the pods that wait for a node. They take the first room that fitting frees.
	pending int
	// elastic says that the number of its pods changes by itself, as with an HPA or a CronJob.
	elastic bool

	fitted fit.Result
	by     string
}

// wanted is the number of its pods that run or wait for a node.
func (w *assessed) wanted() int { return len(w.pods) + w.pending }

// findCluster matches the objects with the history, or makes them up from it.
func (a *assessment) findCluster() (err error) {
	a.cluster = &cluster{Objects: a.opts.Objects, assumed: a.opts.Objects == nil}
	owners := map[*corev1.Pod]series.Workload{}
	if a.cluster.assumed {
		a.cluster.Objects, owners, err = a.assumeObjects()
		if err != nil {
			return err
		}
	}
	if absent := a.cluster.absent; len(absent) > 0 {
		a.result.Assumptions = append(a.result.Assumptions, fmt.Sprintf("The cluster has none of what the dump lacks: %s.", strings.Join(absent, ", ")))
	}
	byName := map[series.Workload]*assessed{}
	for _, pod := range a.cluster.pods {
		w := cmp.Or(owners[pod], series.Workload{Namespace: pod.Namespace, Name: workload.Of(pod)})
		if byName[w] == nil {
			byName[w] = &assessed{Workload: w, model: pod}
		}
		byName[w].pods = append(byName[w].pods, pod)
		if pod.CreationTimestamp.After(byName[w].model.CreationTimestamp.Time) {
			byName[w].model = pod
		}
	}
	a.addPending(byName)
	for w, known := range a.history.workloads {
		if byName[w] != nil {
			continue
		}
		if model := a.modelOfAbsent(w, known); model != nil {
			byName[w] = &assessed{Workload: w, model: model}
		}
	}
	for _, w := range slices.SortedFunc(maps.Values(byName), func(a, b *assessed) int { return cmp.Compare(a.String(), b.String()) }) {
		w.known = cmp.Or(a.history.workloads[w.Workload], &knownWorkload{})
		w.elastic = isJob(w.Workload) && a.history.workloads[w.Workload] != nil || a.cluster.fitting.Autoscaled(w.Workload)
		a.workloads = append(a.workloads, w)
	}
	a.findMachines()
	return a.checkOverlap()
}

// addPending leaves out the pods of jobs, whose queue the busiest time stands for, and those that need one certain node.
func (a *assessment) addPending(byName map[series.Workload]*assessed) {
	for _, pod := range a.cluster.pending {
		w := series.Workload{Namespace: pod.Namespace, Name: workload.Of(pod)}
		if isJob(w) || staysOnNode(pod) {
			continue
		}
		if byName[w] == nil {
			byName[w] = &assessed{Workload: w, model: pod}
		}
		byName[w].pending++
	}
}

// modelOfAbsent gives a pod of a workload that has none now, or nil if it will not run again.
func (a *assessment) modelOfAbsent(w series.Workload, known *knownWorkload) *corev1.Pod {
	template := a.cluster.fitting.PodTemplate(w)
	switch {
	case template != nil:
		pod := assumePod(w, known.newest)
		sampled := pod.Spec.Containers
		pod.Labels = template.Labels
		pod.Spec = *template.Spec.DeepCopy()
		fillRequests(pod.Spec.Containers, sampled)
		return pod
	// A job that is gone stands for those that will come. Without objects, a workload may only be scaled to zero.
	case isJob(w), a.cluster.assumed && a.history.end.Sub(known.newest.Until) < day:
		return assumePod(w, known.newest)
	}
	return nil
}

// fillRequests gives a template's containers the requests that its pods were seen to get, from their limits or a LimitRange.
func fillRequests(containers, sampled []corev1.Container) {
	for i := range containers {
		c := &containers[i]
		requests := corev1.ResourceList{}
		maps.Copy(requests, c.Resources.Limits)
		if j := slices.IndexFunc(sampled, func(s corev1.Container) bool { return s.Name == c.Name }); j >= 0 {
			maps.Copy(requests, sampled[j].Resources.Requests)
		}
		maps.Copy(requests, c.Resources.Requests)
		c.Resources.Requests = requests
	}
}

// busyWithoutPods is the share of a node's CPU or memory from which something outside Kubernetes is taken to run there.
const busyWithoutPods = 0.25

func (a *assessment) findMachines() {
	hasTenants := map[string]bool{}
	for _, pod := range a.cluster.pods {
		hasTenants[pod.Spec.NodeName] = hasTenants[pod.Spec.NodeName] || !staysOnNode(pod)
	}
	var busy []string
	for _, node := range a.cluster.nodes {
		m := &machine{Node: node, priced: price.NodeOfObject(node)}
		_, hasPods := hasTenants[node.Name]
		unexplained := !hasTenants[node.Name] && a.isBusy(node.Name) || !hasPods && a.cluster.assumed
		if unexplained {
			busy = append(busy, node.Name)
		}
		m.kept = m.priced.Size.GPUs > 0 || repack.MustStay(node) || unexplained
		a.cluster.machines = append(a.cluster.machines, m)
	}
	if len(busy) > 0 {
		a.result.note("No pods explain the usage of %s, so that stays in the cost.", display.FewNames(busy))
	}
}

// isBusy looks at a node's last hour.
func (a *assessment) isBusy(name string) bool {
	n := a.history.nodes[name]
	if n == nil {
		return false
	}
	used := a.history.meanOfLastHour(n.history.Protected)
	return slices.ContainsFunc([]units.Resource{units.CPU, units.Memory}, func(r units.Resource) bool {
		capacity := n.Capacity.Get(r)
		return capacity > 0 && float64(used.Get(r)) > busyWithoutPods*float64(capacity)
	})
}

// staysOnNode reports whether a pod is a DaemonSet's or static, and so comes and goes with its node.
func staysOnNode(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return static || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// checkOverlap goes by nodes, since a staging cluster has the workloads of production.
// Workloads do only for a file that the user has paired with the cluster, whose nodes may all have been replaced since.
func (a *assessment) checkOverlap() error {
	unmeasured := 0
	for _, m := range a.cluster.machines {
		if n := a.history.nodes[m.Name]; n == nil || !a.history.alive(n) {
			unmeasured++
		}
	}
	// Every cluster has the workloads of Kubernetes itself.
	shared := slices.ContainsFunc(a.workloads, func(w *assessed) bool {
		return len(w.pods) > 0 && a.history.workloads[w.Workload] != nil && !isShared(w, a.cluster.own)
	})
	sharesNode := slices.ContainsFunc(a.cluster.machines, func(m *machine) bool { return a.history.nodes[m.Name] != nil })
	paired := a.opts.FromFile && a.opts.ObjectsNamed && shared
	if !sharesNode && !paired {
		return ErrOtherCluster
	}
	if unmeasured > 0 {
		a.result.note("The history ends without samples of %s, so their pods are forecast by their workloads or their requests.", units.Counted(unmeasured, "node"))
	}
	if age := a.opts.Now.Sub(a.history.end); age > forecast.MaxHorizon && !a.cluster.assumed {
		a.result.note("The history ended %s ago, and the cluster's objects may be of another time.", display.RoundedDuration(age))
	}
	return nil
}
