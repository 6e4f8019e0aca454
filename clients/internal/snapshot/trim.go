package snapshot

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/reserved"
)

// Trim drops the parts of an object that take much memory, and that neither a plan nor a reconciler reads.
// A trimmed object may be the base of a patch, but must never be written back whole.
func Trim(object client.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *corev1.Node:
		o.Status.Images = nil
	case *appsv1.Deployment:
		o.Annotations = nil
		o.Spec.Template = corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeName: o.Spec.Template.Spec.NodeName}}
		o.Status.Conditions = nil
	case *corev1.Pod:
		trimPod(o)
	}
}

func trimPod(pod *corev1.Pod) {
	spec := &pod.Spec
	spec.Volumes = only(spec.Volumes, func(v corev1.Volume) bool {
		// Every node can mount these. Whether a volume is made anew can only be told while the containers are still there.
		return v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.Projected == nil && !repack.MadeAnew(pod, &v)
	})
	spec.Containers = []corev1.Container{mergeContainers(pod)}
	spec.InitContainers = nil
	spec.EphemeralContainers = nil
	spec.Resources = nil
	spec.SecurityContext = nil
	conditions := only(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled || c.Type == corev1.DisruptionTarget
	})
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, NominatedNodeName: pod.Status.NominatedNodeName, Conditions: conditions}
}

// mergeContainers gives one container that holds as much of a node and of a quota as all of the pod's do, also during a resize in place.
func mergeContainers(pod *corev1.Pod) corev1.Container {
	// The overhead stays in the pod's spec, and would count twice.
	withoutOverhead := *pod
	withoutOverhead.Spec.Overhead = nil
	merged := corev1.Container{Resources: corev1.ResourceRequirements{Requests: reserved.ByPod(&withoutOverhead), Limits: reserved.Limits(&withoutOverhead)}}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		onHost := only(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort > 0 || pod.Spec.HostNetwork })
		merged.Ports = append(merged.Ports, onHost...)
	}
	return merged
}

// only filters into a new slice, so that the memory of the old one is freed.
func only[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
