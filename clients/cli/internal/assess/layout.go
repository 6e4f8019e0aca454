package assess

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/reserved"
)

// A layout is the cluster at one moment, before a repack. Its pods are copies.
type layout struct {
	nodes []*filledNode
	// homeless counts the pods for which no node has room.
	homeless int
}

type filledNode struct {
	*machine
	pods []placedPod
	free corev1.ResourceList
	// replicas counts its pods by workload.
	replicas map[*assessed]int
	inUse    bool
}

type placedPod struct {
	*corev1.Pod
	of *assessed
	// started says that the layout has put it on its node, whose forecast therefore lacks it.
	started bool
}

// layOut gives each workload some replicas, with their requests fitted or as they are.
// A pod stays on its node while it fits there. The others go where a scheduler might put them.
func (a *assessment) layOut(replicas map[*assessed]int, fitted bool) *layout {
	l, byName := &layout{}, map[string]*filledNode{}
	for _, m := range a.cluster.machines {
		byName[m.Name] = l.addNode(m)
	}
	var raised, extra []placedPod
	for _, w := range a.workloads {
		copyOf := func(pod *corev1.Pod) placedPod {
			if fitted {
				return placedPod{Pod: a.withFit(w, pod), of: w}
			}
			return placedPod{Pod: pod.DeepCopy(), of: w}
		}
		// A run that will end keeps no node in use: the next one starts on a node that stays.
		passing := isJob(w.Workload) && w.known.replicas.endsAndReturns(a.times)
		for i, pod := range w.pods[:min(replicas[w], len(w.pods))] {
			switch node := byName[pod.Spec.NodeName]; {
			case node == nil:
			case passing:
				extra = append(extra, asExtra(copyOf(pod), i))
			case fitted && raises(w.fitted) && !staysOnNode(pod):
				raised = append(raised, copyOf(pod))
			default:
				node.add(copyOf(pod))
			}
		}
		for i := len(w.pods); i < replicas[w]; i++ {
			extra = append(extra, asExtra(copyOf(w.model), i))
		}
	}
	l.placeRaised(raised, byName)
	for _, pod := range largestFirst(extra) {
		if !l.schedule(pod) {
			l.homeless++
		}
	}
	return l
}

// asExtra makes a pod that does not exist yet. It can start on any node that admits it, whatever would then keep it there.
func asExtra(pod placedPod, number int) placedPod {
	pod.Name = fmt.Sprintf("%s+%d", pod.of.Name, number)
	pod.Annotations = map[string]string{repack.MovableAnnotation: "true"}
	pod.Spec.Volumes = nil
	pod.Status = corev1.PodStatus{}
	if len(pod.OwnerReferences) == 0 {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: pod.of.Name, Controller: new(true)}}
	}
	return pod
}

func largestFirst(pods []placedPod) []placedPod {
	sizes := map[*corev1.Pod]int64{}
	for _, pod := range pods {
		sizes[pod.Pod] = new(reserved.ByPod(pod.Pod)).Cpu().MilliValue()
	}
	slices.SortStableFunc(pods, func(a, b placedPod) int { return cmp.Compare(sizes[b.Pod], sizes[a.Pod]) })
	return pods
}

// placeRaised adds nodes if it must: a cluster whose requests are too low needs more of them.
func (l *layout) placeRaised(pods []placedPod, byName map[string]*filledNode) {
	var displaced []placedPod
	for _, pod := range pods {
		if home := byName[pod.Spec.NodeName]; home.holds(reserved.ByPod(pod.Pod)) {
			home.add(pod)
		} else {
			displaced = append(displaced, pod)
		}
	}
	for _, pod := range largestFirst(displaced) {
		if home := byName[pod.Spec.NodeName]; !l.schedule(pod) {
			l.addTwin(home).start(pod)
		}
	}
}

func (l *layout) addNode(m *machine) *filledNode {
	n := &filledNode{machine: m, free: m.Status.Allocatable.DeepCopy(), replicas: map[*assessed]int{}}
	l.nodes = append(l.nodes, n)
	return n
}

// addTwin adds a node like another, with the pods that every such node has.
func (l *layout) addTwin(of *filledNode) *filledNode {
	m := &machine{Node: of.DeepCopy(), priced: of.priced, hourly: of.hourly}
	m.Name = fmt.Sprintf("%s+%d", of.Name, len(l.nodes))
	if _, ok := m.Labels[corev1.LabelHostname]; ok {
		m.Labels[corev1.LabelHostname] = m.Name
	}
	twin := l.addNode(m)
	for _, pod := range of.pods {
		if staysOnNode(pod.Pod) {
			pod.Pod = pod.DeepCopy()
			pod.Name += "+" + m.Name
			twin.start(pod)
		}
	}
	return twin
}

// schedule prefers a node without the pod's siblings, since their rules may keep it from one, and then a node in use with much room.
// It goes by requests, selectors and taints. The repack that follows keeps all rules for each pod that it moves.
func (l *layout) schedule(pod placedPod) bool {
	requests, affinity := reserved.ByPod(pod.Pod), nodeaffinity.GetRequiredNodeAffinity(pod.Pod)
	var best *filledNode
	for _, n := range l.nodes {
		if best != nil && !n.suitsBetter(best, pod.of) || !n.holds(requests) || !n.admits(pod.Pod, affinity) {
			continue
		}
		best = n
	}
	if best != nil {
		best.start(pod)
	}
	return best != nil
}

func (n *filledNode) start(pod placedPod) {
	pod.Spec.NodeName = n.Name
	pod.started = true
	n.add(pod)
}

func (n *filledNode) suitsBetter(other *filledNode, w *assessed) bool {
	switch {
	case n.replicas[w] != other.replicas[w]:
		return n.replicas[w] < other.replicas[w]
	case n.inUse != other.inUse:
		return n.inUse
	}
	return n.free.Cpu().Cmp(*other.free.Cpu()) > 0
}

func (m *machine) admits(pod *corev1.Pod, affinity nodeaffinity.RequiredNodeAffinity) bool {
	matches, _ := affinity.Match(m.Node) // A selector that cannot be read matches nothing.
	repels := func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != repack.EmptiedTaint
	}
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Background(), m.Spec.Taints, pod.Spec.Tolerations, repels, true)
	return matches && !repelled && !m.Spec.Unschedulable
}

func (n *filledNode) holds(requests corev1.ResourceList) bool {
	for name, amount := range requests {
		if amount.Sign() > 0 && amount.Cmp(n.free[name]) > 0 {
			return false
		}
	}
	slots, limited := n.free[corev1.ResourcePods]
	return !limited || slots.Sign() > 0
}

func (n *filledNode) add(pod placedPod) {
	requests := reserved.ByPod(pod.Pod)
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	for name, amount := range requests {
		if free, ok := n.free[name]; ok {
			free.Sub(amount)
			n.free[name] = free
		}
	}
	n.pods = append(n.pods, pod)
	n.replicas[pod.of]++
	n.inUse = n.inUse || !staysOnNode(pod.Pod)
}
