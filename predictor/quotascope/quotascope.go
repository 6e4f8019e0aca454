// Package quotascope says which pods a ResourceQuota counts.
package quotascope

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Pod has what the scopes ask about.
type Pod struct {
	BestEffort    bool
	HasDeadline   bool
	PriorityClass string
}

// Of describes a pod that is or is not BestEffort.
func Of(spec *corev1.PodSpec, bestEffort bool) Pod {
	return Pod{BestEffort: bestEffort, HasDeadline: spec.ActiveDeadlineSeconds != nil, PriorityClass: spec.PriorityClassName}
}

// In reports whether the pod is in all of a quota's scopes.
func (p Pod) In(quota corev1.ResourceQuotaSpec) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		scopes = append(scopes, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(s corev1.ScopedResourceSelectorRequirement) bool { return !p.matches(s) })
}

func (p Pod) matches(s corev1.ScopedResourceSelectorRequirement) bool {
	switch s.ScopeName {
	case corev1.ResourceQuotaScopeBestEffort:
		return p.BestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !p.BestEffort
	case corev1.ResourceQuotaScopeTerminating:
		return p.HasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !p.HasDeadline
	case corev1.ResourceQuotaScopePriorityClass:
		return p.hasClass(s)
	}
	return false
}

func (p Pod) hasClass(s corev1.ScopedResourceSelectorRequirement) bool {
	switch s.Operator {
	case corev1.ScopeSelectorOpExists:
		return p.PriorityClass != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return p.PriorityClass == ""
	}
	return slices.Contains(s.Values, p.PriorityClass) == (s.Operator == corev1.ScopeSelectorOpIn)
}
