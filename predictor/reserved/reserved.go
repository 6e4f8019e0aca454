// Package reserved says how much of a node a pod holds. Every part counts by it, so that they agree with each other and with the scheduler.
package reserved

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// ByPod sums a pod's requests as the scheduler does. While a resize in place is under way, the larger of the old and the new ones count.
func ByPod(pod *corev1.Pod) corev1.ResourceList {
	// A cluster without resizes reports no resources in the status, and the spec then counts.
	return resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}

// Limits sums a pod's limits as a ResourceQuota does. It is nil if there are none, which saves memory in a large cluster.
func Limits(pod *corev1.Pod) corev1.ResourceList {
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	if len(limits) == 0 {
		return nil
	}
	return limits
}
