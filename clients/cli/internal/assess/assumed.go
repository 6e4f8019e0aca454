package assess

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/clients/cli/internal/backfill"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// This file makes up a cluster's objects from the end of its history.

const (
	day = 24 * time.Hour
	// podsPerNode is the kubelet's default.
	podsPerNode = 110
	// leastForDaemonSet is how many nodes it takes to tell a DaemonSet from a workload that happens to have a pod on each.
	leastForDaemonSet = 4
)

// assumeObjects also gives the workload of each pod.
func (a *assessment) assumeObjects() (*Objects, map[*corev1.Pod]series.Workload, error) {
	o := &Objects{fitting: &fitplan.Cluster{}, own: "headroom"}
	owners := map[*corev1.Pod]series.Workload{}
	var sizeless []string
	for _, name := range slices.Sorted(maps.Keys(a.history.nodes)) {
		n := a.history.nodes[name]
		if !a.history.alive(n) {
			continue
		}
		node := assumeNode(n.Node, cmp.Or(a.opts.Machines[name], &backfill.Machine{}))
		if len(fit.List(n.Capacity.Or(n.Allocatable))) == 0 {
			sizeless = append(sizeless, name)
			continue
		}
		o.nodes = append(o.nodes, node)
		for _, stay := range n.history.Current() {
			if !stay.Batch {
				pod := assumePodOn(node, stay)
				owners[pod] = stay.Workload
				o.pods = append(o.pods, pod)
			}
		}
	}
	if len(o.nodes) == 0 {
		return nil, nil, errors.New("the size of no node is known; give it with --capacity for a file, or give the cluster with --kubeconfig or --dump")
	}
	if len(sizeless) > 0 {
		a.result.note("Left out %s and their pods, since their size is not known: %s.", units.Counted(len(sizeless), "node"), display.FewNames(sizeless))
	}
	o.pods = withoutMoved(o.pods, a.history)
	markDaemonSets(o, owners)
	a.result.Assumptions = append(a.result.Assumptions,
		"The nodes and pods are those at the end of the history.",
		"Every pod may move to any node, but for those of DaemonSets and static ones. There are no disruption budgets, volumes, taints or affinities.",
		fmt.Sprintf("A node takes %d pods.", podsPerNode),
		"Every request can be patched, and any HPA's target with it. There are no LimitRanges, quotas, VPAs or JVM heaps.",
	)
	if len(a.opts.Machines) == 0 {
		a.result.Assumptions = append(a.result.Assumptions, "No node has a GPU.")
	}
	return o, owners, nil
}

func assumeNode(n series.Node, m *backfill.Machine) *corev1.Node {
	labels := map[string]string{}
	maps.Copy(labels, m.Labels)
	maps.Copy(labels, n.Labels)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels}}
	node.Status.Capacity = corev1.ResourceList{"assumed/gpu": *resource.NewMilliQuantity(int64(m.GPUs*1000), resource.DecimalSI)}
	maps.Copy(node.Status.Capacity, fit.List(n.Capacity.Or(n.Allocatable)))
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(podsPerNode, resource.DecimalSI)}
	maps.Copy(node.Status.Allocatable, fit.List(n.Allocatable.Or(n.Capacity)))
	return node
}

// assumePod gives a pod without a node, which may move.
func assumePod(w series.Workload, stay series.Placement) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: stay.Pod, Annotations: map[string]string{repack.MovableAnnotation: "true"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: w.Name, Controller: new(true)}},
	}}
	for _, c := range stay.Running() {
		size := fit.Size{Requests: c.Requests, Limits: c.Limits}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: c.Name, Resources: size.Requirements()})
	}
	return pod
}

func assumePodOn(node *corev1.Node, stay series.Placement) *corev1.Pod {
	pod := assumePod(stay.Workload, stay)
	pod.Spec.NodeName = node.Name
	// Where the history lacks the nodes' size of one resource, only the other counts.
	for _, c := range pod.Spec.Containers {
		maps.DeleteFunc(c.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
			_, sized := node.Status.Allocatable[name]
			return !sized
		})
	}
	switch {
	case stay.Workload.IsDaemonSet():
		pod.OwnerReferences[0].Kind = "DaemonSet"
	// The kubelet names a static pod after its node.
	case strings.HasSuffix(stay.Pod, "-"+node.Name) && stay.Workload.Namespace == metav1.NamespaceSystem:
		pod.OwnerReferences[0] = metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, Controller: new(true)}
	}
	return pod
}

// withoutMoved keeps the later of two pods of one name, as when a StatefulSet's has just gone to another node.
// Pods of one name that ran side by side are those of a file that names them by node, and get names of their own.
func withoutMoved(pods []*corev1.Pod, history *knowledge) []*corev1.Pod {
	stayOf := func(pod *corev1.Pod) series.Placement {
		stays := history.nodes[pod.Spec.NodeName].history.Current()
		return stays[slices.IndexFunc(stays, func(s series.Placement) bool { return s.Pod == pod.Name && s.Workload.Namespace == pod.Namespace })]
	}
	byName := map[[2]string][]*corev1.Pod{}
	for _, pod := range pods {
		key := [2]string{pod.Namespace, pod.Name}
		byName[key] = append(byName[key], pod)
	}
	left := map[*corev1.Pod]bool{}
	for _, namesakes := range byName {
		if len(namesakes) == 1 {
			continue
		}
		latest := stayOf(slices.MaxFunc(namesakes, func(a, b *corev1.Pod) int { return stayOf(a).First.Compare(stayOf(b).First) }))
		for _, pod := range namesakes {
			stay := stayOf(pod)
			left[pod] = stay.Until.Before(latest.Until) && stay.Until.Sub(latest.First) < rolloutBuckets*series.BucketLength
			pod.Name += "@" + pod.Spec.NodeName
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return left[pod] })
}

// markDaemonSets finds those of a history that does not name owners: the workloads of no kind that have one pod on every node.
func markDaemonSets(o *Objects, owners map[*corev1.Pod]series.Workload) {
	pods, nodes := map[series.Workload]int{}, map[series.Workload]map[string]bool{}
	for _, pod := range o.pods {
		w := owners[pod]
		if nodes[w] == nil {
			nodes[w] = map[string]bool{}
		}
		pods[w]++
		nodes[w][pod.Spec.NodeName] = true
	}
	for _, pod := range o.pods {
		w := owners[pod]
		if !strings.Contains(w.Name, "/") && len(o.nodes) >= leastForDaemonSet && pods[w] == len(o.nodes) && len(nodes[w]) == len(o.nodes) {
			pod.OwnerReferences[0].Kind = "DaemonSet"
		}
	}
}

// sizedResources lists those of CPU and memory that the nodes have a size of.
func sizedResources(machines []*machine) (sized []units.Resource) {
	for _, r := range fit.Resources() {
		if slices.ContainsFunc(machines, func(m *machine) bool { _, ok := m.Status.Allocatable[fit.Name(r)]; return ok }) {
			sized = append(sized, r)
		}
	}
	return sized
}
