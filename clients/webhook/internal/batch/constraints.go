package batch

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"headroom.dev/headroom/predictor/quotascope"
)

// checkLimitRange says why a LimitRange refuses requests of zero.
func checkLimitRange(limits *corev1.LimitRange) error {
	for _, item := range limits.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer && item.Type != corev1.LimitTypePod {
			continue
		}
		for _, d := range dimensions {
			if least := item.Min[d.ordinary]; least.Sign() > 0 {
				return fmt.Errorf("the LimitRange %s sets a minimum for %s, and batch pods request none", limits.Name, d.ordinary)
			}
			if _, ok := item.MaxLimitRequestRatio[d.ordinary]; ok {
				return fmt.Errorf("the LimitRange %s sets a maxLimitRequestRatio for %s, and batch pods request none", limits.Name, d.ordinary)
			}
		}
	}
	return nil
}

// checkMaximum keeps a conversion from slipping an ordinary pod past a LimitRange's maximum.
func checkMaximum(limits *corev1.LimitRange, pod *corev1.Pod) error {
	lists := map[corev1.LimitType][]corev1.ResourceList{corev1.LimitTypePod: {helpers.PodLimits(pod, helpers.PodResourcesOptions{})}}
	for _, c := range containers(&pod.Spec) {
		lists[corev1.LimitTypeContainer] = append(lists[corev1.LimitTypeContainer], c.Resources.Limits)
	}
	for _, item := range limits.Spec.Limits {
		for _, d := range dimensions {
			most, capped := item.Max[d.ordinary]
			if capped && slices.ContainsFunc(lists[item.Type], func(l corev1.ResourceList) bool { return most.Cmp(l[d.ordinary]) < 0 }) {
				return fmt.Errorf("the LimitRange %s allows a %s at most %s of %s", limits.Name, item.Type, &most, d.ordinary)
			}
		}
	}
	return nil
}

// checkQuota says why a ResourceQuota would refuse a batch pod even if it were the only one.
// A quota that is merely used up is the admin's cap at work: the API server refuses the pod, and its controller tries again.
func checkQuota(quota *corev1.ResourceQuota, pod *corev1.Pod) error {
	if !quotascope.Of(&pod.Spec, true).In(quota.Spec) {
		return nil
	}
	requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{})
	for _, d := range dimensions {
		asked := requests[d.batch]
		if hard, ok := quota.Spec.Hard[corev1.DefaultResourceRequestsPrefix+d.batch]; ok && asked.Cmp(hard) > 0 {
			return fmt.Errorf("the ResourceQuota %s allows %s of %s, and this pod alone needs %s", quota.Name, &hard, d.batch, &asked)
		}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourcePods, "count/pods"} {
		if hard, ok := quota.Spec.Hard[name]; ok && hard.IsZero() {
			return fmt.Errorf("the ResourceQuota %s allows no BestEffort pod of priority %s", quota.Name, pod.Spec.PriorityClassName)
		}
	}
	return nil
}
