// Package fitting reads from Kubernetes' objects what package fit needs to know, and writes its results to pods.
// The webhook, the controller, the drain and the CLI share it.
package fitting

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/quotascope"
	"headroom.dev/headroom/predictor/units"
)

// A Pod holds the few fields of a pod that fitting needs. Its metadata has only its identity, its owners and Headroom's annotations.
type Pod struct {
	metav1.ObjectMeta
	Workload string
	// Node is empty until it is bound.
	Node string
	// Containers has the main ones, and then the init containers and sidecars.
	Containers []Container
	// Exempt says why it is never fitted, if so.
	Exempt   string
	OptedOut bool
	// Reserved is what it holds of its node.
	Reserved units.Amounts
	Scope    quotascope.Pod
	State
}

// A Container is one of a Pod.
type Container struct {
	Name string
	Role fit.Role
	// Written is what a person chose, Current is in the pod's spec, and Applied is what the kubelet has granted.
	Written, Current, Applied fit.Size
	Heap                      fit.Heap
	// Restarts says, for each resource, that a resize would restart it. ByHand says that someone else has resized it.
	Restarts, ByHand [2]bool
	// Failed is when it last ended against its will, and Killed says that this was for lack of memory.
	Failed time.Time
	Killed bool
}

// Describe reads a pod. It needs the pod's managed fields, which show who has resized it.
func Describe(pod *corev1.Pod) *Pod {
	p := &Pod{
		ObjectMeta: kubeclient.Identity(pod.ObjectMeta),
		Workload:   workloadOf(pod),
		Node:       pod.Spec.NodeName,
		Exempt:     exemption(pod),
		OptedOut:   pod.Labels[workload.FitLabel] == workload.FitNever,
		Scope:      quotascope.Of(&pod.Spec, false),
	}
	p.OwnerReferences = pod.OwnerReferences
	p.DeletionTimestamp = pod.DeletionTimestamp
	p.Reserved, _ = workload.PodRequests(pod)
	p.Containers = make([]Container, 0, len(pod.Spec.Containers)+len(pod.Spec.InitContainers))
	for i := range pod.Spec.Containers {
		p.Containers = append(p.Containers, describeContainer(&pod.Spec.Containers[i], fit.Main))
	}
	for i := range pod.Spec.InitContainers {
		role := fit.Init
		if workload.IsSidecar(pod.Spec.InitContainers[i]) {
			role = fit.Sidecar
		}
		p.Containers = append(p.Containers, describeContainer(&pod.Spec.InitContainers[i], role))
	}
	p.readAnnotations(pod.Annotations)
	p.readResizers(pod.ManagedFields)
	p.readStatus(&pod.Status)
	return p
}

func describeContainer(c *corev1.Container, role fit.Role) Container {
	size := fit.SizeOf(c.Resources)
	described := Container{Name: c.Name, Role: role, Written: size, Current: size, Heap: fit.HeapOf(c)}
	for _, policy := range c.ResizePolicy {
		for _, r := range fit.Resources() {
			if policy.ResourceName == fit.Name(r) {
				described.Restarts[r] = policy.RestartPolicy == corev1.RestartContainer
			}
		}
	}
	return described
}

// workloadOf names a pod's workload. A CronJob's pods are recognised by their creation time, which is not yet set at admission.
func workloadOf(pod *corev1.Pod) string {
	if !pod.CreationTimestamp.IsZero() {
		return workload.Of(pod)
	}
	created := corev1.Pod{ObjectMeta: pod.ObjectMeta}
	created.CreationTimestamp = metav1.Now()
	return workload.Of(&created)
}

// vpaAnnotation is on each pod that the Vertical Pod Autoscaler's webhook has handled.
const vpaAnnotation = "vpaObservedContainers"

// exemption says what in the pod itself rules fitting out.
func exemption(pod *corev1.Pod) string {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	_, declined := pod.Annotations[workload.OrdinaryAnnotation]
	_, vertical := pod.Annotations[vpaAnnotation]
	switch whole := pod.Spec.Resources; {
	case mirror:
		return "it is a static pod"
	case workload.IsBatch(pod) || declined || pod.Labels[workload.ClassLabel] == workload.ClassBatch:
		return "it is batch, or asked to be"
	case whole != nil && len(whole.Requests)+len(whole.Limits) > 0:
		return "it has pod-level resources"
	case vertical:
		return "a VerticalPodAutoscaler manages it"
	}
	return ""
}

// Container finds one by name, or gives nil.
func (p *Pod) Container(name string) *Container {
	for i := range p.Containers {
		if p.Containers[i].Name == name {
			return &p.Containers[i]
		}
	}
	return nil
}

// Total sums the containers that run together.
func (p *Pod) Total() (total fit.Size) {
	for _, c := range p.Containers {
		if c.Role != fit.Init {
			total = total.Add(c.Current)
		}
	}
	return total
}

// WrittenTotal sums what was written for the containers that run together.
func (p *Pod) WrittenTotal() (total fit.Size) {
	for _, c := range p.Containers {
		if c.Role != fit.Init {
			total = total.Add(c.Written)
		}
	}
	return total
}

// Lowered reports whether any request is below the written one.
func (p *Pod) Lowered() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Current.RequestsLess(c.Written) })
}

// Raised reports whether any request is above the written one.
func (p *Pod) Raised() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Written.RequestsLess(c.Current) })
}

// Live reports whether the pod runs or will, and is not on its way out.
func (p *Pod) Live() bool { return !p.Finished && p.DeletionTimestamp == nil }

// ForgetRaises takes a request that is above the annotated one as written. Where Headroom raises nothing, a person has done so.
func (p *Pod) ForgetRaises() {
	for i := range p.Containers {
		c := &p.Containers[i]
		c.Written = fit.Size{Requests: c.Written.Requests.Max(c.Current.Requests), Limits: c.Current.Limits}
	}
}
